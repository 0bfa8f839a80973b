"""Dates as days since 1970-01-01, so that trees can put them in order. The time of day is dropped."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from fewvote.errors import InputError
from fewvote.io.spelling import MISSING_NUMBER
from fewvote.runtime.checks import preview

FORMATS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
PROBED = 5
_EPOCH = datetime(1970, 1, 1)
_TIME = re.compile(r"(T|,? +)\d{1,2}:\d\d.*")


def find_format(words: Iterable[str], title: str, usual: str | None = None) -> str | None:
    """How a column spells its dates, or None if it holds other text. `usual` settles 01/02/2024."""
    dates = sorted({_TIME.sub("", word) for word in words} - MISSING_NUMBER)
    probes = [date for date in dates[:: len(dates) // PROBED + 1] if date[-1:].isdigit()]
    likely = [format for format in FORMATS if any(_days(date, format) is not None for date in probes)]
    readings = {format: tuple(_days(date, format) for date in dates) for format in likely}
    whole = [format for format, days in readings.items() if None not in days]
    if usual in whole or (usual and not dates):
        return usual
    if len({readings[format] for format in whole}) > 1:
        raise InputError(f"{title} has dates, such as {dates[-1]}, that may be day or month first. Write 2024-12-31.")
    if whole:
        return whole[0]
    best = min(readings.values(), key=lambda days: days.count(None), default=(None,) * len(dates))
    strays = [date for date, day in zip(dates, best, strict=True) if day is None]
    if usual or 2 * len(strays) < len(dates):
        raise InputError(f"{title} should hold dates in one spelling, such as 2024-12-31, but has {preview(strays)}.")
    return None


def to_days(word: str, format: str) -> float:
    days = _days(_TIME.sub("", word), format)
    return float("nan") if days is None else days


@lru_cache(maxsize=2**16)
def _days(date: str, format: str) -> int | None:
    with suppress(ValueError):
        return (datetime.strptime(date, format) - _EPOCH).days
    return None
