"""Users' text, made safe to show and to compare."""

import unicodedata
from typing import Any

import numpy as np

MISSING_TEXT = frozenset({"", "?"})
MISSING_NUMBER = MISSING_TEXT | {
    spelling
    for marker in ("NA", "N/A", "NaN", "-NaN", "Null", "None", "#N/A", "#NA", "<NA>", r"\N")
    for spelling in (marker, marker.lower(), marker.upper())
}


def folded(word: str) -> str:
    """What a word's spellings in any letter case or Unicode form have in common."""
    return unicodedata.normalize("NFKC", word.strip()).casefold()


def printable(text: str) -> str:
    """Spell out control characters, so that the text cannot steer a terminal or break a page."""
    return text if text.isprintable() else "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def preview(values: Any, most: int = 6) -> str:
    """The first few values, for a message."""
    first = np.asarray(values[:most], dtype=object).tolist()
    shown = [repr(value.item() if isinstance(value, np.generic) else value) for value in first]
    return ", ".join([*shown, "..."] if len(values) > most else shown)
