"""Folds that the user gives, as a number, a fold for each row, a splitter or its splits."""

from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

from fewvote.errors import InputError
from fewvote.profile.labels import as_labels, is_missing
from fewvote.runtime.checks import check_count
from fewvote.validation.folds import stratified_folds

MAX_FOLDS = 50


def make_folds(cv: Any, y: np.ndarray, groups: np.ndarray | None, scored: np.ndarray, random_state: Any) -> np.ndarray:
    """A fold for each row that has a truth. `cv` is a number of folds, a fold a row, a splitter, or splits."""
    if np.isscalar(cv):
        n_folds = check_count(cv, "The number of folds (cv)", least=2)
        folds = stratified_folds(y, n_folds, random_state, groups)
    elif hasattr(cv, "split") and not isinstance(cv, PredefinedSplit):
        folds = _from_splits(cv.split(y, y, groups), len(y))
    else:
        given = list(cv.split() if isinstance(cv, PredefinedSplit) else cv)
        folds = _from_splits(given, len(scored)) if given and isinstance(given[0], tuple | list) else as_labels(given)
        if folds.shape != scored.shape or is_missing(folds[scored]).any():
            raise InputError(f"cv must give a fold for each of the {len(scored)} rows.")
        folds = folds[scored]
    names, folds = np.unique(folds, return_inverse=True)
    if not 2 <= len(names) <= MAX_FOLDS:
        raise InputError(f"A blend needs 2 to {MAX_FOLDS} folds, but these rows, folds and groups make {len(names)}.")
    if groups is not None and len(np.unique(groups * len(names) + folds)) > groups.max() + 1:
        raise InputError("The folds split a group, so its rows would help to choose the model that scores them.")
    return folds


def _from_splits(splits: Any, n_rows: int) -> np.ndarray:
    folds, tested = np.zeros(n_rows, np.intp), np.zeros(n_rows, np.intp)
    for fold, (_, test) in enumerate(splits):
        folds[test] = fold
        tested[test] += 1
    if (tested != 1).any():
        raise InputError("cv must put every row in exactly one test fold.")
    return folds
