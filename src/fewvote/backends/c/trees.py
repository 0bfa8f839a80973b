"""Trees in C, in few bytes. A tree's splits stand in depth-first order, each with the number of splits to its left.

That number says all: where the right child is, whether a child is a leaf, and how many leaves a step right passes.
"""

import numpy as np

from fewvote.backends.c.tables import TRICK_BYTES, Code, int_type, table_bytes
from fewvote.model.firmware import EAGER
from fewvote.model.trees import LEAF, Trees

MAX_EAGER_TESTS = 512  # each takes a byte of the stack


class TreeCode(Code):
    template = "trees.h.jinja"

    def __init__(self, trees: Trees, name: str, layout: str) -> None:
        super().__init__(layout)
        self.name = name
        self.trees = trees
        self.reads: list[int] = []
        self.index_type = int_type(len(trees.leaf_rows))
        splits, _, n_left = trees.depth_first()
        self.use(f"{layout} split", 0, per_split=1)
        self.use(f"{layout} tree", trees.n_trees, n_copies=int(trees.n_trees > 1))
        if self.index_type != "int":
            self.use("wide index of splits", trees.n_trees, per_split=1)
        self._add(lefts=n_left, per_split=1)
        self._add(sizes=trees.tree_sizes // 2, n_reads=trees.n_trees)

        features = trees.features[trees.features != LEAF][splits].astype(np.int64)
        missing_left = trees.missing_left[splits]
        thresholds, self.shift = stored_keys(trees.thresholds[splits])
        slots = 2 * features + (missing_left & ~_has_stand_in(features, thresholds, missing_left))
        _, first, tests = np.unique(slots << 32 | thresholds + 2**31, return_index=True, return_inverse=True)
        if layout == EAGER:
            self.shares_tests = True
            self._add_eager_tests(slots[first], thresholds[first], missing_left[first])
        else:
            fields = {"features": features, "missing_left": missing_left, "thresholds": thresholds}
            distinct = {field: values[first] for field, values in fields.items()}
            self.shares_tests = table_bytes(tests, *distinct.values()) + TRICK_BYTES < table_bytes(*fields.values())
            for field, values in (distinct if self.shares_tests else fields).items():
                self._add(per_split=int(field != "missing_left"), **{field: values})
        if self.shares_tests:
            self._add(tests=tests, per_split=1)

    def _add_eager_tests(self, slots: np.ndarray, thresholds: np.ndarray, missing_left: np.ndarray) -> None:
        """A slot is a run of one feature's tests, of which a gap passes only the first few."""
        distinct, firsts, counts = np.unique(slots, return_index=True, return_counts=True)
        self.n_tests = self.stack["bool"] = len(slots)
        self.reads = (distinct // 2).tolist()
        self._add(len(distinct), features=distinct // 2, counts=counts)
        self._add(gap_counts=np.add.reduceat(~missing_left, firsts))
        self._add(len(slots), thresholds=thresholds)
        self.use("eager feature", len(distinct))
        self.use("eager test", len(slots))

    def _add(self, n_reads: int = 0, per_split: int = 0, **tables: np.ndarray) -> None:
        for field, values in tables.items():
            self.add_table(f"{self.name}_{field}", values, n_reads, per_split)


def _has_stand_in(features: np.ndarray, thresholds: np.ndarray, missing_left: np.ndarray) -> np.ndarray:
    """For each split, whether a gap in its feature goes where some one value does, at all the splits."""
    highest_right = np.full(features.max(initial=0) + 1, -np.inf)
    lowest_left = -highest_right
    np.maximum.at(highest_right, features[~missing_left], thresholds[~missing_left])
    np.minimum.at(lowest_left, features[missing_left], thresholds[missing_left])
    return (highest_right < lowest_left)[features]


def can_be_eager(trees: Trees) -> bool:
    return 0 < len(trees.distinct_tests()[0]) <= MAX_EAGER_TESTS


def stored_keys(thresholds: np.ndarray) -> tuple[np.ndarray, int]:
    """Their keys without the whole bytes of zeros that they all end in, and the number of those bits."""
    magnitudes = np.abs(thresholds).view(np.int32).astype(np.int64)
    shift = next(shift for shift in (16, 8, 0) if not (magnitudes % 2**shift).any())
    return np.where(thresholds < 0, -magnitudes, magnitudes) >> shift, shift
