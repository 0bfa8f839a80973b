"""What distillation asks of the model that teaches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass
class Teacher:
    """Anything that predicts. The optional fields are what a forest can add."""

    predict_proba: Callable[[np.ndarray], np.ndarray]  # of float32 features
    n_classes: int
    importances: np.ndarray | None = None  # of the features
    splits: tuple[np.ndarray, np.ndarray] | None = None  # the features that it tests, and their thresholds
    n_rows: int | None = None  # that it was trained on, roughly
    prior: np.ndarray | None = None  # the classes' shares in its training, after class weights and resampling
    accuracy: float | None = None  # on rows that it has not seen
