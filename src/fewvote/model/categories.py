"""Which category a cell's text stands for."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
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
    return usual_spellings(composed)


def usual_spellings(
    counts: Mapping[str, int], max_cased_length: int = MAX_CASED_LENGTH, min_cased_share: float = MIN_CASED_SHARE
) -> list[str]:
    """Of words that differ only in letter case or Unicode form, the commonest, and short codes that are no slips."""
    spellings = []
    commonest: dict[str, str] = {}
    for word, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        usual = commonest.setdefault(folded(word), word)
        is_own_code = len(word) <= max_cased_length and count > max(1, min_cased_share * counts[usual])
        if word == usual or is_own_code:
            spellings.append(word)
    return sorted(spellings)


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


def category_finder(categories: Sequence[str], unambiguous: bool = False) -> Callable[[str], int | None]:
    """From a word to the position of its category: the one spelled so, or else in another case or Unicode form.

    Where several are alike, a third spelling goes to the last of them or, with `unambiguous`, to none.
    """
    alike: dict[str, int | None] = {}
    for code, word in enumerate(categories):
        alike[folded(word)] = None if unambiguous and folded(word) in alike else code
    stripped = {word.strip(): code for code, word in enumerate(categories)}
    exact = stripped | {word: code for code, word in enumerate(categories)}
    return partial(_find, exact, alike)  # unlike a lambda, this can be pickled


def _find(exact: Mapping[str, int], alike: Mapping[str, int | None], word: str) -> int | None:
    return exact[word] if word in exact else alike.get(folded(word))
