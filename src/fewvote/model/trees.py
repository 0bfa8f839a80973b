"""A sum of trees, as a few flat arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fewvote.errors import InputError
from fewvote.model.arrays import Arrays, Fields, distinct
from fewvote.model.part import Part

LEAF = -1
MAX_STEP = 2**15 - 1
MAX_WHOLE_SCORE = 2**29  # in size; this leaves room in 32 bits for a net, offsets and the difference of two classes
MAX_DISTINCT_SHARE = 0.7  # if more of the tests or leaves differ, a file gains nothing by listing the distinct ones
BLOCK_CELLS = 2**17  # rows x trees x classes at a time, which stay in the cache


@dataclass(eq=False)
class Trees(Part):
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

    n_members = n_trees

    @property
    def n_nodes(self) -> int:
        return len(self.features)

    @property
    def n_outputs(self) -> int:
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
    def read_features(self) -> np.ndarray:
        return distinct(self.features[self.features != LEAF])

    def __str__(self) -> str:
        return f"{self.n_trees} trees of {self.n_nodes} nodes in all"

    @cached_property
    def levels(self) -> list[np.ndarray]:
        """The splits at each depth, as nodes."""
        levels = []
        nodes = self.roots
        while len(nodes := nodes[self.features[nodes] != LEAF]):
            levels.append(nodes)
            nodes = (self.left_child_of(nodes)[:, None] + (0, 1)).ravel()
        return levels

    def left_child_of(self, nodes: np.ndarray) -> np.ndarray:
        return self.left_children[self.places[nodes]]

    def path_sums(self, costs: np.ndarray) -> np.ndarray:
        """For each node, the total of the splits above it, each of which costs as its feature does."""
        sums = np.zeros(self.n_nodes)
        for nodes in self.levels:
            sums[self.left_child_of(nodes)[:, None] + (0, 1)] = (sums[nodes] + costs[self.features[nodes]])[:, None]
        return sums

    def depth_first(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The positions of the splits and of the leaves in that order, and the number of splits left of each split."""
        order = self.depth_first_nodes
        splits = order[self.features[order] != LEAF]
        leaves = order[self.features[order] == LEAF]
        return self.places[splits], self.places[leaves], self._subtree_sizes[self.left_child_of(splits)] // 2

    @cached_property
    def _subtree_sizes(self) -> np.ndarray:
        sizes = np.ones(self.n_nodes, np.int64)
        for nodes in self.levels[::-1]:
            left = self.left_child_of(nodes)
            sizes[nodes] += sizes[left] + sizes[left + 1]
        return sizes

    @cached_property
    def depth_first_nodes(self) -> np.ndarray:
        sizes = self._subtree_sizes
        ranks = np.zeros(self.n_nodes, np.int64)
        ranks[self.roots] = self.roots
        for nodes in self.levels:
            left = self.left_child_of(nodes)
            ranks[left] = ranks[nodes] + 1
            ranks[left + 1] = ranks[left] + sizes[left]
        return np.argsort(ranks)

    def lower(self) -> Self:
        return self

    def renumbered(self, feature_of: np.ndarray, n_features: int) -> Self:
        features = np.where(self.features == LEAF, LEAF, feature_of[self.features])
        return replace(self, features=features, n_features=n_features)

    def to_fields(self) -> tuple[Fields, Arrays]:
        return {"step": self.step}, self._split_arrays() | self._leaf_arrays()

    @classmethod
    def from_fields(cls, manifest: Fields, arrays: Arrays, n_features: int, n_scores: int) -> Self | None:
        if "is_split" not in arrays:
            return None
        is_split = arrays["is_split"]
        tested = arrays["features"]
        tests = arrays.get("tests", np.arange(len(tested)))
        values = arrays["leaves"]
        is_sound = (
            is_split.dtype == bool
            and tested.dtype.kind == tests.dtype.kind == "i"
            and is_split.ndim == tested.ndim == 1
            and tested.shape == arrays["thresholds"].shape == arrays["missing_left"].shape
            and tests.shape == (is_split.sum(),)
            and ((tests >= 0) & (tests < len(tested))).all()
        )
        if not is_sound:
            raise InputError("the trees have an impossible table of tests")
        features = np.full(len(is_split), LEAF, tested.dtype)
        features[is_split] = tested[tests]
        # A tree ends where its leaves first outnumber its splits.
        n_finished = np.maximum.accumulate(np.where(is_split, -1, 1).cumsum().clip(min=0))
        ends = np.flatnonzero(np.diff(n_finished, prepend=0)) + 1
        return cls(
            tree_sizes=np.diff(ends, prepend=0),
            features=features,
            thresholds=arrays["thresholds"][tests],
            missing_left=arrays["missing_left"][tests],
            leaf_rows=arrays.get("leaf_rows", np.arange(len(values))),
            values=np.pad(values, [(0, 0), (1, 0)]) if values.shape[1:] == (n_scores - 1,) else values,
            n_features=n_features,
            step=manifest["step"],
        )

    def distinct_tests(self) -> tuple[np.ndarray, np.ndarray]:
        """A split that makes each distinct test, and for each split the position of its test among those."""
        features = self.features[self.features != LEAF].astype(np.int64)
        keys = features << 33 | self.thresholds.view(np.uint32).astype(np.int64) << 1 | self.missing_left
        _, splits, tests = np.unique(keys, return_index=True, return_inverse=True)
        return splits, tests

    def scores(self, features: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(features), self.n_outputs))
        step = max(1, BLOCK_CELLS // (self.n_trees * self.n_outputs))
        for start in range(0, len(features), step):
            leaves = self.leaves_reached(features[start : start + step])
            vectors = self.values.take(self.leaf_rows[self.places[leaves]], axis=0)
            # Fractions are added in the trees' order, as the back ends add them.
            is_exact = vectors.dtype.kind == "i"
            total = vectors.sum(axis=0, dtype=np.float64) if is_exact else vectors.cumsum(axis=0, dtype=np.float64)[-1]
            scores[start : start + step] += total
        return scores * self.step

    def _split_arrays(self) -> Arrays:
        is_split = self.features != LEAF
        kept, tests = self.distinct_tests()
        is_shared = len(kept) < MAX_DISTINCT_SHARE * len(tests)
        if not is_shared:
            kept = np.arange(len(tests))
        arrays = {
            "is_split": is_split,
            "missing_left": self.missing_left[kept],
            "features": self.features[is_split][kept],
            "thresholds": self.thresholds[kept],
        }
        return arrays | {"tests": tests} if is_shared else arrays

    def _leaf_arrays(self) -> Arrays:
        values = self.values
        if self.n_outputs > 1 and not values[:, 0].any():
            values = values[:, 1:]
        is_one_number = values.shape[1] == 1 and values.dtype.kind == "i"
        if is_one_number or len(values) > MAX_DISTINCT_SHARE * len(self.leaf_rows):
            return {"leaves": values[self.leaf_rows]}
        return {"leaves": values, "leaf_rows": self.leaf_rows}

    def leaves_reached(self, features: np.ndarray) -> np.ndarray:
        """Trees by rows. Every walk that has not ended takes one step at a time."""
        n_rows, width = features.shape
        cells = features.ravel()
        nodes = np.repeat(self.roots, n_rows)
        row_starts = np.tile(np.arange(n_rows) * width, self.n_trees)
        walks = np.flatnonzero(self.features[nodes] != LEAF)
        while len(walks):
            current = nodes[walks]
            splits = self.places[current]
            values = cells[row_starts[walks] + self.features[current]]
            goes_left = (values <= self.thresholds[splits]) | (np.isnan(values) & self.missing_left[splits])
            children = self.left_children[splits] + ~goes_left
            nodes[walks] = children
            walks = walks[self.features[children] != LEAF]
        return nodes.reshape(self.n_trees, n_rows)

    @cached_property
    def places(self) -> np.ndarray:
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
        _require(values.dtype != np.float16, "leaf type")  # none is ever saved, and sums of them overflow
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
