"""From the user's rows to the float32 matrix that trees read."""

import unicodedata
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fewvote.errors import InputError
from fewvote.io.dates import FORMATS, find_format, to_days
from fewvote.io.roles import is_fold, is_id, may_be_id
from fewvote.runtime.checks import preview

if TYPE_CHECKING:
    from fewvote.io.tables import Table


@dataclass
class Columns:
    """A model's inputs. A text column's code is its value's position in `categories`, or NaN if it has none.

    `dates` gives the format in which each column of dates was first spelled.
    """

    count: int
    names: list[str] | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)
    dates: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        texts = [*(self.names or ()), *(value for values in self.categories.values() for value in values)]
        named = self.names is None or len(set(self.names)) == len(self.names) == self.count
        if not (
            type(self.count) is int
            and named
            and all(isinstance(words, list) for words in [self.names or [], *self.categories.values()])
            and {*self.categories, *self.dates} <= set(self.names or ())
            and all(format in FORMATS for format in self.dates.values())
            and all(isinstance(text, str) for text in texts)
        ):
            raise InputError("the model's column names or categories are inconsistent")

    @classmethod
    def of_table(cls, table: "Table", target: str) -> tuple["Columns", list[str]]:
        """The feature columns of a training table, and the names of those left out as ids."""
        names, ids, categories, dates = [], [], {}, {}
        for name in (name for name in table.names if name != target):
            if is_fold(name) or (is_id(name) and not _is_level(table, name)):
                ids.append(name)
                continue
            values = table.features(name)
            is_text = values.dtype == object
            levels = set(values.tolist()) - {None} if is_text or may_be_id(name) else set()
            if is_text and (format := find_format(levels, f"{table.path}: column {name!r}")):
                dates[name] = format
            elif len(levels) == table.n_rows:
                ids.append(name)
                continue
            elif is_text:
                categories[name] = sorted(levels)
            names.append(name)
        if not names:
            raise InputError(f"{table.path} has no feature columns besides {target!r}. Check its --separator.")
        return cls(len(names), names, categories, dates), ids

    @classmethod
    def of_frame(cls, X: Any) -> "Columns":
        import narwhals as nw

        frame = nw.from_native(X, eager_only=True)
        text = [name for name, dtype in frame.schema.items() if not (dtype.is_numeric() or dtype == nw.Boolean)]
        levels = {name: {str(value).strip() for value in frame[name].drop_nulls().unique()} for name in text}
        dates = {name: format for name in text if (format := find_format(levels[name], f"Column {name!r}"))}
        categories = {name: sorted(levels[name]) for name in text if name not in dates}
        return cls(len(frame.columns), frame.columns, categories, dates)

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

    def encode_table(self, table: "Table", names: Sequence[str]) -> np.ndarray:
        return self._assemble(table.n_rows, names, table.numbers, table.text)

    def encode(self, X: Any) -> np.ndarray:
        """From a data frame, whose columns are matched by name, or an array in the model's column order."""
        if not isinstance(X, np.ndarray) and self.names is not None and hasattr(X, "columns"):
            return self._encode_frame(X, self.names)
        X = np.asarray(
            X.toarray() if hasattr(X, "toarray") else X,
            object if (self.categories or self.dates) and isinstance(X, list) else None,
        )
        if X.ndim != 2 or X.shape[1] != self.count:
            raise InputError(f"X has shape {X.shape}, but the model takes rows of {self.count} columns (features).")
        if X.dtype.kind in "biuf":
            return X if X.dtype == np.float32 and X.flags.c_contiguous else _to_float32(X, "X")
        columns = dict(zip(self.names or map(str, range(self.count)), X.T, strict=True))
        return self._assemble(len(X), list(columns), columns.__getitem__, columns.__getitem__)

    def _encode_frame(self, X: Any, names: list[str]) -> np.ndarray:
        import narwhals as nw

        frame = nw.from_native(X, eager_only=True)
        if missing := sorted(set(names) - set(frame.columns)):
            raise InputError(f"X is missing columns that the model was fitted on: {preview(missing)}.")
        if not self.categories and not self.dates:
            return _to_float32((frame if frame.columns == names else frame.select(names)).to_numpy(), "X")
        return self._assemble(
            len(frame), names, lambda name: frame[name].to_numpy(), lambda name: frame[name].to_list()
        )

    def _assemble(
        self, n_rows: int, sources: Sequence[str], numbers: Callable[[str], Any], text: Callable[[str], Any]
    ) -> np.ndarray:
        X = np.empty((self.count, n_rows), np.float32)
        for column, name, source in zip(X, self.names or sources, sources, strict=True):
            if name in self.categories:
                column[:] = self._codes(name, text(source))
            elif name in self.dates:
                column[:] = self._days(name, text(source))
            else:
                column[:] = _to_float32(numbers(source), f"Column {name!r}")
        return np.ascontiguousarray(X.T)

    def _days(self, name: str, values: Any) -> list[float]:
        words = {value: _word(value) for value in set(values)}
        format = find_format(words.values(), f"Column {name!r}", self.dates[name]) or self.dates[name]
        days = {value: to_days(word, format) for value, word in words.items()}
        return [days.get(value, np.nan) for value in values]

    def _codes(self, name: str, values: Any) -> list[float]:
        known = self.categories[name]
        # Readers differ in the case that they give to true and false, and people in much else.
        code_of = {_folded(word): code for code, word in enumerate(known)} | {
            word: code for code, word in enumerate(known)
        }
        codes, unseen = {}, set()
        for value in set(values):
            word = _word(value)
            codes[value] = code_of.get(word, code_of.get(_folded(word), np.nan))
            if np.isnan(codes[value]) and word not in ("", "?"):
                unseen.add(word)
        if unseen:
            warnings.warn(
                f"Column {name!r} has new categories, which count as missing: {preview(sorted(unseen))}.",
                stacklevel=2,
            )
        return [codes.get(value, np.nan) for value in values]


def _is_level(table: "Table", name: str) -> bool:
    """A tune's key or a seat's row, which many rows share."""
    return name.casefold() in ("key", "row") and 10 * len(table.words(name)[0]) <= table.n_rows


def _word(value: Any) -> str:
    return "" if value is None or str(value == value) != "True" else str(value).strip()


def _folded(word: str) -> str:
    return unicodedata.normalize("NFC", word).casefold()


def _to_float32(values: np.ndarray, title: str) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):  # the trees report what became infinite
            return np.ascontiguousarray(values, np.float32)
    except (ValueError, TypeError) as error:
        raise InputError(f"{title} must hold numbers, or NaN where one is missing ({error}).") from error
