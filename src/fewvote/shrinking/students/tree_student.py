"""Fit a sum of small trees to a transfer set, by backfitting."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fewvote.model.firmware import DIRECT, EAGER
from fewvote.model.net import Net
from fewvote.model.trees import LEAF, MAX_STEP, Trees, breadth_first, distinct_rows
from fewvote.runtime._simd.lanes import aligned_zeros
from fewvote.runtime.progress import track
from fewvote.shrinking.students.budget import Budget
from fewvote.shrinking.students.grower import CHILD, COLUMN, LAST_LEFT, MISSING_LEFT, grow, route
from fewvote.shrinking.students.monotonic import MAX_ORDERED_LEAVES, in_order
from fewvote.shrinking.students.quantization import leaf_step, round_leaves, shifted_leaves
from fewvote.shrinking.students.student import Student, whole_offsets
from fewvote.shrinking.students.targets import Targets
from fewvote.shrinking.students.transfer_set import TransferSet

BACKFITS = 250  # in all: a few trees need more sweeps than many do
MIN_SWEEPS = 3
MAX_SWEEPS = 10
LEAF_REFIT_SWEEPS = 2
LEARNING_RATE = 0.5
MIN_LEARNING_RATE = 0.2
TOTAL_RATE = 20.0  # under a limit on bytes, many trees each take a smaller step
L2 = 1.0
L2_FOR_FEW_TREES = 0.25  # under a limit on cycles, which leaves no room to overfit
MAX_SAMPLED_ROWS = 48_000
MAX_SAMPLED_CELLS = 2**21
HISTOGRAM_BYTES = 2**27
MAX_LEAVES = 2**14
LEAF_BITS = 4  # under a limit on bytes
DIRECT_SPLIT_BITS = 60
SPLIT_BITS = 20  # a first guess, with its share of the thresholds
BARRED = 1e30
THRESHOLD_PRICE = 2.5  # of a test that no other split makes, in gains of the weakest split
OTHER_SIDE_PRICE = 1e-4  # which only breaks ties
MAX_DEPTH = 64
FIRST_TREES = 8
FEW_TREES = 3  # so few each take a whole step
PACING_SWEEPS = 4  # at most, in which the number of trees is fitted to a limit on cycles


@dataclass(frozen=True)
class TreeShape:
    """What a limit on cycles calls for. The trees are as many as it allows."""

    max_depth: int = MAX_DEPTH
    layout: str | None = None
    max_tests: int | None = None  # distinct ones
    is_lone: bool = False  # one tree names a class with no sums
    is_sparse: bool = False  # a leaf scores only one class


@dataclass
class GrowingTree:
    n_leaves: int  # that it may have
    max_depth: int
    nodes: np.ndarray
    values: np.ndarray  # for each node
    leaves: np.ndarray  # for each row

    @property
    def is_split(self) -> np.ndarray:
        return self.nodes[:, CHILD] != np.arange(len(self.nodes))

    @property
    def depth(self) -> int:
        depth = 0
        level = np.zeros(1, np.intp)
        while len(level := level[self.nodes[level, CHILD] != level]):
            level = (self.nodes[level, CHILD][:, None] + (0, 1)).ravel()
            depth += 1
        return depth


def fit_trees(
    base: Student, targets: Targets, budget: Budget, shape: TreeShape, effort: float, random: np.random.Generator
) -> Student | None:
    """The trees learn what `base` leaves. None if they cannot be cut to the budget."""
    student = TreeStudent(base, targets, budget, shape, random)
    if not budget.allows(student.rounded(refit=False)):
        return None
    if budget.strain_of is not None:
        student.pace(budget.strain_of)
    n_sweeps = round(effort * min(max(BACKFITS / len(student.trees), MIN_SWEEPS), MAX_SWEEPS))
    n_sweeps = max(n_sweeps, 2)
    for sweep in track(range(n_sweeps), n_sweeps, "Distilling small trees"):
        student.sweep(resizes=sweep < n_sweeps - 1)
        if budget.strain_of and not budget.has_time_for(current := student.rounded(refit=False)):
            student.flatten(current)
    for tree in student.trees * (LEAF_REFIT_SWEEPS - 1):
        student.refit_leaves(tree)
    result = student.rounded(refit=True)
    while not budget.allows(result):
        if not (student.shrink(result) if budget.has_time_for(result) else student.flatten(result)):
            return None
        result = student.rounded(refit=True)
    return result


class TreeStudent:
    def __init__(
        self, base: Student, targets: Targets, budget: Budget, shape: TreeShape, random: np.random.Generator
    ) -> None:
        self.transfer = transfer = base.transfer
        self.budget = budget
        self.shape = shape
        self.random = random
        self.binned = transfer.binned[targets.rows]
        self.starts = transfer.bins.starts
        task = transfer.teacher.task
        net = replace(base, parts=tuple(part for part in base.parts if isinstance(part, Net)))  # targets lack the trend
        self.loss = task.loss(targets.outputs, targets.weights, net.logits(targets.rows) if net.parts else None)
        self.base = base if net.parts else replace(base, intercepts=whole_offsets(self.loss.intercepts, base.unit))
        self.base = replace(self.base, layout=shape.layout)
        if transfer.teacher.decision_offsets is not None:  # room for them, until they are fitted
            self.base = replace(self.base, decision_offsets=2**12 * np.arange(transfer.n_scores).clip(max=1))
        self.width = self.loss.width
        self.l2 = L2_FOR_FEW_TREES if shape.layout else L2
        self.directions = _bin_directions(transfer)
        self.leaf_bits = None if budget.max_bytes is None or shape.is_lone else LEAF_BITS
        most = MAX_ORDERED_LEAVES if self.directions.any() else MAX_LEAVES
        self.max_leaves = int(np.clip(HISTOGRAM_BYTES // (8 * self.width * self.starts[-1]), 2, most))
        self.histograms = aligned_zeros(0, self.starts[-1], 2 * self.width)
        self.every_row = np.arange(len(self.binned))
        self.weakest_gain = 0.0
        self.least_prices = _least_prices(transfer, learns_gaps=shape.layout != EAGER)

        self.trees = [self._stump()]
        self.fixed_bytes = budget.bytes_of(self.rounded(refit=False))
        n_nodes = budget.max_nodes
        if budget.max_bytes is not None:
            n_values = 1 if transfer.n_scores == 2 or shape.is_lone else 3 if shape.is_sparse else transfer.n_scores
            n_splits = (
                8
                * (budget.max_bytes - self.fixed_bytes)
                / ((DIRECT_SPLIT_BITS if shape.layout == DIRECT else SPLIT_BITS) + LEAF_BITS * n_values)
            )
            n_nodes = int(np.clip(2 * n_splits, 1, n_nodes))
        trees_per_root_node = (
            task.trees_per_root_node if budget.max_bytes is None else task.trees_per_root_node_in_bytes
        )
        n_trees = max(int(trees_per_root_node * n_nodes**0.5), -(-n_nodes // (2 * self.max_leaves)))
        self.max_trees = 1 if shape.is_lone else min(n_trees, budget.max_trees or n_trees)
        self.n_leaves = (n_nodes + self.max_trees) // 2
        self._set_count(min(FIRST_TREES, self.max_trees) if shape.layout else self.max_trees)

    def pace(self, strain_of: Callable[[Student], float]) -> None:
        """Find how many trees the cycles allow, or how deep a lone one may be."""
        for turn in range(PACING_SWEEPS * (self.max_trees > 1)):
            self.sweep(resizes=True)
            if self.shape.max_tests:
                self._bar_rare_tests(self.shape.max_tests)
            trees = self.trees
            if self.shape.layout == DIRECT:  # they share little, and copies could outgrow that layout
                wanted = len(trees) / strain_of(self._rounded(trees))
            else:  # copies show what a tree costs, apart from what all of them share
                double, triple = (strain_of(self._rounded(trees * n_copies)) for n_copies in (2, 3))
                wanted = len(trees) * (2 + (1 - double) / max(triple - double, 1e-9))
            wanted = int(np.clip(wanted, 1, len(trees) if turn == PACING_SWEEPS - 1 else self.max_trees))
            if wanted == len(trees):
                break
            self._set_count(wanted)
        if self.max_trees == 1:
            self.sweep(resizes=True)
        while len(self.trees) == 1 and strain_of(current := self.rounded(refit=False)) > 1 and self.flatten(current):
            pass

    def sweep(self, resizes: bool) -> None:
        for tree in self.trees:
            self.backfit(tree)
        if resizes and self.budget.max_bytes is not None:  # bytes grow almost in line with the leaves
            self.n_leaves = int(self._count_leaves() * min(0.995 / self._share_used(self.rounded(refit=False)), 2))
            self._share_leaves()

    def backfit(self, tree: GrowingTree) -> None:
        """Take the tree out, grow a rival for what is then missing, and put back the better of the two."""
        if len(self.histograms) < tree.n_leaves:
            self.histograms = aligned_zeros(tree.n_leaves, *self.histograms.shape[1:])
        sums = self.loss.add(tree.leaves, -tree.values)
        rows, derivatives = self.loss.sample(self._n_sampled, self.random)
        prices = self._prices(tree)
        limits = tree.n_leaves, tree.max_depth, self.l2, prices, self.directions
        nodes, self.weakest_gain = grow(self.binned[rows], derivatives, self.starts, *limits, self.histograms)
        is_too_large = len(tree.nodes) > 2 * tree.n_leaves - 1 or tree.depth > tree.max_depth
        rivals = [] if is_too_large else [(tree, sums)]
        rivals.append(self._with_nodes(tree, nodes))
        best, sums = max(rivals, key=lambda rival: self._gain(rival[0], rival[1], prices))
        tree.nodes = best.nodes
        tree.leaves = best.leaves
        values = (self.rate * self._newton_step(sums)).clip(-self.loss.max_leaf, self.loss.max_leaf)
        tree.values = self._in_order(tree, values, sums)
        self.loss.add_later(tree.leaves, tree.values)

    def refit_leaves(self, tree: GrowingTree, step: float | None = None) -> None:
        """Move the tree's leaves toward their best values, given all the trees, and with `step`, round them."""
        sums = self.loss.add(tree.leaves, np.zeros_like(tree.values))
        sums[:, : self.width] -= self.l2 * tree.values
        values = tree.values + (self.rate * self._newton_step(sums, tree.values)).clip(-1, 1)
        values = self._in_order(tree, values, sums)
        if step is not None:
            logits = values[:, : self.transfer.n_scores]
            logits += step * round_leaves(logits, step, self.leaf_bits) - shifted_leaves(logits)
        self.loss.add_later(tree.leaves, values - tree.values)
        tree.values = values

    def flatten(self, current: Student) -> bool:
        """Grow the deepest trees again less deep, or say that there is nothing left to cut."""
        assert self.budget.strain_of is not None
        depths = [tree.depth for tree in self.trees]
        for tree, depth in zip(self.trees, depths, strict=True):  # or the others would grow as these are cut
            tree.max_depth = max(depth, 1) if tree.max_depth else 0
        to_cut = int((1 - 1 / self.budget.strain_of(current)) * sum(depths) / 2) + 1
        for place in np.argsort(depths)[::-1][: min(to_cut, np.count_nonzero(depths))]:
            tree = self.trees[place]
            tree.max_depth = depths[place] - max(to_cut // len(depths), 1)
            tree.n_leaves = tree.n_leaves if tree.max_depth > 0 else 1
            self.backfit(tree)
        return any(depths)

    def shrink(self, current: Student) -> bool:
        """Grow a few trees again with fewer leaves, or say that there is nothing left to cut."""
        n_leaves = self._count_leaves()
        excess = 1 - 1 / self._share_used(current)
        to_cut = int(1.2 * excess * n_leaves) + 1
        largest_first = sorted((tree for tree in self.trees if len(tree.nodes) > 1), key=lambda tree: -len(tree.nodes))
        for tree in largest_first:
            had = len(tree.nodes) // 2 + 1
            tree.n_leaves = had - min(to_cut, max(had // 5, 1))
            self.backfit(tree)
            to_cut -= had - tree.n_leaves
            if to_cut <= 0:
                break
        return bool(largest_first)

    def rounded(self, refit: bool) -> Student:
        return self._rounded(self.trees, refit)

    def _rounded(self, trees: list[GrowingTree], refit: bool = False) -> Student:
        """With `refit`, the trees are rounded in turn, so that each makes up for the errors of those before it."""
        n_scores = self.transfer.n_scores
        leaves = np.concatenate([tree.values[~tree.is_split, :n_scores] for tree in self.trees])
        exact_step = leaf_step(shifted_leaves(leaves), len(self.trees), self.loss.harmless_noise(), self.leaf_bits)
        step = int(np.clip(np.ceil(exact_step / self.base.unit), 1, MAX_STEP))
        for tree in self.trees if refit else ():
            self.refit_leaves(tree, step * self.base.unit)
        kept = [tree for tree in trees if len(tree.nodes) > 1 or tree.values.any()] or trees[:1]
        nodes, split_masks, values = zip(*map(_in_breadth_first_order, kept), strict=True)
        integers = round_leaves(np.concatenate(values)[:, :n_scores], step * self.base.unit, self.leaf_bits)
        leaf_rows, table = distinct_rows(integers)
        all_nodes = np.concatenate(nodes)
        is_split = np.concatenate(split_masks)
        splits = all_nodes[is_split]
        part = Trees(
            tree_sizes=np.array([len(tree) for tree in nodes]),
            features=np.where(is_split, all_nodes[:, COLUMN], LEAF),
            thresholds=self.transfer.bins.thresholds(splits[:, COLUMN], splits[:, LAST_LEFT]),
            missing_left=splits[:, MISSING_LEFT] == 1,
            leaf_rows=leaf_rows,
            values=table,
            n_features=self.binned.shape[1],
            step=step,
        )
        return self.base.adding(part)

    def _with_nodes(self, tree: GrowingTree, nodes: np.ndarray) -> tuple[GrowingTree, np.ndarray]:
        """A rival, and the sums of the derivatives in its leaves."""
        leaves = np.empty_like(tree.leaves)
        route(self.binned, self.starts, nodes, leaves)
        sums = self.loss.sum_derivatives(self.every_row, self.loss.weights, leaves, len(nodes))
        return replace(tree, nodes=nodes, leaves=leaves), sums

    def _in_order(self, tree: GrowingTree, values: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """Of two classes, the second's value is the first's negated."""
        if self.directions.any():
            directions = np.zeros(len(values), int)
            directions[tree.is_split] = self.directions[self._tested_bins(tree)]
            first = values[:, 0] if self.transfer.n_scores == 1 else (values[:, 0] - values[:, 1]) / 2
            values[:, 0] = in_order(tree.nodes, directions, first, sums[:, self.width] + self.l2)
            values[:, 1] = -values[:, 0] * (self.transfer.n_scores - 1)
        return values

    @property
    def _n_sampled(self) -> int:
        """A few trees have the time for more rows, and need them."""
        affordable = FEW_TREES * MAX_SAMPLED_ROWS // len(self.trees) if self.shape.layout else 0
        wanted = max(self.transfer.teacher.task.sampled_rows, affordable)
        return min(wanted, MAX_SAMPLED_ROWS, MAX_SAMPLED_CELLS // self.binned.shape[1])

    def _bar_rare_tests(self, max_tests: int) -> None:
        """Regrow the trees that use any, once there are too many."""
        counts = np.bincount(np.concatenate(list(map(self._tests, self.trees))), minlength=self.least_prices.size)
        if np.count_nonzero(counts) > max_tests:
            self.least_prices.flat[np.argsort(-counts, kind="stable")[max_tests:]] = BARRED
            self.sweep(resizes=True)

    def _stump(self) -> GrowingTree:
        values = np.zeros((1, self.width), np.float32)
        leaves = np.zeros(len(self.binned), np.uint16)
        return GrowingTree(1, self.shape.max_depth, np.zeros((1, 4), np.int32), values, leaves)

    def _set_count(self, n_trees: int) -> None:
        for tree in self.trees[n_trees:]:
            self.loss.add(tree.leaves, -tree.values)
            self.loss.add_later(tree.leaves, np.zeros_like(tree.values))
        self.trees = self.trees[:n_trees] + [self._stump() for _ in range(n_trees - len(self.trees))]
        self._share_leaves()
        rate = LEARNING_RATE
        if self.budget.max_bytes is not None:
            rate = float(np.clip(TOTAL_RATE / n_trees, MIN_LEARNING_RATE, LEARNING_RATE))
        self.rate = np.float32(max(rate, min((FEW_TREES if self.shape.layout else 1) / n_trees, 1)) * self.loss.damping)

    def _count_leaves(self) -> int:
        return sum(len(tree.nodes) // 2 + 1 for tree in self.trees)

    def _share_leaves(self) -> None:
        n_trees = len(self.trees)
        n_leaves = min(self.n_leaves, (self.budget.max_nodes + n_trees) // 2)
        sizes = np.diff(np.arange(n_trees + 1) * n_leaves // n_trees).clip(1, self.max_leaves)
        for tree, size in zip(self.trees, sizes.tolist(), strict=True):
            tree.n_leaves = min(size, 2**tree.max_depth)

    def _share_used(self, current: Student) -> float:
        """Of the bytes that there are for the trees."""
        assert self.budget.max_bytes is not None
        room = max(self.budget.max_bytes - self.fixed_bytes, 1)
        return max(self.budget.bytes_of(current) - self.fixed_bytes, 1) / room

    def _tested_bins(self, tree: GrowingTree) -> np.ndarray:
        splits = tree.nodes[tree.is_split]
        return self.starts[splits[:, COLUMN]] + splits[:, LAST_LEFT]

    def _tests(self, tree: GrowingTree) -> np.ndarray:
        """Their flat places among the prices."""
        return 2 * self._tested_bins(tree) + tree.nodes[tree.is_split, MISSING_LEFT]

    def _prices(self, tree: GrowingTree) -> np.ndarray:
        """Under a limit on bytes, a test costs gain unless another tree has it (Herrmann et al. 2025)."""
        prices = np.zeros_like(self.least_prices)
        if self.budget.max_bytes is not None and self.shape.layout != DIRECT:
            prices[:] = THRESHOLD_PRICE * self.weakest_gain
            for other in self.trees:
                if other is not tree:
                    prices.flat[self._tests(other)] = 0
        return prices + self.least_prices

    def _newton_step(self, sums: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """A sparse leaf steps for the class that its `values` have, or else for the one that gains the most."""
        steps = sums[:, : self.width] / (sums[:, self.width :] + self.l2)
        if not self.shape.is_sparse:
            return steps
        merits = steps * sums[:, : self.width] if values is None else np.abs(values)
        return steps * (merits.argmax(axis=1)[:, None] == np.arange(self.width))

    def _gain(self, tree: GrowingTree, sums: np.ndarray, prices: np.ndarray) -> float:
        price = prices.flat[np.unique(self._tests(tree))].sum()
        return float((sums[:, : self.width] * self._newton_step(sums)).sum() - price)


def _least_prices(transfer: TransferSet, learns_gaps: bool) -> np.ndarray:
    """By bin and the side of the gaps. Unless the rows show otherwise, a gap goes where its stand-in does."""
    starts = transfer.bins.starts
    columns = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    is_below = transfer.stand_ins[columns] <= transfer.bins.thresholds(columns, np.arange(starts[-1]) - starts[columns])
    prices = np.where(transfer.has_gaps[columns] & learns_gaps, OTHER_SIDE_PRICE, BARRED)
    return (np.c_[is_below, ~is_below] * prices[:, None]).astype(np.float32)


def _bin_directions(transfer: TransferSet) -> np.ndarray:
    """In which the first score may step at a split after each bin. One that only sets the gaps apart is free."""
    sign = 1 if transfer.n_scores == 1 else -1
    own = zip(transfer.directions, transfer.bins.edges, strict=True)
    return np.concatenate([np.r_[[sign * direction] * len(edges), 0, 0] for direction, edges in own]).astype(np.int8)


def _in_breadth_first_order(tree: GrowingTree) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes, which of them are splits, and the leaves' values."""
    is_split = tree.is_split
    order = breadth_first(np.where(is_split[:, None], tree.nodes[:, [CHILD]] + (0, 1), -1))
    return tree.nodes[order], is_split[order], tree.values[order[~is_split[order]]]
