"""Dates as days since 1970-01-01, so that trees can put them in order. A time of day is a fraction of a day."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

from fewvote.errors import InputError
from fewvote.text import MISSING_NUMBER, preview

FORMATS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
ISO_FORMAT = FORMATS[0]
PROBED = 5
POSIX_FIRST_YEAR = 1969  # strptime reads two-digit years as 1969 to 2068
MAX_SHORT_YEAR = 2049  # the latest year that a training table's two digits can stand for
MIN_YEAR_GAP = 10  # unused years that show where a century of two-digit years starts
SECONDS_PER_DAY = 86_400
_EPOCH = datetime(1970, 1, 1)
_TIME = re.compile(
    r"(?:T|,? +)(?P<hour>[01]?\d|2[0-3]|24(?=:00)):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>(?:[0-5]\d|60)(?:\.\d+)?)|(?!:\d\d)) *(?P<half>[AaPp](?=\.?[Mm]))?"
    r"[A-Za-z. ]*(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?.*"
)


def find_format(words: Iterable[str], title: str, usual: str | None = None) -> str | None:
    """How a column spells its dates, or None if it holds other text. `usual` settles 01/02/2024."""
    dates = _distinct_dates(words)
    for format in (ISO_FORMAT, usual) if usual else ():  # trying every format takes milliseconds
        if all(_parse(date, format) for date in dates):
            return format if dates else usual
    probes = [date for date in dates[:: len(dates) // PROBED + 1] if date[-1:].isdigit()]
    likely = [format for format in FORMATS if any(_parse(date, format) for date in probes)]
    readings = {format: tuple(_parse(date, format) for date in dates) for format in likely}
    whole = [format for format, days in readings.items() if None not in days]
    if len({readings[format] for format in whole}) > 1:
        raise InputError(f"{title} has dates, such as {dates[-1]}, that may be day or month first. Write 2024-12-31.")
    if whole:
        return whole[0]
    best = min(readings.values(), key=lambda days: days.count(None), default=(None,) * len(dates))
    strays = [date for date, day in zip(dates, best, strict=True) if day is None]
    if usual or 2 * len(strays) < len(dates):
        raise InputError(f"{title} should hold dates in one spelling, such as 2024-12-31, but has {preview(strays)}.")
    return None


def swaps_day_and_month(format: str, other: str) -> bool:
    return {format[:2], other[:2]} == {"%d", "%m"} and "%m" in format and "%m" in other


def find_first_year(words: Iterable[str], format: str, title: str) -> int:
    """The start of the hundred years that have these dates in their middle, for reading two-digit years."""
    years = sorted({day.year for date in _distinct_dates(words) if (day := _parse(date, format))})
    if not years:
        return POSIX_FIRST_YEAR
    if "%y" not in format:
        median = years[len(years) // 2]
        return max(median - 50, 1) if years[0] < POSIX_FIRST_YEAR and median < MAX_SHORT_YEAR else POSIX_FIRST_YEAR
    # The dates are taken to end where the widest gap between their years begins.
    gap, latest = max((after - year, year) for year, after in zip(years, [*years[1:], years[0] + 100], strict=True))
    if gap <= MIN_YEAR_GAP:
        raise InputError(f"{title} has two-digit years all round the century, so their order is unknown. Write 2024.")
    latest_year = MAX_SHORT_YEAR - (MAX_SHORT_YEAR - latest) % 100
    return latest_year + gap // 2 - 99


def to_days(word: str, format: str, first_year: int = POSIX_FIRST_YEAR, with_time: bool = True) -> float:
    """NaN if the word is no date. `with_time` adds the time of day, in UTC if the word gives its offset from UTC."""
    time = _TIME.search(word)
    day = _parse(word[: time.start()] if time else word, format)
    if day is None:
        return math.nan
    if "%y" in format:
        year = first_year + (day.year - first_year) % 100
        day = datetime(year, day.month, 1) + (day - day.replace(day=1))  # that year may lack 29 February
    seconds = _seconds(time) if time and with_time else 0
    return (day - _EPOCH).days + seconds / SECONDS_PER_DAY


def shift_word(word: str, format: str, shift: timedelta) -> str:
    """Another date in the same spelling, with the same time of day."""
    time = _TIME.search(word)
    end = time.start() if time else len(word)
    return (datetime.strptime(word[:end], format) + shift).strftime(format) + word[end:]


def _seconds(time: re.Match[str]) -> float:
    hour = int(time["hour"])
    if time["half"]:
        hour = hour % 12 + (12 if time["half"] in "Pp" else 0)
    minutes = 60 * hour + int(time["minute"])
    if time["sign"]:
        zone = 60 * int(time["zone_hour"]) + int(time["zone_minute"] or 0)
        minutes -= zone if time["sign"] == "+" else -zone
    return 60 * minutes + float(time["second"] or 0)


def _distinct_dates(words: Iterable[str]) -> list[str]:
    return sorted({_TIME.sub("", word) for word in words} - MISSING_NUMBER)


@lru_cache(maxsize=2**16)
def _parse(date: str, format: str) -> datetime | None:
    with suppress(ValueError):
        if format == ISO_FORMAT and len(date) == 10 and date[4::3] == "--":
            return datetime.fromisoformat(date)  # strptime takes milliseconds to start
        return datetime.strptime(date, format)
    return None
