"""From a model's summed scores to probabilities, or to a number."""

import math
from dataclasses import dataclass

import numpy as np

from fewvote.errors import InputError

SOFTMAX = "softmax"  # the scores times `scale` are logits
NORMALIZE = "normalize"  # the scores are shares, which are divided by their sum
IDENTITY = "identity"  # the number is `offset` plus `scale` times the score, which is held between 0 and `max_score`
LOG = "log"  # the same gives the logarithm of the number's distance from `origin`

MAX_SCORE = 2**22
MAX_MAGNITUDES = {IDENTITY: 1e150, LOG: 345}
MIN_SCALE = 1e-150


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Link:
    kind: str
    scale: float = 1.0
    offset: float = 0.0
    max_score: int = 0
    origin: float = 0.0

    def __post_init__(self) -> None:
        if self.gives_numbers:
            is_sound = (
                type(self.max_score) is int
                and 0 <= self.max_score <= MAX_SCORE
                and MIN_SCALE <= self.scale < math.inf
                and self.magnitude <= MAX_MAGNITUDES[self.kind]
                and abs(self.origin) <= MAX_MAGNITUDES[IDENTITY]
            )
        else:
            is_sound = self.kind in (SOFTMAX, NORMALIZE) and 0 < self.scale < 1e30
        if not is_sound:
            raise InputError("the model has an impossible link")

    @property
    def gives_numbers(self) -> bool:
        return self.kind in (IDENTITY, LOG)

    @property
    def magnitude(self) -> float:
        """The largest size of a number, or of its logarithm."""
        return max(abs(self.offset), abs(self.offset + self.scale * self.max_score))

    @np.errstate(under="ignore")  # importing some libraries makes it an error
    def __call__(self, scores: np.ndarray) -> np.ndarray:
        if self.gives_numbers:
            numbers = self.offset + self.scale * scores.clip(0, self.max_score)
            return self.origin + np.exp(numbers) if self.kind == LOG else numbers
        if self.kind == SOFTMAX:
            scores = np.exp(self.scale * (scores - scores.max(axis=1, keepdims=True)))
        totals = scores.cumsum(axis=1)[:, -1:]  # added from left to right, as the back ends add
        even = np.full(scores.shape, 1 / scores.shape[1])
        return np.divide(scores, totals, out=even, where=totals > 0)
