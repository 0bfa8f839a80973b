"""Folds for cross-validation."""

from typing import Any

import numpy as np


def stratified_folds(y: np.ndarray, n_folds: int, random_state: Any) -> np.ndarray:
    """Each row's fold. Unlike scikit-learn's, it takes classes with fewer rows than folds without complaint."""
    random = random_state if isinstance(random_state, np.random.RandomState) else np.random.RandomState(random_state)
    shuffled = random.permutation(len(y))
    folds = np.empty(len(y), np.intp)
    folds[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(y)) % n_folds
    return folds


def splits_of(folds: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Train and test rows for each fold."""
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
