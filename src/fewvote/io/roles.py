"""Columns that say which row this is, and so are never features or classes."""

import math
import re

import numpy as np

MIN_COUNTER_ROWS = 10
MIN_DISTINCT_SHARE = 0.8
MIN_EVEN_SHARE = 0.8  # of the steps between a counter's values
MAX_MEAN_STEP = 4  # a counter of which three rows in four were filtered out
MIN_CHANCE_REPEATS = 20  # fewer could be absent by luck

_ID = re.compile(r"|id|ids|uuid|key|index|idx|row|unnamed: \d+|(row|sample|item|record)[ _]?(id|index|number)")
_FOLD = re.compile(r"(k|cv)?[ _]?fold([ _]?(id|index|number))?")


def is_id(name: str) -> bool:
    return bool(_ID.fullmatch(name.casefold()))


def may_be_id(name: str) -> bool:
    """Names such as PassengerId or store_id, which are ids if their values do not repeat."""
    return bool(re.search(r"[ _.-](id|ID|Id)$|[a-z](Id|ID)$", name))


def is_counter(values: np.ndarray) -> bool:
    """Whether the numbers count the rows, in any order, give or take some repeats and gaps."""
    values = values[np.isfinite(values)]
    if len(values) < MIN_COUNTER_ROWS or (values != np.floor(values)).any():
        return False
    distinct = np.unique(values)
    if len(distinct) < MIN_DISTINCT_SHARE * len(values):
        return False
    steps = np.diff(distinct)
    if np.mean(steps == np.median(steps)) >= MIN_EVEN_SHARE:
        return True
    # Measurements packed this closely would often coincide, as birthdays do, and least often if they were uniform.
    span = np.minimum(steps, np.quantile(steps, 0.99)).sum() + 1
    chance_repeats = len(values) + span * math.expm1(-len(values) / span)
    repeats = len(values) - len(distinct)
    # A sample of a counter has neighbours about twice as often as chance has repeats. A jittery clock has neither.
    is_packed = span <= MAX_MEAN_STEP * len(values) or (steps == 1).sum() >= chance_repeats / 2
    return bool(is_packed and chance_repeats >= max(MIN_CHANCE_REPEATS, 4 * repeats))


def is_fold(name: str) -> bool:
    return bool(_FOLD.fullmatch(name.casefold()))
