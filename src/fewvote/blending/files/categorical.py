"""Columns of ids and labels, held as distinct spellings and an index into them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fewvote.data.files.spelling import canonical, is_number
from fewvote.text import MISSING_NUMBER, MISSING_TEXT


@dataclass(frozen=True)
class Categorical:
    spellings: Sequence[str]
    values: Sequence[str]  # the canonical form of each spelling, which is empty for a gap
    categories: frozenset[str]  # the values, without the gap
    has_gaps: bool
    codes: np.ndarray

    @classmethod
    def of_words(cls, spellings: Sequence[str], codes: np.ndarray, decimal: str = ".") -> "Categorical":
        return cls(*_interpret(tuple(spellings), decimal), codes.astype(np.int32))

    @classmethod
    def of_array(cls, labels: np.ndarray) -> "Categorical":
        distinct, codes = np.unique(labels, return_inverse=True)
        return cls.of_words(distinct.astype(str).tolist(), codes)

    def select(self, lines: np.ndarray) -> "Categorical":
        """These lines, without the spellings that only other lines have."""
        used, codes = np.unique(self.codes[lines], return_inverse=True)
        values = [self.values[code] for code in used]
        spellings = [self.spellings[code] for code in used]
        return Categorical(spellings, values, frozenset(filter(None, values)), "" in values, codes.astype(np.int32))

    def spelling(self, line: int) -> str:
        return self.spellings[self.codes[line]]

    def text(self) -> np.ndarray:
        """Each line as it was written, or None for a gap."""
        words = [word if value else None for word, value in zip(self.spellings, self.values, strict=True)]
        return np.array(words, dtype=object)[self.codes]

    def encode(self, code_of: dict[str, int]) -> np.ndarray:
        """Each line's code, or -1 where its value has none."""
        return np.array([code_of.get(value, -1) for value in self.values], np.int32)[self.codes]

    def gaps(self) -> np.ndarray:
        return self.encode({"": 0}) == 0 if self.has_gaps else np.zeros(len(self.codes), bool)


@lru_cache(maxsize=4)  # files of the same ids share one copy of them
def _interpret(spellings: Sequence[str], decimal: str) -> tuple[Sequence[str], Sequence[str], frozenset[str], bool]:
    # NA is a gap among numbers, but may be a class among words.
    are_numbers = all(word.isdigit() or word in MISSING_NUMBER or is_number(word) for word in spellings)
    gaps = MISSING_NUMBER if are_numbers else MISSING_TEXT
    values = ["" if word in gaps else canonical(word, decimal) for word in spellings]
    return spellings, values, frozenset(filter(None, values)), "" in values


def combine(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Codes that are equal where all the columns' codes are."""
    first, *others = columns
    for codes in others:
        first = np.unique(first.astype(np.int64) * (int(codes.max()) + 1) + codes, return_inverse=True)[1]
    return first


def count_distinct(columns: Iterable[np.ndarray]) -> int:
    return int(np.count_nonzero(np.bincount(combine(columns))))
