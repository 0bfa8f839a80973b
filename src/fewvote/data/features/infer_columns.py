"""How each feature of a training table or data frame becomes numbers."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np

from fewvote.data.dependence import are_dependent
from fewvote.data.files.spelling import are_quantities
from fewvote.data.files.table import FEW_CATEGORIES, Table
from fewvote.data.raw_column import RawColumn
from fewvote.errors import InputError
from fewvote.model.categories import usual_spellings
from fewvote.model.columns import Columns
from fewvote.model.dates import POSIX_FIRST_YEAR
from fewvote.model.derived import Derived
from fewvote.text import MISSING_NUMBER, folded, preview

SIGNIFICANCE = 0.01  # two categories that should be one cost little
# In days. Until a cycle has come round twice, it cannot be told from a trend in the date itself.
# The day of the month waits longer, since a forest mostly uses it to memorise single days.
MIN_SPANS = {"weekday": 14, "month": 728, "monthday": 728, "yearday": 728}
MAX_OFFSETS = 4
MIN_SEPARATED_SHARE = 0.01  # of the rows, for an offset to be worth a feature


def infer_from_table(
    table: Table, names: Sequence[str], y: np.ndarray, rows: np.ndarray | None = None
) -> tuple[Columns, list[str]]:
    """The features that the rows at these positions give, and notes. y holds a code for each row's class or range."""
    inference = Inference(y, rows)
    for name in names:
        inference.add(RawColumn.of_table(table, name))
    return inference.columns(names), inference.notes()


def infer_from_frame(X: Any, y: np.ndarray, rows: np.ndarray | None = None) -> tuple[Columns, list[str]]:
    frame = nw.from_native(X, eager_only=True)
    inference = Inference(y, rows)
    for series in frame.iter_columns():
        inference.add(RawColumn.of_series(series))
    return inference.columns(frame.columns), inference.notes()


class Inference:
    """A column's kind is a fact about the file, and is read from all rows. What is learned comes from `rows` alone."""

    def __init__(self, y: np.ndarray | None = None, rows: np.ndarray | None = None) -> None:
        self.y = y
        self.rows = slice(None) if rows is None else rows
        self.categories: dict[str, list[str]] = {}
        self.dates: dict[str, str] = {}
        self.first_years: dict[str, int] = {}
        self.derived: list[Derived] = []
        self.noted: dict[str, list[str]] = defaultdict(list)

    def add(self, column: RawColumn) -> None:
        if column.holds_numbers:
            self.add_numbers(column)
        elif column.date_format:
            self._add_dates(column, column.date_format)
        else:
            self.add_text(column)

    def columns(self, names: Sequence[str]) -> Columns:
        """Those that were not added are plain numbers."""
        return Columns(len(names), list(names), self.categories, self.dates, self.first_years, self.derived)

    def notes(self) -> list[str]:
        return [f"{note}: {preview(names, len(names))}." for note, names in self.noted.items()]

    def add_numbers(self, column: RawColumn) -> None:
        self.derived += [Derived(column.name, "offset", offset) for offset in _find_offsets(column.cells[self.rows])]

    def add_text(self, column: RawColumn) -> None:
        if are_quantities(column.words):
            if len(column.words) > FEW_CATEGORIES:
                raise InputError(
                    f"{column.title} holds numbers with units, such as {min(column.words - MISSING_NUMBER)!r}. "
                    "Write plain numbers, all in one unit, or leave the column out."
                )
            self.noted["Read as categories, since their few numbers have units"].append(column.name)
        self._add_categories(column.name, column.cells[self.rows])

    def cycles(self, days: np.ndarray) -> Sequence[str]:
        return repeated_cycles(days)

    def _add_categories(self, name: str, cells: np.ndarray) -> None:
        """Spellings that differ only in case are one category, unless their rows differ in their labels."""

        def differ(spellings: list[str]) -> bool:
            code_of = {word: code for code, word in enumerate(spellings)}
            codes = np.array([code_of.get(word, -1) for word in cells.tolist()])
            return self.y is None or are_dependent(codes, self.y[self.rows], SIGNIFICANCE)

        counts = Counter(cells.tolist())
        del counts[None]
        self.categories[name] = categories = usual_spellings(counts, differ)
        if len(categories) < len(counts):
            self.noted["Spellings that differ only in case or Unicode form are one category in"].append(name)
        if len(set(map(folded, categories))) < len(categories):
            self.noted["Spellings that differ in case and in their labels are several categories in"].append(name)

    def _add_dates(self, column: RawColumn, format: str) -> None:
        name = column.name
        self.dates[name] = format
        self.noted["Read as dates"].append(name)
        if column.first_year != POSIX_FIRST_YEAR:
            self.first_years[name] = column.first_year
        days = column.days()[self.rows]
        days = days[~np.isnan(days)]
        if (days % 1).any():
            self.derived.append(Derived(name, "hour"))
        self.derived += [Derived(name, kind) for kind in self.cycles(days)]


def repeated_cycles(days: np.ndarray) -> list[str]:
    """The kinds of feature that tell more about these dates, which have no gaps, than their order does."""
    distinct = np.unique(days)
    varying = [kind for kind in MIN_SPANS if len(np.unique(Derived("", kind).lower()(distinct))) > 1]
    return [kind for kind in varying if np.ptp(distinct) >= MIN_SPANS[kind]]


def _find_offsets(values: np.ndarray) -> list[float]:
    """Numbers to subtract, so that float32 tells apart values that it would merge, such as codes near 4,000,000,000."""
    distinct, counts = np.unique(values[np.abs(values) <= np.finfo(np.float32).max / 2], return_counts=True)
    merged = np.diff(distinct.astype(np.float32)) == 0
    if (distinct % 1).any() and 2 * merged.sum() < len(merged):
        return []  # measurements may lose their last digits
    pair_rows = np.minimum(counts[:-1], counts[1:])
    offsets: list[float] = []
    while merged.any() and len(offsets) < MAX_OFFSETS:
        lower_values = distinct[:-1][merged]
        offset = float(lower_values[len(lower_values) // 2])
        separated = merged & (np.diff((distinct - offset).astype(np.float32)) != 0)
        if pair_rows[separated].sum() < MIN_SEPARATED_SHARE * len(values):
            break
        offsets.append(offset)
        merged &= ~separated
    return offsets
