"""The columns that say which rows belong together."""

import numpy as np

from fewvote.data.dependence import are_dependent
from fewvote.data.roles.column_values import ColumnValues, given_column, value_codes
from fewvote.data.roles.ids import MAX_COMPARED_COLUMNS, MIN_GROUPS, MIN_IDS, are_ids, are_near_copies, may_be_groups
from fewvote.data.roles.roles import NONE, Roles, is_none
from fewvote.data.splits.groups import duplicate_groups, group_codes, in_order_of_appearance, is_function_of, row_codes
from fewvote.data.splits.structure import REPEATED_IDS, Structure
from fewvote.errors import InputError
from fewvote.names import is_fold, may_be_id
from fewvote.questions import Answer, Question
from fewvote.text import preview


def find_groups(
    structure: Structure, columns: dict[str, ColumnValues], y: np.ndarray, roles: Roles, may_ask: bool = True
) -> None:
    """Keep the rows of a given or repeated id together, and the copies of a row."""
    features = [
        column for name, column in columns.items() if name not in structure.left_out and not column.tells_copies_apart
    ]
    if roles.groups is None:
        column = _repeated_id(columns, features, y, roles, may_ask)
        codes = column.codes if column else None
    else:
        column = None if roles.group_column is None else given_column(columns, roles.group_column, "groups")
        codes = None if is_none(roles.groups) else _given_codes(column.values if column else roles.groups, len(y))
    if codes is not None:
        structure.keep_together(codes, _sharing(column.name) if column else "the rows of each group")
    _name_groups(structure, column, roles)
    for name, other in columns.items():
        if codes is not None and name not in roles.keep and _is_id_within(other, codes):
            structure.left_out.setdefault(name, REPEATED_IDS)
    if contents := [other.values for other in features if other.name not in structure.left_out]:
        structure.keep_copies_together(duplicate_groups(np.column_stack(contents), y))
    if structure.groups is not None:
        structure.groups = in_order_of_appearance(structure.groups)


def evident_groups(columns: dict[str, ColumnValues], y: np.ndarray, roles: Roles) -> np.ndarray | None:
    """For rows that are only scored, whose interval the groups widen."""
    structure = Structure(left_out=dict.fromkeys(roles.ignore, ""))
    find_groups(structure, columns, np.unique(y, return_inverse=True)[1], roles, may_ask=False)
    return structure.groups


def _given_codes(groups: np.ndarray, n_rows: int) -> np.ndarray:
    codes = group_codes(groups, n_rows)
    if codes.max() == 0:
        raise InputError("A split needs at least two groups, but all the rows are in one.")
    return codes


def _name_groups(structure: Structure, column: ColumnValues | None, roles: Roles) -> None:
    """A number that near copies share, such as an income, stays a feature."""
    if column is None:
        structure.options["groups"] = NONE
        return
    is_id = roles.groups is not None or may_be_id(column.name) or column.is_labelling
    if not np.isnan(column.values).any():  # which --groups would refuse
        structure.options["groups"] = column.name
    if is_id and column.name not in roles.keep:
        structure.left_out[column.name] = REPEATED_IDS
    elif column.name not in (*roles.keep, *roles.ignore):
        structure.options["keep"] = [column.name]


def _repeated_id(
    columns: dict[str, ColumnValues], features: list[ColumnValues], y: np.ndarray, roles: Roles, may_ask: bool
) -> ColumnValues | None:
    """New rows fall into old categories, but bring new ids. Only some columns show which of the two they hold."""

    def others(column: ColumnValues) -> list[np.ndarray]:
        return [other.values for other in features if other is not column]

    whole = [column for column in columns.values() if column.is_whole and not is_fold(column.name)]
    named = [column for column in whole if may_be_id(column.name) and may_be_groups(column.codes)]
    sure = [column for column in named if are_ids(column.codes, y, others(column))]
    doubtful = [
        column
        for column in whole
        if may_ask and column.name not in (*roles.ignore, *roles.keep) and not any(column is one for one in sure)
        if may_be_groups(column.codes) and (may_be_id(column.name) or _has_few_near_copies(column, others(column)))
        if _says_anything(column, y, others(column))
    ]
    # Of ids that lie within others, as visits do within patients, the outer ones make the groups.
    outermost = [column for column in sure if not any(_is_finer(column, other) for other in sure)]
    outermost = list({in_order_of_appearance(column.codes).tobytes(): column for column in outermost[::-1]}.values())
    if may_ask and (len(outermost) > 1 or (doubtful and not outermost)):
        names = [column.name for column in outermost or doubtful]
        raise Question(
            f"Rows share the values of {preview(names)}. A score holds only if the split keeps what will be new apart.",
            [Answer(f"new rows will have new values of {name!r}", {"groups": name}) for name in names]
            + [Answer("they will have the old values", {"groups": NONE})],
        )
    if outermost:
        return max(outermost, key=lambda column: column.n_levels)
    return _shared_by_near_copies([column for column in whole if not may_be_id(column.name)], features)


def _shared_by_near_copies(columns: list[ColumnValues], features: list[ColumnValues]) -> ColumnValues | None:
    if not features:
        return None
    # Exact copies would make any column look like an id.
    distinct = np.unique(row_codes(np.array([column.values for column in features]).T), return_index=True)[1]
    values = {column.name: column.values[distinct] for column in features}
    shared = [
        column
        for column in columns
        if are_near_copies(
            value_codes(column.values[distinct]), [values[name] for name in values if name != column.name]
        )
    ]
    return max(shared, key=lambda column: (column.n_levels, column.is_labelling), default=None)


def _has_few_near_copies(column: ColumnValues, others: list[np.ndarray]) -> bool:
    """So few values may also be categories."""
    return column.n_levels < MIN_IDS and are_near_copies(column.codes, others, MIN_GROUPS)


def _says_anything(column: ColumnValues, y: np.ndarray, others: list[np.ndarray]) -> bool:
    return any(are_dependent(column.measured, values) for values in [y, *others[:MAX_COMPARED_COLUMNS]])


def _is_finer(column: ColumnValues, other: ColumnValues) -> bool:
    return column.n_levels > other.n_levels and is_function_of(column.codes, other.codes)


def _is_id_within(column: ColumnValues, groups: np.ndarray) -> bool:
    """New groups would bring none of its values."""
    if not (column.is_whole and is_function_of(column.codes, groups)):
        return False
    return may_be_id(column.name) or (column.n_levels == groups.max() + 1 and column.is_labelling)


def _sharing(name: str) -> str:
    return f"rows with the same {f'value in column {name}' if name.isdecimal() else repr(name)}"
