"""A sum of trees, as a few flat arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewvote.errors import InputError

LEAF = -1
MAX_STEP = 2**15 - 1
MAX_WHOLE_SCORE = 2**29  # in size; this leaves room in 32 bits for a net, offsets and the difference of two classes
BLOCK_CELLS = 2**17  # rows x trees x classes at a time, which stay in the cache


@dataclass(eq=False)
class Trees:
    """Each tree's nodes stand in breadth-first order, so a split's children need no index.

    A row's scores are the sum of its leaves' vectors.
    """

    tree_sizes: np.ndarray  # nodes in each tree
    features: np.ndarray  # for each node the column that it tests, or LEAF
    thresholds: np.ndarray  # for each split; a row goes left if its value is at most this
    missing_left: np.ndarray  # for each split, whether NaN goes left
    leaf_rows: np.ndarray  # for each leaf, its row of `values`
    values: np.ndarray  # the distinct leaf vectors
    n_features: int
    step: int = 1  # what a unit of `values` adds to a score; whole-number leaves then need few bits

    def __post_init__(self) -> None:
        self._check()

    @property
    def n_trees(self) -> int:
        return len(self.tree_sizes)

    @property
    def n_nodes(self) -> int:
        return len(self.features)

    @property
    def n_classes(self) -> int:
        return int(self.values.shape[1])

    @property
    def has_whole_scores(self) -> bool:
        values = self.values.astype(np.float64)
        return bool(
            (values == values.round()).all() and np.abs(values).max() * self.n_trees * self.step < MAX_WHOLE_SCORE
        )

    @cached_property
    def roots(self) -> np.ndarray:
        return np.cumsum(self.tree_sizes, dtype=np.int64) - self.tree_sizes

    @cached_property
    def left_children(self) -> np.ndarray:
        """For each split its left child; the right one follows it."""
        trees = np.repeat(np.arange(self.n_trees), self.tree_sizes.astype(np.int64) // 2)
        return 2 * np.arange(len(trees)) + trees + 1

    @property
    def tested_features(self) -> np.ndarray:
        return np.unique(self.features[self.features != LEAF])

    def distinct_tests(self) -> tuple[np.ndarray, np.ndarray]:
        """A split that makes each distinct test, and for each split the position of its test among those."""
        features = self.features[self.features != LEAF].astype(np.int64)
        keys = features << 33 | self.thresholds.view(np.uint32).astype(np.int64) << 1 | self.missing_left
        _, splits, tests = np.unique(keys, return_index=True, return_inverse=True)
        return splits, tests

    def scores(self, features: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(features), self.n_classes))
        step = max(1, BLOCK_CELLS // (self.n_trees * self.n_classes))
        for start in range(0, len(features), step):
            vectors = self.values.take(self._leaf_rows_reached(features[start : start + step]), axis=0)
            # Fractions are added in the trees' order, as the back ends add them.
            is_exact = vectors.dtype.kind == "i"
            total = vectors.sum(axis=0, dtype=np.float64) if is_exact else vectors.cumsum(axis=0, dtype=np.float64)[-1]
            scores[start : start + step] += total
        return scores * self.step

    def _leaf_rows_reached(self, features: np.ndarray) -> np.ndarray:
        """Trees by rows. Every walk that has not ended takes one step at a time."""
        n_rows, width = features.shape
        cells = features.ravel()
        nodes = np.repeat(self.roots, n_rows)
        row_starts = np.tile(np.arange(n_rows) * width, self.n_trees)
        walks = np.flatnonzero(self.features[nodes] != LEAF)
        while len(walks):
            current = nodes[walks]
            splits = self._places[current]
            values = cells[row_starts[walks] + self.features[current]]
            goes_left = (values <= self.thresholds[splits]) | (np.isnan(values) & self.missing_left[splits])
            children = self.left_children[splits] + ~goes_left
            nodes[walks] = children
            walks = walks[self.features[children] != LEAF]
        return self.leaf_rows[self._places[nodes]].reshape(self.n_trees, n_rows)

    @cached_property
    def _places(self) -> np.ndarray:
        """Each split's position among the splits, and each leaf's among the leaves."""
        is_split = self.features != LEAF
        return np.where(is_split, is_split.cumsum(), (~is_split).cumsum()) - 1

    def _check(self) -> None:
        """Kernels check no bounds, so nothing reaches them that could point outside an array."""
        sizes = self.tree_sizes
        features = self.features
        values = self.values
        _require(all(a.ndim == 1 and a.dtype.kind in "iu" for a in (sizes, features, self.leaf_rows)), "index type")
        _require(
            isinstance(self.n_features, int)
            and self.n_features < 2**30
            and type(self.step) is int
            and 0 < self.step <= MAX_STEP,
            "setting",
        )
        _require(self.thresholds.dtype == np.float32 and self.missing_left.dtype == bool, "split type")
        _require(len(sizes) and 0 < sizes.min() <= sizes.max() <= len(features) == sizes.sum(), "tree size")
        _require(LEAF <= features.min() <= features.max() < self.n_features, "column index")
        splits = np.flatnonzero(features != LEAF)
        _require(np.array_equal(2 * np.add.reduceat(features != LEAF, self.roots) + 1, sizes), "tree shape")
        _require((self.left_children > splits).all(), "child index")
        _require(self.thresholds.shape == self.missing_left.shape == splits.shape, "number of splits")
        _require(not np.isnan(self.thresholds).any(), "threshold")
        _require(values.ndim == 2 and values.size and values.dtype.kind in "if", "leaf table")
        _require(len(self.leaf_rows) == len(features) - len(splits), "number of leaves")
        _require(0 <= self.leaf_rows.min() <= self.leaf_rows.max() < len(values), "leaf index")
        _require(-1e30 < float(values.min()) <= float(values.max()) < 1e30, "leaf value")


def breadth_first(children: np.ndarray) -> np.ndarray:
    """A tree's nodes, level by level. `children` has two for each node, negative for a leaf."""
    levels = [np.zeros(1, np.intp)]
    while len(levels[-1]):
        below = children[levels[-1]].ravel()
        levels.append(below[below >= 0])
    return np.concatenate(levels)


def distinct_rows(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place in a table of the distinct ones, and that table, in order of first use."""
    # A fingerprint sorts faster than whole rows do; rows that only seem equal keep their own place.
    fingerprints = np.einsum("nk,k->n", values, np.random.default_rng(0).random(values.shape[1]))
    _, first, groups = np.unique(fingerprints, return_index=True, return_inverse=True)
    twins = np.where((values == values[first[groups]]).all(axis=1), first[groups], np.arange(len(values)))
    kept, rows = np.unique(twins, return_inverse=True)
    return rows, values[kept]


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise InputError(f"the trees have an impossible {what}")
