"""The teacher for a table that comes with no model."""

import warnings
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor

from fewvote.data.task import REGRESSION, Task
from fewvote.runtime.distributed import joblib_workers
from fewvote.runtime.progress import track

TREES_PER_STEP = 32
FEATURE_SHARE = 0.5  # that a split of a regression tree chooses from; all of them would be slower and no better
LEAF_SIZES = (1, 4, 16, 64)
PILOT_ROWS = 5000
BOOSTED_LEAVES = 63
MIN_KNOWN_CELLS = 10  # the booster fails on a column that is empty in the rows that it does not hold out
MIN_R2_GAIN = 0.01  # a pilot's few trees are noisy, which counts against small leaves more than it will in the forest


def train_teacher(X: np.ndarray, y: np.ndarray, task: Task, n_trees: int, seed: int) -> Any:
    """A forest, or for many rows of numbers a booster if a pilot favours it, which is far quicker."""
    forest = RandomForestClassifier()
    if task == REGRESSION:
        order = np.random.default_rng(seed).permutation(len(y))
        pilot = _best_pilot(X[order[:PILOT_ROWS]], y[order[:PILOT_ROWS]], seed)
        if (booster := _better_booster(X, y, order, pilot, n_trees, seed)) is not None:
            return booster
        forest = _regressor(pilot.min_samples_leaf)
    forest.set_params(n_jobs=joblib_workers(), random_state=seed, warm_start=True)
    sizes = [*range(TREES_PER_STEP, n_trees, TREES_PER_STEP), n_trees]
    targets = _rescaled(y) if task == REGRESSION else y
    for size in track(sizes, len(sizes), "Training the forest"):
        forest.set_params(n_estimators=size).fit(X, targets)
    return _in_units_of(y, forest) if task == REGRESSION else forest


def _rescaled(y: np.ndarray) -> np.ndarray:
    """From 0 to 1. scikit-learn's trees add up squares, and so find no split in 1e9 ± 1, or in numbers near 1e-9."""
    return (y - y.min()) / (np.ptp(y) or 1)


def _in_units_of(y: np.ndarray, forest: RandomForestRegressor) -> RandomForestRegressor:
    for tree in forest.estimators_:
        values = tree.tree_.value
        values[:] = (values * np.ptp(y) + y.min()).clip(max=y.max())
    return forest


def _better_booster(X: np.ndarray, y: np.ndarray, order: np.ndarray, pilot: Any, n_trees: int, seed: int) -> Any:
    """None unless it beats the pilot forest, from the same rows, and keeps above zero if the numbers do."""
    learned = order[:PILOT_ROWS]
    held = order[PILOT_ROWS : 2 * PILOT_ROWS]
    if len(held) < PILOT_ROWS or (~np.isnan(X[learned])).sum(axis=0).min() < MIN_KNOWN_CELLS:
        return None
    booster = HistGradientBoostingRegressor(
        max_iter=n_trees, max_leaf_nodes=BOOSTED_LEAVES, early_stopping=True, random_state=seed
    )
    if booster.fit(X[learned], y[learned]).score(X[held], y[held]) <= pilot.score(X[held], y[held]):
        return None
    booster.fit(X, y)
    return None if y.min() >= 0 > booster.predict(X).min() else booster


def _regressor(leaf_size: int, **settings: Any) -> RandomForestRegressor:
    return RandomForestRegressor(max_features=FEATURE_SHARE, min_samples_leaf=leaf_size, **settings)


def _best_pilot(X: np.ndarray, y: np.ndarray, seed: int) -> RandomForestRegressor:
    """Full-depth trees learn noisy numbers by heart, and a student, which never sees the labels, would copy that."""
    best = None
    for size in LEAF_SIZES:
        pilot = _regressor(
            size, n_estimators=TREES_PER_STEP, oob_score=True, n_jobs=joblib_workers(), random_state=seed
        )
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # a row may be in every bag
            pilot.fit(X, _rescaled(y))
        if best is not None and not pilot.oob_score_ > best.oob_score_ + MIN_R2_GAIN:
            break
        best = pilot
    return _in_units_of(y, best)
