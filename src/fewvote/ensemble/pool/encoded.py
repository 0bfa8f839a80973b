"""Any labels for a classifier that takes only the codes 0 to K - 1, as XGBoost's does."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from fewvote.ensemble.pool.weights import fit_weighted


class LabelEncodedClassifier(ClassifierMixin, BaseEstimator):
    """`estimator_` is a clone of `estimator`, fitted on each label's position in `classes_`."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.estimator_ = fit_weighted(clone(self.estimator), X, codes, sample_weight)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator_.predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.estimator_.predict(X)]

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimator_.feature_names_in_
