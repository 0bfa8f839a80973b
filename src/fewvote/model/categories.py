"""Which category a cell's text stands for."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fewvote.text import folded

MAX_CASED_LENGTH = 2  # in a code this short, such as a or Aa, case may carry meaning
MIN_CASED_SHARE = 0.1  # of the commonest spelling's cells; anything rarer is a slip


def word_of(value: Any) -> str:
    """A cell's text, which is empty for None, NaN, NaT and pandas' NA."""
    return "" if value is None or str(value == value) != "True" else str(value).strip()


def find_categories(counts: Mapping[str, int]) -> list[str]:
    """The commonest spelling of each word, from the number of cells that each spelling has."""
    composed: Counter[str] = Counter()
    for word, count in counts.items():
        composed[unicodedata.normalize("NFC", word)] += count
    categories = []
    commonest: dict[str, str] = {}
    for word, count in sorted(composed.items(), key=lambda item: (-item[1], item[0])):
        usual = commonest.setdefault(folded(word), word)
        is_own_code = len(word) <= MAX_CASED_LENGTH and count > max(1, MIN_CASED_SHARE * composed[usual])
        if word == usual or is_own_code:
            categories.append(word)
    return sorted(categories)


def whole_number_categories(levels: Sequence[int]) -> list[str]:
    """In an order where a number that could pass for a code is its own code, so the two are never confused."""
    own = set(levels) & set(range(len(levels)))
    others = iter(sorted(set(levels) - own))
    return [str(code if code in own else next(others)) for code in range(len(levels))]


def whole_numbers(categories: Sequence[str]) -> list[int] | None:
    """The reverse of `whole_number_categories`, or None if that did not make these."""
    if not categories or not all(word.removeprefix("-").isdecimal() for word in categories):
        return None
    levels = [int(word) for word in categories]
    return levels if whole_number_categories(sorted(set(levels))) == list(categories) else None


def category_finder(categories: Sequence[str]) -> Callable[[str], int | None]:
    """From a word to the position of its category: the one spelled so, or else in another case or Unicode form."""
    alike = {folded(word): code for code, word in enumerate(categories)}
    stripped = {word.strip(): code for code, word in enumerate(categories)}
    exact = stripped | {word: code for code, word in enumerate(categories)}
    return lambda word: exact[word] if word in exact else alike.get(folded(word))
