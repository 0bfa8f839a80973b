"""Straight lines that carry a regressor on where trees are flat and a net's inputs are squashed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewvote.errors import InputError
from fewvote.model.arrays import Arrays, Fields, is_within
from fewvote.model.layers import DISTANCE, Inputs, Layers
from fewvote.model.net import MAX_CENTRE, MAX_EXPONENT
from fewvote.model.part import Part

MAX_REACH = 2**15 - 1  # the distance from its hinge at which a line ends
MAX_SLOPES = 2**14  # the sum of their sizes, which keeps the score within 30 bits
ARRAYS = ("features", "exponents", "hinges", "sides", "slopes")


@dataclass(eq=False)
class Trend(Part):
    """Each line starts at its hinge, and runs to one side of it along a feature, scaled by a power of two."""

    features: np.ndarray
    exponents: np.ndarray
    hinges: np.ndarray
    sides: np.ndarray  # 1 or -1
    slopes: np.ndarray
    shift: int

    n_members = property(lambda self: 0)

    def __post_init__(self) -> None:
        vectors = [getattr(self, name) for name in ARRAYS]
        is_sound = (
            all(vector.dtype.kind == "i" and vector.shape == (self.features.size,) for vector in vectors)
            and self.features.size > 0
            and self.features.min() >= 0
            and is_within(self.exponents, MAX_EXPONENT)
            and is_within(self.hinges, MAX_CENTRE)
            and (np.abs(self.sides) == 1).all()
            and np.abs(self.slopes * 1.0).sum() <= MAX_SLOPES
            and type(self.shift) is int
            and 0 <= self.shift < 24
        )
        if not is_sound:
            raise InputError("the model has an impossible trend")

    @property
    def n_weights(self) -> int:
        return len(self.slopes)

    def __str__(self) -> str:
        return f"a trend of {self.n_weights} lines"

    def lower(self) -> Layers:
        fills = np.zeros_like(self.features)
        inputs = Inputs(self.features, self.exponents, self.hinges, self.sides, fills, DISTANCE.clip(0, MAX_REACH))
        return Layers(inputs, [self.slopes[:, None]], [], [self.shift])

    def renumbered(self, feature_of: np.ndarray, n_features: int) -> Self:
        return replace(self, features=feature_of[self.features])

    def to_fields(self) -> tuple[Fields, Arrays]:
        return {"trend_shift": self.shift}, {"trend": np.array([getattr(self, name) for name in ARRAYS])}

    @classmethod
    def from_fields(cls, manifest: Fields, arrays: Arrays, n_features: int, n_scores: int) -> Self | None:
        if "trend" not in arrays:
            return None
        return cls(**dict(zip(ARRAYS, arrays["trend"], strict=True)), shift=manifest["trend_shift"])
