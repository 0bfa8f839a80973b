"""Scores of predicted numbers, under scikit-learn's names. Greater is better."""

from collections.abc import Callable

import numpy as np

Weights = np.ndarray | None


def neg_mean_squared_error(predicted: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    return -float(np.average((predicted - y) ** 2, weights=weights))


def neg_root_mean_squared_error(predicted: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    return -float(np.sqrt(-neg_mean_squared_error(predicted, y, weights)))


def r2(predicted: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    """NaN if the truth does not vary."""
    constant = neg_mean_squared_error(np.average(y, weights=weights), y, weights)
    return 1 - neg_mean_squared_error(predicted, y, weights) / constant if constant else np.nan


SQUARED_ERROR_SCORES: dict[str, Callable[[np.ndarray, np.ndarray, Weights], float]] = {
    score.__name__: score for score in (neg_mean_squared_error, neg_root_mean_squared_error, r2)
}
