"""Which form of the outputs a user's function `(y_true, outputs)` takes. Its parameters' names cannot be trusted."""

import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

TRIAL_ROWS = 60


def form_taken(function: Callable[..., float], classes: np.ndarray) -> Literal["probabilities", "column", "labels"]:
    """The first form in which it tells right answers from wrong ones. "column" is the second class's probability."""
    codes = np.arange(max(TRIAL_ROWS, 2 * len(classes))) % len(classes)
    y = classes[codes]
    right, wrong = right_and_wrong(codes, len(classes))

    def scores(*outputs: np.ndarray) -> np.ndarray:
        return np.array([_score_or_nan(function, y, output) for output in outputs])

    if _differ(*scores(right, wrong)):
        return "probabilities"
    if len(classes) == 2:
        halfway = np.where(codes == 1, 0.75, np.linspace(0, 0.9, len(codes)))
        on_right, on_wrong, on_halfway, on_mix = scores(right[:, 1], wrong[:, 1], halfway, (right[:, 1] + halfway) / 2)
        # A profit that sums over labels of 0 and 1 runs on probabilities too, but is linear in them.
        is_linear = np.isclose(2 * on_mix, on_right + on_halfway)
        if _differ(on_right, on_wrong) and not is_linear:
            return "column"
    return "labels" if _differ(*scores(y, classes[wrong.argmax(axis=1)])) else "probabilities"


def right_and_wrong(y: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Confident probabilities that are right on every row, and wrong on every row."""
    right = np.full((len(y), n_classes), 0.001 / n_classes)
    right[np.arange(len(y)), y] += 0.999
    return right, np.roll(right, 1, axis=1)


def _score_or_nan(function: Callable[..., float], y: np.ndarray, outputs: Any) -> float:
    try:
        with warnings.catch_warnings(action="ignore"):
            return float(function(y, outputs))
    except Exception:  # if no form works, the first real call raises it again
        return np.nan


def _differ(first: float, second: float) -> bool:
    return not (np.isnan(first) or np.isnan(second) or np.isclose(first, second))
