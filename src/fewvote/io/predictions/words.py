"""Columns of ids and labels, held as distinct spellings and an index into them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fewvote.io.spelling import is_number, to_integer
from fewvote.io.table import Table
from fewvote.text import MISSING_NUMBER, MISSING_TEXT


@dataclass(frozen=True)
class Words:
    spellings: tuple[str, ...]
    meanings: tuple[str, ...]  # equal where two spellings are one value, and empty for a gap
    codes: np.ndarray

    @classmethod
    def of_column(cls, table: Table, name: str) -> "Words":
        words, codes = table.words(name)
        return cls(*_interpret(tuple(words), table.decimal), codes.astype(np.int32))

    @classmethod
    def of_array(cls, labels: np.ndarray) -> "Words":
        values, codes = np.unique(labels, return_inverse=True)
        return cls(*_interpret(tuple(values.astype(str).tolist()), "."), codes)

    @property
    def vocabulary(self) -> set[str]:
        return set(self.meanings) - {""}

    def spelling(self, row: int) -> str:
        return self.spellings[self.codes[row]]

    def text(self) -> np.ndarray:
        """Each row as it was written, or None for a gap."""
        words = [word if value else None for word, value in zip(self.spellings, self.meanings, strict=True)]
        return np.array(words, dtype=object)[self.codes]

    def encode(self, code_of: dict[str, int]) -> np.ndarray:
        """Each row's code, or -1 where it has none."""
        return np.array([code_of.get(value, -1) for value in self.meanings], np.int32)[self.codes]

    def gaps(self) -> np.ndarray:
        if "" not in self.meanings:
            return np.zeros(len(self.codes), bool)
        return self.encode({"": 0}) == 0


def meaning(word: str, decimal: str = ".") -> str:
    """One spelling for `615` and `615.0`, and for `True` and `true`. `01` stays apart from `1`."""
    if word.isdigit():
        return word
    if word.lower() in ("true", "false"):
        return word.lower()
    integer = to_integer(word, decimal)
    return word if integer is None else str(integer)


def combine(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Codes that are equal where all the columns' codes are."""
    first, *others = columns
    for codes in others:
        first = np.unique(first.astype(np.int64) * (int(codes.max()) + 1) + codes, return_inverse=True)[1]
    return first


def count_distinct(columns: Iterable[np.ndarray]) -> int:
    return int(np.count_nonzero(np.bincount(combine(columns))))


@lru_cache(maxsize=4)  # files of the same ids share one copy of them
def _interpret(words: tuple[str, ...], decimal: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    # NA is a gap among numbers, but may be a class among words.
    are_numbers = all(word.isdigit() or word in MISSING_NUMBER or is_number(word) for word in words)
    gaps = MISSING_NUMBER if are_numbers else MISSING_TEXT
    return words, tuple("" if word in gaps else meaning(word, decimal) for word in words)
