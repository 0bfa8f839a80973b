"""A forest as a few flat arrays."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.forest import walk
from fewvote.profile.block import lazy
from fewvote.runtime.lanes import padded
from fewvote.runtime.threads import thread_map

LEAF = -1
TASK_STEPS = 2**19  # rows x trees in one thread's task; smaller jobs start no threads


@dataclass(eq=False)
class FlatForest:
    """Each tree's nodes stand in breadth-first order, so a split's children need no index.

    A row's score is the sum of its leaves' vectors times `scale`.
    """

    tree_sizes: np.ndarray  # nodes in each tree
    features: np.ndarray  # for each node the column that it tests, or LEAF
    thresholds: np.ndarray  # for each split; a row goes left if its value is at most this
    missing_left: np.ndarray  # for each split, whether NaN goes left
    leaf_rows: np.ndarray  # for each leaf, its row of `values`
    values: np.ndarray  # the distinct leaf vectors
    scale: float
    softmax: bool  # scores are logits, not shares
    n_features: int

    def __post_init__(self) -> None:
        self._check()

    def __getstate__(self) -> dict[str, Any]:
        """Without what predicting adds, so that a pickle's size holds."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def n_trees(self) -> int:
        return len(self.tree_sizes)

    @property
    def n_nodes(self) -> int:
        return len(self.features)

    @property
    def n_classes(self) -> int:
        return int(self.values.shape[1])

    @lazy
    def roots(self) -> np.ndarray:
        return np.cumsum(self.tree_sizes, dtype=np.int64) - self.tree_sizes

    @lazy
    def left_children(self) -> np.ndarray:
        """For each split its left child; the right one follows it."""
        trees = np.repeat(np.arange(self.n_trees), self.tree_sizes.astype(np.int64) // 2)
        return 2 * np.arange(len(trees)) + trees + 1

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """X is C-ordered float32 with `n_features` columns."""
        proba, plan, step = (
            np.empty((len(X), self.n_classes)),
            self._plan,
            max(TASK_STEPS // self.n_trees, 4096),
        )
        if len(X) <= step:
            finite = walk.predict(X, *plan, proba)
        else:
            tasks = [slice(start, start + step) for start in range(0, len(X), step)]
            finite = all(thread_map(lambda rows: walk.predict(X[rows], *plan, proba[rows]), tasks))
        if not finite:
            row, column = np.argwhere(np.isinf(X))[0]
            raise InputError(f"X holds infinity, or a value too large for float32, in row {row}, column {column}.")
        return proba

    @lazy
    def _plan(self) -> tuple[Any, ...]:
        is_split = self.features != LEAF
        # Splits that send NaN right read a second copy of the column, in which NaN is infinity.
        keys = 2 * self.features[is_split].astype(np.int64) + ~self.missing_left
        inputs, slots = np.unique(keys, return_inverse=True)
        nodes = np.zeros((self.n_nodes, 4), np.uint32)
        nodes[:, walk.NEXT] = np.arange(self.n_nodes)  # a leaf leads to itself
        nodes[:, walk.LIMIT] = np.float32(np.inf).view(np.uint32)
        nodes[is_split, walk.NEXT], nodes[is_split, walk.INPUT] = self.left_children, slots
        nodes[is_split, walk.LIMIT] = np.minimum(self.thresholds, np.finfo(np.float32).max).view(np.uint32)
        nodes[~is_split, walk.VALUE] = self.leaf_rows
        values = np.zeros((len(self.values), 2 if self.n_classes == 2 else padded(self.n_classes)))
        values[:, : self.n_classes] = self.values
        lone = np.where(np.count_nonzero(values, axis=1) == 1, np.abs(values).argmax(axis=1), -1)
        lone = lone if np.mean(lone[self.leaf_rows] >= 0) > 0.9 else lone[:0]
        return inputs, nodes.reshape(-1), self.roots, values, lone, float(self.scale * self.softmax)

    def _check(self) -> None:
        """Kernels check no bounds, so nothing reaches them that could point outside an array."""
        sizes, features, values = self.tree_sizes, self.features, self.values
        _require(all(a.ndim == 1 and a.dtype.kind in "iu" for a in (sizes, features, self.leaf_rows)), "index type")
        _require(isinstance(self.softmax, bool) and isinstance(self.n_features, int), "setting")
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
        _require(0 < self.scale < 1e30 and -1e30 < float(values.min()) <= float(values.max()) < 1e30, "leaf value")
        _require(self.softmax or values.min() >= 0, "leaf share")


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
        raise InputError(f"the forest has an impossible {what}")
