"""What a model says about some rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Outputs:
    values: np.ndarray  # probabilities, or numbers as one column
    labels: np.ndarray  # class codes, which under a threshold are not the likeliest; for numbers, zeros

    @classmethod
    def likeliest(cls, proba: np.ndarray) -> "Outputs":
        return cls(proba, proba.argmax(axis=1))

    @classmethod
    def from_table(cls, table: np.ndarray) -> "Outputs":
        return cls(table[:, :-1], table[:, -1].astype(np.intp))

    @property
    def predictions(self) -> np.ndarray:
        """Class codes, or numbers."""
        return self.values[:, 0] if self.has_numbers else self.labels

    @property
    def has_numbers(self) -> bool:
        return self.values.shape[1] == 1

    def as_table(self) -> np.ndarray:
        return np.column_stack([self.values, self.labels])

    def __getitem__(self, rows: Any) -> "Outputs":
        return Outputs(self.values[rows], self.labels[rows])


def row_scores(outputs: Outputs, y: np.ndarray, variance: float | None = None) -> np.ndarray:
    """Their mean is the accuracy, or for numbers the R²."""
    if not outputs.has_numbers:
        return 1.0 * (outputs.labels == y)
    return 1 - (outputs.predictions - y) ** 2 / ((y.var() if variance is None else variance) or 1.0)
