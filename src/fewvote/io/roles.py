"""Columns that say which row this is, and so are never features or classes."""

import re

_ID = re.compile(r"|id|ids|uuid|key|index|idx|row|unnamed: \d+|(row|sample|item|record)[ _]?(id|index|number)")
_FOLD = re.compile(r"(k|cv)?[ _]?fold([ _]?(id|index|number))?")


def is_id(name: str) -> bool:
    return bool(_ID.fullmatch(name.casefold()))


def may_be_id(name: str) -> bool:
    """Names such as PassengerId or store_id, which are ids if their values do not repeat."""
    return bool(re.search(r"[ _.-](id|ID|Id)$|[a-z](Id|ID)$", name))


def is_fold(name: str) -> bool:
    return bool(_FOLD.fullmatch(name.casefold()))
