"""Which columns of a training table or data frame are features, and how each becomes numbers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from fewvote.errors import InputError
from fewvote.io.roles import is_counter, is_fold, is_id, may_be_id
from fewvote.io.spelling import are_quantities
from fewvote.io.table import FEW_CATEGORIES, Table
from fewvote.model.categories import find_categories, word_of
from fewvote.model.columns import Columns
from fewvote.model.dates import POSIX_FIRST_YEAR, find_first_year, find_format, to_days
from fewvote.model.derived import Derived
from fewvote.text import MISSING_NUMBER, MISSING_TEXT, preview

MIN_DISTINCT_SHARE = 0.95  # of a column's rows, for it to name them
# In days. Until a cycle has come round twice, it cannot be told from a trend in the date itself.
# The day of the month waits longer, since a forest mostly uses it to memorise single days.
MIN_SPANS = {"weekday": 14, "month": 728, "monthday": 728, "yearday": 728}
MAX_OFFSETS = 4
MIN_SEPARATED_SHARE = 0.01  # of the rows, for an offset to be worth a feature


def infer_from_table(
    table: Table, target: str, rows: np.ndarray | None = None, ignore: Collection[str] = (), keep: Collection[str] = ()
) -> tuple[Columns, list[str]]:
    """The features that the rows at these positions give, and notes on what was left out or converted."""
    names = [name for name in table.names if name != target]
    inference = _Inference(
        rows, f"{table.path}: column", table.features, lambda name: len(table.words(name)[0]), table.n_rows
    )
    columns = inference.run(names, {table.find(name) for name in ignore}, keep)
    if not columns.count:
        advice = " ".join(inference.notes()) or "Check its --separator."
        raise InputError(f"{table.path} has no feature columns besides {target!r}. {advice}")
    return columns, inference.notes()


def infer_from_frame(
    X: Any, rows: np.ndarray | None = None, ignore: Collection[str] = (), keep: Collection[str] = ()
) -> tuple[Columns, list[str]]:
    frame = nw.from_native(X, eager_only=True)
    if missing := [name for name in ignore if name not in frame.columns]:
        raise InputError(f"X has no column {missing[0]!r} to ignore.")
    inference = _Inference(
        rows, "Column", lambda name: series_values(frame[name]), lambda name: frame[name].n_unique(), len(frame)
    )
    columns = inference.run(frame.columns, ignore, keep)
    if not columns.count:
        raise InputError(" ".join(["X has no feature columns.", *inference.notes()]))
    return columns, inference.notes()


def infer_from_values(names: Sequence[str], read: Callable[[str], np.ndarray]) -> Columns:
    """For columns that are all features. `read` gives each as `series_values` does."""
    return _Inference(None, "Column", read, count_distinct=lambda name: 0, n_rows=0).run(names, (), set(names))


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
        self,
        rows: np.ndarray | None,
        title: str,
        read: Callable[[str], np.ndarray],
        count_distinct: Callable[[str], int],
        n_rows: int,
    ) -> None:
        self.rows = slice(None) if rows is None else rows
        self.title = title
        self.read = read
        self.count_distinct = count_distinct
        self.n_rows = n_rows
        self.categories: dict[str, list[str]] = {}
        self.dates: dict[str, str] = {}
        self.first_years: dict[str, int] = {}
        self.derived: list[Derived] = []
        self.noted: dict[str, list[str]] = defaultdict(list)

    def run(self, names: Sequence[str], ignore: Collection[str], keep: Collection[str]) -> Columns:
        kept = []
        for name in names:
            if reason := "as asked" if name in ignore else self._add(name, name in keep):
                self.noted[f"Left out {reason}"].append(name)
            else:
                kept.append(name)
        return Columns(len(kept), kept, self.categories, self.dates, self.first_years, self.derived)

    def notes(self) -> list[str]:
        return [f"{note}: {preview(names, len(names))}." for note, names in self.noted.items()]

    def _add(self, name: str, is_kept: bool) -> str | None:
        """Learn to encode the column, or say why it is left out."""
        if not is_kept and (is_fold(name) or (is_id(name) and not self._is_level(name))):
            return "as ids, not features"
        values = self.read(name)
        if values.dtype == object:
            return self._add_text(name, values, is_kept)
        return self._add_numbers(name, values, is_kept)

    def _is_level(self, name: str) -> bool:
        """A tune's key or a seat's row, which many rows share."""
        return name.casefold() in ("key", "row") and 10 * self.count_distinct(name) <= self.n_rows

    def _add_numbers(self, name: str, values: np.ndarray, is_kept: bool) -> str | None:
        if not is_kept and may_be_id(name) and len(np.unique(values)) >= MIN_DISTINCT_SHARE * len(values):
            return "as ids, not features"
        if not is_kept and is_counter(values):
            return "as row counters, not features"
        self.derived += [Derived(name, "offset", offset) for offset in _find_offsets(values[self.rows])]
        return None

    def _add_text(self, name: str, values: np.ndarray, is_kept: bool) -> str | None:
        title = f"{self.title} {name!r}"
        words = set(values.tolist()) - {None}
        if format := find_format(words, title):
            self._add_dates(name, values[self.rows], format, title)
            return None
        if are_quantities(words):
            if len(words) > FEW_CATEGORIES:
                raise InputError(
                    f"{title} holds numbers with units, such as {min(words - MISSING_NUMBER)!r}. "
                    "Write plain numbers, all in one unit, or leave the column out."
                )
            self.noted["Read as categories, since their few numbers have units"].append(name)
        if not is_kept and len(words) >= MIN_DISTINCT_SHARE * len(values):
            is_prose = 2 * sum(" " in word for word in words) > len(words)
            return "as free text, which fewvote does not read" if is_prose else "as ids, not features"
        counts = Counter(values[self.rows].tolist())
        del counts[None]
        self.categories[name] = find_categories(counts)
        return None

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
    varying = [kind for kind in MIN_SPANS if len(np.unique(Derived("", kind).of(distinct))) > 1]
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
