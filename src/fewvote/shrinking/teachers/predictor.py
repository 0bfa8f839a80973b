"""What asking a classifier and asking a regressor have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import Lock
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from fewvote.ensemble.pool.estimator_list import name_models
from fewvote.ensemble.pool.models import library_of, parts_of, unfreeze
from fewvote.ensemble.pool.names import check_names, in_order
from fewvote.errors import InputError

THREAD_SAFE_LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "fewvote")
PROBED_ROWS = 64  # that show whether a model takes some columns


class Predictor(ABC):
    """A fitted model, or a list of them. A regressor has no `classes`."""

    classes: Any = None
    has_probabilities = False

    def __init__(self, model: Any) -> None:
        self.title = "The list of models" if is_list(model) else title_of(model)
        self._lock: AbstractContextManager[Any] = nullcontext() if _is_thread_safe(model) else Lock()

    @abstractmethod
    def outputs(self, X: Any, rows: str = "these rows") -> np.ndarray:
        """Probabilities, or numbers as one column. `rows` says what X is, for an error's message."""

    def labels(self, X: Any, outputs: np.ndarray, rows: str = "these rows") -> np.ndarray:
        """The column of `outputs`, which are for X, that each row's prediction comes from."""
        return outputs.argmax(axis=1)

    @contextmanager
    def _asking(self, rows: str) -> Iterator[None]:
        with asking(self.title, rows), self._lock:
            yield


@contextmanager
def asking(title: str, rows: str = "these rows") -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a user's model can raise anything
        raise InputError(f"{title} failed on {rows} with {type(error).__name__}: {error}") from error


def title_of(model: Any) -> str:
    return (
        model.title
        if library_of(type(model)) == "fewvote" and hasattr(model, "title")
        else type(unfreeze(model)).__name__
    )


def by_names(X: Any, names: list[str] | None, title: str) -> Any:
    """For a model that reads a frame by position, whatever its names, as LightGBM does."""
    if names is None:
        return X
    X = in_order(X, names)
    check_names(X, names, title)
    return X


def is_list(model: Any) -> bool:
    return isinstance(model, list | tuple | dict | np.ndarray)


def members_of(model: Any) -> list[Any]:
    """The models in a list, or the one model."""
    return list(name_models(model).values()) if is_list(model) else [model]


def _is_thread_safe(model: Any) -> bool:
    """Only the users' own code is in doubt."""
    parts = (part for member in members_of(model) for part in parts_of(member))
    return all(
        library_of(type(part)) in THREAD_SAFE_LIBRARIES
        and not (isinstance(part, FunctionTransformer) or hasattr(part, "title"))
        for part in parts
        if any(hasattr(part, method) for method in ("predict", "predict_proba", "transform"))
    )
