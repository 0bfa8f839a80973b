"""A quick forest on a sample of the rows, which measures what a reading of the table would change."""

import warnings
from typing import Any

import numpy as np

from fewvote.data.splits.groups import duplicate_groups
from fewvote.runtime.sampling import seeded_rows

MAX_ROWS = 2000
N_TREES = 24
N_FOLDS = 3
MAX_CLASSES = 20  # the rarer ones count as one
LATEST_SHARE = 0.25


class Pilot:
    """X holds numbers and codes, with NaN in its gaps. y holds codes of classes, or of ranges of a quantity."""

    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        self.rows = seeded_rows(len(y), MAX_ROWS)
        self.X = _as_ranks(X[self.rows])
        self.y = y[self.rows]
        self.folds = _dealt(len(self.y))

    def guesses(self) -> np.ndarray:
        """For each of `rows`, the y of a row like it in another fold. The order of y's values plays no part."""
        from sklearn.tree import DecisionTreeClassifier

        codes = np.unique(self.y, return_inverse=True)[1]
        guesses = np.empty_like(self.y)
        for fold in np.unique(self.folds):
            is_tested = self.folds == fold
            train = np.flatnonzero(~is_tested)
            tree = DecisionTreeClassifier(criterion="entropy", max_features=min(self.X.shape[1], 16), random_state=0)
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # of many classes for few rows
                tree.fit(self.X[train], codes[train])
            leaves = tree.apply(self.X)
            example = np.zeros(leaves.max() + 1, np.intp)
            example[leaves[train]] = train
            guesses[is_tested] = self.y[example[leaves[is_tested]]]
        return guesses

    def probabilities(self, n_classes: int) -> np.ndarray:
        """For each of `rows`, from the other folds. Copies of a row share a fold, or they would give its y away."""
        copies = duplicate_groups(self.X, self.y)
        folds = self.folds if copies is None else _dealt(copies.max() + 1)[copies]
        targets = self.y[:, None] == np.arange(n_classes)
        proba = np.empty(targets.shape)
        for fold in np.unique(folds):
            proba[folds == fold] = self._predicted(self.X, targets, folds == fold)
        return proba

    def gain_from(self, columns: list[int]) -> float:
        """How much these columns lower the error on new rows, in standard errors."""
        without = self.X.copy()
        without[:, columns] = 0
        return _in_standard_errors(self._cross_validated(without) - self._cross_validated(self.X))

    def loss_in_time(self, times: np.ndarray) -> float:
        """How much worse the latest rows do after only earlier ones than after a random sample, in standard errors."""
        times = times[self.rows]
        is_late = times >= np.quantile(times, 1 - LATEST_SHARE, method="higher")
        if is_late.all():
            return 0.0
        return _in_standard_errors(self._errors(self.X, is_late) - self._cross_validated(self.X)[is_late])

    def _cross_validated(self, X: np.ndarray) -> np.ndarray:
        errors = np.empty(len(X))
        for fold in np.unique(self.folds):
            errors[self.folds == fold] = self._errors(X, self.folds == fold)
        return errors

    def _errors(self, X: np.ndarray, is_tested: np.ndarray) -> np.ndarray:
        """The Brier score of each tested row."""
        _, codes, counts = np.unique(self.y, return_inverse=True, return_counts=True)
        targets = codes[:, None] == np.argsort(-counts)[:MAX_CLASSES]
        return np.square(self._predicted(X, targets, is_tested) - targets[is_tested]).sum(axis=1)

    def _predicted(self, X: np.ndarray, targets: np.ndarray, is_tested: np.ndarray) -> np.ndarray:
        from sklearn.ensemble import ExtraTreesRegressor

        forest: Any = ExtraTreesRegressor(N_TREES, min_samples_leaf=3, max_features=min(X.shape[1], 16), random_state=0)
        forest.fit(X[~is_tested], targets[~is_tested].squeeze())
        return forest.predict(X[is_tested]).reshape(-1, targets.shape[1])


def _dealt(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count) % N_FOLDS


def _as_ranks(X: np.ndarray) -> np.ndarray:
    """Ranks fit float32 whatever the scale. A gap ranks last."""
    return np.column_stack([np.unique(column, return_inverse=True)[1] for column in X.T]).astype(np.float32)


def _in_standard_errors(differences: np.ndarray) -> float:
    if len(differences) < 2 or not differences.std():
        return 0.0
    return float(differences.mean() / differences.std() * np.sqrt(len(differences)))
