"""From the user's rows to the float32 matrix that trees read."""

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fewvote.errors import InputError
from fewvote.io.dates import FORMATS, POSIX_FIRST_YEAR, find_format, to_days
from fewvote.io.derived import Derived
from fewvote.io.roles import is_fold, is_id
from fewvote.io.spelling import MISSING_TEXT
from fewvote.models.categories import category_finder, word_of
from fewvote.runtime.checks import preview

if TYPE_CHECKING:
    from fewvote.io.tables import Table


@dataclass
class Columns:
    """A model's inputs. A text column's code is its value's position in `categories`, or NaN if it has none.

    `dates` gives the format in which each column of dates was first spelled, and `first_years` the earliest year that
    its two-digit years stand for. The trees read the `count` columns, followed by the `derived` features.
    """

    count: int
    names: list[str] | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)
    dates: dict[str, str] = field(default_factory=dict)
    first_years: dict[str, int] = field(default_factory=dict)
    derived: list[Derived] = field(default_factory=list)

    def __post_init__(self) -> None:
        texts = [*(self.names or ()), *(value for values in self.categories.values() for value in values)]
        named = self.names is None or len(set(self.names)) == len(self.names) == self.count
        if not (
            type(self.count) is int
            and named
            and all(isinstance(words, list) for words in [self.names or [], *self.categories.values()])
            and {*self.categories, *self.dates, *(feature.column for feature in self.derived)} <= set(self.names or ())
            and all(format in FORMATS for format in self.dates.values())
            and all(type(year) is int and 0 < year < 9900 for year in self.first_years.values())
            and all(isinstance(text, str) for text in texts)
        ):
            raise InputError("the model's column names or categories are inconsistent")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"first_years": {}, "derived": []} | state)  # version 0.1 pickled neither

    def to_json(self) -> dict[str, Any]:
        """Version 0.1 refuses fields that it does not know, so those are written only if they are used."""
        saved = {"count": self.count, "names": self.names, "categories": self.categories, "dates": self.dates}
        optional = {"first_years": self.first_years, "derived": [asdict(feature) for feature in self.derived]}
        return saved | {key: value for key, value in optional.items() if value}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Columns":
        fields = dict(saved)
        derived = [Derived(**feature) for feature in fields.pop("derived", [])]
        return cls(**fields, derived=derived)

    @staticmethod
    def of_table(
        table: "Table",
        target: str,
        rows: np.ndarray | None = None,
        ignore: Collection[str] = (),
        keep: Collection[str] = (),
    ) -> tuple["Columns", list[str]]:
        """The features that the rows at these positions give, and notes on what was left out or converted."""
        from fewvote.models.infer_columns import infer_from_table

        return infer_from_table(table, target, rows, ignore, keep)

    @staticmethod
    def of_frame(
        X: Any, rows: np.ndarray | None = None, ignore: Collection[str] = (), keep: Collection[str] = ()
    ) -> tuple["Columns", list[str]]:
        """As `of_table`, for a data frame with no column of labels."""
        from fewvote.models.infer_columns import infer_from_frame

        return infer_from_frame(X, rows, ignore, keep)

    @property
    def n_features(self) -> int:
        return self.count + len(self.derived)

    @property
    def is_code(self) -> np.ndarray:
        """For each feature, whether it holds category codes."""
        mask = np.zeros(self.n_features, bool)
        mask[: len(self.names or ())] = [name in self.categories for name in self.names or ()]
        return mask

    def names_in(self, table: "Table", target: str | None = None) -> list[str]:
        """The table's columns that feed the model, in the model's order."""
        if self.names is not None:
            return [table.find(name) for name in self.names]
        names = [name for name in table.names if not (is_id(name) or is_fold(name) or name == target)]
        if len(names) != self.count:
            raise InputError(
                f"{table.path} has {len(names)} feature columns, but the model takes {self.count}, by position. "
                "If one holds the labels, name it with --target."
            )
        return names

    def encode_table(self, table: "Table", names: Sequence[str], warn: bool = True) -> np.ndarray:
        return self._assemble(table.n_rows, names, table.numbers, table.text, warn)

    def encode(self, X: Any, warn: bool = True) -> np.ndarray:
        """From a data frame, whose columns are matched by name, or an array in the model's column order.

        What this returns passes through it unchanged. `warn=False` suits rows that were held out of the training table,
        where new categories are expected.
        """
        if not isinstance(X, np.ndarray) and self.names is not None and hasattr(X, "columns"):
            return self._encode_frame(X, self.names, warn)
        X = np.asarray(
            X.toarray() if hasattr(X, "toarray") else X,
            object if (self.categories or self.dates) and isinstance(X, list) else None,
        )
        if X.dtype == np.float32 and X.shape[1:] == (self.n_features,):
            return np.ascontiguousarray(X)
        if X.ndim != 2 or X.shape[1] != self.count:
            raise InputError(f"X has shape {X.shape}, but the model takes rows of {self.count} columns (features).")
        if X.dtype.kind in "biuf":
            return self._features(X)
        columns = dict(zip(self.names or map(str, range(self.count)), X.T, strict=True))
        return self._assemble(len(X), list(columns), columns.__getitem__, columns.__getitem__, warn)

    def _encode_frame(self, X: Any, names: list[str], warn: bool) -> np.ndarray:
        import narwhals as nw

        frame = nw.from_native(X, eager_only=True)
        if missing := sorted(set(names) - set(frame.columns)):
            raise InputError(f"X is missing columns that the model was fitted on: {preview(missing)}.")
        if not (self.categories or self.dates or self.derived):
            return _as_floats((frame if frame.columns == names else frame.select(names)).to_numpy(), np.float32, "X")
        return self._assemble(
            len(frame), names, lambda name: frame[name].to_numpy(), lambda name: frame[name].to_list(), warn
        )

    def _assemble(
        self, n_rows: int, sources: Sequence[str], numbers: Callable[[str], Any], text: Callable[[str], Any], warn: bool
    ) -> np.ndarray:
        values = np.empty((self.count, n_rows), np.float64 if self.derived else np.float32)
        for column, name, source in zip(values, self.names or sources, sources, strict=True):
            if name in self.categories:
                column[:] = self._codes(name, text(source), warn)
            elif name in self.dates:
                column[:] = self._days(name, text(source))
            else:
                column[:] = _as_floats(numbers(source), values.dtype, f"Column {name!r}")
        return self._features(values.T)

    def _features(self, values: np.ndarray) -> np.ndarray:
        X = _as_floats(values, np.float32, "X")
        if not self.derived:
            return X
        column_of = dict(zip(self.names or (), values.T, strict=True))
        derived = [feature.of(column_of[feature.column].astype(np.float64)) for feature in self.derived]
        return np.hstack([X, _as_floats(np.column_stack(derived), np.float32, "X")])

    def _days(self, name: str, values: Any) -> list[float]:
        words = {value: word_of(value) for value in set(values)}
        format = find_format(words.values(), f"Column {name!r}", self.dates[name]) or self.dates[name]
        first_year = self.first_years.get(name, POSIX_FIRST_YEAR)
        with_time = Derived(name, "hour") in self.derived
        days = {value: to_days(word, format, first_year, with_time) for value, word in words.items()}
        return [days.get(value, np.nan) for value in values]

    def _codes(self, name: str, values: Any, warn: bool) -> list[float]:
        find = category_finder(self.categories[name])
        codes = {}
        unseen = set()
        for value in set(values):
            word = word_of(value)
            if (code := find(word)) is not None:
                codes[value] = code
            elif word not in MISSING_TEXT:
                unseen.add(word)
        if unseen and warn:
            warnings.warn(
                f"Column {name!r} has new categories, which count as missing: {preview(sorted(unseen))}.",
                stacklevel=2,
            )
        return [codes.get(value, np.nan) for value in values]


def _as_floats(values: np.ndarray, dtype: Any, title: str) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):  # the trees report what became infinite
            return np.ascontiguousarray(values, dtype)
    except (ValueError, TypeError) as error:
        raise InputError(f"{title} must hold numbers, or NaN where one is missing ({error}).") from error
