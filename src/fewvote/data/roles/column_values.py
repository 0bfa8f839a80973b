"""A column of any kind as numbers, in which groups, counters and times can be looked for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewvote.data.labels import as_labels
from fewvote.data.raw_column import RawColumn
from fewvote.data.roles.counters import is_counter, keeps_step_with_rows
from fewvote.errors import InputError
from fewvote.names import is_fold, is_id, may_be_id
from fewvote.text import MISSING_TEXT, preview

MIN_DISTINCT_SHARE = 0.95  # of a column's rows, for it to name them
ARRAY_GAPS = MISSING_TEXT | {"None", "nan", "NaT"}  # as NumPy writes them in an array of strings


@dataclass
class ColumnValues:
    name: str
    values: np.ndarray  # numbers, days, or codes of text; NaN in gaps
    is_text: bool = False
    is_date: bool = False
    is_prose: bool = False

    @classmethod
    def of(cls, column: RawColumn) -> "ColumnValues":
        if column.holds_numbers:
            return cls(column.name, column.cells)
        if column.date_format:
            return cls(column.name, column.days(), is_date=True)
        code_of = {word: code for code, word in enumerate(sorted(column.words))}
        codes = np.array([code_of.get(word, np.nan) for word in column.cells.tolist()], float)
        is_prose = 2 * sum(" " in word for word in code_of) > len(code_of)
        return cls(column.name, codes, is_text=True, is_prose=is_prose)

    @cached_property
    def is_whole(self) -> bool:
        return not self.is_date and not (np.floor(self.values) < self.values).any()

    @cached_property
    def codes(self) -> np.ndarray:
        return value_codes(self.values)

    @cached_property
    def n_levels(self) -> int:
        return len(np.unique(self.values))

    @property
    def is_labelling(self) -> bool:
        """Whether its values look handed out, not measured: text, or whole numbers that fill their range."""
        distinct = np.unique(self.values[~np.isnan(self.values)])
        return bool(np.ptp(distinct) < 2 * len(distinct))

    @property
    def is_unique(self) -> bool:
        return self.n_levels >= MIN_DISTINCT_SHARE * len(self.values)

    @property
    def measured(self) -> np.ndarray:
        """As the tests of dependence take a category."""
        return np.where(np.isnan(self.values), -1, self.codes)

    @property
    def is_named_id(self) -> bool:
        """Whether it has the usual name of folds or of rows' ids, and could hold them."""
        has_few_repeats = 2 * self.n_levels > len(self.values)
        is_named = is_fold(self.name) or (is_id(self.name) and has_few_repeats)
        return self.is_whole and (is_named or (may_be_id(self.name) and (self.is_unique or is_counter(self.values))))

    @cached_property
    def looks_like_counter(self) -> bool:
        if self.is_date:
            return False
        return (not self.is_text and is_counter(self.values)) or keeps_step_with_rows(self.values, self.is_text)

    @property
    def tells_copies_apart(self) -> bool:
        """Whether it may name, count or stamp the rows, and so differ even between copies."""
        return self.is_named_id or self.looks_like_counter or ((self.is_whole or self.is_date) and self.is_unique)


def value_codes(values: np.ndarray) -> np.ndarray:
    """In the order of the values. A row with a gap stands alone."""
    return np.unique(values, return_inverse=True, equal_nan=False)[1]


def as_matrix(X: Any) -> np.ndarray | None:
    """An array or a list of rows as an array with columns, or None for texts, sparse matrices and the like."""
    if isinstance(X, list) and isinstance(X[0], list | tuple) and len(set(map(len, X))) == 1:
        X = as_labels(X)
    return X if isinstance(X, np.ndarray) and X.ndim == 2 else None


def array_column(name: str, cells: np.ndarray) -> RawColumn:
    return RawColumn.of_cells(name, cells, ARRAY_GAPS)


def readable_columns(names: Iterable[str], read: Callable[[str], RawColumn], *needed: Any) -> dict[str, ColumnValues]:
    """A column that cannot be read is reported where it is used, if it is."""
    columns = {}
    for name in names:
        try:
            columns[name] = ColumnValues.of(read(name))
        except InputError:
            if any(isinstance(other, str) and other == name for other in needed):
                raise
    return columns


def given_column(columns: dict[str, ColumnValues], name: str, role: str, may_have_gaps: bool = False) -> ColumnValues:
    if name not in columns:
        raise InputError(f"X has no column {name!r} to give the {role}. Its columns are: {preview(list(columns))}.")
    if not may_have_gaps and (gaps := np.isnan(columns[name].values)).any():
        raise InputError(
            f"Column {name!r} gives the {role}, but is empty in {gaps.sum():,} of {len(gaps):,} rows, "
            f"first in row {gaps.argmax() + 1:,} of the data. Fill it in or remove those rows."
        )
    return columns[name]
