"""Scores of predicted numbers, under scikit-learn's names. Greater is better."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.measures.scoring import ALIASES, Scorer, Weights, full_name

UNSEEN_LARGE_ERRORS = 7  # with fewer, the interval of 200 lognormal errors covers under 90%

NumberScore = Callable[[np.ndarray, np.ndarray, Weights], float]


def neg_mean_squared_error(predicted: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    return -float(np.average((predicted - y) ** 2, weights=weights))


def neg_root_mean_squared_error(predicted: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    return -float(np.sqrt(-neg_mean_squared_error(predicted, y, weights)))


def r2(predicted: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    """NaN if the truth does not vary."""
    constant = neg_mean_squared_error(np.average(y, weights=weights), y, weights)
    return 1 - neg_mean_squared_error(predicted, y, weights) / constant if constant and np.ptp(y) else np.nan


def neg_mean_absolute_error(predicted: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    return -float(np.average(np.abs(predicted - y), weights=weights))


def neg_root_mean_squared_log_error(predicted: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    """A prediction below zero counts as zero."""
    if y.min() < 0:
        raise InputError(f"RMSLE takes no truth below zero, but there is {y.min():g}. Score by RMSE or MAE.")
    return neg_root_mean_squared_error(np.log1p(predicted.clip(min=0)), np.log1p(y), weights)


SQUARED_ERROR_SCORES: dict[str, NumberScore] = {
    score.__name__: score for score in (neg_mean_squared_error, neg_root_mean_squared_error, r2)
}
NUMBER_SCORES: dict[str, NumberScore] = SQUARED_ERROR_SCORES | {
    score.__name__: score for score in (neg_mean_absolute_error, neg_root_mean_squared_log_error)
}


class NumberScorer(Scorer):
    """Takes predicted numbers, flat or as one column, where a `Scorer` takes probabilities, and the true numbers."""

    why_nan = "the truth may not vary"

    def interval(
        self, proba: np.ndarray, y: np.ndarray, weights: Weights = None, groups: Any = None, votes: Any = None
    ) -> tuple[float, float]:
        """Where a few large errors rule the score, new rows may hold more of them, as for any count of rare events."""
        low, high = super().interval(proba, y, weights, groups, votes)
        terms = self.errors(proba, y, weights, groups, votes)
        terms = terms / (largest := np.abs(terms).max() or 1.0)
        large_term = largest * max((terms**3).sum(), 0) / max((terms**2).sum(), 1)
        return max(low - UNSEEN_LARGE_ERRORS * float(large_term), self.bounds[0]), high

    def _strata(self, y: np.ndarray) -> np.ndarray:
        """None: parts that were alike in their numbers would hide what a few large ones do to the score."""
        return np.zeros(len(y), np.intp)


def number_scorer(scoring: Any) -> NumberScorer:
    """From a name, a scikit-learn scorer, or a function `(y_true, y_pred)`, which is negated if it is a loss."""
    name = full_name(scoring)
    if name in NUMBER_SCORES:
        return NumberScorer(name, partial(_on_flat, NUMBER_SCORES[name]))
    from fewvote.measures.external_scorers import external_number_score

    name, score = external_number_score(
        name or scoring, [alias for alias in ALIASES if ALIASES[alias] in NUMBER_SCORES]
    )
    return NumberScorer(name, partial(_on_flat, score))


def _on_flat(score: NumberScore, predicted: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    return score(np.asarray(predicted, np.float64).reshape(len(y)), y, weights)
