"""Users' text, made safe to show and to compare."""

import unicodedata


def folded(word: str) -> str:
    """What a word's spellings in any letter case or Unicode form have in common."""
    return unicodedata.normalize("NFKC", word.strip()).casefold()


def printable(text: str) -> str:
    """Spell out control characters, so that the text cannot steer a terminal or break a page."""
    return text if text.isprintable() else "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
