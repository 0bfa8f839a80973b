"""Class offsets and temperature scaling, so that a student decides as its teacher does, and not too surely."""

import numpy as np

from fewvote.model.link import softmax

RATE_ROWS = 30_000  # synthetic rows that the offsets are fitted on
CONFIDENCE_ROWS = 4000  # and the temperature
SHARPNESS_STEPS = 0.95 ** np.arange(-20, 40)  # the inverse temperatures to try, sharpest first


def calibrate(
    logits: np.ndarray, weights: np.ndarray, least_rates: np.ndarray, accuracy: float | None
) -> tuple[np.ndarray, float]:
    """Offsets for the classes, and a factor on the logits that leaves them no surer than the teacher is right."""
    offsets = class_offsets(logits, weights, least_rates)
    logits = logits[:CONFIDENCE_ROWS].astype(np.float64)
    weights = weights[:CONFIDENCE_ROWS]
    max_confidence = min(confidence(logits, weights), accuracy or 1)
    return offsets, inverse_temperature(logits + offsets, weights, max_confidence)


def class_offsets(logits: np.ndarray, weights: np.ndarray, least_rates: np.ndarray) -> np.ndarray:
    """What to add to each class's logit, so that it wins on about its share of the rows if it won on fewer."""
    offsets = np.zeros(logits.shape[1])
    for k in np.flatnonzero(least_rates):
        best_rival = np.delete(logits + offsets, k, axis=1).max(axis=1)
        gaps, places = np.unique(best_rival - logits[:, k], return_inverse=True)
        rates = np.r_[0, np.bincount(places, weights).cumsum() / weights.sum()]
        n_won = np.abs(rates[:-1] - least_rates[k]).argmin()
        if n_won:
            offsets[k] = max((gaps[n_won - 1] + gaps[n_won]) / 2, 0)
    return offsets


def confidence(logits: np.ndarray, weights: np.ndarray) -> float:
    """The mean probability of the predicted class."""
    return float(np.average(softmax(logits).max(axis=1), weights=weights))


def inverse_temperature(logits: np.ndarray, weights: np.ndarray, max_confidence: float) -> float:
    """The largest factor on the logits that keeps their confidence within the limit. It changes no label."""
    for factor in SHARPNESS_STEPS:
        if confidence(factor * logits, weights) <= max_confidence:
            break
    return float(factor)
