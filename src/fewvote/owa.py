"""Weights for ordered weighted averaging (Yager 1988). The first weight goes to the largest value."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.runtime.checks import check_count, check_weights

__all__ = [
    "andness",
    "dispersion",
    "from_orness",
    "from_quantifier",
    "gini",
    "jury",
    "maximum",
    "mean",
    "minimum",
    "mix",
    "orness",
]


def orness(weights: Any) -> float:
    """1 for the maximum, 0 for the minimum, 1/2 for any symmetric vector."""
    weights = _normalised(weights)
    return 0.5 if len(weights) == 1 else float(weights @ np.linspace(1, 0, len(weights)))


def andness(weights: Any) -> float:
    return 1 - orness(weights)


def dispersion(weights: Any) -> float:
    """The entropy of the weights, in nats."""
    weights = _normalised(weights)
    used = weights[weights > 0]
    return float(abs(used @ np.log(used)))


def gini(weights: Any) -> float:
    """One minus the sum of squares, of weights or of class shares."""
    return float(1 - (_normalised(weights) ** 2).sum())


def mix(first: Any, second: Any, share: float = 0.5) -> np.ndarray:
    """`share` of the first vector and the rest of the second. Their ornesses mix in the same way."""
    first = _normalised(first)
    second = _normalised(second)
    if len(first) != len(second):
        raise InputError(f"The weights to mix differ in length: {len(first)} and {len(second)}.")
    return _fraction(share, "share") * first + (1 - share) * second


def from_orness(n: int, orness: float) -> np.ndarray:
    """The most dispersed `n` weights that have this orness."""
    n = check_count(n, "n")
    orness = _fraction(orness, "orness")
    if orness < 0.5:
        return from_orness(n, 1 - orness)[::-1].copy()
    if orness in (0.5, 1) or n == 1:
        return mean(n) if orness < 1 else maximum(n)
    # They form a geometric series; bisect on the log of its ratio.
    low = -50.0
    high = 0.0
    places = np.arange(n)
    for _ in range(64):
        middle = (low + high) / 2
        weights = np.exp(middle * places)
        weights /= weights.sum()
        if 1 - weights @ places / (n - 1) > orness:
            low = middle
        else:
            high = middle
    return weights


def from_quantifier(n: int, quantifier: Callable[[float], float]) -> np.ndarray:
    """The steps of a function that rises from Q(0) = 0 to Q(1) = 1, such as `lambda r: r**2` for "most"."""
    levels = np.array([quantifier(t / n) for t in range(check_count(n, "n") + 1)], np.float64)
    if not (np.allclose(levels[[0, -1]], (0, 1)) and (np.diff(levels) >= -1e-12).all()):
        raise InputError("A quantifier must rise from Q(0) = 0 to Q(1) = 1 and never fall.")
    return np.diff(levels).clip(min=0)


def maximum(n: int) -> np.ndarray:
    return np.eye(1, check_count(n, "n"))[0]


def minimum(n: int) -> np.ndarray:
    return np.eye(1, check_count(n, "n"), n - 1)[0]


def mean(n: int) -> np.ndarray:
    return np.ones(check_count(n, "n")) / n


def jury(n: int) -> np.ndarray:
    """Drop the top and the bottom, and average the rest."""
    return np.pad(mean(check_count(n, "A jury's size", minimum=3) - 2), 1)


def _normalised(weights: Any) -> np.ndarray:
    weights = check_weights(weights, np.size(weights), "weights", "places")
    return weights / weights.sum()


def _fraction(value: float, name: str) -> float:
    if not 0 <= value <= 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value}.")
    return value
