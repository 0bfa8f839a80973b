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

    def as_table(self) -> np.ndarray:
        return np.column_stack([self.values, self.labels])

    def __getitem__(self, rows: Any) -> "Outputs":
        return Outputs(self.values[rows], self.labels[rows])
