"""What can be asked of one model, whichever library made it."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from fewvote.errors import InputError, InputTypeError

ONLY_CLASSIFIERS = "Pruning, fusion and study are only for classifiers; for regression, use shrink or blend."


def unfreeze(model: Any) -> Any:
    return unfreeze(model.estimator) if isinstance(model, FrozenEstimator) else model


def unwrap(model: Any) -> tuple[list[tuple[str, Any]], Any]:
    """The steps of any Pipeline around a model, and the model itself, out of any search or freezer."""
    model = unfreeze(model)
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return [], model
    *before, (name, last) = model.steps
    inner, model = unwrap(last)
    return [
        *before,
        *([(f"{name}_{step}", transformer) for step, transformer in inner] or [(name, None)]),
    ], model


def parts_of(model: Any) -> Iterator[Any]:
    """The model and all its parameters, at any depth."""
    yield model
    for part in model.get_params().values() if hasattr(model, "get_params") else ():
        yield from parts_of(part) if isinstance(part, FrozenEstimator) else [part]


def uses_library(model: Any, library: str) -> bool:
    return any(library_of(kind) == library for part in parts_of(model) for kind in type(part).__mro__)


def unfitted_copy(model: Any) -> Any:
    """CatBoost copies a setting that is a list, such as `cat_features`, which `clone` takes for a fault."""
    return deepcopy(model) if uses_library(model, "catboost") and not is_fitted(model) else clone(model)


def library_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def is_sampler(step: Any) -> bool:
    """A step of imbalanced-learn's, which changes the training rows and does nothing at prediction."""
    return hasattr(step, "fit_resample")


def resamples(ensemble: Any) -> bool:
    """An ensemble of imbalanced-learn's, which balances the classes for each member."""
    return hasattr(ensemble, "sampling_strategy")


def is_fitted(model: Any) -> bool:
    classes = getattr(unfreeze(model), "classes_", None)  # CatBoost has the attribute before it is fitted
    return classes is not None and np.size(classes) > 0


def holds_fitted(model: Any) -> bool:
    """Whether a classifier in it, at any depth, is frozen, and so keeps what it learned from other rows."""
    return any(isinstance(part, FrozenEstimator) and is_fitted(part) for part in parts_of(model))


def awaits_preprocessing(model: Any) -> bool:
    """Whether it is a Pipeline of a frozen classifier and of steps that are yet to be fitted, as after `clone`."""
    if not (isinstance(model, Pipeline) and is_fitted(model) and holds_fitted(model)):
        return False
    try:
        for _, step in unwrap(model)[0]:
            if hasattr(step, "transform"):
                check_is_fitted(step)
    except NotFittedError:
        return True
    return False


def with_inputs_of(tags: Any, models: Iterable[Any]) -> Any:
    """An estimator's tags, set to take gaps and sparse rows if all these models do."""
    inputs = [get_tags(model).input_tags for model in models if hasattr(model, "__sklearn_tags__")]
    tags.input_tags.allow_nan = all(own.allow_nan for own in inputs)
    tags.input_tags.sparse = all(own.sparse for own in inputs)
    return tags


def check_classifier(model: Any, title: str) -> None:
    """Refuse what is no classifier, and would not become one by being fitted."""
    kind = get_tags(model).estimator_type if isinstance(model, BaseEstimator) else None
    if kind not in (None, "classifier"):
        advice = ONLY_CLASSIFIERS if kind == "regressor" else "It predicts neither classes nor numbers."
        article = "an" if kind[0] in "aeiou" else "a"
        raise InputError(f"{title} is {article} {kind.replace('_', ' ')}. {advice}")
    if kind == "classifier" and not is_fitted(model):
        return  # a stack has no predict until it is fitted
    if not hasattr(model, "predict") and not hasattr(model, "predict_proba"):
        raise InputTypeError(f"{title} is not a classifier: it has neither predict nor predict_proba.")
    awaits_fit = hasattr(model, "fit") and not getattr(model, "n_features_in_", 0)
    if not is_fitted(model) and not awaits_fit:
        raise InputTypeError(
            f"{title} has no classes_, so its outputs cannot be matched to labels. Pass a classifier with "
            "scikit-learn's interface, such as LGBMClassifier or XGBClassifier in place of a Booster."
        )


def check_fitted_classifier(model: Any, title: str) -> None:
    check_classifier(model, title)
    if not is_fitted(model):
        raise InputError(f"{title} is not fitted: it has no classes_. Call its fit first.")
    if getattr(model, "n_outputs_", 1) != 1:
        raise InputError(f"{title} is a multi-output model; only one label a row is supported.")
