"""Which category a cell's text stands for."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from fewvote.text import folded


def word_of(value: Any) -> str:
    """A cell's text, which is empty for None, NaN, NaT and pandas' NA."""
    return "" if value is None or str(value == value) != "True" else str(value).strip()


def usual_spellings(counts: Mapping[str, int], differ: Callable[[list[str]], bool]) -> list[str]:
    """Of words that differ only in letter case or Unicode form, the commonest; or all, if they `differ` in the data."""
    alike = defaultdict(list)
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        alike[folded(word)].append(word)
    spellings = []
    for words in alike.values():
        repeated = [word for word in words if counts[word] > 1]
        spellings += repeated if len(repeated) > 1 and differ(repeated) else words[:1]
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
