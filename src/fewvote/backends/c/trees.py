"""Trees in C. A tree's splits stand in depth-first order, each with the number of splits to its left.

That number says all: where the right child is, whether a child is a leaf, and how many leaves a step right passes.
"""

import numpy as np

from fewvote.backends.c.tables import TRICK_BYTES, Code, Table, int_type, table_bytes
from fewvote.model.firmware import DIRECT, EAGER
from fewvote.model.trees import LEAF, Trees, distinct_rows

MAX_EAGER_TESTS = 512  # each takes a byte of the stack
MAX_READING = 2**31 - 1


class TreeCode(Code):
    template = "trees.h.jinja"

    def __init__(self, trees: Trees, name: str, layout: str, vectors: np.ndarray, labels: np.ndarray | None) -> None:
        """`vectors` are what C adds for each row of the trees' values, and `labels` what a lone tree says for it."""
        super().__init__(layout)
        self.name = name
        self.trees = trees
        self.layout = layout
        self.is_lone = labels is not None
        self.is_whole = vectors.dtype.kind == "i"
        self.n_sums = vectors.shape[1]
        self.index_type = int_type(len(trees.leaf_rows) * self.n_sums)
        splits, leaves, n_left = trees.depth_first()
        self.use(f"{layout} split", 0, per_split=1)
        if self.index_type != "int":
            self.use("wide index", trees.n_trees * self.n_sums, per_split=4)
        self.n_walks = 2 if layout == DIRECT else 1
        self._add(lefts=n_left, per_split=1)
        self._add(sizes=trees.tree_sizes // 2, n_reads=trees.n_trees)
        self._add_tests(splits)

        # A lone tree's sums serve only for probabilities, which the costs leave out.
        self.sums = Code() if self.is_lone else self
        self._add_leaves(vectors, trees.leaf_rows[leaves])
        if labels is not None:
            self.use(f"lone {layout} tree")
            self._add(labels=labels[trees.leaf_rows[leaves]], n_reads=1)

    def _add(self, n_reads: int = 0, per_split: int = 0, **tables: np.ndarray) -> None:
        for field, values in tables.items():
            self.add_table(f"{self.name}_{field}", values, n_reads, per_split, self.n_walks if per_split else 1)

    def _add_tests(self, splits: np.ndarray) -> None:
        trees = self.trees
        features = trees.features[trees.features != LEAF][splits].astype(np.int64)
        thresholds = trees.thresholds[splits]
        slots = 2 * features + trees.missing_left[splits]
        _, first, tests = np.unique(slots << 32 | _keys(thresholds) + 2**31, return_index=True, return_inverse=True)
        keys = _keys(thresholds)
        self.shift = next(shift for shift in (16, 8, 0) if not (keys % 2**shift).any())
        fields = {"features": features, "missing_left": slots % 2, "thresholds": keys >> self.shift}
        if self.layout == EAGER:
            distinct, counts = np.unique(slots[first], return_counts=True)
            self.n_tests = self.stack["bool"] = len(first)
            self.reads = (distinct // 2).tolist()
            self.shares_tests = True
            self._add(len(distinct), features=distinct // 2, missing_left=distinct % 2, counts=counts)
            self._add(len(first), thresholds=fields["thresholds"][first])
            self.use("eager feature", len(distinct))
            self.use("eager test" if self.shift == 16 else "wide eager test", len(first))
        else:
            if self.layout == DIRECT:
                fields["readings"] = _largest_readings(thresholds)
            distinct_fields = {field: values[first] for field, values in fields.items()}
            shared_bytes = table_bytes(tests, *distinct_fields.values()) + TRICK_BYTES
            self.shares_tests = shared_bytes < table_bytes(*fields.values())
            self.reads = []
            for field, values in (distinct_fields if self.shares_tests else fields).items():
                is_on_longest_way = field in ("features", "thresholds")
                n_copies = self.n_walks if field in ("features", "missing_left") else 1
                self.add_table(f"{self.name}_{field}", values, 0, int(is_on_longest_way), n_copies)
            if self.shift < 16:
                self.use(f"wide {self.layout} test", 0, per_split=1)
        if self.shares_tests:
            self._add(tests=tests, per_split=1)

    def _add_leaves(self, vectors: np.ndarray, leaf_rows: np.ndarray) -> None:
        """A leaf holds its values, or their place in a shared table. If each scores one class, it names that class."""
        code = self.sums
        n_trees = self.trees.n_trees
        used, leaf_rows = np.unique(leaf_rows, return_inverse=True)
        places, vectors = distinct_rows(vectors[used])
        places = places[leaf_rows]
        self.fractions = None
        self.is_sparse = self.n_sums > 1 and np.count_nonzero(vectors, axis=1).max() <= 1
        fields = {"classes": (vectors != 0).argmax(axis=1)} if self.is_sparse else {}
        values = vectors.sum(axis=1, keepdims=True) if self.is_sparse else vectors
        self.sum_type = int_type(n_trees * np.abs(values).max()) if self.is_whole else "double"
        if not self.is_whole:
            self.fractions, codes = np.unique(values, return_inverse=True)
            values = codes.reshape(values.shape)
            code.n_doubles = len(self.fractions)
        fields["values"] = values
        own_bytes = sum(table_bytes(column) * len(places) / len(vectors) for column in fields.values())
        self.shares_leaves = table_bytes(places, *fields.values()) + TRICK_BYTES < own_bytes
        tables = {field: Table.of(column if self.shares_leaves else column[places]) for field, column in fields.items()}
        is_in_halves = (tables["values"].width, tables["values"].factor, values.shape[1] % 2) == (4, 1, 0)
        self.adds_pairs = self.is_whole and is_in_halves
        for field, table in tables.items():
            code.add_table(f"{self.name}_{field}", table, 0 if self.adds_pairs else n_trees * fields[field][0].size)
        if self.shares_leaves:
            code.add_table(f"{self.name}_leaves", places, n_trees)
        kind = "paired" if self.adds_pairs else "dense" if values.shape[1] > 1 else "sparse" if self.is_sparse else "only"
        code.use(f"{self.layout} tree", n_trees)
        code.use(f"{kind} {self.sum_type} value", n_trees * values.shape[1])
        code.use(f"{self.sum_type} sum{'s' * (self.n_sums > 1)}", self.n_sums)
        if self.trees.step > 1:
            code.use(f"scaled {self.sum_type} sum", self.n_sums)
        code.stack[self.sum_type] += self.n_sums


def layouts_for(trees: Trees, n_plain_columns: int) -> dict[str, bool]:
    """Whether each that has a limit is possible. The first features are plain if the rows are floats."""
    n_tests = len(trees.distinct_tests()[0])
    return {EAGER: 0 < n_tests <= MAX_EAGER_TESTS, DIRECT: trees.read_features.max(initial=0) < n_plain_columns}


def _keys(thresholds: np.ndarray) -> np.ndarray:
    magnitudes = np.abs(thresholds).view(np.int32).astype(np.int64)
    return np.where(thresholds < 0, -magnitudes, magnitudes)


def _largest_readings(thresholds: np.ndarray) -> np.ndarray:
    """The largest integer that goes left, once it is rounded to a float32."""
    thresholds = thresholds.clip(-(2.0**32), 2.0**32)
    following = np.nextafter(thresholds, np.float32(np.inf))
    readings = np.floor(thresholds.astype(np.float64) / 2 + following.astype(np.float64) / 2)
    readings -= readings.astype(np.float32) > thresholds
    return readings.clip(-MAX_READING - 1, MAX_READING).astype(np.int64)
