"""Features that trees could not read off a column's own float32 value."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewvote.errors import InputError
from fewvote.model.expression import Expression
from fewvote.model.formula import VALUE, WHOLE, Formula

MAX_DAYS = 2**27  # from 1970; a farther date counts as missing
DAYS_PER_ERA = 146_097  # 400 years, after which the calendar repeats
DAYS_PER_FOUR_YEARS = 1461
ERAS_AHEAD = DAYS_PER_ERA * (MAX_DAYS // DAYS_PER_ERA)  # whole eras, and so whole weeks, that make any day positive
SINCE_JANUARY = WHOLE + (ERAS_AHEAD + 719_162)  # of the year 1, which began on a Monday
SINCE_MARCH = WHOLE + (ERAS_AHEAD + 719_468)  # of the year 0


def _day_of_year(days: Expression) -> Expression:
    """From 0. Counted from either start, the long century and the leap year come last in their cycles."""
    day_of_century = (days * 4 + 3) % DAYS_PER_ERA // 4
    return (day_of_century * 4 + 3) % DAYS_PER_FOUR_YEARS // 4


# From March on, five months take 153 days, and the short month comes last.
_FIFTHS = _day_of_year(SINCE_MARCH) * 5 + 2
DATE_PARTS = {
    "hour": (VALUE - WHOLE) * 24,
    "weekday": SINCE_JANUARY % 7,
    "month": (_FIFTHS // 153 + 2) % 12 + 1,
    "monthday": _FIFTHS % 153 // 5 + 1,
    "yearday": _day_of_year(SINCE_JANUARY) + 1,
}
CALENDAR_KINDS = ("month", "monthday", "yearday")
WHOLE_DAY_KINDS = ("weekday", *CALENDAR_KINDS)
KINDS = (*DATE_PARTS, "offset")


@dataclass(frozen=True)
class Derived:
    """A part of a date, or a number minus `offset`, near which float32 would merge its values."""

    column: str
    kind: str
    offset: float = 0.0

    def __post_init__(self) -> None:
        if self.kind not in KINDS or not math.isfinite(self.offset):
            raise InputError(f"the model derives an unknown feature from column {self.column!r}")

    def lower(self, source: int = 0) -> Formula:
        """It reads the column's float64 value, where a date is its days since 1970."""
        if self.kind in DATE_PARTS:
            return Formula(source, DATE_PARTS[self.kind], -MAX_DAYS, MAX_DAYS)
        return Formula(source, VALUE - float(self.offset))


def input_type(derived: Iterable[Derived]) -> np.dtype:
    """What an export must be given to derive these features. Whole days fit float32."""
    return np.dtype(np.float32 if all(feature.lower().is_whole for feature in derived) else np.float64)
