"""Asking a model for probabilities and labels, whatever its interface."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fewvote.data.containers import count_rows
from fewvote.data.labels import distinct, encode
from fewvote.ensemble.pool import Pool, as_pool
from fewvote.ensemble.pool.estimator_list import name_models
from fewvote.ensemble.pool.models import check_fitted_classifier, is_fitted, unwrap
from fewvote.ensemble.pool.names import unchecked_names
from fewvote.errors import Argument, InputError, InputTypeError
from fewvote.model.classes import check_classes
from fewvote.profile.scales import to_probabilities
from fewvote.shrinking.teachers.boosters import Booster, booster_of, native_booster
from fewvote.shrinking.teachers.predictor import Predictor, by_names, is_list
from fewvote.text import preview

ROUNDING = 1e-6


class Classifier(Predictor):
    """Its labels and the columns of its probabilities follow `classes`."""

    def __init__(self, model: Any, y: np.ndarray | None = None, pool: Pool | None = None) -> None:
        """`pool` holds its members, if it has any. `y` gives labels to a model that keeps none."""
        super().__init__(model)
        if is_list(model):
            members = {name: _with_interface(member, y) for name, member in name_models(model).items()}
            self._pool: Pool | None = pool or as_pool(members, y=y)
            self._model: Any = None
            self.classes = self._pool.classes
        else:
            self._model = _with_interface(model, y)
            self._pool = pool
            self.classes = check_classes(self._model.classes_)
        self.has_probabilities = hasattr(self._model, "predict_proba") or (is_list(model) and not self._is_hard)
        # Members that are averaged or counted have no threshold, so one call gives the labels too.
        self._names_likeliest = self._pool is not None and not self._pool.default_rule().learns
        self._unchecked_names = unchecked_names(self._model)

    def outputs(self, X: Any, rows: str = "these rows") -> np.ndarray:
        X = by_names(X, self._unchecked_names, self.title)
        with self._asking(rows):
            proba = np.asarray(self._probabilities(X), np.float64)
        if proba.shape != (count_rows(X), len(self.classes)):
            raise InputError(
                f"{self.title} has {len(self.classes)} classes, but its output for {count_rows(X):,} rows has shape "
                f"{proba.shape}."
            )
        if not np.isfinite(proba).all():
            raise InputError(f"{self.title} returns NaN or infinity on {rows}.")
        if proba.min() < -ROUNDING or np.abs(proba.sum(axis=1) - 1).max() > 1000 * ROUNDING:
            raise InputError(f"{self.title} returns probabilities that are negative or do not sum to 1 on {rows}.")
        return proba.clip(min=0)

    def labels(self, X: Any, outputs: np.ndarray, rows: str = "these rows") -> np.ndarray:
        if self._names_likeliest or not hasattr(self._model, "predict"):
            return super().labels(X, outputs)
        X = by_names(X, self._unchecked_names, self.title)
        with self._asking(rows):
            return self._codes(X)

    @property
    def _is_hard(self) -> bool:
        return self._pool is not None and self._pool.hard

    def _probabilities(self, X: Any) -> np.ndarray:
        model = self._model
        if hasattr(model, "predict_proba"):
            return _in_order(model.predict_proba(X), self.classes)
        if self._pool is not None and self._names_likeliest:
            rule = self._pool.default_rule().set_params(weights=self._pool.weights)
            return rule.predict_proba(self._pool.profile(self._pool.prepare(X)))
        has_a_score_a_pair = getattr(unwrap(model)[1], "decision_function_shape", None) == "ovo"
        if hasattr(model, "decision_function") and not has_a_score_a_pair:
            return to_probabilities(np.asarray(model.decision_function(X))[None], "softmax")[0]
        return self._codes(X)[:, None] == np.arange(len(self.classes))

    def _codes(self, X: Any) -> np.ndarray:
        return encode(np.ravel(self._model.predict(X)), self.classes, f"The output of {self.title}")


class _NativeClassifier:
    """A booster with scikit-learn's interface, behind the steps of any Pipeline."""

    def __init__(self, booster: Booster, y: np.ndarray | None, steps: Sequence[Any] = ()) -> None:
        own = getattr(booster.model, "classes_", None)
        is_unknown = own is None or not len(own)
        self.classes_ = labels_for(booster.n_classes, y, "The booster") if is_unknown else np.asarray(own)
        self._booster = booster
        self._steps = steps

    def predict_proba(self, X: Any) -> np.ndarray:
        for step in self._steps:
            X = step.transform(X)
        return self._booster.predict_proba(by_names(X, self._booster.names, type(self._booster).__name__))

    def predict(self, X: Any) -> np.ndarray:
        proba = self.predict_proba(X)
        threshold = self._booster.threshold
        return self.classes_[proba.argmax(axis=1) if threshold is None else (proba[:, 1] > threshold).astype(np.intp)]


class _WithClasses:
    """A model of the user's own making, which predicts but does not list its classes."""

    def __init__(self, model: Any, y: np.ndarray) -> None:
        self.classes_ = distinct(y)
        for method in ("predict", "predict_proba", "decision_function"):
            if hasattr(model, method):
                setattr(self, method, getattr(model, method))


def _with_interface(model: Any, y: np.ndarray | None) -> Any:
    if booster := native_booster(model):
        return _NativeClassifier(booster, y)
    steps, final = unwrap(model)
    if (booster := booster_of(final)) and is_fitted(final) and booster.wrapper_gives_raw_scores:
        return _NativeClassifier(booster, y, [step for _, step in steps[:-1] if hasattr(step, "transform")])
    title = type(final).__name__
    if isinstance(model, type):
        raise InputTypeError(f"{model.__name__} is a class, not a fitted model.")
    predicts = hasattr(model, "predict") or hasattr(model, "predict_proba")
    if predicts and not (
        hasattr(final, "classes_") or hasattr(final, "get_params") or isinstance(final, BaseEstimator)
    ):
        if y is None:
            raise InputError(
                f"{title} has no classes_, so its outputs cannot be matched to labels. Pass y, or for numbers, ",
                Argument("task", "regression"),
                ".",
            )
        return _WithClasses(model, y)
    check_fitted_classifier(final, title)
    if getattr(final, "multilabel_", False) or np.ndim(final.classes_[0]):
        raise InputError(f"{title} is a multi-output model; only one label a row is supported.")
    return model


def _in_order(proba: Any, classes: np.ndarray) -> Any:
    """A frame's columns may name the classes, in any order."""
    names = list(map(str, getattr(proba, "columns", ())))
    wanted = list(map(str, classes))
    return np.asarray(proba)[:, list(map(names.index, wanted))] if sorted(names) == sorted(wanted) else proba


def labels_for(n_classes: int, y: np.ndarray | None, title: str) -> np.ndarray:
    """For a model that knows only the codes 0, 1, 2..., which stand for the sorted labels."""
    codes = np.arange(n_classes)
    labels = codes if y is None else distinct(y)
    if len(labels) == n_classes:
        return labels
    if labels.dtype.kind in "biuf" and np.isin(labels, codes).all():
        return codes.astype(labels.dtype)
    raise InputError(
        f"{title} has {n_classes} classes, but y holds {len(labels)} ({preview(labels)}), so there is no telling "
        f"which is which. Pass y as the codes 0 to {n_classes - 1}."
    )
