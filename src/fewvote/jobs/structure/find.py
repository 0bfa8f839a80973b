"""Finding the groups, the row counters and the time order of a table, a data frame or an array."""

from collections.abc import Collection
from typing import Any

import narwhals as nw
import numpy as np

from fewvote.io.infer_columns import series_values
from fewvote.io.tables import Table
from fewvote.jobs.structure.column_values import ColumnValues, as_matrix, numbers_or_text, readable_columns
from fewvote.jobs.structure.id_columns import add_found_groups, given_groups
from fewvote.jobs.structure.time_columns import fill_time_gaps, find_time_order, given_time
from fewvote.model.columns import Columns
from fewvote.pool.rows import is_frame
from fewvote.validation.counters import counts_sorted_rows
from fewvote.validation.groups import duplicate_groups
from fewvote.validation.structure import Structure


def structure_of_table(
    table: Table, target: str, y: np.ndarray, groups: str | None, time: str | None, ignore: Collection[str]
) -> Structure:
    """`groups` and `time` are columns. An ignored column is no feature, but may still show how to split."""
    if time is not None:
        table.features(time)  # says what is wrong with a column that cannot be read
    names = [name for name in table.names if name != target]
    columns = readable_columns(
        names, lambda name: table.text(name) if name == groups else table.features(name), groups, time
    )
    return _find(columns, y, groups, time, ignore)


def structure_of_rows(X: Any, y: np.ndarray, groups: Any, time: Any, known: Columns | None = None) -> Structure:
    """`groups` and `time` have a value for each row, or name a column. An array's columns are named by position."""
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        series = {str(column.name): column for column in frame.iter_columns()}
        return _find(readable_columns(series, lambda name: series_values(series[name]), groups, time), y, groups, time)
    if (matrix := as_matrix(X)) is None:
        structure = _find({}, y, groups, time)
        structure.keep_copies_together(duplicate_groups(X, y))
        return structure
    names = known.names if known and known.names else map(str, range(matrix.shape[1]))
    values = dict(zip(names, matrix.T, strict=False))  # derived features have no name
    columns = readable_columns(values, lambda name: numbers_or_text(values[name]), groups, time)
    for name, column in columns.items():
        column.is_date |= known is not None and name in known.dates
    return _find(columns, y, groups, time)


def _find(
    columns: dict[str, ColumnValues], y: np.ndarray, groups: Any, time: Any, ignore: Collection[str] = ()
) -> Structure:
    y = np.unique(y, return_inverse=True)[1]
    structure = given_groups(columns, groups, len(y))
    features = [column for name, column in columns.items() if name not in ignore and not column.tells_copies_apart]
    exempt = {*ignore, time} if isinstance(time, str) else ignore
    counters = [
        name
        for name, column in columns.items()
        if name not in exempt and column.may_hide_counter and counts_sorted_rows(column.values, y, column.is_text)
    ]
    features = [column for column in features if column.name not in counters]
    add_found_groups(structure, list(columns.values()), features, y)
    structure.counters = [name for name in counters if name not in structure.ids]

    clock = find_time_order(columns, structure.left_out, y) if time is None else given_time(columns, time, len(y))
    if clock is not None:
        structure.times = fill_time_gaps(clock.values)
        structure.time_name = f"column {clock.name}" if clock.name.isdecimal() else repr(clock.name)
    return structure
