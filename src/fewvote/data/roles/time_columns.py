"""The column that puts the rows in time order."""

from typing import Any

import numpy as np

from fewvote.data.roles.column_values import ColumnValues, array_column, given_column
from fewvote.data.roles.pilot import Pilot
from fewvote.data.roles.roles import NONE, Roles, is_none
from fewvote.data.splits.structure import ASKED, COUNTERS, Structure
from fewvote.data.splits.times import is_in_time_order, runs_forward_in_blocks
from fewvote.errors import InputError
from fewvote.questions import Answer, Question

MIN_LOSS = 2  # standard errors; a question costs less than a flattering score


def add_time_order(structure: Structure, columns: dict[str, ColumnValues], y: np.ndarray, roles: Roles) -> None:
    if is_none(roles.time):
        return
    clock = _found_time(structure, columns, y) if roles.time is None else _given_time(columns, roles.time, y)
    if clock is not None:
        structure.times = _without_gaps(clock.values)
        structure.time_name = f"column {clock.name}" if clock.name.isdecimal() else repr(clock.name)
        structure.options["time"] = clock.name


def is_sorted_by(column: ColumnValues) -> bool:
    has_time = np.isfinite(column.values)
    return not column.is_text and has_time.mean() >= 0.5 and is_in_time_order(column.values[has_time])


def _given_time(columns: dict[str, ColumnValues], time: Any, y: np.ndarray) -> ColumnValues:
    if not isinstance(time, str):
        values = np.asarray(time)
        if values.shape != y.shape:
            raise InputError(f"time must give a time for each of the {len(y)} rows, but has shape {values.shape}.")
        return _given_time({"time": ColumnValues.of(array_column("time", values))}, "time", y)
    column = given_column(columns, time, "time", may_have_gaps=time in columns and is_sorted_by(columns[time]))
    if column.is_text:
        raise InputError(f"Column {time!r} gives the time, so it must hold numbers, or dates such as 2024-12-31.")
    return column


def _found_time(structure: Structure, columns: dict[str, ColumnValues], y: np.ndarray) -> ColumnValues | None:
    """Dates that sort the rows are their time. Numbers, or dates that sort each block, may be: we measure it."""
    possible = [one for name, one in columns.items() if structure.left_out.get(name, ASKED) in (ASKED, COUNTERS)]
    sorting = [column for column in possible if is_sorted_by(column)]
    if clock := next((column for column in sorting if column.is_date), None):
        return clock
    features = [column.values for column in possible if column.name not in structure.left_out]
    dates = [[column] for column in possible if column.is_date and runs_forward_in_blocks(column.values)]
    for clocks in filter(None, [sorting, *dates] if features else []):
        if Pilot(np.column_stack(features), y).loss_in_time(_without_gaps(clocks[0].values)) >= MIN_LOSS:
            answers = [Answer(f"{one.name!r} is a time, and new rows are later", {"time": one.name}) for one in clocks]
            raise Question(
                f"The rows with the highest {clocks[0].name!r} are harder to predict from the others alone.",
                [*answers, Answer("new rows will be like any of these", {"time": NONE})],
            )
    return None


def _without_gaps(times: np.ndarray) -> np.ndarray:
    """In a table that is in time order, a row with no time has that of its neighbours."""
    known = np.flatnonzero(np.isfinite(times))
    return times[known[np.searchsorted(known, np.arange(len(times))).clip(max=len(known) - 1)]]
