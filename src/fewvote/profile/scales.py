"""Margins and logits brought to the scale of probabilities."""

from typing import Any

import numpy as np

from fewvote.model.link import softmax
from fewvote.runtime.checks import look_up


def min_max(scores: np.ndarray) -> np.ndarray:
    """Each row's least score becomes 0, and the rest share 1 by their distance from it."""
    above = scores - scores.min(axis=-1, keepdims=True)
    above += ~above.any(axis=-1, keepdims=True)
    return above / above.sum(axis=-1, keepdims=True)


def to_probabilities(scores: Any, scale: str) -> np.ndarray:
    scores = np.asarray(scores, np.float64)
    if scores.ndim == 2:
        scores = np.stack([np.zeros_like(scores), scores], axis=-1)
    with np.errstate(invalid="ignore"):  # the profile names the place of a NaN
        return look_up(scale, {"softmax": softmax, "minmax": min_max}, "scale")(scores)
