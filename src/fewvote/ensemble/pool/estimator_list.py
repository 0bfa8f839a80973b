"""A pool from a plain list of fitted models, which may each know other classes."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from fewvote.data.labels import distinct, encode
from fewvote.ensemble.pool.member import Member
from fewvote.ensemble.pool.models import check_classifier, check_fitted_classifier, unfreeze
from fewvote.ensemble.pool.names import fitted_names
from fewvote.ensemble.pool.pool import Pool
from fewvote.errors import InputError
from fewvote.model.classes import check_classes
from fewvote.text import preview


def is_model_list(models: Any) -> bool:
    return isinstance(models, list | tuple | dict | np.ndarray)


def name_models(models: Any) -> dict[str, Any]:
    """From a dict, a list of (name, model) pairs, or a list of models, which are named after their classes."""
    items = list(models.items() if isinstance(models, dict) else models)
    if not items:
        raise InputError("There are no members: the list of models is empty.")
    titles = [None if isinstance(item, tuple) else type(unfreeze(item)).__name__ for item in items]
    repeats = Counter(titles)
    named = dict(
        item if title is None else (title if repeats[title] == 1 else f"{title}_{i}", item)
        for i, (title, item) in enumerate(zip(titles, items, strict=True))
    )
    if len(named) < len(items):
        raise InputError("The members' names hold duplicates; give each its own.")
    return named


def check_members(named: dict[str, Any], check: Callable[[Any, str], None] = check_classifier) -> None:
    for i, (name, model) in enumerate(named.items()):
        check(unfreeze(model), f"Member {i} ({name})")


def pool_of_models(models: Any, classes: Any, y: np.ndarray | None) -> Pool:
    named = {name: unfreeze(model) for name, model in name_models(models).items()}
    check_members(named, check_fitted_classifier)
    if classes is None:
        classes = _own_classes(named, y)
        labels = [model.classes_ for model in named.values()]
    else:
        labels = _given_labels(named, check_classes(classes))
        classes = np.sort(classes)
    members = [
        Member(name, model, encode(own, classes)) for (name, model), own in zip(named.items(), labels, strict=True)
    ]
    hard = not any(member.has_scores for member in members)
    return Pool(members, classes, np.ones(len(members)), hard, columns=_shared_names(members))


def _shared_names(members: list[Member]) -> list[str] | None:
    """The order in which members that know no names must get the columns that the others know."""
    names = [fitted_names(member.model) for member in members]
    return max(filter(None, names), key=len, default=None) if None in names else None


def _known_labels(models: Iterable[Any]) -> np.ndarray:
    return distinct(np.array([label for model in models for label in np.ravel(model.classes_).tolist()], object))


def _knows_codes(model: Any) -> bool:
    own = np.asarray(model.classes_)
    return own.dtype.kind in "iuf" and np.array_equal(own, np.arange(len(own)))


def _is_forest_tree(model: Any) -> bool:
    return isinstance(model, DecisionTreeClassifier) and model.classes_.dtype.kind == "f" and _knows_codes(model)


def _own_classes(named: dict[str, Any], y: np.ndarray | None) -> np.ndarray:
    """The members' labels, unless some of them seem to be codes for others."""
    models = list(named.values())
    if y is not None and all(map(_is_forest_tree, models)):
        known = _known_labels(models)
        seen = distinct(y)
        if seen.tolist() != known.tolist() and not (seen.dtype.kind == "f" and np.isin(seen, known).all()):
            raise _codes_error("These trees know", known, seen.tolist())
        return known.astype(seen.dtype)
    _check_codes_are_labels(named, y)
    labelled = [model for model in models if not _is_forest_tree(model)] or models
    dtype = np.result_type(*(np.asarray(model.classes_) for model in labelled))
    return check_classes(_known_labels(models).astype(dtype))


def _check_codes_are_labels(named: dict[str, Any], y: np.ndarray | None) -> None:
    """Classes 0 to K - 1 beside other labels must be borne out by those, or by y."""
    labels = _known_labels(model for model in named.values() if not _knows_codes(model)).tolist()
    if not labels:
        return
    are_text = isinstance(labels[0], str)
    if y is not None:
        labels = list(dict.fromkeys(labels + distinct(y).tolist()))
    for name, model in named.items():
        # Without y, members that know [0, 1] and [1, 2] may well have been fitted on those labels.
        suspect = _knows_codes(model) and (y is not None or are_text or _is_forest_tree(model))
        if suspect and not set(np.ravel(model.classes_).tolist()) <= set(labels):
            raise _codes_error(f"Member {name} knows", model.classes_, labels)


def _codes_error(subject: str, codes: np.ndarray, labels: list[Any]) -> InputError:
    return InputError(
        f"{subject} only the codes {preview(codes)}, as a forest's trees do, but the labels are "
        f"{preview(labels)}. Pass the forest itself, or give `prune` classes=forest.classes_."
    )


def _given_labels(named: dict[str, Any], classes: np.ndarray) -> list[np.ndarray]:
    """What each member's own classes stand for: themselves, or positions in `classes`."""
    labels = set(classes.tolist())
    positions = set(range(len(classes)))
    owns = [np.ravel(model.classes_) for model in named.values()]
    known = {label for own in owns for label in own.tolist()}
    if known != positions and known <= labels:
        return owns
    if known <= positions:
        return [classes[own.astype(int)] for own in owns]
    meant = []
    for name, own in zip(named, owns, strict=True):
        are_labels = set(own.tolist()) <= labels
        are_positions = set(own.tolist()) <= positions
        if are_labels == are_positions:
            fault = "could be labels or positions" if are_labels else "are not all"
            raise InputError(
                f"Member {name} knows the labels {preview(own)}, which {fault} in classes={preview(classes)}."
            )
        meant.append(own if are_labels else classes[own.astype(int)])
    return meant
