"""Splits that train on the past and test on what follows. Times are numbers, with no gaps."""

import numpy as np

from fewvote.data.splits.folds import Split
from fewvote.errors import InputError

MIN_TIMES = 4
MAX_DISORDER = 0.02  # the mean distance of a row from its place in time order, as a share of the rows
MIN_NEW_SHARE = 0.5
TESTED_GROUP_STEP = 4


def are_sorted_by_class(y: np.ndarray) -> bool:
    return bool(np.count_nonzero(y[1:] != y[:-1]) < 2 * len(np.unique(y)))


def is_in_time_order(times: np.ndarray) -> bool:
    """Whether the rows run forward or backward in time, but for a few."""
    if len(np.unique(times)) < MIN_TIMES:
        return False
    rows = np.arange(len(times))
    disorder = min(np.abs(np.argsort(way, kind="stable") - rows).mean() for way in (times, -times))
    return bool(disorder <= MAX_DISORDER * len(times))


def runs_forward_in_blocks(times: np.ndarray) -> bool:
    """As in a table that lists each store's days in turn."""
    steps = np.diff(times)
    return bool(np.count_nonzero(steps > 0) > MIN_TIMES * (1 + np.count_nonzero(steps < 0)))


def latest_rows(times: np.ndarray, y: np.ndarray, fraction: float, groups: np.ndarray | None = None) -> Split:
    """A hold-out. A class that would not be learned gives its earliest row, or that row's group, to training."""
    train, test = _forward(times, np.array([1 - fraction]), groups)[0]
    in_order = np.argsort(times, kind="stable")
    earliest = in_order[np.unique(y[in_order], return_index=True)[1]]
    needed = earliest[~np.isin(y[earliest], y[train])]
    if groups is not None:
        needed = np.flatnonzero(np.isin(groups, groups[needed]))
    return _checked(np.union1d(train, needed), np.setdiff1d(test, needed))


def forward_splits(times: np.ndarray, n_splits: int, groups: np.ndarray | None = None) -> list[Split]:
    """Forward chaining: each period but the first is tested after training on those before it.

    Rows of one time stay together, so there may be fewer splits than were asked for.
    """
    return _forward(times, np.arange(1, n_splits + 1) / (n_splits + 1), groups)


def _forward(times: np.ndarray, shares: np.ndarray, groups: np.ndarray | None) -> list[Split]:
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        raise InputError("All the rows have the same time, so none are later than others.")
    earlier_shares = counts.cumsum()[:-1] / len(times)
    starts = np.unique([distinct[1 + np.abs(earlier_shares - share).argmin()] for share in shares])
    periods = np.searchsorted(starts, times, side="right")
    splits = [(np.flatnonzero(periods <= last), np.flatnonzero(periods == last + 1)) for last in range(len(starts))]
    if groups is None:
        return splits
    return [_checked(*_purged(train, test, groups, turn)) for turn, (train, test) in enumerate(splits)]


def _purged(train: np.ndarray, test: np.ndarray, groups: np.ndarray, turn: int) -> Split:
    """Tests the groups that are new. If they are few, some old ones are tested too, and lose their training rows."""
    is_tested = ~np.isin(groups[test], groups[train])
    if is_tested.mean() < MIN_NEW_SHARE:
        old = np.unique(groups[test[~is_tested]])
        is_tested |= np.isin(groups[test], np.roll(old, -turn)[::TESTED_GROUP_STEP])
    test = test[is_tested]
    return train[~np.isin(groups[train], groups[test])], test


def _checked(train: np.ndarray, test: np.ndarray) -> Split:
    if not (len(train) and len(test)):
        raise InputError("There are too few rows or groups to train on earlier ones and test on later ones.")
    return train, test
