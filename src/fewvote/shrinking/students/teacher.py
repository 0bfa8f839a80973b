"""What distillation asks of the model that teaches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Teacher:
    """Anything that predicts, with the real rows that a student starts from.

    A synthetic row takes each column's value from some real row, so the teacher never meets a new value or type.
    `predict(features, picks)` gets such rows in two forms, and reads the one that suits it: the student's
    features, and for each of the teacher's own columns the position of the real row that gives its value. For sparse
    rows, `features` is sparse too and `picks` is None. It returns probabilities, or a regressor's numbers as a column.
    """

    predict: Callable[[Any, np.ndarray | None], np.ndarray]
    features: Any  # the real rows as the student reads them: float32, dense or CSR
    sources: np.ndarray  # for each feature, the teacher's column that it comes from; the first ones are 0, 1, 2...
    is_code: np.ndarray  # for each feature, whether it holds category codes 0, 1, 2...
    n_scores: int  # one for each class, or for a regressor just one
    decision_offsets: np.ndarray | None = None  # added to its log probabilities to pick a label, if it has a threshold
    is_read: np.ndarray | None = None  # for each feature, whether the teacher reads it at all

    # What a forest can add.
    importances: np.ndarray | None = None  # of the features
    splits: tuple[np.ndarray, np.ndarray] | None = None  # the features that it tests, and their thresholds
    n_rows: int | None = None  # that it was trained on, roughly
    prior: np.ndarray | None = None  # the classes' shares in its training, after class weights and resampling
    accuracy: float | None = None  # on rows that it has not seen

    @property
    def n_columns(self) -> int:
        return int(self.sources.max()) + 1

    @property
    def is_regressor(self) -> bool:
        return self.n_scores == 1

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.features, np.ndarray)

    def on_picks(self, picks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features of these synthetic rows, and the outputs for them."""
        features = np.ascontiguousarray(np.take_along_axis(self.features, picks[:, self.sources], axis=0))
        return features, self.predict(features, picks)

    def on_real_rows(self, rows: np.ndarray) -> np.ndarray:
        picks = None if self.is_sparse else rows[:, None].repeat(self.n_columns, axis=1)
        return self.predict(self.features[rows], picks)
