"""Features that trees could not read off a column's own float32 value."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewvote.errors import InputError

KINDS = ("hour", "weekday", "offset")
EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday, and Monday is 0


@dataclass(frozen=True)
class Derived:
    """A date's hour or weekday, or a number minus `offset`, near which float32 would merge its values."""

    column: str
    kind: str
    offset: float = 0.0

    def __post_init__(self) -> None:
        if self.kind not in KINDS or not math.isfinite(self.offset):
            raise InputError(f"the model derives an unknown feature from column {self.column!r}")

    def of(self, values: np.ndarray) -> np.ndarray:
        """From the column's float64 values, where a date is its days since 1970."""
        if self.kind == "hour":
            return (values - np.floor(values)) * 24
        if self.kind == "weekday":
            return (np.floor(values) + EPOCH_WEEKDAY) % 7
        return values - self.offset


def input_type(derived: Iterable[Derived]) -> np.dtype:
    """What an export must be given to derive these features. Whole days fit float32."""
    return np.dtype(np.float32 if all(feature.kind == "weekday" for feature in derived) else np.float64)
