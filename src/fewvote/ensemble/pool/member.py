"""One fitted model, speaking in the pool's class codes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from fewvote.data.containers import count_rows, is_frame
from fewvote.data.labels import encode
from fewvote.ensemble.pool.encoded import LabelEncodedClassifier
from fewvote.ensemble.pool.leaves import are_worth_walking, walk
from fewvote.ensemble.pool.models import unwrap
from fewvote.ensemble.pool.names import check_names, unchecked_names
from fewvote.errors import InputError
from fewvote.profile.scales import to_probabilities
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

    @cached_property
    def has_own_threshold(self) -> bool:
        """Whether its vote may differ from its likeliest class."""
        _, model = unwrap(self.model)
        if isinstance(model, LabelEncodedClassifier):
            _, model = unwrap(model.estimator_)
        return isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV)

    def columns(self, X: Any) -> Any:
        if self.features is not None:
            return X.take(self.features, axis=1) if isinstance(X, np.ndarray) else X[:, self.features]
        if not is_frame(X):
            return X
        if self._unchecked_names is not None:
            check_names(X, self._unchecked_names, f"Member {self.name}")
        nameless = self.is_tree and not hasattr(self.model, "feature_names_in_")
        return np.asarray(X) if nameless else X

    def leaves(self, X: Any) -> np.ndarray:
        """Where checked rows end in a plain tree."""
        tree = self.model.tree_
        return walk(tree, X, self.features) if are_worth_walking(X, tree) else tree.apply(self.columns(X))

    def outputs(self, X: Any, n_classes: int, first_row: int, is_checked: bool) -> tuple[np.ndarray, np.ndarray]:
        """A table of probabilities, and each row's place in it. Checked rows are float32, as trees read them."""
        if is_checked:
            table = self.model.tree_.value[:, 0]
            places = self.leaves(X)
        else:
            table = self._own_proba(self.columns(X), first_row)
            places = np.arange(len(table))
        if self.codes.tolist() == list(range(n_classes)):
            return table, places
        widened = np.zeros((len(places), n_classes))
        widened[:, self.codes] = table[places]
        return widened, np.arange(len(places))

    def votes(self, X: Any) -> np.ndarray:
        labels = np.ravel(self.model.predict(self.columns(X)))
        return self.codes.take(encode(labels, np.asarray(self.model.classes_), f"The output of member {self.name}"))

    @cached_property
    def _unchecked_names(self) -> list[str] | None:
        return unchecked_names(self.model)

    def _own_proba(self, X: Any, first_row: int) -> np.ndarray:
        if hasattr(self.model, "predict_proba"):
            proba = np.asarray(self.model.predict_proba(X))
        elif self.has_scores:
            proba = to_probabilities(np.asarray(self.model.decision_function(X))[None], "softmax")[0]
        else:
            proba = np.ravel(self.model.predict(X))[:, None] == np.asarray(self.model.classes_)
        if proba.shape != (count_rows(X), len(self.codes)):
            raise InputError(f"Member {self.name} has {len(self.codes)} classes, but outputs shape {proba.shape}.")
        checked = as_floats(proba[None])
        check_probabilities(checked, [self.name], first_row)
        return checked[0]
