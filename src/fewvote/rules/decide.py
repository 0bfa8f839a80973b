"""From supports to probabilities, with ties and empty rows settled."""

import numpy as np

from fewvote.profile import Block
from fewvote.runtime.jit import inline, kernel

TIE_TOLERANCE = 1e-11  # supports this close, relatively, differ only by the order in which members were added


def decide(support: np.ndarray, block: Block, logarithmic: bool) -> np.ndarray:
    """Scale rows to sum to 1, in place. A tie goes to the larger mean probability, then the first class.

    Where every class is vetoed the mean decides, and where nobody votes all classes are equal.
    """
    support = np.ascontiguousarray(support, np.float64)
    if logarithmic:
        _subtract_top(support)
        np.exp(support, out=support)
    tied = normalise(support)
    if len(tied):
        break_ties(support, tied, block.total_on(tied))
    return support


@kernel
def _subtract_top(logs: np.ndarray) -> None:
    for row in range(len(logs)):
        top = -1e300
        for k in range(logs.shape[1]):
            top = max(top, logs[row, k])
        for k in range(logs.shape[1]):
            logs[row, k] -= top


@inline
def _normalise(flat: np.ndarray, n_classes: int, unclear: np.ndarray) -> None:
    for row in range(len(unclear)):
        total = top = second = 0.0
        for k in range(n_classes):
            value = flat[np.uint64(row * n_classes + k)]
            total += value
            second = max(second, min(top, value))
            top = max(top, value)
        unclear[row] = second >= top * (1 - TIE_TOLERANCE)
        total = max(total, 5e-324)
        for k in range(n_classes):
            flat[np.uint64(row * n_classes + k)] /= total


@kernel
def normalise(support: np.ndarray) -> np.ndarray:
    """Returns the rows with no clear winner."""
    unclear = np.empty(len(support), np.bool_)
    if support.shape[1] == 2:  # a constant stride lets the compiler vectorise
        _normalise(support.reshape(-1), 2, unclear)
    else:
        _normalise(support.reshape(-1), support.shape[1], unclear)
    return np.nonzero(unclear)[0]


@kernel
def break_ties(proba: np.ndarray, rows: np.ndarray, totals: np.ndarray) -> None:
    n_classes = proba.shape[1]
    for place in range(len(rows)):
        row = rows[place]
        top = mass = 0.0
        for k in range(n_classes):
            top = max(top, proba[row, k])
            mass += totals[place, k]
        if top == 0:
            for k in range(n_classes):
                proba[row, k] = totals[place, k] / mass if mass > 0 else 1 / n_classes
                top = max(top, proba[row, k])
        winner = 0
        winner_total = -1.0
        for k in range(n_classes):
            if proba[row, k] >= top * (1 - TIE_TOLERANCE) and totals[place, k] > winner_total * (1 + TIE_TOLERANCE):
                winner = k
                winner_total = totals[place, k]
        proba[row, winner] = min(top * (1 + 2.3e-16), 1.0)
