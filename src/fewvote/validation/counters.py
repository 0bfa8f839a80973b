"""Row counters that only the labels give away.

Evenly spaced fractions, or values that a few rows share, may be the levels of an experiment. But where the rows are
sorted by class, a column that just keeps step with them predicts the label and says nothing of new rows.
"""

import numpy as np

MIN_LEVELS = 20
MAX_MEAN_ROWS = 10  # for each value
MIN_EVEN_SHARE = 0.8
STEP_TOLERANCE = 0.1  # fractions may have been rounded


def counts_sorted_rows(values: np.ndarray, y: np.ndarray, is_text: bool) -> bool:
    """Whether the values advance steadily through rows that are sorted by class. Text and classes are codes."""
    max_runs = 2 * (y.max() + 1)
    if _count_runs(y) > MAX_MEAN_ROWS * max_runs:  # spares most tables a sort of every column
        return False
    known = np.isfinite(values)
    values = values[known]
    y = y[known]
    distinct, first_rows, counts = np.unique(values, return_index=True, return_counts=True)
    if len(distinct) < max(MIN_LEVELS, len(values) / MAX_MEAN_ROWS):
        return False
    first_rows = np.sort(first_rows)  # the table may have been written out more than once
    if not 1 < _count_runs(y[first_rows]) <= max_runs:
        return False
    if is_text:
        # A category's rows would be scattered through its class, in numbers that vary.
        run_starts = np.r_[True, values[1:] != values[:-1]]
        n_runs = np.unique(values[run_starts], return_counts=True)[1]
        return bool(np.ptp(n_runs) == 0 or (np.median(counts) > 1 and _are_even(counts)))
    return _are_even(counts) and _are_even(np.diff(values[first_rows]))


def _count_runs(values: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(values[1:] != values[:-1]))


def _are_even(values: np.ndarray) -> bool:
    return bool(np.isclose(values, np.median(values), rtol=STEP_TOLERANCE, atol=0).mean() >= MIN_EVEN_SHARE)
