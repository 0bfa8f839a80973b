"""Cross-fitted choice: the best of many scores has an optimistic bias, except on rows that did not choose it."""

from collections.abc import Callable

import numpy as np


def cross_fitted(folds: np.ndarray, outputs_chosen_on: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """For each row, the output of the candidate that the other folds chose.

    `outputs_chosen_on` gets a mask of the rows that may choose, and returns its choice's outputs for all the rows.
    """
    parts = [outputs_chosen_on(folds != fold)[folds == fold] for fold in np.unique(folds)]
    places = np.argsort(folds, kind="stable").argsort()
    return np.concatenate(parts)[places]
