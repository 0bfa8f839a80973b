"""A scikit-learn classifier made of a pool and a rule."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fewvote.ensemble.pool.lazy import layout_of
from fewvote.ensemble.pool.pool import Pool
from fewvote.profile import DecisionProfile
from fewvote.rules import Rule
from fewvote.runtime.threads import use_threads


class PoolClassifier(ClassifierMixin, BaseEstimator):
    n_jobs: int | None = None
    rule_: Rule

    def predict_proba(self, X: Any) -> np.ndarray:
        with use_threads(self.n_jobs):
            profile = self._profile(X)
            return self.rule_.predict_proba(profile)

    def predict(self, X: Any) -> np.ndarray:
        with use_threads(self.n_jobs):
            profile = self._profile(X)
            return self.rule_.predict(profile)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_pool")

    def _adopt(self, pool: Pool) -> Self:
        self._pool = pool
        self.estimators_ = pool.models
        self.classes_ = pool.classes
        self.n_classes_ = len(pool.classes)
        return self

    def _profile(self, X: Any) -> DecisionProfile:
        check_is_fitted(self)
        if self._pool.parent is None:  # a parent checks the columns itself
            validate_data(self, layout_of(X), reset=False, skip_check_array=True)
        return self._pool.profile(self._pool.prepare(X))
