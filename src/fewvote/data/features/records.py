"""Rows as a web handler has them: dicts from a column's name to its value."""

from collections.abc import Mapping, Sequence
from datetime import date
from enum import Enum
from numbers import Number
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.model.categories import word_of
from fewvote.model.columns import Columns
from fewvote.model.dates import find_format, swaps_day_and_month
from fewvote.text import folded, preview

MAX_SHOWN = 60  # characters of a bad value
FLOAT32_OVERFLOW = 2.0**128 - 2.0**103  # the least number that rounds to infinity


def are_records(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return not X or isinstance(X[0], Mapping)
    return isinstance(X, Mapping)


def encode_records(columns: Columns, X: Any, warn: bool = True) -> np.ndarray:
    """The features of one record, or of a list of them. How a record is read never depends on the others."""
    records = [X] if isinstance(X, Mapping) else X
    if not records:
        return np.zeros((0, columns.n_features), np.float32)
    if columns.names is None:
        raise InputError(f"The model was fitted without column names, so it takes rows of {columns.count} numbers.")
    names = set(columns.names)
    records = [_complete(record, names, row) for row, record in enumerate(records)]
    values = [_read_column(columns, name, [record[name] for record in records], warn) for name in columns.names]
    return columns.features(np.array(values, np.float64).T)


def _complete(record: Any, names: set[str], row: int) -> Mapping[str, Any]:
    """An absent key is refused, since it is more often a slip than a missing value."""
    if not isinstance(record, Mapping):
        raise InputError(f"Record {row} is a {type(record).__name__}, but every record must be a dict.")
    if names <= record.keys():
        return record
    record = {str(key): record[key] for key in record}  # as a data frame's numbered columns are named
    if missing := sorted(names - record.keys()):
        hint = _misspelling(missing, record.keys() - names) or "Give None for a value that is unknown."
        raise InputError(f"Record {row} is missing columns that the model was fitted on: {preview(missing)}. {hint}")
    return record


def _misspelling(missing: Sequence[str], extra: set[str]) -> str | None:
    from difflib import get_close_matches

    keys = {folded(key): key for key in extra}
    for name in missing:
        for match in get_close_matches(folded(name), keys, n=1):
            return f"Is {keys[match]!r} meant to be {name!r}?"
    return None


def _read_column(columns: Columns, name: str, cells: list[Any], warn: bool) -> list[float]:
    if name in columns.categories:
        return columns.codes(name, [_word(cell, name, row) for row, cell in enumerate(cells)], warn)
    if name in columns.dates:
        words = [_word(cell, name, row) for row, cell in enumerate(cells)]
        days = {word: _days(columns, name, word) for word in dict.fromkeys(words)}
        return [days[word] for word in words]
    return [_number(cell, name, row) for row, cell in enumerate(cells)]


def _word(cell: Any, name: str, row: int) -> str:
    if isinstance(cell, Enum):
        cell = cell.value
    if not isinstance(cell, str | Number | date | np.generic) and hasattr(cell, "__len__"):
        raise InputError(f"Record {row}: column {name!r} takes one value, not a {type(cell).__name__}.")
    try:
        return word_of(cell)
    except ArithmeticError as error:  # such as a signalling NaN, which cannot even be compared
        raise InputError(f"Record {row}: column {name!r} holds {cell!r}, which is no usable value.") from error


def _number(cell: Any, name: str, row: int) -> float:
    if type(cell) in (float, int) and abs(cell) < FLOAT32_OVERFLOW:
        return cell
    if cell is None:
        return np.nan
    from fewvote.data.files.spelling import BOOLEANS, to_number  # its patterns are slow to compile

    word = _word(cell, name, row)
    number = BOOLEANS.get(word.casefold(), to_number(word, "."))
    if number is None:
        raise InputError(f"Record {row}: column {name!r} takes a number or None, not {word[:MAX_SHOWN]!r}.")
    if abs(number) >= FLOAT32_OVERFLOW:
        raise InputError(f"Record {row}: column {name!r} holds infinity, or a value too large for float32.")
    return number


def _days(columns: Columns, name: str, word: str) -> float:
    """A sender who writes 12/31/2024 to a model of day-first dates would have 01/02/2024 misread in silence."""
    usual = columns.dates[name]
    if swaps_day_and_month(find_format([word], f"Column {name!r}", usual) or usual, usual):
        raise InputError(
            f"Column {name!r} has {word[:MAX_SHOWN]!r}, whose day and month are not in the order that the model "
            "was fitted on. Write 2024-12-31."
        )
    return columns.days(name, [word])[0]
