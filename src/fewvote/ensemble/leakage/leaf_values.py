"""Whether a regressor's trees were grown from some rows. A leaf of one row holds that row's very number."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from fewvote.data.containers import take_rows
from fewvote.ensemble.pool.models import unwrap

MAX_TREES = 32
MAX_ROWS = 2000
MIN_ROWS = 10
MIN_SHARE_OF_TREES = 0.4  # a bootstrap draws a row for 63% of them
MAX_SHARE_OF_ROWS = 0.25  # a few new rows may be twins of old ones
MIN_DISTINCT_SHARE = 0.2  # with fewer numbers, a good tree names them exactly on new rows too


def leaves_hold_rows(model: Any, X: Any, y: np.ndarray) -> bool:
    """Only rows whose number is their own count."""
    steps, final = unwrap(model)
    _, first, counts = np.unique(y, return_index=True, return_counts=True)
    rows = np.sort(first[counts == 1])
    rows = rows[:: len(rows) // MAX_ROWS + 1]
    is_grown = _is_forest(final) or isinstance(final, DecisionTreeRegressor)
    if not is_grown or len(rows) < MIN_ROWS or len(counts) < MIN_DISTINCT_SHARE * min(len(y), MAX_ROWS):
        return False
    X = take_rows(X, rows)
    for _, step in steps[:-1]:
        X = step.transform(X) if hasattr(step, "transform") else X
    leaves = final.apply(X).reshape(len(rows), -1).T
    trees = [member.tree_ for member in getattr(final, "estimators_", [final])[:MAX_TREES]]
    is_held = [
        (tree.n_node_samples[own] == 1) & np.isclose(tree.value[own, 0, 0], y[rows], rtol=1e-14, atol=0)
        for tree, own in zip(trees, leaves, strict=False)
    ]
    return bool((np.mean(is_held, axis=0) >= MIN_SHARE_OF_TREES).mean() > MAX_SHARE_OF_ROWS)


def is_whole_training_set(model: Any, y: np.ndarray) -> bool:
    """Whether these are a forest's targets in their order: then its first tree's root holds the mean of its draw."""
    forest = unwrap(model)[1]
    if not _is_forest(forest):
        return False
    root = forest.estimators_[0].tree_
    if root.weighted_n_node_samples[0] != len(y) or (drawn := forest.estimators_samples_[0]).max() >= len(y):
        return False
    return bool(abs(y[drawn].mean() - root.value[0, 0, 0]) <= 1e-12 * np.abs(y).max())


def _is_forest(model: Any) -> bool:
    return isinstance(model, RandomForestRegressor | ExtraTreesRegressor)
