"""From the user's rows to the float32 matrix that trees read."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.model.categories import category_finder, whole_numbers, word_of
from fewvote.model.dates import FORMATS, POSIX_FIRST_YEAR, find_format, to_days
from fewvote.model.derived import Derived
from fewvote.model.formula import Formula
from fewvote.text import MISSING_TEXT, preview

MAX_WARNINGS = 100
UNKNOWN_CATEGORY = "<unknown>"  # where a column lists it last, every new category is this one


@dataclass
class Columns:
    """A model's inputs. A text column's code is its value's position in `categories`, or NaN if it has none.

    `dates` gives the format in which each column of dates was first spelled, and `first_years` the earliest year that
    its two-digit years stand for. The trees read the `count` columns, followed by the `derived` features.
    Where the columns have no names, a derived feature gives its column's position, as text.
    """

    count: int
    names: list[str] | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)
    dates: dict[str, str] = field(default_factory=dict)
    first_years: dict[str, int] = field(default_factory=dict)
    derived: list[Derived] = field(default_factory=list)
    without_gaps: list[int] = field(default_factory=list)  # the columns in which the original refused a gap

    def __post_init__(self) -> None:
        texts = [*(self.names or ()), *(value for values in self.categories.values() for value in values)]
        named = self.names is None or len(set(self.names)) == len(self.names) == self.count
        if not (
            type(self.count) is int
            and named
            and all(isinstance(words, list) for words in [self.names or [], *self.categories.values()])
            and {*self.categories, *self.dates} <= set(self.names or ())
            and all(self._has(feature.column) for feature in self.derived)
            and all(type(place) is int and 0 <= place < self.count for place in self.without_gaps)
            and all(format in FORMATS for format in self.dates.values())
            and all(type(year) is int and 0 < year < 9900 for year in self.first_years.values())
            and all(isinstance(text, str) for text in texts)
        ):
            raise InputError("the model's column names or categories are inconsistent")

    def _has(self, name: str) -> bool:
        if self.names is None:
            return isinstance(name, str) and name.isdecimal() and int(name) < self.count
        return name in self.names

    def place_of(self, name: str) -> int:
        return int(name) if self.names is None else self.names.index(name)

    @property
    def n_features(self) -> int:
        return self.count + len(self.derived)

    @property
    def is_code(self) -> np.ndarray:
        """For each feature, whether it holds category codes."""
        mask = np.zeros(self.n_features, bool)
        mask[: len(self.names or ())] = [name in self.categories for name in self.names or ()]
        return mask

    def encode(self, X: Any, warn: bool = True) -> np.ndarray:
        """The features of rows whose columns are in the model's order.

        What this returns passes through it unchanged. `warn=False` suits rows that were held out of the training table,
        where new categories are expected.
        """
        may_hold_text = (self.categories or self.dates) and isinstance(X, list)
        try:
            X = np.asarray(X.toarray() if hasattr(X, "toarray") else X, object if may_hold_text else None)
        except ValueError as error:
            raise InputError(f"X's rows differ in length, but the model takes rows of {self.count} columns.") from error
        if X.dtype == np.float32 and X.shape[1:] == (self.n_features,):
            return np.ascontiguousarray(self._with_codes(X))
        if X.ndim != 2 or X.shape[1] != self.count:
            raise InputError(f"X has shape {X.shape}, but the model takes rows of {self.count} columns (features).")
        if X.dtype.kind in "biuf":
            return self.features(self._with_codes(X))
        columns = dict(zip(self.names or map(str, range(self.count)), X.T, strict=True))
        return self.assemble(len(X), list(columns), columns.__getitem__, columns.__getitem__, warn)

    def assemble(
        self, n_rows: int, sources: Sequence[str], numbers: Callable[[str], Any], text: Callable[[str], Any], warn: bool
    ) -> np.ndarray:
        """The features of rows that are held by column. `numbers` and `text` read each of the `sources`."""
        values = np.empty((self.count, n_rows), np.float64 if self.derived else np.float32)
        for column, name, source in zip(values, self.names or sources, sources, strict=True):
            if name in self.categories:
                column[:] = self.codes(name, text(source), warn)
            elif name in self.dates:
                column[:] = self.days(name, text(source))
            else:
                column[:] = _as_floats(numbers(source), values.dtype, f"Column {name!r}")
        return self.features(values.T)

    def _with_codes(self, X: np.ndarray) -> np.ndarray:
        """In an array of numbers, a category that is a whole number may be given as itself or as its code."""
        if not self._levels:
            return X
        X = X.astype(X.dtype if X.dtype == np.float32 else np.float64)
        for place, levels in self._levels.items():
            values = X[:, place]
            order = levels.argsort()
            codes = order[np.searchsorted(levels[order], values).clip(max=len(levels) - 1)]
            is_code = (values >= 0) & (values < len(levels))
            X[:, place] = np.where(levels[codes] == values, codes, np.where(is_code, values, np.nan))
        return X

    @cached_property
    def _finders(self) -> dict[str, Callable[[str], int | None]]:
        return {name: category_finder(words) for name, words in self.categories.items()}

    @cached_property
    def _warnings(self) -> set[str]:
        return set()

    @cached_property
    def _levels(self) -> dict[int, np.ndarray]:
        """The categories of each column that holds whole numbers, by its position."""
        names = self.names or []
        found = {names.index(name): whole_numbers(words) for name, words in self.categories.items()}
        return {place: np.array(levels, np.float64) for place, levels in found.items() if levels}

    def features(self, values: np.ndarray) -> np.ndarray:
        X = _as_floats(values, np.float32, "X")
        if not self.derived:
            return X
        return np.column_stack([X, *(one(values[:, one.source].astype(np.float64)) for one in self.formulas)])

    @cached_property
    def formulas(self) -> list[Formula]:
        return [feature.lower(self.place_of(feature.column)) for feature in self.derived]

    def days(self, name: str, values: Any) -> list[float]:
        words = {value: word_of(value) for value in set(values)}
        format = find_format(words.values(), f"Column {name!r}", self.dates[name]) or self.dates[name]
        first_year = self.first_years.get(name, POSIX_FIRST_YEAR)
        with_time = Derived(name, "hour") in self.derived
        days = {value: to_days(word, format, first_year, with_time) for value, word in words.items()}
        return [days.get(value, np.nan) for value in values]

    def codes(self, name: str, values: Any, warn: bool) -> list[float]:
        find = self._finders[name]
        codes: dict[Any, float] = {}
        unseen = set()
        for value in set(values):
            word = word_of(value)
            if find(word) is None and word.endswith(".0"):  # a gap turns a column of whole numbers into floats
                word = word.removesuffix(".0")
            if (code := find(word)) is not None:
                codes[value] = code
            elif word not in MISSING_TEXT:
                unseen.add(word)
                codes[value] = self.unknown_code(name)
        if unseen and warn and self.categories[name]:
            meaning = "missing" if np.isnan(self.unknown_code(name)) else "unknown"
            self._warn(f"Column {name!r} has new categories, which count as {meaning}: {preview(sorted(unseen))}.")
        return [codes.get(value, np.nan) for value in values]

    def unknown_code(self, name: str) -> float:
        words = self.categories[name]
        return len(words) - 1 if words[-1:] == [UNKNOWN_CATEGORY] else np.nan

    def warn_of_gaps(self, features: np.ndarray) -> None:
        if self.without_gaps and features.size and np.isnan(features.min()):
            places = np.array(self.without_gaps)[np.isnan(features[:, self.without_gaps]).any(axis=0)].tolist()
            if names := [self.names[place] if self.names else place for place in places]:
                self._warn(f"Column {preview(names)} has gaps, which the original refused. A usual value stands in.")

    def _warn(self, message: str) -> None:
        """Python keeps every distinct warning for ever, and a service meets new categories without end."""
        if message in self._warnings or len(self._warnings) < MAX_WARNINGS:
            warnings.warn(message, stacklevel=3)
            self._warnings.add(message)  # not reached where warnings are errors, so those never stop


def _as_floats(values: np.ndarray, dtype: Any, title: str) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):  # the trees report what became infinite
            with suppress(TypeError):
                return np.ascontiguousarray(values, dtype)
            # pandas' NA and NaT do not convert to NaN.
            return np.array([cell if np.ndim(cell) or word_of(cell) else np.nan for cell in values], dtype)
    except (ValueError, TypeError, ArithmeticError) as error:
        raise InputError(f"{title} must hold numbers, or NaN where one is missing ({error}).") from error
