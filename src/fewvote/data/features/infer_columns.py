"""How each feature of a training table or data frame becomes numbers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from fewvote.data.dependence import are_dependent
from fewvote.data.files.spelling import are_quantities
from fewvote.data.files.table import FEW_CATEGORIES, Table
from fewvote.errors import InputError
from fewvote.model.categories import usual_spellings, word_of
from fewvote.model.columns import Columns
from fewvote.model.dates import POSIX_FIRST_YEAR, find_first_year, find_format, to_days
from fewvote.model.derived import Derived
from fewvote.text import MISSING_NUMBER, MISSING_TEXT, folded, preview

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
    inference = _Inference(f"{table.path}: column", table.features, y, rows)
    return inference.run(names), inference.notes()


def infer_from_frame(X: Any, y: np.ndarray, rows: np.ndarray | None = None) -> tuple[Columns, list[str]]:
    frame = nw.from_native(X, eager_only=True)
    inference = _Inference("Column", lambda name: series_values(frame[name]), y, rows)
    return inference.run(frame.columns), inference.notes()


def infer_from_values(names: Sequence[str], read: Callable[[str], np.ndarray]) -> Columns:
    """`read` gives each column as `series_values` does."""
    return _Inference("Column", read, y=None, rows=None).run(names)


def series_values(series: nw.Series[Any]) -> np.ndarray:
    """A frame's column as `Table.features` gives a file's: float64, or text with None where it is missing."""
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return series.cast(nw.Float64).to_numpy()
    cells = series.to_list()
    if series.dtype == nw.Object and all(cell is None or type(cell) in (int, float) for cell in cells):
        return np.array(cells, np.float64)
    return text_values(cells)


def text_values(cells: Iterable[Any]) -> np.ndarray:
    return np.array([None if word in MISSING_TEXT else word for word in map(word_of, cells)], object)


def read_times(values: np.ndarray, title: str) -> np.ndarray | None:
    """Text from `Table.features` or `series_values` as days since 1970, NaN in gaps, or None if it holds no dates."""
    words = set(values.tolist()) - {None} if values.dtype == object else set()
    if not (format := find_format(words, title)):
        return None
    return _days(values, format, find_first_year(words, format, title))


class _Inference:
    """A column's kind is a fact about the file, and is read from all rows. What is learned comes from `rows` alone."""

    def __init__(
        self, title: str, read: Callable[[str], np.ndarray], y: np.ndarray | None, rows: np.ndarray | None
    ) -> None:
        self.title = title
        self.read = read
        self.y = y
        self.rows = slice(None) if rows is None else rows
        self.categories: dict[str, list[str]] = {}
        self.dates: dict[str, str] = {}
        self.first_years: dict[str, int] = {}
        self.derived: list[Derived] = []
        self.noted: dict[str, list[str]] = defaultdict(list)

    def run(self, names: Sequence[str]) -> Columns:
        for name in names:
            values = self.read(name)
            if values.dtype == object:
                self._add_text(name, values)
            else:
                self.derived += [Derived(name, "offset", offset) for offset in _find_offsets(values[self.rows])]
        return Columns(len(names), list(names), self.categories, self.dates, self.first_years, self.derived)

    def notes(self) -> list[str]:
        return [f"{note}: {preview(names, len(names))}." for note, names in self.noted.items()]

    def _add_text(self, name: str, values: np.ndarray) -> None:
        title = f"{self.title} {name!r}"
        words = set(values.tolist()) - {None}
        if format := find_format(words, title):
            self._add_dates(name, values[self.rows], format, title)
            return
        if are_quantities(words):
            if len(words) > FEW_CATEGORIES:
                raise InputError(
                    f"{title} holds numbers with units, such as {min(words - MISSING_NUMBER)!r}. "
                    "Write plain numbers, all in one unit, or leave the column out."
                )
            self.noted["Read as categories, since their few numbers have units"].append(name)
        self._add_categories(name, values[self.rows])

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

    def _add_dates(self, name: str, values: np.ndarray, format: str, title: str) -> None:
        self.dates[name] = format
        self.noted["Read as dates"].append(name)
        first_year = find_first_year(set(values.tolist()) - {None}, format, title)
        if first_year != POSIX_FIRST_YEAR:
            self.first_years[name] = first_year
        days = _days(values, format, first_year)
        days = days[~np.isnan(days)]
        if (days % 1).any():
            self.derived.append(Derived(name, "hour"))
        self.derived += [Derived(name, kind) for kind in repeated_cycles(days)]


def repeated_cycles(days: np.ndarray) -> list[str]:
    """The kinds of feature that tell more about these dates, which have no gaps, than their order does."""
    distinct = np.unique(days)
    varying = [kind for kind in MIN_SPANS if len(np.unique(Derived("", kind).lower()(distinct))) > 1]
    return [kind for kind in varying if np.ptp(distinct) >= MIN_SPANS[kind]]


def _days(values: np.ndarray, format: str, first_year: int) -> np.ndarray:
    days = {word: to_days(word or "", format, first_year) for word in set(values.tolist())}
    return np.array([days[word] for word in values.tolist()], np.float64)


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
