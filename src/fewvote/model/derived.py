"""Features that trees could not read off a column's own float32 value."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewvote.errors import InputError

CALENDAR_KINDS = ("month", "monthday", "yearday")
WHOLE_DAY_KINDS = ("weekday", *CALENDAR_KINDS)
KINDS = ("hour", "weekday", "offset", *CALENDAR_KINDS)
DAYS_AN_ERA = 146_097  # 400 years, after which the calendar repeats
EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday, and Monday is 0


@dataclass(frozen=True)
class Derived:
    """A part of a date, or a number minus `offset`, near which float32 would merge its values."""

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
        if self.kind in CALENDAR_KINDS:
            return _calendar_part(values, self.kind)
        return values - self.offset


def _calendar_part(days: np.ndarray, kind: str) -> np.ndarray:
    """Each counts from 1."""
    is_known = np.isfinite(days)
    dates = (np.floor(np.where(is_known, days, 0)) % DAYS_AN_ERA).astype(np.int64).astype("datetime64[D]")
    unit = "M" if kind == "month" else "D"
    period = "M" if kind == "monthday" else "Y"
    elapsed = dates.astype(f"datetime64[{unit}]") - dates.astype(f"datetime64[{period}]")
    return np.where(is_known, elapsed.astype(np.int64) + 1, np.nan)


def input_type(derived: Iterable[Derived]) -> np.dtype:
    """What an export must be given to derive these features. Whole days fit float32."""
    return np.dtype(np.float32 if all(feature.kind in WHOLE_DAY_KINDS for feature in derived) else np.float64)
