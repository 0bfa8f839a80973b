"""A column of a file, a data frame or an array, and whether it holds numbers, dates or text."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np

from fewvote.data.files.spelling import to_number
from fewvote.data.files.table import Table
from fewvote.data.labels import is_missing
from fewvote.model.categories import word_of
from fewvote.model.dates import find_first_year, find_format, to_days
from fewvote.text import MISSING_TEXT


@dataclass
class RawColumn:
    name: str
    cells: np.ndarray  # floats with NaN in the gaps, or words with None
    is_categorical: bool = False  # whatever it looks like, since a model reads it so
    source: str = "Column"  # begins a message

    @classmethod
    def of_table(cls, table: Table, name: str) -> "RawColumn":
        return cls(name, table.features(name), source=f"{table.path}: column")

    @classmethod
    def of_series(cls, series: nw.Series[Any]) -> "RawColumn":
        may_hold_numbers = series.dtype.is_numeric() or series.dtype in (nw.Boolean, nw.Object)
        numbers = numbers_of(cells_of(series)) if may_hold_numbers else None
        if numbers is None or _are_rounded_together(numbers, series):
            return cls(str(series.name), _words(series.to_list(), MISSING_TEXT))
        return cls(str(series.name), numbers)

    @classmethod
    def of_cells(cls, name: str, cells: np.ndarray, gaps: Collection[str], is_categorical: bool = False) -> "RawColumn":
        """Text that is all numerals stands for numbers, as it must in an array of strings."""
        cells = cells.astype(str) if cells.dtype.kind == "S" else cells
        numbers = numbers_of(cells)
        if numbers is not None:
            return cls(name, numbers, is_categorical)
        text = cls(name, _words(cells, gaps), is_categorical)
        number_of = {word: to_number(word, ".") for word in text.words}
        if is_categorical or None in number_of.values():
            return text
        return cls(name, np.array([number_of.get(word, np.nan) for word in text.cells.tolist()]))

    @property
    def title(self) -> str:
        return f"{self.source} {self.name!r}"

    @property
    def holds_numbers(self) -> bool:
        return self.cells.dtype != object

    @cached_property
    def words(self) -> set[str]:
        return set() if self.holds_numbers else set(self.cells.tolist()) - {None}

    @cached_property
    def date_format(self) -> str | None:
        """None unless it holds dates."""
        return None if self.is_categorical or self.holds_numbers else find_format(self.words, self.title)

    @cached_property
    def first_year(self) -> int:
        assert self.date_format is not None
        return find_first_year(self.words, self.date_format, self.title)

    def days(self) -> np.ndarray:
        """Since 1970, with NaN in the gaps."""
        assert self.date_format is not None
        days = {word: to_days(word, self.date_format, self.first_year) for word in self.words}
        return np.array([days.get(word, np.nan) for word in self.cells.tolist()], np.float64)


def has_category_type(series: nw.Series[Any]) -> bool:
    return series.dtype in (nw.Categorical, nw.Enum)


def cells_of(series: nw.Series[Any]) -> np.ndarray:
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return series.cast(nw.Float64).to_numpy()
    return np.fromiter(series.to_list(), object, len(series))


def numbers_of(cells: np.ndarray) -> np.ndarray | None:
    """Floats with NaN in the gaps, or None if any cell is something else."""
    if cells.dtype.kind == "m":
        return cells / np.ones(1, cells.dtype)
    if cells.dtype.kind != "O":
        return cells if cells.dtype.kind == "f" else cells.astype(np.float64) if cells.dtype.kind in "biu" else None
    types = set(map(type, cells))
    if any(issubclass(kind, str) for kind in types):
        return None
    gaps = is_missing(cells)
    if not all(issubclass(kind, Real | Decimal | np.bool_) for kind in set(map(type, cells[~gaps]))):
        return None
    return np.where(gaps, np.nan, cells).astype(np.float64)


def _are_rounded_together(numbers: np.ndarray, series: nw.Series[Any]) -> bool:
    """As long ids are, most of which would become another's."""
    return bool((np.abs(numbers) > 2**53).any()) and 2 * len(np.unique(numbers)) < len(set(series.drop_nulls()))


def _words(cells: Iterable[Any], gaps: Collection[str]) -> np.ndarray:
    return np.array([None if word in gaps else word for word in map(word_of, cells)], object)
