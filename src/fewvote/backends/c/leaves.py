"""What the leaves of trees add to the scores, in C."""

import numpy as np

from fewvote.backends.c.tables import TRICK_BYTES, Code, Table, int_type, table_bytes
from fewvote.model.trees import Trees, distinct_rows


class LeafCode(Code):
    """A leaf holds its values, or their place in a shared table. If each scores one class, it names that class."""

    def __init__(
        self, trees: Trees, name: str, vectors: np.ndarray, leaf_rows: np.ndarray, is_indexed: bool, start: int
    ) -> None:
        """`vectors` are what C adds for each row of the trees' values. With `is_indexed`, the walk gives `places`.

        No sum starts farther from zero than `start`.
        """
        super().__init__("leaf")
        self.n_sums = vectors.shape[1]
        self.is_whole = vectors.dtype.kind == "i"
        used, leaf_rows = np.unique(leaf_rows, return_inverse=True)
        places, vectors = distinct_rows(vectors[used])
        self.places = places[leaf_rows]
        self.is_sparse = self.n_sums > 1 and np.count_nonzero(vectors, axis=1).max() <= 1
        fields = {"classes": (vectors != 0).argmax(axis=1)} if self.is_sparse else {}
        values = vectors.sum(axis=1, keepdims=True) if self.is_sparse else vectors
        self.sum_type = int_type(trees.n_trees * np.abs(values).max() + start) if self.is_whole else "double"
        self.fractions = None
        if not self.is_whole:
            self.fractions, codes = np.unique(values, return_inverse=True)
            values = codes.reshape(values.shape)
            self.n_doubles = len(self.fractions)
        fields["values"] = values

        own_bytes = table_bytes(*fields.values()) * len(self.places) / len(vectors)
        self.has_places = not is_indexed and table_bytes(self.places, *fields.values()) + TRICK_BYTES < own_bytes
        is_shared = is_indexed or self.has_places
        tables = {field: Table.of(own if is_shared else own[self.places]) for field, own in fields.items()}
        self.values = tables["values"]
        self.adds_pairs = self.is_whole and (self.values.width, self.values.factor, values.shape[1] % 2) == (4, 1, 0)
        self.index_type = int_type(max(len(self.places), self.values.values.size))
        for field, table in tables.items():
            self.add_table(f"{name}_{field}", table, 0 if self.adds_pairs else trees.n_trees * fields[field][0].size)
        if self.has_places:
            self.add_table(f"{name}_places", self.places, trees.n_trees)
        self._count(trees, values.shape[1])

    def _count(self, trees: Trees, n_values: int) -> None:
        kind = "paired" if self.adds_pairs else "dense" if n_values > 1 else "sparse" if self.is_sparse else "only"
        self.use(f"{kind} leaf", trees.n_trees)
        self.use(f"{kind} {self.sum_type} value", trees.n_trees * n_values)
        if self.index_type != "int":
            self.use("wide index of leaves", trees.n_trees * n_values)
        self.stack[self.sum_type] += self.n_sums
