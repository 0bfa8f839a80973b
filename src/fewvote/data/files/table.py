"""A table that has been read, and its columns as numbers, text, labels or features."""

import difflib
import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from fewvote.data.files.cells import Cells
from fewvote.data.files.spelling import BOOLEANS, resembles_number, to_integer, to_number
from fewvote.errors import InputError
from fewvote.text import MISSING_NUMBER, MISSING_TEXT, folded

FEW_CATEGORIES = 12


class Table:
    """Rows of a file. Cells keep their spelling until a column is asked for as one kind of value."""

    def __init__(
        self,
        path: Path,
        names: list[str],
        has_header: bool,
        cells: Cells,
        places: range | np.ndarray,
        unit: str,
        separator: str | None = None,
    ) -> None:
        self.path = path
        self.names = names
        self.has_header = has_header
        self.n_rows = len(places)
        self.separator = separator  # of delimited text
        self.decimal = cells.decimal
        self.place = partial(_place, path, unit, places)  # may be kept without keeping the cells
        self.cells = cells
        self._positions = {name: j for j, name in enumerate(names)}
        if len(self._positions) < len(names):
            name, count = Counter(names).most_common(1)[0]
            raise InputError(
                f"{path} has {count} columns named {name!r}. Give each its own name, "
                "or pass --no-header if the first row is data."
            )

    def has(self, name: str) -> bool:
        return _comparable(name) in map(_comparable, self.names)

    def find(self, name: str) -> str:
        """The column of this name, or else the only one that differs from it in case or spacing."""
        if name in self._positions:
            return name
        matches = [other for other in self.names if _comparable(other) == _comparable(name)]
        if len(matches) == 1:
            return matches[0]
        nearest = matches or difflib.get_close_matches(name, self.names, n=5)
        shown = ", ".join(map(repr, nearest or self.names[:10]))
        verb = "begin" if len(self.names) > 10 else "are"
        offer = f"Nearest names: {shown}" if nearest else f"Its {len(self.names)} columns {verb} {shown}"
        hint = "" if self.has_header else " If its first row holds the names, pass --header."
        raise InputError(f"{self.path} has no column {name!r}. {offer}.{hint}")

    def find_all(self, name: str) -> list[str]:
        """The column of this name, or else those inside it, as usage.tokens is inside usage."""
        inside = [other for other in self.names if other.startswith(f"{name}.")]
        return inside if inside and not self.has(name) else [self.find(name)]

    def position(self, name: str) -> int:
        return self._positions[self.find(name)]

    def is_numeric(self, name: str) -> bool:
        """Whether every cell is a number or missing."""
        return not self.parse(name)[1].any()

    def is_nested(self, name: str) -> bool:
        kind = self.cells.types[self.position(name)]
        return kind.endswith("]") or kind.startswith(("STRUCT", "MAP"))

    def is_boolean(self, name: str) -> bool:
        """Whether the column holds true or false, and nothing else but gaps."""
        words = {word.casefold() for word in self.words(name)[0] if word not in MISSING_NUMBER}
        return bool(words) and words <= BOOLEANS.keys()

    def numbers(self, name: str) -> np.ndarray:
        """The column as float64, with NaN where it is missing. A column of true and false is 1 and 0."""
        values, strays = self.parse(name)
        if not strays.any():
            return values
        if self.is_boolean(name):
            return self.read_as(name, lambda word: BOOLEANS.get(word.casefold(), math.nan)).astype(np.float64)
        raise self._not_a_number(name, strays)

    def finite_numbers(self, name: str) -> np.ndarray:
        """The column as float64, where no row may lack a number."""
        values = self.numbers(name)
        if (is_bad := ~np.isfinite(values)).any():
            raise InputError(
                f"{self.place(int(is_bad.argmax()))}: the number in column {name!r} is missing or infinite "
                f"({is_bad.sum()} of {self.n_rows} rows). Fill it in or remove the row."
            )
        return values

    def text(self, name: str) -> np.ndarray:
        """The column as an object array of strings, with None where it is missing."""
        return self.read_as(name, lambda word: None if word in MISSING_TEXT else word)

    def read_as(self, name: str, meaning: Callable[[str], object]) -> np.ndarray:
        """The column as an object array of what each cell's spelling means."""
        words, codes = self.words(name)
        return np.array([meaning(word) for word in words], dtype=object)[codes]

    def labels(self, name: str) -> np.ndarray:
        """The column as booleans or int64 if all its cells are plainly so, and as strings otherwise."""
        words, codes = self.words(name)
        # NA is a gap among numbers, but may be a class among words.
        markers = MISSING_NUMBER if self.is_numeric(name) and set(words) - MISSING_NUMBER else MISSING_TEXT
        missing = np.array([word in markers for word in words])[codes]
        if missing.any():
            raise InputError(
                f"{self.place(int(missing.argmax()))}: the label in column {name!r} is missing "
                f"({missing.sum()} of {self.n_rows} rows). Fill it in or remove the row."
            )
        if all(word.casefold() in BOOLEANS for word in words):
            return self.numbers(name).astype(bool)
        integers = [to_integer(word, self.decimal) for word in words]
        return (np.array(words) if None in integers else np.array(integers, dtype=np.int64))[codes]

    def features(self, name: str) -> np.ndarray:
        """The column as numbers or as text. A column of numbers with a few slips in it is an error."""
        values, strays = self.parse(name)
        if strays.any():
            if self._is_meant_as_numbers(name, values, strays):
                raise self._not_a_number(name, strays)
            return self.text(name)
        if np.isinf(values).any():
            raise InputError(f"{self._cite(name, np.isinf(values))} is infinite. Correct it or leave it empty.")
        return values

    def words(self, name: str) -> tuple[list[str], np.ndarray]:
        """The column's distinct spellings, and each row's index into them."""
        if self.is_nested(name):
            raise InputError(
                f"{self.path}: column {name!r} is nested. "
                "Give each value a column of its own, or leave the column out with --ignore."
            )
        return self.cells.words(self.position(name))

    def parse(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The column as numbers, and a mask of the cells that are neither numbers nor missing."""
        values, strays = self.cells.plain_numbers(self.position(name))
        if strays.any():
            words, codes = self.words(name)
            parsed = [to_number(word, self.decimal) for word in words]
            values = np.array([math.nan if number is None else number for number in parsed])[codes]
            strays = np.array([number is None for number in parsed])[codes]
        return values, strays

    def _is_meant_as_numbers(self, name: str, values: np.ndarray, strays: np.ndarray) -> bool:
        words, codes = self.words(name)
        stray_codes = np.flatnonzero(np.bincount(codes[strays]))
        if all(resembles_number(words[code]) for code in stray_codes):
            return True
        n_numbers = np.isfinite(values).sum()
        n_strays = strays.sum()
        if len(words) > FEW_CATEGORIES:
            return bool(n_numbers > n_strays)
        # Among a few levels, a word that keeps coming back is one of them, as in 0, 1, 2, 3+.
        return bool(n_numbers >= 3 * n_strays and n_strays < 5 * len(stray_codes))

    def _cite(self, name: str, rows: np.ndarray) -> str:
        words, codes = self.words(name)
        row = int(rows.argmax())
        return f"{self.place(row)}: {words[codes[row]][:60]!r} in column {name!r}"

    def _not_a_number(self, name: str, strays: np.ndarray) -> InputError:
        return InputError(
            f"{self._cite(name, strays)} is not a number ({strays.sum()} of {self.n_rows} rows). Write plain "
            f"numbers with no units or thousands marks, or leave the cell empty. The decimal mark was taken "
            f"to be {self.decimal!r}; --decimal changes it."
        )


def _place(path: Path, unit: str, places: range | np.ndarray, row: int) -> str:
    """Where the row with this index is in the file, as an editor would count."""
    return f"{path}, {unit} {places[row]}"


def _comparable(name: str) -> str:
    return " ".join(folded(name).split())
