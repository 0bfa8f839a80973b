"""Figures as people read them."""

from math import floor, isfinite, isnan, log10

BLANK = "-"
SCORE_TITLES = {
    "r2": "R²",
    "neg_mean_absolute_error": "MAE",
    "neg_mean_squared_error": "MSE",
    "neg_root_mean_squared_error": "RMSE",
    "neg_root_mean_squared_log_error": "RMSLE",
}


def number(value: float | None, spec: str = ".4f") -> str:
    return BLANK if value is None or isnan(value) else format(value, spec)


def figure(value: float | None, n_digits: int = 4) -> str:
    """At least so many significant digits, for a number in the user's own units."""
    if value is None or not isfinite(value) or not 1e-6 <= abs(value) < 1e15:
        return number(value, f".{n_digits}g")
    return f"{value:,.{max(n_digits - 1 - floor(log10(abs(value))), 0)}f}"


def score_title(name: str) -> str:
    """Of a score of numbers. One that is a negated error goes by the error's name."""
    return SCORE_TITLES.get(name, name.removeprefix("neg_"))


def score_sign(name: str) -> int:
    """What turns a score of numbers into the figure under its title."""
    return -1 if name.startswith("neg_") else 1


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
