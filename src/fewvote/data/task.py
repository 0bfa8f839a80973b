"""What differs between predicting classes and predicting numbers."""

from enum import StrEnum
from typing import Any, Final

import numpy as np

from fewvote.data.labels import as_labels, as_target
from fewvote.errors import Argument, InputError
from fewvote.questions import Answer

N_STRATA = 10
MIN_ROWS_PER_STRATUM = 10


class Task(StrEnum):
    """It equals the word that users give as `task`. A student's loss and link follow from it in `StudentTask`."""

    CLASSIFICATION = "classification"
    REGRESSION = "regression"

    def __repr__(self) -> str:
        return repr(self.value)

    @classmethod
    def named(cls, task: Any) -> "Task":
        if task not in tuple(cls):
            raise InputError(Argument("task"), f" must be {CLASSIFICATION} or {REGRESSION}, not {task!r}.")
        return cls(task)

    @classmethod
    def with_classes(cls, classes: np.ndarray | None) -> "Task":
        return REGRESSION if classes is None else CLASSIFICATION

    @property
    def usual_scoring(self) -> str:
        return "r2" if self is REGRESSION else "accuracy"

    @property
    def plural(self) -> str:
        """What a message calls a target's distinct values."""
        return "values" if self is REGRESSION else "classes"

    def answer(self, meaning: str) -> Answer:
        return Answer(meaning, {"task": self.value})

    def targets(self, y: Any, name: str = "y") -> np.ndarray:
        return as_numbers(y, name) if self is REGRESSION else as_target(y)

    def classes(self, y: np.ndarray) -> np.ndarray | None:
        return None if self is REGRESSION else np.unique(y)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """What a split keeps in proportion: the classes, or codes for ranges with about as many rows each."""
        if self is CLASSIFICATION:
            return y
        n_strata = int(np.clip(len(y) // MIN_ROWS_PER_STRATUM, 2, N_STRATA))
        lower_rows = np.searchsorted(np.sort(y), y)
        codes = lower_rows * n_strata // len(y)
        return np.unique(codes if codes.any() else lower_rows > 0, return_inverse=True)[1]


CLASSIFICATION: Final = Task.CLASSIFICATION
REGRESSION: Final = Task.REGRESSION


def as_numbers(values: Any, name: str) -> np.ndarray:
    """One finite float64 for each row. `name` begins a sentence."""
    values = as_labels(values)
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise InputError(f"{name} must hold one number a row, but has shape {values.shape}. Take one output at a time.")
    values = values.reshape(-1)
    numbers = values.astype(np.float64) if values.dtype.kind in "biuf" else np.array(list(map(number_or_nan, values)))
    is_bad = ~np.isfinite(numbers)
    if is_bad.any():
        row = int(is_bad.argmax())
        raise InputError(
            f"{name} must hold finite numbers, but has {values.tolist()[row]!r} in row {row} "
            f"({is_bad.sum():,} of {len(values):,} rows)."
        )
    return numbers


def number_or_nan(value: Any) -> float:
    try:
        return float(str(value))
    except ValueError:
        return np.nan
