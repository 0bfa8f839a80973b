"""Stratified folds and hold-outs, which keep groups of rows together. Groups are integer codes."""

from math import ceil
from numbers import Real
from typing import Any

import numpy as np

from fewvote.errors import InputError

Split = tuple[np.ndarray, np.ndarray]  # train rows, test rows


def stratified_folds(y: np.ndarray, n_folds: int, random_state: Any, groups: np.ndarray | None = None) -> np.ndarray:
    """Each row's fold. Unlike scikit-learn's, it takes classes with fewer rows than folds without complaint."""
    return _places(y, groups, random_state) % n_folds


def hold_out(
    y: np.ndarray, fraction: float, random_state: Any, groups: np.ndarray | None = None, min_rows: int = 0
) -> Split:
    """Unlike scikit-learn's split it takes a class of one row, for training. It holds out `min_rows` if it can."""
    if not (isinstance(fraction, Real) and 0 < fraction < 1):
        raise InputError(f"validation_fraction must lie between 0 and 1, not {fraction!r}.")
    places = _places(y, groups, random_state)
    n_places = places.max() + 1
    held = np.diff(np.floor(np.arange(n_places + 1) * fraction + 0.5)) > 0
    in_order = places.argsort()
    first_of_each_class = in_order[np.unique(y[in_order], return_index=True)[1]]
    n_wanted = max(held.sum(), ceil(min_rows * n_places / len(y)))
    held[places[first_of_each_class]] = False
    if groups is not None or min_rows:  # groups may be few, so others stand in
        spare = np.setdiff1d(np.flatnonzero(~held), places[first_of_each_class])
        held[spare[::-1][: n_wanted - held.sum()]] = True
    if not held.any():
        count = f"n_samples={len(y)}" if groups is None else f"{len(y)} rows in {n_places} groups"
        raise InputError(f"There are too few rows to hold some out: {count}.")
    return np.flatnonzero(~held[places]), np.flatnonzero(held[places])


def splits_of(folds: np.ndarray) -> list[Split]:
    """Train and test rows for each fold."""
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]


def _places(y: np.ndarray, groups: np.ndarray | None, random_state: Any) -> np.ndarray:
    """Each row's place in a shuffled line that is sorted by stratum. A group takes one place."""
    from sklearn.utils import check_random_state  # a saved model predicts without scikit-learn

    if groups is not None:
        groups = np.unique(groups, return_inverse=True)[1]
        return _places(_strata(y, groups), None, random_state)[groups]
    shuffled = check_random_state(random_state).permutation(len(y))
    places = np.empty(len(y), np.intp)
    places[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(y))
    return places


def _strata(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Ranks the groups by their rarest class and then by its rows, so that folds dealt in that order are alike."""
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    ranks = counts.argsort(kind="stable").argsort()[codes]
    rarest = np.full(groups.max() + 1, len(counts))
    np.minimum.at(rarest, groups, ranks)
    return rarest * (len(y) + 1) + np.bincount(groups[ranks == rarest[groups]])
