"""Columns that look as if they only count the rows. A swept measurement looks the same, so this settles nothing."""

import math

import numpy as np

MIN_COUNTER_ROWS = 10
MIN_DISTINCT_SHARE = 0.8
MIN_EVEN_SHARE = 0.8  # of the steps between a counter's values
MAX_MEAN_STEP = 4  # a counter of which three rows in four were filtered out
MIN_CHANCE_REPEATS = 20  # fewer could be absent by luck
MIN_LEVELS = 20
MAX_ROWS_PER_LEVEL = 10
STEP_TOLERANCE = 0.1  # fractions may have been rounded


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


def keeps_step_with_rows(values: np.ndarray, is_text: bool) -> bool:
    """Whether many values, with a few rows each, advance steadily down the table. Text is given as codes."""
    values = values[np.isfinite(values)]
    distinct, first_rows, counts = np.unique(values, return_index=True, return_counts=True)
    if len(distinct) < max(MIN_LEVELS, len(values) / MAX_ROWS_PER_LEVEL):
        return False
    if is_text:
        # A category's rows would be scattered through the table, in numbers that vary.
        run_starts = np.r_[True, values[1:] != values[:-1]]
        n_runs = np.unique(values[run_starts], return_counts=True)[1]
        return bool(np.ptp(n_runs) == 0 or (np.median(counts) > 1 and _are_even(counts)))
    return _are_even(counts) and _are_even(np.diff(values[np.sort(first_rows)]))


def _are_even(values: np.ndarray) -> bool:
    return bool(np.isclose(values, np.median(values), rtol=STEP_TOLERANCE, atol=0).mean() >= MIN_EVEN_SHARE)
