"""The softmax loss of a sum of trees, kept as probabilities so that changing one tree takes no exponentials.

`proba` and `targets` have a row for each training row, padded with zeros to whole lanes.
"""

import numpy as np

from fewvote.runtime.jit import kernel
from fewvote.runtime.lanes import WIDTH, larger, load, padded, spread, store, total

LEAST = 1e-25  # keeps products clear of denormal numbers, which are slow


def floors(n_classes: int) -> np.ndarray:
    """The padding stays zero: the squares of sums of LEAST are denormal, and would slow every split search."""
    return np.where(np.arange(padded(n_classes)) < n_classes, LEAST, 0).astype(np.float32)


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
    pulls: np.ndarray,
) -> None:
    """Multiply each row by its leaves' factors in two trees, normalise it, and raise it to `floors`.

    Add up the new gradients and curvatures by `next_leaves` in `sums`, and leave each row's influence in `pulls`.
    """
    width = proba.shape[1]
    for row in range(len(proba)):
        at, own, other, mass = row * width, leaves[row] * width, next_leaves[row] * width, spread(0)
        for lane in range(0, width, WIDTH):
            odds = load(proba, at + lane) * load(factors, own + lane) * load(next_factors, other + lane)
            store(proba, at + lane, odds)
            mass = mass + odds
        scale, weight, pull = spread(np.float32(1) / total(mass)), spread(weights[row]), spread(0)
        for lane in range(0, width, WIDTH):
            p = larger(load(proba, at + lane) * scale, load(floors, lane))
            store(proba, at + lane, p)
            slope, curve = weight * (load(targets, at + lane) - p), weight * p * (spread(1) - p)
            store(sums, 2 * other + lane, load(sums, 2 * other + lane) + slope)
            store(sums, 2 * other + width + lane, load(sums, 2 * other + width + lane) + curve)
            pull = pull + larger(slope, spread(0) - slope) + curve
        pulls[row] = total(pull)


@kernel
def add_slopes(
    proba: np.ndarray, targets: np.ndarray, rows: np.ndarray, weights: np.ndarray, places: np.ndarray, sums: np.ndarray
) -> None:
    """Add the weighted gradients and curvatures of `rows` to the rows `places` of `sums`."""
    width = proba.shape[1]
    for i in range(len(rows)):
        at, to, weight = rows[i] * width, places[i] * 2 * width, spread(weights[i])
        for lane in range(0, width, WIDTH):
            p = load(proba, at + lane)
            store(sums, to + lane, load(sums, to + lane) + weight * (load(targets, at + lane) - p))
            store(sums, to + width + lane, load(sums, to + width + lane) + weight * p * (spread(1) - p))


@kernel
def draw(pulls: np.ndarray, step: float, offset: float) -> np.ndarray:
    """A systematic sample: each row's chance is its pull over `step`, or 1 if that is more."""
    rows, count, running = np.empty(len(pulls), np.int64), 0, offset
    for row in range(len(pulls)):
        running += min(pulls[row] / step, 1.0)
        taken = running >= 1
        rows[count] = row
        count, running = count + taken, running - taken
    return rows[:count]
