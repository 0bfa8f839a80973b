"""The columns that say which rows belong together."""

import re
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.io.roles import is_counter, is_fold, is_id, may_be_id
from fewvote.jobs.structure.column_values import (
    ColumnValues,
    given_column,
    value_codes,
)
from fewvote.validation.groups import duplicate_groups, group_codes, is_function_of, row_codes
from fewvote.validation.ids import are_ids, are_near_copies, are_people
from fewvote.validation.structure import Structure

_PERSON = re.compile(
    r"(patient|subject|participant|person|user|customer|client|student|speaker)[ _.-]?(id|no|nr|nbr|number|code)?"
)


def given_groups(columns: dict[str, ColumnValues], groups: Any, n_rows: int) -> Structure:
    """`groups` is None, the name of a column, or a value for each row."""
    if groups is None:
        return Structure()
    if isinstance(groups, str):
        codes = group_codes(given_column(columns, groups, "groups").values, n_rows)
        structure = Structure(codes, grouped_by=[_sharing(groups)], ids=[groups])
    else:
        codes = group_codes(groups, n_rows)
        structure = Structure(codes, grouped_by=["the rows of each group"])
    if codes.max() == 0:
        raise InputError("A split needs at least two groups, but all the rows are in one.")
    return structure


def add_found_groups(
    structure: Structure, columns: list[ColumnValues], features: list[ColumnValues], y: np.ndarray
) -> None:
    """Keep the rows of a repeated id together, and the copies of a row."""
    contents = np.array([column.values for column in features]).T if features else np.arange(len(y))
    for column, is_surely_id in _repeated_ids(columns, features, y, row_codes(contents)):
        is_joined = column.name not in structure.ids and structure.keep_together(column.codes, _sharing(column.name))
        if is_joined and is_surely_id:
            structure.ids.append(column.name)
    is_feature = [column.name not in structure.ids for column in features]
    if any(is_feature):
        structure.keep_copies_together(duplicate_groups(contents[:, is_feature], y))
    if structure.groups is not None:
        others = [column for column in features if column.name not in structure.ids]
        structure.ids += [column.name for column in others if _numbers_groups(column, structure.groups)]


def _repeated_ids(
    columns: list[ColumnValues], features: list[ColumnValues], y: np.ndarray, patterns: np.ndarray
) -> list[tuple[ColumnValues, bool]]:
    """The finest first, each with whether it is surely no measurement."""

    def others(column: ColumnValues) -> list[np.ndarray]:
        return [other.values for other in features if other is not column]

    named = []
    unnamed = []
    for column in (column for column in columns if column.is_whole and not is_fold(column.name)):
        if _PERSON.fullmatch(column.name.casefold()):
            named += [column] if are_people(column.codes) else []
        elif may_be_id(column.name) or (is_id(column.name) and column.name.casefold() not in ("key", "row")):
            named += [column] if are_ids(column.codes, y, others(column)) else []
        else:
            unnamed.append(column)
    if named:
        return [(column, True) for column in sorted(named, key=lambda column: column.n_levels, reverse=True)]

    # Exact copies would make any column look like an id.
    distinct = np.unique(patterns, return_index=True)[1]
    values = {column.name: column.values[distinct] for column in features}
    shared = [
        column
        for column in unnamed
        if are_near_copies(
            value_codes(column.values[distinct]), [values[name] for name in values if name != column.name]
        )
    ]
    if not shared:
        return []
    finest = max(shared, key=lambda column: (column.n_levels, column.is_labelling))
    return [(finest, finest.is_labelling)]


def _numbers_groups(column: ColumnValues, groups: np.ndarray) -> bool:
    """Whether it numbers the groups, as a row counter does once the rows have been copied."""
    first_rows = np.unique(groups, return_index=True)[1]
    return column.is_whole and is_function_of(groups, column.values) and is_counter(column.values[first_rows])


def _sharing(name: str) -> str:
    return f"rows with the same {f'value in column {name}' if name.isdecimal() else repr(name)}"
