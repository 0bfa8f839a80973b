"""Trees in C, in few cycles: one run of bytes that a row reads from start to leaf, with no table to look anything up.

A split is a byte for its column and the side of its gaps, a threshold for floats and one for integers, and the length
of its left side. A leaf is a code, whose first byte is higher than any split's.
"""

import numpy as np

from fewvote.backends.c.layers import MAX_AVR_ARRAY
from fewvote.backends.c.tables import Code, Table
from fewvote.backends.c.trees import stored_keys
from fewvote.model.firmware import DIRECT
from fewvote.model.trees import LEAF, Trees

MAX_COLUMNS = 120
MAX_NODE_BYTES = 7  # on average
MAX_READING = 2**31 - 1


class DirectCode(Code):
    template = "direct.h.jinja"

    def __init__(self, trees: Trees, name: str, codes: np.ndarray) -> None:
        """`codes` are what the walk gives for each leaf, in depth-first order."""
        super().__init__(DIRECT)
        self.name = name
        self.trees = trees
        self.reads: list[int] = []
        splits, _, n_left = trees.depth_first()
        columns = trees.features[trees.features != LEAF][splits].astype(np.int64)
        missing_right = ~trees.missing_left[splits]
        keys, shift = stored_keys(trees.thresholds[splits])
        # One is taken off a reading whose gap goes right. That turns the gap, the least of all, into the greatest.
        readings = (_largest_readings(trees.thresholds[splits]) - missing_right).clip(min=-MAX_READING - 1)
        self.key_bytes = 4 - shift // 8
        self.is_signed = readings.min(initial=0) < 0 or readings.max(initial=0) >= 2**16
        self.reading_bytes = 2 if _fits_two(readings) else 4
        self.first_leaf = 2 * int(columns.max(initial=0)) + 2
        self.leaf_bytes = 1 if self.first_leaf + codes.max() < 256 else 2
        split_bytes = 3 + self.key_bytes + self.reading_bytes

        skips = n_left * split_bytes + (n_left + 1) * self.leaf_bytes
        fields = (2 * columns + missing_right, 1), (keys, self.key_bytes), (readings, self.reading_bytes), (skips, 2)
        is_split = trees.features[trees.depth_first_nodes] != LEAF
        nodes = np.full((trees.n_nodes, split_bytes), -1)
        nodes[is_split] = np.hstack([_bytes_of(values, count) for values, count in fields])
        nodes[~is_split, : self.leaf_bytes] = _bytes_of(codes, self.leaf_bytes)[:, ::-1]
        nodes[~is_split, 0] += self.first_leaf
        self.tables[f"{name}_nodes"] = Table(nodes[nodes >= 0], 8)
        self.near.append(f"{name}_nodes")
        n_splits = trees.tree_sizes.astype(np.int64) // 2
        lengths = n_splits * split_bytes + (n_splits + 1) * self.leaf_bytes
        self.add_table(f"{name}_roots", lengths.cumsum() - lengths, trees.n_trees)
        self.use("direct split", 0, per_split=1)
        self.use("direct tree", trees.n_trees, n_copies=int(trees.n_trees > 1))
        self.use("byte of a direct key", 0, per_split=self.key_bytes - 2, n_copies=self.key_bytes - 2)
        self.use("wide direct reading", 0, per_split=self.reading_bytes // 4, n_copies=self.reading_bytes // 4)
        self.use("wide direct leaf", trees.n_trees * (self.leaf_bytes - 1), n_copies=self.leaf_bytes - 1)


def can_be_direct(trees: Trees, n_plain_columns: int) -> bool:
    """The first features are plain if the rows are floats."""
    are_plain = trees.read_features.max(initial=0) < min(n_plain_columns, MAX_COLUMNS)
    return bool(are_plain and MAX_NODE_BYTES * trees.n_nodes <= MAX_AVR_ARRAY)


def _fits_two(readings: np.ndarray) -> bool:
    return any(((low <= readings) & (readings < low + 2**16)).all() for low in (0, -(2**15)))


def _bytes_of(values: np.ndarray, count: int) -> np.ndarray:
    """The lowest first."""
    return values.astype(np.int64)[:, None] >> 8 * np.arange(count) & 255


def _largest_readings(thresholds: np.ndarray) -> np.ndarray:
    """The largest integer that goes left, once it is rounded to a float32."""
    thresholds = thresholds.clip(-(2.0**32), 2.0**32)
    following = np.nextafter(thresholds, np.float32(np.inf))
    readings = np.floor(thresholds.astype(np.float64) / 2 + following.astype(np.float64) / 2)
    readings -= readings.astype(np.float32) > thresholds
    return readings.clip(-MAX_READING - 1, MAX_READING).astype(np.int64)
