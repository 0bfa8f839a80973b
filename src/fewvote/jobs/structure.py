"""Finding the groups and the time order of a table, a data frame or an array."""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np

from fewvote.errors import InputError
from fewvote.io.infer_columns import MIN_DISTINCT_SHARE, read_times, series_values
from fewvote.io.roles import is_counter, is_fold, is_id, may_be_id
from fewvote.io.tables import Table
from fewvote.model.columns import Columns
from fewvote.pool.rows import is_frame
from fewvote.profile.labels import as_labels
from fewvote.text import preview
from fewvote.validation.groups import duplicate_groups, group_codes, is_function_of, join_groups, row_codes
from fewvote.validation.ids import are_ids, are_near_copies, are_people
from fewvote.validation.structure import Structure
from fewvote.validation.times import is_in_time_order

_PERSON = re.compile(
    r"(patient|subject|participant|person|user|customer|client|student|speaker)[ _.-]?(id|no|nr|nbr|number|code)?"
)
_TIME = re.compile(r"(.*[ _.-])?(date|time|datetime|timestamp|year|quarter|month|week|day|period)|.*(ed_at|ed_on)")
TIMESTAMP_RANGES = [(19_700_101, 21_000_101), (1e9, 4e9), (1e12, 4e12)]  # 20241231, and Unix seconds or milliseconds


@dataclass
class _Column:
    name: str
    values: np.ndarray  # numbers, days, or codes of text; NaN in gaps
    is_text: bool = False
    is_date: bool = False

    @classmethod
    def of(cls, name: str, values: np.ndarray) -> "_Column":
        if values.dtype != object:
            return cls(name, values)
        if (days := read_times(values, f"Column {name!r}")) is not None:
            return cls(name, days, is_date=True)
        code_of = {word: code for code, word in enumerate(sorted(set(values.tolist()) - {None}))}
        return cls(name, np.array([code_of.get(word, np.nan) for word in values.tolist()], float), is_text=True)

    @cached_property
    def is_whole(self) -> bool:
        return not self.is_date and not (np.floor(self.values) < self.values).any()

    @property
    def is_labelling(self) -> bool:
        """Whether its values look handed out, not measured: text, or whole numbers that fill their range."""
        distinct = np.unique(self.values[~np.isnan(self.values)])
        return bool(np.ptp(distinct) < 2 * len(distinct))

    @property
    def tells_copies_apart(self) -> bool:
        """Whether it names, counts or stamps the rows, and so differs even between copies."""
        if is_fold(self.name) or is_id(self.name):
            return True
        if self.is_whole and is_counter(self.values):
            return True
        return (self.is_whole or self.is_date) and _count_levels(self) >= MIN_DISTINCT_SHARE * len(self.values)


def structure_of_table(
    table: Table, target: str, y: np.ndarray, groups: str | None, time: str | None, ignore: Collection[str]
) -> Structure:
    """`groups` and `time` are columns. An ignored column is no feature, but may still show how to split."""
    if time is not None:
        table.features(time)  # says what is wrong with a column that cannot be read
    names = [name for name in table.names if name != target]
    columns = _readable(names, lambda name: table.text(name) if name == groups else table.features(name), groups, time)
    return _find(columns, y, groups, time, ignore)


def structure_of_rows(X: Any, y: np.ndarray, groups: Any, time: Any, known: Columns | None = None) -> Structure:
    """`groups` and `time` have a value for each row, or name a column. An array's columns are named by position."""
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        series = {str(column.name): column for column in frame.iter_columns()}
        return _find(_readable(series, lambda name: series_values(series[name]), groups, time), y, groups, time)
    if isinstance(X, list) and isinstance(X[0], list | tuple) and len(set(map(len, X))) == 1:
        X = as_labels(X)
    if not (isinstance(X, np.ndarray) and X.ndim == 2):
        return _find({}, y, groups, time, copies=duplicate_groups(X, y))
    names = known.names if known and known.names else map(str, range(X.shape[1]))
    values = dict(zip(names, X.T, strict=False))  # derived features have no name
    columns = _readable(values, lambda name: _numbers_or_text(values[name]), groups, time)
    for name, column in columns.items():
        column.is_date |= known is not None and name in known.dates
    return _find(columns, y, groups, time)


def _numbers_or_text(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        return values
    if values.dtype.kind != "M":
        with suppress(ValueError, TypeError):
            return values.astype(np.float64)
    return np.array([None if word in ("None", "nan", "NaT") else word for word in values.astype(str).tolist()], object)


def _readable(names: Iterable[str], read: Callable[[str], np.ndarray], *needed: Any) -> dict[str, _Column]:
    """A column that cannot be read is reported where it is used, if it is."""
    columns = {}
    for name in names:
        try:
            columns[name] = _Column.of(name, read(name))
        except InputError:
            if any(isinstance(other, str) and other == name for other in needed):
                raise
    return columns


def _find(
    columns: dict[str, _Column],
    y: np.ndarray,
    groups: Any,
    time: Any,
    ignore: Collection[str] = (),
    copies: np.ndarray | None = None,
) -> Structure:
    y = np.unique(y, return_inverse=True)[1]
    found = Structure()
    if isinstance(groups, str):
        found = Structure(group_codes(_given(columns, groups, "groups").values, len(y)), [_sharing(groups)], [groups])
    elif groups is not None:
        found = Structure(group_codes(groups, len(y)), ["the rows of each group"])
    if found.groups is not None and found.groups.max() == 0:
        raise InputError("A split needs at least two groups, but all the rows are in one.")

    features = [column for name, column in columns.items() if name not in ignore and not column.tells_copies_apart]
    contents = np.array([column.values for column in features]).T if features else np.arange(len(y))
    for column, is_surely_id in _repeated_ids(list(columns.values()), features, y, row_codes(contents)):
        if column.name not in found.ids and _keep_together(found, _codes(column.values), _sharing(column.name)):
            found.ids += [column.name] if is_surely_id else []
    if features:
        is_feature = [column.name not in found.ids for column in features]
        copies = duplicate_groups(contents[:, is_feature], y) if any(is_feature) else None
    if copies is not None:
        _keep_together(found, copies, "copies of a row")
    if found.groups is not None:
        found.ids += [
            column.name for column in features if column.name not in found.ids and _counts(column, found.groups)
        ]

    clock = _given_time(columns, time, len(y)) if time is not None else _time_order(columns, found.ids, y)
    if clock is not None:
        found.times = _filled(clock.values)
        found.time_name = repr(clock.name) if not clock.name.isdecimal() else f"column {clock.name}"
    return found


def _counts(column: _Column, groups: np.ndarray) -> bool:
    """Whether it numbers the groups, as a row counter does once the rows have been copied."""
    first_rows = np.unique(groups, return_index=True)[1]
    return column.is_whole and is_function_of(groups, column.values) and is_counter(column.values[first_rows])


def _sharing(name: str) -> str:
    return f"rows with the same {f'value in column {name}' if name.isdecimal() else repr(name)}"


def _keep_together(found: Structure, groups: np.ndarray, phrase: str) -> bool:
    joined = groups if found.groups is None else join_groups(found.groups, groups)
    if joined is None:
        return False
    if found.groups is None or joined.max() < found.groups.max():
        found.grouped_by.append(phrase)
    found.groups = joined
    return True


def _repeated_ids(
    columns: list[_Column], features: list[_Column], y: np.ndarray, patterns: np.ndarray
) -> list[tuple[_Column, bool]]:
    """The finest first, each with whether it is surely no measurement."""

    def others(column: _Column) -> list[np.ndarray]:
        return [other.values for other in features if other is not column]

    named = []
    unnamed = []
    for column in (column for column in columns if column.is_whole and not is_fold(column.name)):
        if _PERSON.fullmatch(column.name.casefold()):
            named += [column] if are_people(_codes(column.values)) else []
        elif may_be_id(column.name) or (is_id(column.name) and column.name.casefold() not in ("key", "row")):
            named += [column] if are_ids(_codes(column.values), y, others(column)) else []
        else:
            unnamed.append(column)
    if named:
        return [(column, True) for column in sorted(named, key=_count_levels, reverse=True)]

    # Exact copies would make any column look like an id.
    distinct = np.unique(patterns, return_index=True)[1]
    values = {column.name: column.values[distinct] for column in features}
    shared = [
        column
        for column in unnamed
        if are_near_copies(_codes(column.values[distinct]), [values[name] for name in values if name != column.name])
    ]
    if not shared:
        return []
    finest = max(shared, key=lambda column: (_count_levels(column), column.is_labelling))
    return [(finest, finest.is_labelling)]


def _codes(values: np.ndarray) -> np.ndarray:
    """In the order of the values. A row with a gap stands alone."""
    return np.unique(values, return_inverse=True, equal_nan=False)[1]


def _count_levels(column: _Column) -> int:
    return len(np.unique(column.values))


def _time_order(columns: dict[str, _Column], ids: list[str], y: np.ndarray) -> _Column | None:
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


def _filled(times: np.ndarray) -> np.ndarray:
    """In a table that is in time order, a row with no time has that of its neighbours."""
    known = np.flatnonzero(np.isfinite(times))
    return times[known[np.searchsorted(known, np.arange(len(times))).clip(max=len(known) - 1)]]


def _given_time(columns: dict[str, _Column], time: Any, n_rows: int) -> _Column:
    if not isinstance(time, str):
        values = np.asarray(time)
        if values.shape != (n_rows,):
            raise InputError(f"time must give a time for each of the {n_rows} rows, but has shape {values.shape}.")
        return _given_time({"time": _Column.of("time", _numbers_or_text(values))}, "time", n_rows)
    column = _given(columns, time, "time")
    if column.is_text:
        raise InputError(f"Column {time!r} gives the time, so it must hold numbers, or dates such as 2024-12-31.")
    return column


def _given(columns: dict[str, _Column], name: str, role: str) -> _Column:
    if name not in columns:
        raise InputError(f"X has no column {name!r} to give the {role}. Its columns are: {preview(list(columns))}.")
    if (gaps := np.isnan(columns[name].values)).any():
        raise InputError(
            f"Column {name!r} gives the {role}, but is empty in {gaps.sum():,} of {len(gaps):,} rows, "
            f"first in row {gaps.argmax() + 1:,} of the data. Fill it in or remove those rows."
        )
    return columns[name]
