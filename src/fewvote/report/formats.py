"""Figures as people read them."""

from math import isnan

BLANK = "-"


def number(value: float | None, spec: str = ".4f") -> str:
    return BLANK if value is None or isnan(value) else format(value, spec)


def percent(value: float | None) -> str:
    return number(value, ".1%")


def span(interval: tuple[float, float] | None, spec: str) -> str:
    return BLANK if interval is None else " to ".join(number(end, spec) for end in interval)


def size(n_bytes: int | None) -> str:
    if n_bytes is None:
        return BLANK
    unit, scale = next(pair for pair in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("B", 1)) if n_bytes >= pair[1])
    return f"{n_bytes / scale:.{1 if scale > 1 else 0}f} {unit}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
