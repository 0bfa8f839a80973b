"""The losses of a sum of trees: the softmax cross-entropy for classes, and the squared error for numbers.

A row of derivatives holds the negative gradients of all scores and then their Hessians, each padded to whole lanes.
"""

from abc import ABC, abstractmethod

import numpy as np

from fewvote.model.link import softmax
from fewvote.runtime._simd.lanes import WIDTH, aligned_zeros, broadcast, load, maximum, padded, store, total
from fewvote.runtime.jit import kernel

MIN_PROBABILITY = 1e-25  # keeps products clear of denormal numbers, which are slow
PROBED_ROWS = 4000
ROUNDING_NOISE = 0.1  # the standard deviation that rounding all the leaves adds to a logit
NOISE_PER_GAP = 0.03  # less where the classes' logits lie close, or rounding would move the operating point
NOISE_PER_RESIDUAL = 0.2  # for numbers, as a share of the median residual
LEAST_INFLUENCE = 0.5  # of a row that is fitted exactly, in mean absolute residuals


def start_of(targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The best constant scores. Starting from them spares a student from learning that a class is rare."""
    return weights @ targets / weights.sum() if targets.shape[1] == 1 else np.log(weights @ targets + 0.5)


class Loss(ABC):
    """`targets` has a row for each training row. `logits` are what the trees are added to."""

    max_leaf: float  # the most that Newton's step may put in a new leaf
    damping: float  # of that step

    def __init__(self, targets: np.ndarray, weights: np.ndarray) -> None:
        self.width = padded(targets.shape[1])
        self.weights = weights
        self.intercepts = start_of(targets, weights)
        self.influences = np.empty(len(targets), np.float32)

    @abstractmethod
    def add_later(self, leaves: np.ndarray, logits: np.ndarray) -> None:
        """Add each leaf's logits to its rows, no later than the next `add`."""

    @abstractmethod
    def add(self, leaves: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Add each leaf's logits to its rows, and return the sum of the derivatives in each leaf."""

    @abstractmethod
    def sum_derivatives(
        self, rows: np.ndarray, weights: np.ndarray, places: np.ndarray, n_places: int
    ) -> np.ndarray: ...

    @abstractmethod
    def harmless_noise(self) -> float:
        """The standard deviation that rounding all the leaves may add to a score."""

    def sample(self, n_rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """About so many rows, drawn in line with their influence, and their derivatives under sampling weights."""
        step = max(float(self.influences.sum()) / n_rows, 1e-30)
        rows = draw(self.influences, step, random.random())
        weights = self.weights[rows] * np.maximum(step / self.influences[rows], 1)
        return rows, self.sum_derivatives(rows, weights, np.arange(len(rows), dtype=np.uint16), len(rows))


class SquaredLoss(Loss):
    max_leaf = np.inf
    damping = 1.0

    def __init__(self, targets: np.ndarray, weights: np.ndarray, logits: np.ndarray | None) -> None:
        super().__init__(targets, weights)
        self.residuals = (targets - (self.intercepts if logits is None else logits))[:, 0].astype(np.float32)

    def add_later(self, leaves: np.ndarray, logits: np.ndarray) -> None:
        self.residuals -= logits[:, 0].take(leaves)

    def add(self, leaves: np.ndarray, logits: np.ndarray) -> np.ndarray:
        self.add_later(leaves, logits)
        sizes = np.abs(self.residuals)
        self.influences = self.weights * (sizes + np.float32(LEAST_INFLUENCE * sizes.mean() + 1e-9))
        return self._sums(self.residuals, self.weights, leaves, len(logits))

    def sum_derivatives(self, rows: np.ndarray, weights: np.ndarray, places: np.ndarray, n_places: int) -> np.ndarray:
        return self._sums(self.residuals[rows], weights, places, n_places)

    def _sums(self, residuals: np.ndarray, weights: np.ndarray, places: np.ndarray, n_places: int) -> np.ndarray:
        sums = aligned_zeros(n_places, 2 * self.width)
        sums[:, 0] = np.bincount(places, weights * residuals, n_places)
        sums[:, self.width] = np.bincount(places, weights, n_places)
        return sums

    def harmless_noise(self) -> float:
        return NOISE_PER_RESIDUAL * float(np.median(np.abs(self.residuals[:: len(self.residuals) // PROBED_ROWS + 1])))


class SoftmaxLoss(Loss):
    """It is kept as probabilities, so that changing one tree takes no exponentials."""

    max_leaf = 3.0

    def __init__(self, targets: np.ndarray, weights: np.ndarray, logits: np.ndarray | None) -> None:
        super().__init__(targets, weights)
        n_rows, n_classes = targets.shape
        self.n_classes = n_classes
        self.damping = 1 - 1 / n_classes  # Newton's step overshoots when all classes take it at once
        self.targets = aligned_zeros(n_rows, self.width)
        self.targets[:, :n_classes] = targets
        self.proba = aligned_zeros(n_rows, self.width)
        start = softmax(self.intercepts if logits is None else logits)
        self.proba[:, :n_classes] = np.maximum(start, MIN_PROBABILITY)
        # The padding stays zero: the squares of sums of tiny numbers are denormal, and would slow every split search.
        self.floors = np.where(np.arange(self.width) < n_classes, MIN_PROBABILITY, 0).astype(np.float32)
        self._pending = np.zeros(len(targets), np.uint16), np.zeros((1, self.width), np.float32)

    def add_later(self, leaves: np.ndarray, logits: np.ndarray) -> None:
        self._pending = leaves, logits

    def add(self, leaves: np.ndarray, logits: np.ndarray) -> np.ndarray:
        earlier_leaves, earlier_logits = self._pending
        sums = aligned_zeros(len(logits), 2 * self.width)
        changes = earlier_leaves, np.exp(earlier_logits), leaves, np.exp(logits)
        rescale(self.proba, self.floors, self.targets, self.weights, *changes, sums, self.influences)
        return sums

    def sum_derivatives(self, rows: np.ndarray, weights: np.ndarray, places: np.ndarray, n_places: int) -> np.ndarray:
        sums = aligned_zeros(n_places, 2 * self.width)
        add_derivatives(self.proba, self.targets, rows, weights, places, sums)
        return sums

    def harmless_noise(self) -> float:
        probed = np.log(self.proba[:: len(self.proba) // PROBED_ROWS + 1, : self.n_classes])
        return np.clip(NOISE_PER_GAP * np.ptp(probed, axis=1).mean(), ROUNDING_NOISE / 10, ROUNDING_NOISE)


@kernel
def rescale(
    proba: np.ndarray,
    floors: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    leaves: np.ndarray,
    factors: np.ndarray,
    next_leaves: np.ndarray,
    next_factors: np.ndarray,
    sums: np.ndarray,
    influences: np.ndarray,
) -> None:
    """Multiply each row by its leaves' factors in two trees, normalise it, and raise it to `floors`.

    Add up the new derivatives by `next_leaves` in `sums`, and leave each row's sum of their sizes in `influences`.
    """
    width = proba.shape[1]
    for row in range(len(proba)):
        at = row * width
        leaf = leaves[row] * width
        next_leaf = next_leaves[row] * width
        mass = broadcast(0)
        for lane in range(0, width, WIDTH):
            odds = load(proba, at + lane) * load(factors, leaf + lane) * load(next_factors, next_leaf + lane)
            store(proba, at + lane, odds)
            mass = mass + odds
        scale = broadcast(np.float32(1) / total(mass))
        weight = broadcast(weights[row])
        influence = broadcast(0)
        for lane in range(0, width, WIDTH):
            p = maximum(load(proba, at + lane) * scale, load(floors, lane))
            store(proba, at + lane, p)
            gradient = weight * (load(targets, at + lane) - p)
            hessian = weight * p * (broadcast(1) - p)
            to = 2 * next_leaf + lane
            store(sums, to, load(sums, to) + gradient)
            store(sums, to + width, load(sums, to + width) + hessian)
            influence = influence + maximum(gradient, broadcast(0) - gradient) + hessian
        influences[row] = total(influence)


@kernel
def add_derivatives(
    proba: np.ndarray, targets: np.ndarray, rows: np.ndarray, weights: np.ndarray, places: np.ndarray, sums: np.ndarray
) -> None:
    """Add the weighted derivatives of `rows` to the rows `places` of `sums`."""
    width = proba.shape[1]
    for i in range(len(rows)):
        at = rows[i] * width
        to = places[i] * 2 * width
        weight = broadcast(weights[i])
        for lane in range(0, width, WIDTH):
            p = load(proba, at + lane)
            store(sums, to + lane, load(sums, to + lane) + weight * (load(targets, at + lane) - p))
            store(sums, to + width + lane, load(sums, to + width + lane) + weight * p * (broadcast(1) - p))


@kernel
def draw(influences: np.ndarray, step: float, offset: float) -> np.ndarray:
    """A systematic sample: each row's chance is its influence over `step`, or 1 if that is more."""
    rows = np.empty(len(influences), np.int64)
    count = 0
    running = offset
    for row in range(len(influences)):
        running += min(influences[row] / step, 1.0)
        is_taken = running >= 1  # no branch, since the outcome is random
        rows[count] = row
        count += is_taken
        running -= is_taken
    return rows[:count]
