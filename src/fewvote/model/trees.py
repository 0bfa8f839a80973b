"""A sum of trees, as a few flat arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewvote.errors import InputError

LEAF = -1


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
        is_split = self.features != LEAF
        split_of = is_split.cumsum() - 1
        leaf_of = (~is_split).cumsum() - 1
        scores = np.zeros((len(features), self.n_classes))
        for root in self.roots:
            nodes = np.full(len(features), root)
            while len(rows := np.flatnonzero(is_split[nodes])):
                splits = split_of[nodes[rows]]
                values = features[rows, self.features[nodes[rows]]]
                goes_left = np.where(np.isnan(values), self.missing_left[splits], values <= self.thresholds[splits])
                nodes[rows] = self.left_children[splits] + ~goes_left
            scores += self.values[self.leaf_rows[leaf_of[nodes]]]
        return scores * self.step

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
            and 0 < self.step < 2**15,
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
