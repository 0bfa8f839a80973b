"""Whether a model predicts classes or numbers, and so how to ask it."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils import get_tags

from fewvote.data.find_task import task_of
from fewvote.data.labels import distinct
from fewvote.data.task import CLASSIFICATION, REGRESSION, Task
from fewvote.ensemble.pool.models import is_fitted, unwrap
from fewvote.errors import Argument, InputError
from fewvote.shrinking.teachers.boosters import Booster, booster_of, native_booster
from fewvote.shrinking.teachers.predictor import asking, by_names, members_of

KINDS: dict[str | None, Task] = {"classifier": CLASSIFICATION, "regressor": REGRESSION}


def task_of_model(model: Any, task: Task | None, X: Any, y: np.ndarray | None, all_y: np.ndarray | None) -> Task:
    """`task`, and then the target, settle it only for a model that does not say. X and y are a sample of the rows."""
    if (booster := native_booster(model)) and booster.may_have_custom_loss:
        return task or (CLASSIFICATION if _gives_logits(booster, X, y) else REGRESSION)
    known = {_own_task(member) for member in members_of(model)} - {None}
    if len(known) > 1:
        raise InputError("The list mixes classifiers and regressors. Pass models of one kind.")
    if own := next(iter(known), None):
        if task not in (None, own):
            raise InputError("This model was made for ", own, ", so leave out ", Argument("task", task), ".")
        return own
    return task or (CLASSIFICATION if all_y is None else task_of(all_y))


def _gives_logits(booster: Booster, X: Any, y: np.ndarray | None) -> bool:
    """Whether its outputs fit two classes better as logits than as they are."""
    with asking(type(booster).__name__):
        scores = booster.predict_numbers(by_names(X, booster.names, type(booster).__name__))
    if y is None or len(classes := distinct(y)) != 2 or scores.ndim > 1:
        return booster.n_classes > 2
    if y.dtype.kind not in "biuf":
        return True
    return bool(
        np.mean((expit(scores) - (y == classes[1])) ** 2) < np.mean((scores - y) ** 2) / np.ptp(classes * 1.0) ** 2
    )


def _own_task(model: Any) -> Task | None:
    """What is no model at all is left to the checks of classifiers."""
    if isinstance(model, type):
        return CLASSIFICATION
    if booster := native_booster(model):
        return None if booster.takes_shares else CLASSIFICATION if booster.is_classifier else REGRESSION
    final = unwrap(model)[1]
    if hasattr(final, "__sklearn_tags__") and (kind := _estimator_type(final)):
        return KINDS.get(kind, CLASSIFICATION)
    if hasattr(final, "predict_proba") or is_fitted(final) or not hasattr(final, "predict"):
        return CLASSIFICATION
    return REGRESSION if booster_of(final) else None  # as a ranker is


def _estimator_type(model: Any) -> str | None:
    try:
        return get_tags(model).estimator_type
    except AttributeError:  # a mixin without BaseEstimator
        return None
