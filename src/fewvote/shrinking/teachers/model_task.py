"""Whether a model predicts classes or numbers, and so how to ask it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from fewvote.data.task import CLASSIFICATION, REGRESSION, Task, check_task, task_of
from fewvote.ensemble.pool.models import is_fitted, unwrap
from fewvote.errors import Argument, InputError
from fewvote.shrinking.teachers.boosters import booster_of, native_booster
from fewvote.shrinking.teachers.predictor import members_of

KINDS: dict[str | None, Task] = {"classifier": CLASSIFICATION, "regressor": REGRESSION}


def task_of_model(model: Any, task: str | None, read_y: Callable[[], np.ndarray | None]) -> Task:
    """`task`, and then the target, settle it only for a model that does not say."""
    wanted = None if task is None else check_task(task)
    known = {_own_task(member) for member in members_of(model)} - {None}
    if len(known) > 1:
        raise InputError("The list mixes classifiers and regressors. Pass models of one kind.")
    if own := next(iter(known), None):
        if wanted not in (None, own):
            raise InputError("This model was made for ", own, ", so leave out ", Argument("task", wanted), ".")
        return own
    if wanted is not None:
        return wanted
    y = read_y()
    return CLASSIFICATION if y is None else task_of(y)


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
