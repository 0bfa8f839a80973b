"""Fewer rows, for work that needs them in memory."""

import warnings

import numpy as np


def seeded_rows(n_rows: int, max_rows: int) -> np.ndarray:
    """The sorted positions of all the rows, or of a seeded sample if they are too many."""
    if n_rows <= max_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, max_rows, replace=False))


def rows_that_fit(n_rows: int, max_rows: int) -> np.ndarray:
    """`seeded_rows`, with a warning if some are left out."""
    max_rows = max(max_rows, 1)
    if n_rows > max_rows:
        message = f"This method holds its rows in memory, so it uses a seeded sample of {max_rows:,} of the {n_rows:,}."
        warnings.warn(message, stacklevel=3)
    return seeded_rows(n_rows, max_rows)
