"""Finding the ids, groups, row counters and time order of a table, a data frame or an array."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from fewvote.data.containers import is_frame
from fewvote.data.dependence import are_dependent
from fewvote.data.files.tables import Table
from fewvote.data.find_task import Guesses
from fewvote.data.raw_column import RawColumn
from fewvote.data.roles.column_values import ColumnValues, array_column, as_matrix, readable_columns
from fewvote.data.roles.counters import is_counter
from fewvote.data.roles.id_columns import find_groups
from fewvote.data.roles.pilot import Pilot
from fewvote.data.roles.roles import NONE, Roles
from fewvote.data.roles.time_columns import add_time_order, is_sorted_by
from fewvote.data.splits.groups import is_function_of
from fewvote.data.splits.structure import ASKED, COUNTERS, FREE_TEXT, IDS, Structure
from fewvote.data.splits.times import are_sorted_by_class
from fewvote.data.task import CLASSIFICATION, Task
from fewvote.errors import InputError
from fewvote.model.columns import Columns
from fewvote.names import is_fold, may_be_id
from fewvote.questions import Answer, Question
from fewvote.text import preview

MIN_GAIN = 3  # standard errors

ColumnsByName = dict[str, ColumnValues]


def columns_of_table(table: Table, target: str, roles: Roles) -> ColumnsByName:
    def read(name: str) -> RawColumn:
        is_of_ids = (may_be_id(name) or is_fold(name)) and not table.is_numeric(name) and name != roles.time
        is_text = name == roles.groups or is_of_ids
        return RawColumn(name, table.text(name)) if is_text else RawColumn.of_table(table, name)

    return readable_columns([name for name in table.names if name != target], read, roles.groups, roles.time)


def columns_of_rows(X: Any, roles: Roles, known: Columns | None = None) -> ColumnsByName:
    """An array's columns are named by position. Texts, sparse matrices and the like have none."""
    if is_frame(X):
        series = {str(column.name): column for column in nw.from_native(X, eager_only=True).iter_columns()}
        return readable_columns(series, lambda name: RawColumn.of_series(series[name]), roles.groups, roles.time)
    if (matrix := as_matrix(X)) is None:
        return {}
    names = known.names if known and known.names else map(str, range(matrix.shape[1]))
    values = dict(zip(names, matrix.T, strict=False))  # derived features have no name
    columns = readable_columns(values, lambda name: array_column(name, values[name]), roles.groups, roles.time)
    for name, column in columns.items():
        column.is_date |= known is not None and name in known.dates
    return columns


def guess_target(columns: ColumnsByName, y: np.ndarray, roles: Roles) -> Guesses:
    """A row counter is no evidence, since the table may be sorted by its target."""
    features = [
        column.values
        for name, column in columns.items()
        if name not in roles.ignore and (name in roles.keep or not (column.is_named_id or column.looks_like_counter))
    ]
    pilot = Pilot(np.column_stack(features or [np.zeros(len(y))]), y)
    return pilot.y, pilot.guesses()


def find_structure(columns: ColumnsByName, y: np.ndarray, roles: Roles, task: Task = CLASSIFICATION) -> Structure:
    """y holds classes, or the ranges of a quantity. An ignored column may still show how to split."""
    y = np.unique(y, return_inverse=True)[1]
    if roles.time is None and task == CLASSIFICATION and are_sorted_by_class(y):
        roles = replace(roles, time=NONE)  # the latest rows would hold a single class
    structure = Structure(left_out=dict.fromkeys(roles.ignore, ASKED))
    said = {*roles.ignore, *roles.keep, roles.group_column, roles.time_column}
    unsaid = [column for name, column in columns.items() if name not in said]
    for column in unsaid:
        if column.is_named_id:
            structure.left_out[column.name] = COUNTERS if not column.is_text and is_counter(column.values) else IDS
        elif column.is_text and column.is_unique:
            structure.left_out[column.name] = FREE_TEXT if column.is_prose else IDS
    find_groups(structure, columns, y, roles)
    _leave_out_counters(structure, columns, [one for one in unsaid if one.name not in structure.left_out], y, roles)
    add_time_order(structure, columns, y, roles)
    ignore = [name for name in structure.left_out if name != structure.options.get("groups")]
    structure.options = {"time": NONE} | structure.options | {"ignore": ignore}
    structure.options["keep"] = [*roles.keep, *structure.options.get("keep", ())]
    return structure


def _leave_out_counters(
    structure: Structure, columns: ColumnsByName, unsaid: list[ColumnValues], y: np.ndarray, roles: Roles
) -> None:
    """One that predicts nothing is harmless to drop. One that predicts may count sorted rows, or be a measurement."""
    groups = np.arange(len(y)) if structure.groups is None else structure.groups
    first_rows = np.sort(np.unique(groups, return_index=True)[1])
    suspects = [column for column in unsaid if column.looks_like_counter or _counts_groups(column, groups, first_rows)]
    if are_sorted_by_class(y):  # a serial number then tells the class, however uneven its steps
        suspects = [one for one in unsaid if _is_serial(one) or any(one is own for own in suspects)]
    if not suspects:
        return
    # Copies of a row would let any column seem to predict.
    rows = first_rows if all(is_function_of(groups, column.codes) for column in suspects) else np.arange(len(y))
    telling = [column for column in suspects if _tells_labels(column, rows, y)]
    if not telling and len(rows) >= 2 * len(np.unique(y)):
        features = [column for name, column in columns.items() if name not in structure.left_out]
        pilot = Pilot(np.column_stack([column.values[rows] for column in features]), y[rows])
        places = [place for place, column in enumerate(features) if any(column is one for one in suspects)]
        telling = suspects if pilot.gain_from(places) > MIN_GAIN else []
    if telling:
        raise _counter_question(telling[0], y, roles)
    structure.left_out |= {column.name: COUNTERS for column in suspects}


def _is_serial(column: ColumnValues) -> bool:
    return column.is_whole and column.is_unique and is_sorted_by(column)


def _counts_groups(column: ColumnValues, groups: np.ndarray, first_rows: np.ndarray) -> bool:
    """As a row counter does, once the rows have been copied."""
    is_possible = column.is_whole and not column.is_text and len(first_rows) < len(groups)
    return is_possible and is_function_of(groups, column.values) and is_counter(column.values[first_rows])


def _tells_labels(column: ColumnValues, rows: np.ndarray, y: np.ndarray) -> bool:
    return are_dependent(column.values[rows], y[rows]) or are_dependent(column.measured[rows], y[rows])


def _counter_question(column: ColumnValues, y: np.ndarray, roles: Roles) -> InputError:
    name = column.name
    answers = [Answer("it only numbers the rows", {"ignore": [name]})]
    if roles.groups is None and 3 * column.n_levels < 2 * len(y):
        answers = [Answer("it numbers groups of rows", {"groups": name})]
    answers.append(Answer("it is a feature that new rows will have", {"keep": [name]}))
    if roles.time is None and is_sorted_by(column):
        answers.append(Answer("it is a time", {"time": name}))
    return Question(f"Column {preview([name])} looks like a row counter, but it predicts the target.", answers)
