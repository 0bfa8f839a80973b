"""Fit a set number of nodes to a transfer set: a softmax over a sum of small trees, by backfitting."""

from dataclasses import dataclass

import numpy as np

from fewvote.distill.calibration import CONFIDENCE_ROWS, RATE_ROWS, calibrate
from fewvote.distill.grower import CHILD, COLUMN, LAST_LEFT, MISSING_LEFT, grow, route
from fewvote.distill.loss import SoftmaxLoss
from fewvote.distill.quantization import quantize_leaves
from fewvote.distill.transfer_set import TransferSet
from fewvote.model.link import SOFTMAX, Link
from fewvote.model.trees import LEAF, Trees, breadth_first, distinct_rows
from fewvote.runtime._simd.lanes import aligned_zeros
from fewvote.runtime.progress import track

TREES_A_ROOT_NODE = 0.45  # the number of trees over the square root of the nodes
BACKFITS = 250  # in all: a few trees need more sweeps than many do
MIN_SWEEPS = 3
MAX_SWEEPS = 10
LEAF_REFIT_SWEEPS = 2
LEARNING_RATE = 0.5
L2 = 1.0
SAMPLED_ROWS = 12_000  # that a tree's splits are chosen from; its leaves are fitted on all
HISTOGRAM_BYTES = 2**29
MAX_LEAVES = 2**14


@dataclass
class GrowingTree:
    n_leaves: int  # that it may have
    nodes: np.ndarray
    values: np.ndarray  # for each node
    leaves: np.ndarray  # for each row


def fit_trees(
    transfer: TransferSet, max_nodes: int, max_trees: int | None, random: np.random.Generator
) -> tuple[Trees, Link]:
    student = TreeStudent(transfer, max_nodes, max_trees, random)
    n_sweeps = min(max(round(BACKFITS / len(student.trees)), MIN_SWEEPS), MAX_SWEEPS)
    steps = [student.backfit] * n_sweeps + [student.refit_leaves] * LEAF_REFIT_SWEEPS
    for step in track(steps, len(steps), "Distilling small trees"):
        for tree in student.trees:
            step(tree)
    return student.finish()


class TreeStudent:
    def __init__(
        self, transfer: TransferSet, max_nodes: int, max_trees: int | None, random: np.random.Generator
    ) -> None:
        self.transfer = transfer
        self.random = random
        self.starts = transfer.bins.starts
        self.loss = SoftmaxLoss(transfer.targets, transfer.weights, transfer.n_classes)
        n_rows, self.width = transfer.targets.shape
        max_leaves = int(np.clip(HISTOGRAM_BYTES // (8 * self.width * self.starts[-1]), 2, MAX_LEAVES))
        n_trees = max(int(TREES_A_ROOT_NODE * max_nodes**0.5), -(-max_nodes // (2 * max_leaves)))
        n_trees = min(n_trees, max_trees or n_trees)
        n_leaves = (max_nodes + n_trees) // 2
        sizes = np.diff(np.arange(n_trees + 1) * n_leaves // n_trees).clip(max=max_leaves)
        self.trees = [
            GrowingTree(
                n_leaves=size,
                nodes=np.zeros((1, 4), np.int32),
                values=np.zeros((1, self.width), np.float32),
                leaves=np.zeros(n_rows, np.uint16),
            )
            for size in sizes.tolist()
        ]
        self.histograms = aligned_zeros(sizes.max(), self.starts[-1], 2 * self.width)
        self.every_row = np.arange(n_rows)
        # Newton's step overshoots when all classes take it at once.
        self.rate = max(LEARNING_RATE, 1 / n_trees) * (1 - 1 / transfer.n_classes)

    def backfit(self, tree: GrowingTree) -> None:
        """Take the tree out, grow a rival for what is then missing, and put back the better of the two."""
        binned = self.transfer.binned
        sums = self.loss.add(tree.leaves, -tree.values)
        rows, derivatives = self.loss.sample(SAMPLED_ROWS, self.random)
        nodes = grow(binned[rows], derivatives, self.starts, tree.n_leaves, L2, self.histograms)
        leaves = np.empty_like(tree.leaves)
        route(binned, self.starts, nodes, leaves)
        rival_sums = self.loss.sum_derivatives(self.every_row, self.transfer.weights, leaves, len(nodes))
        if self._gain(rival_sums) > self._gain(sums):
            tree.nodes = nodes
            tree.leaves = leaves
            sums = rival_sums
        tree.values = (self.rate * self._newton_step(sums)).clip(-3, 3)
        self.loss.add_later(tree.leaves, tree.values)

    def refit_leaves(self, tree: GrowingTree) -> None:
        """Move the tree's leaves toward their best values, given all the trees."""
        sums = self.loss.add(tree.leaves, np.zeros_like(tree.values))
        sums[:, : self.width] -= L2 * tree.values
        change = (self.rate * self._newton_step(sums)).clip(-1, 1)
        tree.values = tree.values + change
        self.loss.add_later(tree.leaves, change)

    def finish(self) -> tuple[Trees, Link]:
        transfer = self.transfer
        n_classes = transfer.n_classes
        n_rows = RATE_ROWS if transfer.least_rates.any() else CONFIDENCE_ROWS
        synthetic = slice(transfer.n_real, transfer.n_real + n_rows)
        logits = self.loss.intercepts + sum(tree.values[tree.leaves[synthetic], :n_classes] for tree in self.trees)
        offsets, sharpness = calibrate(logits, transfer.weights[synthetic], transfer.least_rates, transfer.accuracy)

        nodes, split_masks, leaves = zip(*map(_in_breadth_first_order, self.trees), strict=True)
        leaves[0][:, :n_classes] += self.loss.intercepts + offsets
        integers, scale = quantize_leaves(np.concatenate(leaves)[:, :n_classes], len(self.trees), logits)
        leaf_rows, values = distinct_rows(integers)
        all_nodes = np.concatenate(nodes)
        is_split = np.concatenate(split_masks)
        splits = all_nodes[is_split]
        thresholds = [transfer.bins.threshold(*split) for split in splits[:, [COLUMN, LAST_LEFT]].tolist()]
        trees = Trees(
            tree_sizes=np.array([len(tree) for tree in nodes]),
            features=np.where(is_split, transfer.bins.columns[all_nodes[:, COLUMN]], LEAF),
            thresholds=np.array(thresholds, np.float32),
            missing_left=splits[:, MISSING_LEFT] == 1,
            leaf_rows=leaf_rows,
            values=values,
            n_features=transfer.n_features,
        )
        return trees, Link(SOFTMAX, scale * sharpness)

    def _newton_step(self, sums: np.ndarray) -> np.ndarray:
        return sums[:, : self.width] / (sums[:, self.width :] + L2)

    def _gain(self, sums: np.ndarray) -> float:
        return float((sums[:, : self.width] * self._newton_step(sums)).sum())


def _in_breadth_first_order(tree: GrowingTree) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes, which of them are splits, and the leaves' values."""
    child = tree.nodes[:, CHILD]
    is_split = child != np.arange(len(child))
    order = breadth_first(np.where(is_split[:, None], child[:, None] + (0, 1), -1))
    return tree.nodes[order], is_split[order], tree.values[order[~is_split[order]]]
