"""The column that puts the rows in time order."""

import re
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.io.roles import is_id, may_be_id
from fewvote.jobs.structure.column_values import (
    ColumnValues,
    given_column,
    numbers_or_text,
)
from fewvote.validation.times import is_in_time_order

_TIME = re.compile(r"(.*[ _.-])?(date|time|datetime|timestamp|year|quarter|month|week|day|period)|.*(ed_at|ed_on)")
TIMESTAMP_RANGES = [(19_700_101, 21_000_101), (1e9, 4e9), (1e12, 4e12)]  # 20241231, and Unix seconds or milliseconds


def given_time(columns: dict[str, ColumnValues], time: Any, n_rows: int) -> ColumnValues:
    if not isinstance(time, str):
        values = np.asarray(time)
        if values.shape != (n_rows,):
            raise InputError(f"time must give a time for each of the {n_rows} rows, but has shape {values.shape}.")
        return given_time({"time": ColumnValues.of("time", numbers_or_text(values))}, "time", n_rows)
    column = given_column(columns, time, "time")
    if column.is_text:
        raise InputError(f"Column {time!r} gives the time, so it must hold numbers, or dates such as 2024-12-31.")
    return column


def find_time_order(columns: dict[str, ColumnValues], ids: list[str], y: np.ndarray) -> ColumnValues | None:
    """The column of times by which the rows are sorted."""
    for column in sorted(columns.values(), key=lambda column: not column.is_date):
        has_time = np.isfinite(column.values)
        if column.name in ids or column.is_text or 2 * has_time.sum() < len(y):
            continue
        times = column.values[has_time]
        is_time = column.is_date or _TIME.fullmatch(column.name.casefold()) or _are_times(times, column.name)
        if is_time and is_in_time_order(times, y[has_time]):
            return column
    return None


def fill_time_gaps(times: np.ndarray) -> np.ndarray:
    """In a table that is in time order, a row with no time has that of its neighbours."""
    known = np.flatnonzero(np.isfinite(times))
    return times[known[np.searchsorted(known, np.arange(len(times))).clip(max=len(known) - 1)]]


def _are_times(values: np.ndarray, name: str) -> bool:
    """Timestamps; or in an array, where no name can tell, steps of a clock, each with as many rows."""
    if is_id(name) or may_be_id(name):
        return False
    if any(low <= values.min() and values.max() < high for low, high in TIMESTAMP_RANGES):
        return True
    if not name.isdecimal():
        return False
    ticks = np.flatnonzero(np.diff(values))
    steps = np.diff(values)[ticks]
    return len(ticks) > 1 and np.ptp(np.diff(ticks)) <= 1 and bool(np.allclose(steps, steps[0], rtol=0.01))
