"""Folds that the user gives, as a number, a fold for each row, a splitter or its splits."""

from numbers import Integral
from typing import Any
from warnings import catch_warnings, filterwarnings

import numpy as np
from sklearn.model_selection import PredefinedSplit, check_cv

from fewvote.data.labels import as_labels, is_missing
from fewvote.data.splits.folds import Split, splits_of, stratified_folds
from fewvote.data.splits.groups import group_codes, groups_with_copies
from fewvote.errors import InputError
from fewvote.runtime.checks import check_count

MAX_FOLDS = 50


def make_folds(cv: Any, y: np.ndarray, groups: np.ndarray | None, scored: np.ndarray, random_state: Any) -> np.ndarray:
    """A fold for each row that has a truth. `cv` is a number of folds, a fold a row, a splitter, or splits."""
    if np.isscalar(cv):
        n_folds = check_count(cv, "The number of folds (cv)", minimum=2)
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
    _check_groups(splits_of(folds), groups)
    return folds


def make_splits(cv: Any, X: Any, y: np.ndarray, groups: Any, random_state: Any) -> list[Split]:
    """Splits for out-of-fold outputs. Where `cv` is a number of folds, they keep copies of a row together too."""
    if isinstance(cv, Integral):
        n_folds = check_count(cv, "cv", minimum=2)
        splits = splits_of(stratified_folds(y, n_folds, random_state, groups_with_copies(X, y, groups)))
    else:
        codes = None if groups is None else group_codes(groups, len(y))
        splitter = check_cv(cv, y, classifier=True)
        with catch_warnings():
            filterwarnings("ignore", "The groups parameter is ignored")  # the check below decides
            splits = list(splitter.split(X, y, codes))
        _check_groups(splits, codes)
    if len(splits[0][0]) == 0:
        raise InputError(f"There are too few rows or groups for out-of-fold outputs: n_samples={len(y)}.")
    return splits


def _check_groups(splits: list[Split], groups: np.ndarray | None) -> None:
    if groups is not None and any(np.isin(groups[test], groups[train]).any() for train, test in splits):
        raise InputError("The folds split a group, so its rows would help to choose the model that scores them.")


def _from_splits(splits: Any, n_rows: int) -> np.ndarray:
    folds = np.zeros(n_rows, np.intp)
    tested = np.zeros(n_rows, np.intp)
    for fold, (_, test) in enumerate(splits):
        folds[test] = fold
        tested[test] += 1
    if (tested != 1).any():
        raise InputError("cv must put every row in exactly one test fold.")
    return folds
