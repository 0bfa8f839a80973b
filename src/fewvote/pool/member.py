"""One fitted model, speaking in the pool's class codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from narwhals.dependencies import is_into_dataframe
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from fewvote.profile.kernels import top_class
from fewvote.profile.labels import encode
from fewvote.profile.sources import as_floats, check_probabilities


@dataclass
class Member:
    name: str
    model: Any
    codes: np.ndarray  # the pool's code for each of the model's classes
    features: np.ndarray | None = None  # the columns that it sees, if not all

    @property
    def is_tree(self) -> bool:
        """True for a plain tree that splits on thresholds alone."""
        plain = type(self.model) in (DecisionTreeClassifier, ExtraTreeClassifier)
        return plain and getattr(self.model, "is_categorical_", None) is None

    @property
    def has_scores(self) -> bool:
        one_a_class = getattr(self.model, "decision_function_shape", None) != "ovo"
        return hasattr(self.model, "predict_proba") or (hasattr(self.model, "decision_function") and one_a_class)

    def columns(self, X: Any) -> Any:
        if self.features is not None:
            return X.take(self.features, axis=1) if isinstance(X, np.ndarray) else X[:, self.features]
        nameless = self.is_tree and not hasattr(self.model, "feature_names_in_")
        return np.asarray(X) if nameless and is_into_dataframe(X) else X

    def own_proba(self, X: Any, first_row: int, trusted: bool) -> np.ndarray:
        """Probabilities of the model's own classes. `trusted` rows are already checked and float32."""
        X = self.columns(X)
        if trusted and self.is_tree:
            return self.model.tree_.predict(X)
        if hasattr(self.model, "predict_proba"):
            proba = np.asarray(self.model.predict_proba(X))
        elif self.has_scores:
            margins = np.asarray(self.model.decision_function(X))
            proba = softmax(np.c_[np.zeros(len(margins)), margins] if margins.ndim == 1 else margins, axis=1)
        else:
            proba = self._own_votes(X)[:, None] == np.arange(len(self.codes))
        if proba.shape[1:] != self.codes.shape:
            raise ValueError(f"Member {self.name} has {len(self.codes)} classes, but outputs shape {proba.shape}.")
        checked = as_floats(proba[None])
        check_probabilities(checked, [self.name], first_row)
        return checked[0]

    def votes(self, X: Any, first_row: int, trusted: bool, hard: bool) -> np.ndarray:
        if hard and not self.is_tree:
            return self.codes[self._own_votes(self.columns(X))]
        proba, order = self.own_proba(X, first_row, trusted), self.codes.argsort()
        if (order != np.arange(len(order))).any():  # a tie goes to the pool's first class, not the model's
            proba = proba.take(order, axis=1)
        return self.codes[order].take(top_class(proba[None])[0])

    def _own_votes(self, X: Any) -> np.ndarray:
        labels = np.ravel(self.model.predict(X))
        return encode(labels, np.asarray(self.model.classes_), f"The output of member {self.name}")
