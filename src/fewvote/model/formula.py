"""A feature that is worked out from another: what every input step lowers to."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fewvote.model.arrays import Arrays, Fields
from fewvote.model.expression import NUMPY, Expression, variable

VALUE = variable("value")
WHOLE = variable("whole")  # the value, rounded down


@dataclass(frozen=True)
class Formula:
    """The result is a float32. It is missing where the source is, and where WHOLE is outside `low` to `high`."""

    source: int
    expression: Expression
    low: float = -math.inf
    high: float = math.inf

    def __call__(self, values: np.ndarray) -> np.ndarray:
        whole = np.floor(values, dtype=np.float64)
        is_known = (whole >= self.low) & (whole <= self.high)
        result = self.expression.fold(NUMPY, {VALUE: values, WHOLE: np.where(is_known, whole, 0)})
        with np.errstate(over="ignore"):  # the model reports what became infinite
            return np.where(is_known, result, np.nan).astype(np.float32)

    @property
    def table(self) -> np.ndarray | None:
        """If all that it does is to look WHOLE up, as some kernels do at once."""
        is_lookup = self.expression.operator == "look_up" and self.expression.operands[0] is WHOLE
        return self.expression.operands[1] if is_lookup and self.low == 0 else None

    @property
    def is_whole(self) -> bool:
        return not self.expression.reads(VALUE)


class Step(ABC):
    """It makes one more feature from one of those that the columns encode. `file_format.STEPS` lists the kinds."""

    @abstractmethod
    def lower(self) -> Formula: ...

    @classmethod
    @abstractmethod
    def to_fields(cls, steps: Sequence[Any]) -> tuple[Fields, Arrays]:
        """Of all the model's steps of this kind."""

    @classmethod
    @abstractmethod
    def from_fields(cls, manifest: Fields, arrays: Arrays) -> list[Self]:
        """None of them, if the file has no fields of this kind."""


def with_formulas(features: np.ndarray, formulas: Sequence[Formula]) -> np.ndarray:
    return np.column_stack([features, *(one(features[:, one.source]) for one in formulas)]) if formulas else features
