"""From a model's summed scores to probabilities."""

from dataclasses import dataclass

import numpy as np

from fewvote.errors import InputError

SOFTMAX = "softmax"  # the scores times `scale` are logits
NORMALIZE = "normalize"  # the scores are shares, which are divided by their sum


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Link:
    kind: str
    scale: float = 1.0

    def __post_init__(self) -> None:
        if self.kind not in (SOFTMAX, NORMALIZE) or not 0 < self.scale < 1e30:
            raise InputError("the model has an impossible link")

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        if self.kind == SOFTMAX:
            scores = np.exp(self.scale * (scores - scores.max(axis=1, keepdims=True)))
        totals = scores.cumsum(axis=1)[:, -1:]  # added from left to right, as the back ends add
        even = np.full(scores.shape, 1 / scores.shape[1])
        return np.divide(scores, totals, out=even, where=totals > 0)
