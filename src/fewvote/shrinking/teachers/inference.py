"""How a student reads the columns of a fitted teacher."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from fewvote.data.features.infer_columns import Inference
from fewvote.data.raw_column import RawColumn, cells_of, has_category_type
from fewvote.errors import InputError
from fewvote.model.categories import whole_number_categories
from fewvote.model.columns import Columns
from fewvote.model.derived import WHOLE_DAY_KINDS

MAX_OWN_CODE = 255  # whole numbers from 0 to this, or to twice their count, are their own category codes
MIN_PROSE_SHARE = 0.5  # of a column's rows that are distinct, for its text to be no category
MIN_PROSE_ROWS = 100


class UnreadableError(InputError):
    """No student can read these rows."""


class TeacherInference(Inference):
    """It merges no spellings and leaves out no cycle of a date, since only the teacher can say which matter."""

    def __init__(self) -> None:
        super().__init__()
        self.own_codes: set[str] = set()

    def add_series(self, series: nw.Series[Any], is_categorical: bool) -> None:
        if series.dtype == nw.Duration:
            raise UnreadableError(f"column {series.name!r} holds durations (timedeltas), not numbers")
        if series.dtype in (nw.List, nw.Array, nw.Struct):
            raise UnreadableError(f"column {series.name!r} holds values of type {series.dtype}")
        self.add_cells(str(series.name), cells_of(series), is_categorical or has_category_type(series))

    def add_cells(self, name: str, cells: np.ndarray, is_categorical: bool) -> None:
        if cells.dtype == object and any(isinstance(cell, list | dict | set | np.ndarray) for cell in cells):
            raise UnreadableError(f"column {name!r} holds collections")
        self.add(RawColumn.of_cells(name, cells, [""], is_categorical))

    def add_numbers(self, column: RawColumn) -> None:
        if not column.is_categorical:
            super().add_numbers(column)
            return
        levels = np.unique(column.cells[~np.isnan(column.cells)])
        if not len(levels) or not np.isfinite(levels).all() or (levels % 1).any():
            return
        if levels[0] >= 0 and levels[-1] <= max(MAX_OWN_CODE, 2 * len(levels)):
            self.own_codes.add(column.name)
        else:
            self.categories[column.name] = whole_number_categories([int(level) for level in levels])

    def add_text(self, column: RawColumn) -> None:
        if not column.is_categorical and len(column.words) > MIN_PROSE_SHARE * max(len(column.cells), MIN_PROSE_ROWS):
            raise UnreadableError(f"column {column.name!r} holds free text")
        self.categories[column.name] = sorted(column.words)

    def cycles(self, days: np.ndarray) -> Sequence[str]:
        return WHOLE_DAY_KINDS

    def columns(self, names: Sequence[str], has_names: bool = True) -> Columns:
        """Names that the user never gave are kept only where categories or dates need them."""
        if has_names or self.categories or self.dates:
            return super().columns(names)
        derived = [replace(feature, column=str(names.index(feature.column))) for feature in self.derived]
        return Columns(len(names), derived=derived)

    def places_of_codes(self, names: Sequence[str]) -> list[int]:
        return [place for place, name in enumerate(names) if name in self.own_codes]
