"""Asking a model for numbers, whatever its interface."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fewvote.data.containers import count_rows
from fewvote.data.task import as_numbers
from fewvote.ensemble.pool.models import unwrap
from fewvote.ensemble.pool.names import unchecked_names
from fewvote.errors import InputError
from fewvote.shrinking.teachers.boosters import native_booster
from fewvote.shrinking.teachers.predictor import Predictor, by_names, members_of


class Regressor(Predictor):
    """A list of them predicts their mean."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._members = [_interface(member) for member in members_of(model)]

    def outputs(self, X: Any, rows: str = "these rows") -> np.ndarray:
        total = np.zeros(count_rows(X))
        for predict, names in self._members:
            with self._asking(rows):
                numbers = as_numbers(predict(by_names(X, names, self.title)), f"The output of {self.title} on {rows}")
            if len(numbers) != len(total):
                raise InputError(f"{self.title} returns {len(numbers):,} numbers for {len(total):,} rows.")
            total += numbers
        return total[:, None] / len(self._members)


def _interface(model: Any) -> tuple[Callable[[Any], Any], list[str] | None]:
    """What predicts, and the names of its columns if it does not check them itself."""
    if booster := native_booster(model):
        return booster.predict_numbers, booster.names
    final = unwrap(model)[1]
    if isinstance(final, BaseEstimator) and hasattr(final, "fit"):
        try:
            check_is_fitted(final)
        except NotFittedError:
            raise InputError(f"{type(final).__name__} is not fitted. Call its fit first.") from None
    return model.predict, unchecked_names(model)
