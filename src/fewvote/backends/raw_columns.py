"""A table's columns and categories, as exports that take them raw name and spell them."""

import unicodedata

from fewvote.model.categories import category_finder
from fewvote.model.columns import Columns


def input_names(columns: Columns) -> list[str]:
    return columns.names or [f"x{column}" for column in range(columns.count)]


def codes_by_spelling(categories: list[str]) -> dict[str, int]:
    """Other languages fold case in their own ways, or by the machine's locale, so the usual spellings are listed."""
    find = category_finder(categories)
    words = [word.strip() for word in categories]
    cased = [case(word) for word in words for case in (str, str.lower, str.upper, str.capitalize, str.title)]
    spellings = [*cased, *(unicodedata.normalize(form, word) for word in cased for form in ("NFC", "NFD"))]
    codes = {word: code for word in spellings if (code := find(word)) is not None}
    # A gap turns a column of whole numbers into floats.
    return {f"{word}.0": code for word, code in codes.items() if word.removeprefix("-").isdecimal()} | codes
