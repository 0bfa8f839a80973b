"""scikit-learn's scorers and users' functions, applied to stored probabilities or numbers."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import get_scorer, get_scorer_names

from fewvote.errors import Argument, InputError, InputTypeError
from fewvote.measures.forms import TRIAL_ROWS, form_taken
from fewvote.runtime.checks import look_up


class StoredOutputs(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its own output."""

    classes_: np.ndarray
    votes_: np.ndarray | None = None  # where they are not the likeliest classes

    def predict_proba(self, proba: np.ndarray) -> np.ndarray:
        return proba

    def predict(self, proba: np.ndarray) -> np.ndarray:
        return self.classes_[proba.argmax(axis=1) if self.votes_ is None else self.votes_]


class StoredNumbers(RegressorMixin, BaseEstimator):
    """A regressor whose input is its own output."""

    def predict(self, predicted: np.ndarray) -> np.ndarray:
        return predicted


def named_scorer(name: str, own_names: list[str]) -> Any:
    """`own_names` are those that an error also suggests."""
    look_up(name, dict.fromkeys(sorted({*get_scorer_names(), *own_names})), "scoring")
    return get_scorer(name)


def external_score(scorer: Callable[..., float], classes: np.ndarray) -> Callable[..., float]:
    """`scorer` takes `(estimator, X, y)`, as scikit-learn's do, or the true labels and some form of the outputs."""
    takes_estimator, takes_weights = _what_it_takes(scorer)
    form = None if takes_estimator else form_taken(scorer, classes)

    def score(proba: np.ndarray, y: np.ndarray, weights: np.ndarray | None, votes: np.ndarray | None = None) -> float:
        options = _weight_options(weights, takes_weights)
        with warnings.catch_warnings():
            # Subsets of the rows may lack a rare class.
            warnings.filterwarnings("ignore", category=UndefinedMetricWarning)
            warnings.filterwarnings("ignore", "y_pred contains classes not in y_true")
            outputs = StoredOutputs()
            outputs.classes_ = classes
            outputs.votes_ = votes
            if takes_estimator:
                return scorer(outputs, proba, classes[y], **options)
            given = outputs.predict(proba) if form == "labels" else proba[:, 1] if form == "column" else proba
            try:
                return scorer(classes[y], given, **options)
            except Exception as error:
                error.add_note(
                    "A scoring function gets NumPy arrays of some of the rows: the true labels, and whichever of "
                    "probabilities or labels it can score. An amount for each row must come as sample_weight."
                )
                raise

    return score


def external_number_score(scoring: Any, own_names: list[str]) -> tuple[str, Callable[..., float]]:
    """Its name, and a function `(predicted, y, weights)` for which greater is better."""
    is_named = isinstance(scoring, str)
    name = scoring if is_named else getattr(scoring, "__name__", "score")
    scorer = named_scorer(scoring, own_names) if is_named else scoring
    takes_estimator, takes_weights = _what_it_takes(scorer)

    def score(predicted: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        options = _weight_options(weights, takes_weights)
        return scorer(StoredNumbers(), predicted, y, **options) if takes_estimator else scorer(y, predicted, **options)

    y = np.linspace(1, 4, TRIAL_ROWS)
    try:
        is_loss = score(y, y, None) < score(y[::-1], y, None)
    except Exception as error:
        if is_named:
            raise InputError(Argument("scoring", name), " scores classes, not numbers. Try rmse, mae or r2.") from error
        is_loss = False  # it may need the real rows; if it is broken, the first real call says so
    return (f"neg_{name}", lambda *arguments: -score(*arguments)) if is_loss else (name, score)


def _what_it_takes(scorer: Any) -> tuple[bool, bool]:
    """Whether it takes an estimator first, and whether it takes row weights."""
    if not callable(scorer):
        raise InputTypeError(f"scoring must be a scorer's name or a function, not {scorer!r}.")
    parameters = inspect.signature(scorer).parameters.values()
    required = [p.name for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    takes_estimator = len(set(required) - {"sample_weight"}) >= 3
    takes_weights = any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)
    return takes_estimator, takes_weights


def _weight_options(weights: np.ndarray | None, takes_weights: bool) -> dict[str, np.ndarray]:
    if weights is not None and not takes_weights:
        raise InputError("The scoring function would ignore the row weights; add the keyword sample_weight= to it.")
    return {} if weights is None else {"sample_weight": weights}
