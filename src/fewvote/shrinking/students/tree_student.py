"""Fit a sum of small trees to a transfer set, by backfitting."""

from dataclasses import dataclass, replace

import numpy as np

from fewvote.model.trees import LEAF, MAX_STEP, Trees, breadth_first, distinct_rows
from fewvote.runtime._simd.lanes import aligned_zeros
from fewvote.runtime.progress import track
from fewvote.shrinking.students.grower import CHILD, COLUMN, LAST_LEFT, MISSING_LEFT, grow, route
from fewvote.shrinking.students.loss import SoftmaxLoss, SquaredLoss
from fewvote.shrinking.students.quantization import leaf_step, round_leaves, shifted_leaves
from fewvote.shrinking.students.student import ByteLimit, Student, score_unit, whole_offsets
from fewvote.shrinking.students.targets import Targets
from fewvote.shrinking.students.transfer_set import TransferSet

TREES_PER_ROOT_NODE = 0.45  # the number of trees over the square root of the nodes
TREES_PER_ROOT_NODE_IN_BYTES = 1.0  # a tree costs nodes, but hardly any bytes
TREES_PER_ROOT_NODE_FOR_NUMBERS = 0.6  # under any limit; with less noise to learn, deeper trees pay
BACKFITS = 250  # in all: a few trees need more sweeps than many do
MIN_SWEEPS = 3
MAX_SWEEPS = 10
LEAF_REFIT_SWEEPS = 2
LEARNING_RATE = 0.5
MIN_LEARNING_RATE = 0.2
TOTAL_RATE = 20.0  # under a limit on bytes, many trees each take a smaller step
L2 = 1.0
SAMPLED_ROWS = 12_000  # that a tree's splits are chosen from; its leaves are fitted on all
SAMPLED_ROWS_FOR_NUMBERS = 48_000  # their errors are spread over all rows, not only over those near a boundary
MAX_SAMPLED_CELLS = 2**21
HISTOGRAM_BYTES = 2**27
MAX_LEAVES = 2**14
LEAF_BITS = 4  # under a limit on bytes
SPLIT_BITS = 14  # a first guess, with its share of the thresholds
THRESHOLD_PRICE = 2.5  # of a test that no other split makes, in gains of the weakest split
PROBED_ROWS = 4000


@dataclass
class TreeBudget:
    max_nodes: int
    max_trees: int | None = None
    bytes: ByteLimit | None = None


@dataclass
class GrowingTree:
    n_leaves: int  # that it may have
    nodes: np.ndarray
    values: np.ndarray  # for each node
    leaves: np.ndarray  # for each row

    @property
    def is_split(self) -> np.ndarray:
        return self.nodes[:, CHILD] != np.arange(len(self.nodes))


def fit_trees(
    transfer: TransferSet,
    targets: Targets,
    budget: TreeBudget,
    effort: float,
    random: np.random.Generator,
    base: Student | None = None,
) -> Student | None:
    """The trees learn what `base`, a net, leaves. None if they cannot be cut to the budget's bytes."""
    student = TreeStudent(transfer, targets, budget, random, base)
    if budget.bytes is not None and student.fixed_bytes > budget.bytes.max_bytes:
        return None
    n_sweeps = round(effort * min(max(BACKFITS / len(student.trees), MIN_SWEEPS), MAX_SWEEPS))
    n_sweeps = max(n_sweeps, 2)
    for sweep in track(range(n_sweeps), n_sweeps, "Distilling small trees"):
        for tree in student.trees:
            student.backfit(tree)
        if budget.bytes is not None and sweep < n_sweeps - 1:
            student.resize(budget.bytes, student.rounded(refit=False))
    for tree in student.trees * (LEAF_REFIT_SWEEPS - 1):
        student.refit_leaves(tree)
    result = student.rounded(refit=True)
    while budget.bytes is not None and not budget.bytes.allows(result):
        if not student.shrink(budget.bytes, result):
            return None
        result = student.rounded(refit=True)
    return result


class TreeStudent:
    def __init__(
        self,
        transfer: TransferSet,
        targets: Targets,
        budget: TreeBudget,
        random: np.random.Generator,
        base: Student | None,
    ) -> None:
        self.transfer = transfer
        self.random = random
        self.binned = transfer.binned[targets.rows]
        self.starts = transfer.bins.starts
        loss = SquaredLoss if transfer.teacher.is_regressor else SoftmaxLoss
        unit = score_unit(transfer.n_scores)
        self.loss = loss(targets.outputs, targets.weights, None if base is None else base.logits(targets.rows))
        self.base = base or Student(transfer, whole_offsets(self.loss.intercepts, unit), unit)
        if transfer.teacher.decision_offsets is not None:  # room for them, until they are fitted
            self.base = replace(self.base, decision_offsets=2**12 * np.arange(transfer.n_scores).clip(max=1))
        self.width = self.loss.width
        self.leaf_bits = None if budget.bytes is None else LEAF_BITS
        self.max_leaves = int(np.clip(HISTOGRAM_BYTES // (8 * self.width * self.starts[-1]), 2, MAX_LEAVES))
        self.max_nodes = budget.max_nodes
        self.trees = [self._stump(1)]
        self.fixed_bytes = 0
        n_nodes = budget.max_nodes
        if budget.bytes is not None:
            self.fixed_bytes = budget.bytes.measure(self.rounded(refit=False))
            bits_a_split = SPLIT_BITS + LEAF_BITS * (1 if transfer.n_scores == 2 else transfer.n_scores)
            n_nodes = int(np.clip(16 * (budget.bytes.max_bytes - self.fixed_bytes) / bits_a_split, 1, n_nodes))
        trees_a_root_node = TREES_PER_ROOT_NODE if budget.bytes is None else TREES_PER_ROOT_NODE_IN_BYTES
        if transfer.teacher.is_regressor:
            trees_a_root_node = TREES_PER_ROOT_NODE_FOR_NUMBERS
        n_trees = max(int(trees_a_root_node * n_nodes**0.5), -(-n_nodes // (2 * self.max_leaves)))
        n_trees = min(n_trees, budget.max_trees or n_trees)
        self.trees = [self._stump(1) for _ in range(n_trees)]
        self._share_leaves((n_nodes + n_trees) // 2)
        self.histograms = aligned_zeros(0, self.starts[-1], 2 * self.width)
        n_sampled = SAMPLED_ROWS_FOR_NUMBERS if transfer.teacher.is_regressor else SAMPLED_ROWS
        self.n_sampled = min(n_sampled, MAX_SAMPLED_CELLS // self.binned.shape[1])
        self.every_row = np.arange(len(self.binned))
        self.weakest_gain = 0.0
        rate = LEARNING_RATE
        if budget.bytes is not None:
            rate = float(np.clip(TOTAL_RATE / n_trees, MIN_LEARNING_RATE, LEARNING_RATE))
        self.rate = np.float32(max(rate, 1 / n_trees) * self.loss.damping)

    def backfit(self, tree: GrowingTree) -> None:
        """Take the tree out, grow a rival for what is then missing, and put back the better of the two."""
        if len(self.histograms) < tree.n_leaves:
            self.histograms = aligned_zeros(tree.n_leaves, *self.histograms.shape[1:])
        sums = self.loss.add(tree.leaves, -tree.values)
        rows, derivatives = self.loss.sample(self.n_sampled, self.random)
        prices = self._prices(tree)
        nodes, weakest_gain = grow(
            self.binned[rows], derivatives, self.starts, tree.n_leaves, L2, prices, self.histograms
        )
        self.weakest_gain = weakest_gain
        leaves = np.empty_like(tree.leaves)
        route(self.binned, self.starts, nodes, leaves)
        rival = GrowingTree(tree.n_leaves, nodes, tree.values, leaves)
        rival_sums = self.loss.sum_derivatives(self.every_row, self.loss.weights, leaves, len(nodes))
        is_too_large = len(tree.nodes) > 2 * tree.n_leaves - 1
        if is_too_large or self._gain(rival, rival_sums, prices) > self._gain(tree, sums, prices):
            tree.nodes = nodes
            tree.leaves = leaves
            sums = rival_sums
        tree.values = (self.rate * self._newton_step(sums)).clip(-self.loss.max_leaf, self.loss.max_leaf)
        self.loss.add_later(tree.leaves, tree.values)

    def refit_leaves(self, tree: GrowingTree, step: float | None = None) -> None:
        """Move the tree's leaves toward their best values, given all the trees, and with `step`, round them."""
        sums = self.loss.add(tree.leaves, np.zeros_like(tree.values))
        sums[:, : self.width] -= L2 * tree.values
        values = tree.values + (self.rate * self._newton_step(sums)).clip(-1, 1)
        if step is not None:
            logits = values[:, : self.transfer.n_scores]
            logits += step * round_leaves(logits, step, self.leaf_bits) - shifted_leaves(logits)
        self.loss.add_later(tree.leaves, values - tree.values)
        tree.values = values

    def resize(self, limit: ByteLimit, current: Student) -> None:
        """Bytes grow almost in line with the leaves."""
        used = max(limit.measure(current) - self.fixed_bytes, 1) / max(limit.max_bytes - self.fixed_bytes, 1)
        self._share_leaves(int(self._count_leaves() * min(0.995 / used, 2)))

    def shrink(self, limit: ByteLimit, current: Student) -> bool:
        """Grow a few trees again with fewer leaves, or say that there is nothing left to cut."""
        n_leaves = self._count_leaves()
        excess = 1 - (limit.max_bytes - self.fixed_bytes) / max(limit.measure(current) - self.fixed_bytes, 1)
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
        """With `refit`, the trees are rounded in turn, so that each makes up for the errors of those before it."""
        n_scores = self.transfer.n_scores
        leaves = np.concatenate([tree.values[~tree.is_split, :n_scores] for tree in self.trees])
        exact_step = leaf_step(shifted_leaves(leaves), len(self.trees), self.loss.harmless_noise(), self.leaf_bits)
        step = int(np.clip(np.ceil(exact_step / self.base.unit), 1, MAX_STEP))
        for tree in self.trees if refit else ():
            self.refit_leaves(tree, step * self.base.unit)
        kept = [tree for tree in self.trees if len(tree.nodes) > 1 or tree.values.any()] or self.trees[:1]
        nodes, split_masks, values = zip(*map(_in_breadth_first_order, kept), strict=True)
        integers = round_leaves(np.concatenate(values)[:, :n_scores], step * self.base.unit, self.leaf_bits)
        leaf_rows, table = distinct_rows(integers)
        all_nodes = np.concatenate(nodes)
        is_split = np.concatenate(split_masks)
        splits = all_nodes[is_split]
        trees = Trees(
            tree_sizes=np.array([len(tree) for tree in nodes]),
            features=np.where(is_split, all_nodes[:, COLUMN], LEAF),
            thresholds=self.transfer.bins.thresholds(splits[:, COLUMN], splits[:, LAST_LEFT]),
            missing_left=self._missing_left(splits),
            leaf_rows=leaf_rows,
            values=table,
            n_features=self.binned.shape[1],
            step=step,
        )
        return self.base.adding(trees)

    def _missing_left(self, splits: np.ndarray) -> np.ndarray:
        """Under a limit on bytes, splits of a column with no gaps agree on the side, so that they share their tests."""
        missing_left = splits[:, MISSING_LEFT] == 1
        if self.leaf_bits is None:
            return missing_left
        real = self.transfer.binned[: min(self.transfer.n_real, PROBED_ROWS)]
        medians = np.median(real, axis=0)
        columns = splits[:, COLUMN]
        return np.where(self.transfer.has_gaps[columns], missing_left, medians[columns] <= splits[:, LAST_LEFT])

    def _stump(self, n_leaves: int) -> GrowingTree:
        values = np.zeros((1, self.width), np.float32)
        return GrowingTree(n_leaves, np.zeros((1, 4), np.int32), values, np.zeros(len(self.binned), np.uint16))

    def _count_leaves(self) -> int:
        return sum(len(tree.nodes) // 2 + 1 for tree in self.trees)

    def _share_leaves(self, n_leaves: int) -> None:
        n_trees = len(self.trees)
        n_leaves = min(n_leaves, (self.max_nodes + n_trees) // 2)
        sizes = np.diff(np.arange(n_trees + 1) * n_leaves // n_trees).clip(1, self.max_leaves)
        for tree, size in zip(self.trees, sizes.tolist(), strict=True):
            tree.n_leaves = size

    def _tested_bins(self, tree: GrowingTree) -> np.ndarray:
        splits = tree.nodes[tree.is_split]
        return self.starts[splits[:, COLUMN]] + splits[:, LAST_LEFT]

    def _prices(self, tree: GrowingTree) -> np.ndarray:
        """Under a limit on bytes, a threshold costs gain unless another tree has it (Herrmann et al. 2025)."""
        prices = np.zeros(self.starts[-1], np.float32)
        if self.leaf_bits is not None:
            prices[:] = THRESHOLD_PRICE * self.weakest_gain
            for other in self.trees:
                if other is not tree:
                    prices[self._tested_bins(other)] = 0
        return prices

    def _newton_step(self, sums: np.ndarray) -> np.ndarray:
        return sums[:, : self.width] / (sums[:, self.width :] + L2)

    def _gain(self, tree: GrowingTree, sums: np.ndarray, prices: np.ndarray) -> float:
        price = prices[np.unique(self._tested_bins(tree))].sum()
        return float((sums[:, : self.width] * self._newton_step(sums)).sum() - price)


def _in_breadth_first_order(tree: GrowingTree) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes, which of them are splits, and the leaves' values."""
    is_split = tree.is_split
    order = breadth_first(np.where(is_split[:, None], tree.nodes[:, [CHILD]] + (0, 1), -1))
    return tree.nodes[order], is_split[order], tree.values[order[~is_split[order]]]
