"""Which parts of a date a teacher reads, found by asking it about real rows whose dates are shifted.

Within the training rows' span, ranges of the date can stand in for the month, and the other way round. A student that
is left with the wrong one agrees with its teacher there, and fails on later dates.
"""

import warnings
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from fewvote.data.features.infer_columns import repeated_cycles
from fewvote.model.categories import word_of
from fewvote.model.dates import shift_word
from fewvote.model.derived import CALENDAR_KINDS, WHOLE_DAY_KINDS, Derived
from fewvote.shrinking.teachers.inputs import Inputs
from fewvote.shrinking.teachers.predictor import Predictor

PROBED_ROWS = 2000
DATE = "date"  # the days since 1970 themselves
SEASON = {"month", "yearday"}
WEEK = 7
TWO_MONTHS = 61
YEAR = 52 * WEEK
LEAP_CYCLE = 1461  # 4 years, which keep the calendar and change the weekday
SOLAR_CYCLE = 7 * LEAP_CYCLE  # 28 years, which keep both


def drop_ignored_date_parts(inputs: Inputs, predictor: Predictor) -> None:
    for name in inputs.columns.dates:
        probe = _Probe(inputs, predictor, name)
        try:
            read = probe.parts_read()
        except (ValueError, OverflowError):  # the teacher refuses other dates, or the column's type cannot hold them
            read = {DATE, *repeated_cycles(probe.known_days)}
        inputs.drop([Derived(name, kind) for kind in WHOLE_DAY_KINDS if kind not in read])
        has_parts = any(feature.column == name for feature in inputs.columns.derived)
        inputs.is_read[probe.place] = DATE in read or not has_parts  # something must show where a date is missing


class _Probe:
    def __init__(self, inputs: Inputs, predictor: Predictor, name: str) -> None:
        self.inputs = inputs
        self.predictor = predictor
        self.format = inputs.columns.dates[name]
        self.place = inputs.columns.place_of(name)
        self.random = np.random.default_rng(0)
        days = np.floor(inputs.features[:, self.place], dtype=np.float64)
        known = np.flatnonzero(~np.isnan(days))
        self.known_days = days[known]
        self.rows = np.resize(self.random.permutation(known), PROBED_ROWS)
        self.days = days[self.rows]

    def parts_read(self) -> set[str]:
        # Near another row's date, so as to cross any threshold between distant clusters of dates.
        cycles = np.round((self.random.permutation(self.days) - self.days) / SOLAR_CYCLE)
        far = SOLAR_CYCLE * (cycles + self.random.choice([-1, 1], PROBED_ROWS))
        at_home = self._ask(np.zeros(PROBED_ROWS))
        far_away = self._ask(far)

        def responds_to(shifts: Any) -> bool:
            return _differ(self._ask(far + shifts), far_away)

        read: set[str] = set()
        weeks = self.random.integers(1, 53, PROBED_ROWS)
        if responds_to(WEEK * weeks):
            is_early = Derived("", "monthday").lower()(self.days) <= 2 * WEEK
            within_month = np.where(is_early, WEEK, -WEEK) * (1 + weeks % 2)
            read = set(CALENDAR_KINDS) if responds_to(within_month) else {"month"}
        if not _differ(far_away, at_home):
            return read | ({"weekday"} if responds_to(LEAP_CYCLE) else set())
        span = np.ptp(self.known_days)
        read |= {"weekday"}.intersection(repeated_cycles(self.known_days))
        if span < TWO_MONTHS:
            read.discard("monthday")
        if span > YEAR or not read & SEASON:
            return read | {DATE}
        return read | SEASON if self._is_seasonal(at_home) else (read - SEASON) | {DATE}

    def _is_seasonal(self, at_home: np.ndarray) -> bool:
        """Whether the next year is more like this one than like its last week, which is all that the date can say."""
        next_year = self._ask(np.full(PROBED_ROWS, YEAR))
        last_week = self._ask((self.known_days.max() - self.days) // WEEK * WEEK)
        return bool(np.abs(next_year - at_home).sum() < np.abs(next_year - last_week).sum())

    def _ask(self, shifts: np.ndarray) -> np.ndarray:
        def shift_all(cells: list[Any]) -> list[Any]:
            return [self._shift(cell, timedelta(days)) for cell, days in zip(cells, shifts.tolist(), strict=True)]

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about dates that the user never gave
            return self.predictor.outputs(self.inputs.edited(self.rows, self.place, shift_all))

    def _shift(self, cell: Any, shift: timedelta) -> Any:
        if isinstance(cell, str):
            return shift_word(word_of(cell), self.format, shift)
        if isinstance(cell, datetime):  # keeps the local time across summer time
            return datetime.combine(cell.date() + shift, cell.timetz())
        return cell + (np.timedelta64(shift.days, "D") if isinstance(cell, np.datetime64) else shift)


def _differ(outputs: np.ndarray, other: np.ndarray) -> bool:
    if outputs.shape[1] == 1:  # numbers, which may be far from zero
        return bool(np.abs(outputs - other).max() > 1e-4 * other.std())
    return not np.allclose(outputs, other, rtol=1e-4, atol=1e-12)
