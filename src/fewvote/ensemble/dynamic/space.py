"""Rows of any kind as points, between which distances mean something."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import csr_array, diags_array, issparse

from fewvote.data.containers import count_rows, is_frame
from fewvote.data.labels import is_missing
from fewvote.data.raw_column import has_category_type, numbers_of
from fewvote.errors import InputError
from fewvote.profile import Block

MAX_CATEGORIES = 32  # of a column; rarer ones count as one


class Space:
    """Numbers stay, and a gap takes its column's mean. Each category gets a flag, as do a column's gaps.

    With `scale`, each column that is not a flag is divided by its standard deviation.
    """

    def __init__(self, X: Any, scale: bool) -> None:
        self.is_sparse = issparse(X)
        self.categories: dict[int, list[str]] = {}
        self.divisors = None
        if self.is_sparse:
            self.n_dimensions = X.shape[1]
            self.divisors = _sparse_divisors(self.points(X)) if scale else None
            return
        table = _Table.of(X)
        self.categories = {place: _repeated_words(cells) for place, cells in table.words.items()}
        numbers = self._numbers(table)
        known = np.isfinite(numbers)
        self.gappy = np.flatnonzero(~known.all(axis=0)) if not known.all() else np.arange(0)
        filled = np.where(known, numbers, 0) if len(self.gappy) else numbers
        self.means = filled.sum(axis=0) / np.maximum(known.sum(axis=0) if len(self.gappy) else len(known), 1)
        if scale:
            filled = np.where(known, numbers, self.means)
            is_flag = (np.isin(numbers, (0, 1)) | ~known).all(axis=0)
            self.divisors = np.where(is_flag | (np.ptp(filled, axis=0) == 0), 1, filled.std(axis=0))
        self.n_dimensions = numbers.shape[1] + len(self.gappy) + sum(map(len, self.categories.values()))

    def points(self, X: Any) -> Any:
        if self.is_sparse:
            points = csr_array(X, dtype=np.float64, copy=True)
            points.data[~np.isfinite(points.data)] = 0
            return points if self.divisors is None else points @ diags_array(1 / self.divisors)
        table = _Table.of(X)
        numbers = self._numbers(table)
        known = np.isfinite(numbers)
        points = numbers if known.all() else np.where(known, numbers, self.means)
        if self.divisors is not None:
            points = points / self.divisors
        flags = [~known[:, self.gappy]] if len(self.gappy) else []
        flags += [
            _spelled(table.cells(place))[:, None] == np.array(words, str) for place, words in self.categories.items()
        ]
        return np.hstack([points, *flags]) if flags else points

    def _numbers(self, table: "_Table") -> np.ndarray:
        for place in sorted(table.words.keys() - self.categories.keys())[:1]:
            raise InputError(f"Column {place} of X holds text or categories, but in fit it held numbers.")
        return np.delete(table.numbers, list(self.categories), axis=1) if self.categories else table.numbers


def are_plain_numbers(X: Any) -> bool:
    """Whether distances can be taken between the rows as they are."""
    if issparse(X):
        return True
    table = _Table.of(X)
    return not table.words and bool(np.isfinite(table.numbers).all())


def output_points(block: Block, rows: np.ndarray, out_of_bag: bool) -> np.ndarray:
    """Rows as the members' probabilities. Out of bag, known rows differ in who speaks, so only the mean compares."""
    first_class = 1 if block.n_classes == 2 else 0  # of two, one tells the other
    proba = block.proba.take(rows, axis=1)[:, :, first_class:]
    if out_of_bag:
        return proba.sum(axis=0) / np.maximum(block.present[:, rows].sum(axis=0), 1)[:, None]
    return proba.transpose(1, 0, 2).reshape(len(rows), -1)


@dataclass
class _Table:
    numbers: np.ndarray  # NaN in the columns of words
    words: dict[int, np.ndarray]  # by the column's position; None is a gap

    @classmethod
    def of(cls, X: Any) -> "_Table":
        if is_frame(X):
            frame = nw.from_native(X, eager_only=True)
            if (
                all(dtype.is_numeric() for dtype in frame.schema.values())
                and (cells := frame.to_numpy()).dtype != object
            ):
                return cls.of(cells)
            columns = [_read_series(series) for series in frame.iter_columns()]
        else:
            cells = X.toarray() if issparse(X) else np.asarray(X, None if hasattr(X, "dtype") else object)
            cells = cells.reshape(count_rows(X), -1)
            if cells.dtype.kind in "biuf":
                return cls(np.asarray(cells, np.float64), {})
            columns = [_read_cells(column) for column in cells.T]
        words = {place: column for place, column in enumerate(columns) if column.dtype == object}
        blank = np.full(count_rows(X), np.nan)
        return cls(np.column_stack([blank if column.dtype == object else column for column in columns]), words)

    def cells(self, place: int) -> np.ndarray:
        """A column of categories, which in some rows may all be gaps or look like numbers."""
        return self.words[place] if place in self.words else self.numbers[:, place]


def _read_series(series: Any) -> np.ndarray:
    if series.dtype in (nw.Datetime, nw.Date):
        series = series.dt.timestamp("ms")
    elif series.dtype == nw.Duration:
        series = series.dt.total_milliseconds()
    cells = series.to_numpy()
    if has_category_type(series):
        return cells.astype(object)
    return np.asarray(cells, np.float64) if cells.dtype.kind in "biuf" else _read_cells(cells)


def _read_cells(cells: np.ndarray) -> np.ndarray:
    cells = cells.astype(object)
    return cells if (numbers := numbers_of(cells)) is None else numbers


def _spelled(cells: np.ndarray) -> np.ndarray:
    """A gap turns a column of whole numbers into floats, so 3.0 is spelled as 3 is."""
    words = [str(cell).removesuffix(".0") for cell in cells.tolist()]
    return np.where(is_missing(cells), "", np.array(words, object))


def _repeated_words(cells: np.ndarray) -> list[str]:
    """Ids and free text have none, and so play no part in distances."""
    counts = Counter(_spelled(cells).tolist())
    if 2 * len(counts) > len(cells):
        return []
    return [word for word, count in counts.most_common(MAX_CATEGORIES) if count > 1]


def _sparse_divisors(points: Any) -> np.ndarray:
    """Flags and word weights, which lie within 1 of zero, stay as they are."""
    variances = points.power(2).mean(axis=0) - points.mean(axis=0) ** 2
    return np.where((abs(points).max(axis=0).toarray() > 1) & (variances > 0), np.sqrt(np.abs(variances)), 1)
