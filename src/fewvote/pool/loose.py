"""A pool from a plain list of fitted models, which may each know other classes."""

from collections import Counter
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier

from fewvote.errors import InputError, InputTypeError
from fewvote.pool.member import Member
from fewvote.pool.pool import Pool
from fewvote.profile.labels import check_classes, distinct, encode
from fewvote.runtime.checks import preview


def thaw(model: Any) -> Any:
    return thaw(model.estimator) if isinstance(model, FrozenEstimator) else model


def check_classifier(model: Any, title: str) -> None:
    if not hasattr(model, "predict") and not hasattr(model, "predict_proba"):
        raise InputTypeError(f"{title} is not a classifier: it has neither predict nor predict_proba.")
    if isinstance(model, BaseEstimator) and is_regressor(model):
        raise InputError(f"{title} is a regressor; only classifiers are supported.")
    if not hasattr(model, "classes_"):
        raise InputError(f"{title} is not fitted: it has no classes_. Call its fit first.")
    if getattr(model, "n_outputs_", 1) != 1:
        raise InputError(f"{title} is a multi-output model; only one label a row is supported.")


def name_models(models: Any) -> dict[str, Any]:
    """From a dict, a list of (name, model) pairs, or a list of models, which are named after their classes."""
    items = list(models.items() if isinstance(models, dict) else models)
    if not items:
        raise InputError("There are no members: the list of models is empty.")
    titles = [None if isinstance(item, tuple) else type(thaw(item)).__name__ for item in items]
    repeats = Counter(titles)
    named = dict(
        item if title is None else (title if repeats[title] == 1 else f"{title}_{i}", item)
        for i, (title, item) in enumerate(zip(titles, items, strict=True))
    )
    if len(named) < len(items):
        raise InputError("The members' names hold duplicates; give each its own.")
    return named


def pool_of_models(models: Any, classes: Any, y: np.ndarray | None) -> Pool:
    named = {name: thaw(model) for name, model in name_models(models).items()}
    for i, (name, model) in enumerate(named.items()):
        check_classifier(model, f"Member {i} ({name})")
    known = distinct(
        np.array([label for model in named.values() for label in np.ravel(model.classes_).tolist()], object)
    )
    if classes is None:
        labels = _own_labels(known, list(named.values()), y)
        classes = labels
    else:
        labels = _given_labels(known, check_classes(classes))
        classes = np.sort(classes)
    codes = encode(labels, classes)
    members = [Member(name, model, codes[encode(model.classes_, known)]) for name, model in named.items()]
    return Pool(members, classes, np.ones(len(members)), hard=not any(member.has_scores for member in members))


def _own_labels(known: np.ndarray, models: list[Any], y: np.ndarray | None) -> np.ndarray:
    own = np.result_type(*(np.asarray(model.classes_) for model in models))
    coded = own.kind == "f" and np.array_equal(known, np.arange(len(known)))
    if y is None or not coded or not all(isinstance(model, DecisionTreeClassifier) for model in models):
        return check_classes(known.astype(own))
    seen = distinct(y)
    if seen.tolist() != known.tolist() and not (seen.dtype.kind == "f" and np.isin(seen, known).all()):
        raise InputError(
            f"These trees know only the codes {preview(known)}, as a forest's trees do, but y holds the labels "
            f"{preview(seen)}. Pass the forest itself, or give `prune` classes=forest.classes_."
        )
    return known.astype(seen.dtype)


def _given_labels(known: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """What the members' own classes stand for: themselves, or positions in `classes`."""
    own, positions = set(known.tolist()), set(range(len(classes)))
    if own != positions and own <= set(classes.tolist()):
        return known
    if own <= positions:
        return classes[known.astype(int)]
    raise InputError(f"The members know the labels {preview(known)}, which are not all in classes={preview(classes)}.")
