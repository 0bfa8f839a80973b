"""Fit a set number of nodes to a lesson: a softmax over a sum of small trees, each regrown in turn."""

from dataclasses import dataclass

import numpy as np

from fewvote.forest import gradients
from fewvote.forest.calibration import class_offsets, confidence, inverse_temperature
from fewvote.forest.flat import LEAF, FlatForest, breadth_first, distinct_rows
from fewvote.forest.grow import CHILD, COLUMN, LAST_LEFT, MISSING_LEFT, grow, route
from fewvote.forest.lesson import Lesson
from fewvote.runtime.lanes import aligned_zeros
from fewvote.runtime.progress import track

TREES_A_ROOT_NODE = 0.45  # the number of trees over the square root of the nodes
REGROWTHS = 250  # in all: a few trees need more sweeps than many do
FEWEST_SWEEPS, MOST_SWEEPS, POLISHING_SWEEPS = 3, 10, 2
RATE, RIDGE = 0.5, 1.0
SAMPLED_ROWS = 12_000  # that a tree's splits are chosen from; its leaves are fitted on all
ROUNDING_NOISE = 0.1  # the standard deviation that storing leaves as small integers adds to a logit
RATE_ROWS, CONFIDENCE_ROWS = 30_000, 4000  # made-up rows that the offsets and the temperature are fitted on
NOISE_A_GAP = 0.03  # less where the classes' logits lie close, or rounding would move the operating point
HISTOGRAM_BYTES, MOST_LEAVES = 2**29, 2**14


@dataclass
class Tree:
    n_leaves: int  # that it may have
    nodes: np.ndarray
    values: np.ndarray  # for each node
    leaves: np.ndarray  # for each row


def refit(lesson: Lesson, max_nodes: int, max_trees: int | None, random: np.random.Generator) -> FlatForest:
    student = Student(lesson, max_nodes, max_trees, random)
    n_sweeps = min(max(round(REGROWTHS / len(student.trees)), FEWEST_SWEEPS), MOST_SWEEPS)
    steps = [student.regrow] * n_sweeps + [student.polish] * POLISHING_SWEEPS
    for step in track(steps, len(steps), "Refitting small trees"):
        for tree in student.trees:
            step(tree)
    return student.to_forest()


class Student:
    def __init__(self, lesson: Lesson, max_nodes: int, max_trees: int | None, random: np.random.Generator) -> None:
        self.lesson, self.random, self.starts = lesson, random, lesson.bins.starts
        n_rows, self.width = lesson.targets.shape
        most_leaves = int(np.clip(HISTOGRAM_BYTES // (8 * self.width * self.starts[-1]), 2, MOST_LEAVES))
        n_trees = max(int(TREES_A_ROOT_NODE * max_nodes**0.5), -(-max_nodes // (2 * most_leaves)))
        n_trees = min(n_trees, max_trees or n_trees)
        sizes = np.diff(np.arange(n_trees + 1) * ((max_nodes + n_trees) // 2) // n_trees).clip(max=most_leaves)
        self.trees = [
            Tree(size, np.zeros((1, 4), np.int32), np.zeros((1, self.width), np.float32), np.zeros(n_rows, np.uint16))
            for size in sizes.tolist()
        ]
        self.histograms = aligned_zeros(sizes.max(), self.starts[-1], 2 * self.width)
        self.proba, self.floors = aligned_zeros(n_rows, self.width), gradients.floors(lesson.n_classes)
        # Starting from the classes' shares spares the trees from learning that a class is rare.
        masses = (lesson.weights @ lesson.targets)[: lesson.n_classes] + 0.5
        self.intercepts = np.log(masses / masses.max())
        self.proba[:, : lesson.n_classes] = np.exp(self.intercepts)
        self.pulls, self.every_row = np.empty(n_rows, np.float32), np.arange(n_rows)
        self.pending = self.trees[0].leaves, self.trees[0].values  # a change that `proba` does not show yet
        # Newton's step overshoots when all classes take it at once.
        self.rate = max(RATE, 1 / n_trees) * (1 - 1 / lesson.n_classes)

    def regrow(self, tree: Tree) -> None:
        """Take the tree out, grow a rival for what is then missing, and put back the better of the two."""
        lesson, sums = self.lesson, self._update(tree, -tree.values)
        step = max(float(self.pulls.sum()) / SAMPLED_ROWS, 1e-30)
        drawn = gradients.draw(self.pulls, step, self.random.random())
        weights = lesson.weights[drawn] * np.maximum(step / self.pulls[drawn], 1)
        slopes = self._sums(drawn, weights, np.arange(len(drawn), dtype=np.uint16), len(drawn))
        nodes = grow(lesson.rows[drawn], slopes, self.starts, tree.n_leaves, RIDGE, self.histograms)
        leaves = np.empty_like(tree.leaves)
        route(lesson.rows, self.starts, nodes, leaves)
        rival = self._sums(self.every_row, lesson.weights, leaves, len(nodes))
        if self._gain(rival) > self._gain(sums):
            tree.nodes, tree.leaves, sums = nodes, leaves, rival
        tree.values = (self.rate * self._newton(sums)).clip(-3, 3)
        self.pending = tree.leaves, tree.values

    def polish(self, tree: Tree) -> None:
        """Move the tree's leaves toward their best values, given all the trees."""
        sums = self._update(tree, np.zeros_like(tree.values))
        sums[:, : self.width] -= RIDGE * tree.values
        change = (self.rate * self._newton(sums)).clip(-1, 1)
        tree.values = tree.values + change
        self.pending = tree.leaves, change

    def to_forest(self) -> FlatForest:
        bins, n_classes = self.lesson.bins, self.lesson.n_classes
        ordered, values = [], []
        for tree in self.trees:
            child = tree.nodes[:, CHILD]
            is_split = child != np.arange(len(child))
            order = breadth_first(np.where(is_split[:, None], child[:, None] + (0, 1), -1))
            ordered.append(np.c_[tree.nodes, is_split][order])
            values.append(tree.values[order[~is_split[order]], :n_classes])
        made_up_logits, weights = self._made_up_logits()
        offsets, sharpness = self._calibrate(made_up_logits, weights)
        noise = np.clip(NOISE_A_GAP * np.ptp(made_up_logits, axis=1).mean(), ROUNDING_NOISE / 10, ROUNDING_NOISE)
        values[0] += self.intercepts + offsets
        nodes, logits = np.concatenate(ordered), np.concatenate(values)
        splits = nodes[nodes[:, -1] == 1]
        # Softmax ignores a shift, and one that makes values zero makes the file small.
        logits -= np.sort(logits, axis=1)[:, [(n_classes - 1) // 2]]
        scale = max(float(np.abs(logits).max()) / 127, noise * (12 / len(self.trees)) ** 0.5 / 2)
        return FlatForest(
            np.array([len(tree) for tree in ordered]),
            np.where(nodes[:, -1], bins.columns[nodes[:, COLUMN]], LEAF),
            np.array([bins.threshold(*split) for split in splits[:, [COLUMN, LAST_LEFT]].tolist()], np.float32),
            splits[:, MISSING_LEFT] == 1,
            *distinct_rows(np.round(logits / scale).astype(np.int8)),
            float(scale * sharpness),
            True,
            self.lesson.n_features,
        )

    def _made_up_logits(self) -> tuple[np.ndarray, np.ndarray]:
        """The logits of some made-up rows, and their weights."""
        lesson = self.lesson
        rows = slice(lesson.n_real, lesson.n_real + (RATE_ROWS if lesson.least_rates.any() else CONFIDENCE_ROWS))
        logits = self.intercepts + sum(tree.values[tree.leaves[rows], : lesson.n_classes] for tree in self.trees)
        return logits, lesson.weights[rows]

    def _calibrate(self, logits: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """Offsets for the classes, and a factor on the logits that leaves them no surer than the teacher is right."""
        lesson = self.lesson
        offsets = class_offsets(logits, weights, lesson.least_rates)
        logits, weights = logits[:CONFIDENCE_ROWS].astype(np.float64), weights[:CONFIDENCE_ROWS]
        max_confidence = min(confidence(logits, weights), lesson.accuracy or 1)
        return offsets, inverse_temperature(logits + offsets, weights, max_confidence)

    def _update(self, tree: Tree, change: np.ndarray) -> np.ndarray:
        """Apply the pending change and this one, and sum the gradients by the tree's leaves."""
        lesson, (leaves, pending) = self.lesson, self.pending
        sums = aligned_zeros(len(tree.nodes), 2 * self.width)
        factors = leaves, np.exp(pending), tree.leaves, np.exp(change)
        gradients.rescale(self.proba, self.floors, lesson.targets, lesson.weights, *factors, sums, self.pulls)
        return sums

    def _sums(self, rows: np.ndarray, weights: np.ndarray, places: np.ndarray, n_places: int) -> np.ndarray:
        sums = aligned_zeros(n_places, 2 * self.width)
        gradients.add_slopes(self.proba, self.lesson.targets, rows, weights, places, sums)
        return sums

    def _newton(self, sums: np.ndarray) -> np.ndarray:
        return sums[:, : self.width] / (sums[:, self.width :] + RIDGE)

    def _gain(self, sums: np.ndarray) -> float:
        return float((sums[:, : self.width] * self._newton(sums)).sum())
