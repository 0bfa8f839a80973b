"""The teacher for a table that comes with no model."""

import warnings
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from fewvote.runtime.distributed import joblib_workers
from fewvote.runtime.progress import track
from fewvote.validation.task import REGRESSION, Task

TREES_A_STEP = 32
FEATURE_SHARE = 0.5  # that a split of a regression tree chooses from; all of them would be slower and no better
LEAF_SIZES = (1, 4, 16, 64)
MAX_PILOT_ROWS = 5000
MIN_R2_GAIN = 0.01  # a pilot's few trees are noisy, which counts against small leaves more than it will in the forest


def train_forest(X: np.ndarray, y: np.ndarray, task: Task, n_trees: int, seed: int) -> Any:
    forest = _regressor(_leaf_size(X, y, seed)) if task == REGRESSION else RandomForestClassifier()
    forest.set_params(n_jobs=joblib_workers(), random_state=seed, warm_start=True)
    sizes = [*range(TREES_A_STEP, n_trees, TREES_A_STEP), n_trees]
    for size in track(sizes, len(sizes), "Training the forest"):
        forest.set_params(n_estimators=size).fit(X, y)
    return forest


def _regressor(leaf_size: int, **settings: Any) -> RandomForestRegressor:
    return RandomForestRegressor(max_features=FEATURE_SHARE, min_samples_leaf=leaf_size, **settings)


def _leaf_size(X: np.ndarray, y: np.ndarray, seed: int) -> int:
    """Full-depth trees learn noisy numbers by heart, and a student, which never sees the labels, would copy that."""
    rows = np.random.default_rng(seed).permutation(len(y))[:MAX_PILOT_ROWS]
    best_size = LEAF_SIZES[0]
    best_score = -np.inf
    for size in LEAF_SIZES:
        pilot = _regressor(size, n_estimators=TREES_A_STEP, oob_score=True, n_jobs=joblib_workers(), random_state=seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # a row may be in every bag
            score = pilot.fit(X[rows], y[rows]).oob_score_
        if not score > best_score + MIN_R2_GAIN:
            break
        best_size = size
        best_score = score
    return best_size
