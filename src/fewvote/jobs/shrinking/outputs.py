"""What a model says about some rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Outputs:
    proba: np.ndarray
    labels: np.ndarray  # class codes; under a decision threshold they are not the likeliest classes

    @classmethod
    def likeliest(cls, proba: np.ndarray) -> "Outputs":
        return cls(proba, proba.argmax(axis=1))

    @classmethod
    def from_table(cls, table: np.ndarray) -> "Outputs":
        return cls(table[:, :-1], table[:, -1].astype(np.intp))

    def as_table(self) -> np.ndarray:
        return np.column_stack([self.proba, self.labels])

    def __getitem__(self, rows: Any) -> "Outputs":
        return Outputs(self.proba[rows], self.labels[rows])
