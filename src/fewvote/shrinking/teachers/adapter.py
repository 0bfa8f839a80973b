"""The one entry for every kind of model: what it predicts, and how to ask it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_outlier_detector

from fewvote.data.containers import count_rows, is_frame, take_rows
from fewvote.data.find_task import has_fractions, task_of
from fewvote.data.labels import as_labels, distinct, find_codes
from fewvote.data.task import CLASSIFICATION, REGRESSION, Task
from fewvote.ensemble.pool.models import unwrap
from fewvote.errors import InputError
from fewvote.profile.scales import to_probabilities
from fewvote.questions import Question
from fewvote.runtime.sampling import seeded_rows
from fewvote.shrinking.teachers.boosters import Booster, booster_of
from fewvote.shrinking.teachers.classifier import labels_for
from fewvote.shrinking.teachers.functions import Function, function_of
from fewvote.shrinking.teachers.model_task import task_of_model
from fewvote.shrinking.teachers.predictor import asking
from fewvote.shrinking.teachers.regressor import Regressor

SAMPLED_ROWS = 2000
MAX_LABELS = 20  # more whole numbers, with nothing else to go by, are a quantity
OUTLIER_SHARPNESS = 2  # the standard deviation of an outlier detector's logits
ROUNDING = 1e-3


@dataclass
class Adapted:
    model: Any  # with scikit-learn's interface, or a native booster, or a list of those
    task: Task
    follows_labels: bool = True  # False where labels are only for scoring it
    ignores_labels: bool = False  # True for a ranker, whose scores have another scale than they


class AsNumbers:
    def __init__(self, function: Function) -> None:
        self.title = function.title
        self.predict = function.call


class AsClasses:
    def __init__(self, function: Function, classes: np.ndarray, to_proba: Callable[[Any], Any] | None) -> None:
        """With no `to_proba`, the function gives labels."""
        self.title = function.title
        self.classes_ = classes
        if to_proba is not None:
            self.predict_proba = lambda X: to_proba(function.call(X))
        if predict := function.call if to_proba is None else function.label:
            self.predict = predict


def adapted(model: Any, X: Any, y: np.ndarray | None, task: str | None) -> Adapted:
    """`task`, and then y, settle what a model does not say."""
    wanted = None if task is None else Task.named(task)
    rows = seeded_rows(count_rows(X), SAMPLED_ROWS)
    final = unwrap(model)[1]
    if isinstance(final, BaseEstimator) and is_outlier_detector(final):
        return _of_detector(model, take_rows(X, rows), wanted)
    if function := function_of(model):
        return _of_function(function, take_rows(X, rows), y, wanted)
    own = task_of_model(model, wanted, take_rows(X, rows), None if y is None else y[rows], y)
    booster = booster_of(final)
    return Adapted(model, own, ignores_labels=own == REGRESSION and booster is not None and _is_ranker(model, booster))


def _is_ranker(model: Any, booster: Booster) -> bool:
    Regressor(model)  # which checks that it is fitted
    return booster.is_ranker


def _of_detector(model: Any, X: Any, task: Task | None) -> Adapted:
    """Its classes are -1 and 1, as it predicts them, and its probabilities rank as its scores do."""
    title = type(unwrap(model)[1]).__name__
    if not hasattr(model, "decision_function"):
        raise InputError(f"This {title} cannot score new rows. Fit it with novelty=True.")
    function = Function(title, model.decision_function, label=model.predict)
    if task == REGRESSION:
        return Adapted(AsNumbers(function), REGRESSION, ignores_labels=True)
    with asking(title):
        scale = OUTLIER_SHARPNESS / (np.abs(function.call(X)).mean() or 1.0)
    as_classes = AsClasses(function, np.array([-1, 1]), lambda scores: _of_logits(scale * scores))
    return Adapted(as_classes, CLASSIFICATION, follows_labels=False)


def _of_function(function: Function, X: Any, y: np.ndarray | None, task: Task | None) -> Adapted:
    with asking(function.title):
        given = function.call(X)
        outputs = as_labels(given)
    if outputs.ndim not in (1, 2) or len(outputs) != count_rows(X) or not outputs.size:
        raise InputError(
            f"{function.title} returns shape {outputs.shape} for {count_rows(X):,} rows. It must give each row a "
            "label, a number, or a score for each class."
        )
    outputs = outputs.reshape(len(outputs), -1)
    task = task or _task_of(function, outputs, y)
    if task == REGRESSION:
        return Adapted(AsNumbers(function), REGRESSION)
    classes = function.classes if function.classes is not None else None if y is None else distinct(y)
    if outputs.shape[1] == 1 and (outputs.dtype.kind != "f" or not has_fractions(outputs)):
        said = distinct(outputs[:, 0])
        if classes is None or outputs.dtype.kind not in "biuf" or (find_codes(said, classes) >= 0).all():
            return Adapted(AsClasses(function, said if classes is None else classes, None), CLASSIFICATION)
    n_classes = max(outputs.shape[1], 2)
    if function.classes is None:
        classes = _named_by(function, given, X) if y is None else None
        classes = labels_for(n_classes, y, function.title) if classes is None else classes
    assert classes is not None
    return Adapted(AsClasses(function, classes, _reader_of(outputs.astype(np.float64))), CLASSIFICATION)


def _task_of(function: Function, outputs: np.ndarray, y: np.ndarray | None) -> Task:
    if y is not None:
        is_varied = has_fractions(outputs) and outputs.shape[1] == 1 and len(distinct(y)) > 2 and y.dtype.kind in "iuf"
        is_classes = outputs.shape[1] > 1 and not has_fractions(y)
        return REGRESSION if is_varied else CLASSIFICATION if is_classes or function.label else task_of(y)
    if outputs.shape[1] > 1 or outputs.dtype.kind not in "iuf" or function.label:
        return CLASSIFICATION
    if not has_fractions(outputs):
        return task_of(outputs[:, 0]) if len(distinct(outputs[:, 0])) <= MAX_LABELS else REGRESSION
    if outputs.min() < 0 or outputs.max() > 1:
        return REGRESSION
    raise Question(
        f"{function.title} returns one number from 0 to 1 for each row.",
        [CLASSIFICATION.answer("it is a probability"), REGRESSION.answer("it is a quantity")],
    )


def _named_by(function: Function, given: Any, X: Any) -> np.ndarray | None:
    """The classes that a frame's columns name, or else the labels that go with each column where it is the largest."""
    if is_frame(given) and given.shape[1] > 1:
        return distinct(as_labels(list(given.columns)))
    n_classes = max(np.size(given[0]), 2)
    return None if function.label is None or len(labels := distinct(function.label(X))) != n_classes else labels


def _reader_of(outputs: np.ndarray) -> Callable[[Any], Any]:
    """Probabilities, or the second class's alone, or else logits."""
    sums = outputs.sum(axis=1)
    is_bounded = outputs.min() >= 0 and outputs.max() <= 1 + ROUNDING
    if is_bounded and outputs.shape[1] == 1:
        return lambda second: np.c_[1 - np.ravel(second), np.ravel(second)]
    if is_bounded:  # a sigmoid for each class does not sum to 1
        return (lambda proba: proba) if np.abs(sums - 1).max() <= ROUNDING else _normalized
    return _of_logits


def _normalized(scores: Any) -> np.ndarray:
    scores = np.asarray(scores, np.float64) + np.finfo(np.float32).tiny
    return scores / scores.sum(axis=1, keepdims=True)


def _of_logits(logits: Any) -> np.ndarray:
    logits = np.asarray(logits, np.float64)
    return to_probabilities((logits.ravel() if logits[0].size == 1 else logits)[None], "softmax")[0]
