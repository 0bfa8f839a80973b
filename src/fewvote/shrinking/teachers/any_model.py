"""A teacher that asks a model for predictions, and for nothing else."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewvote.errors import InputError
from fewvote.runtime.sampling import seeded_rows
from fewvote.shrinking.students.synthetic import mix_sparse
from fewvote.shrinking.students.teacher import Edit, Teacher
from fewvote.shrinking.teachers.inputs import Inputs
from fewvote.shrinking.teachers.predictor import Predictor, asking
from fewvote.shrinking.teachers.threshold import decision_offsets

PROBED_ROWS = 4000
MAX_PROBED_CELLS = 2**22
MAX_STORED_ZERO_EFFECT = 0.01  # as a share of the outputs' spread; a few stray zeros do less
SYNTHETIC = "synthetic rows (mixtures of real ones)"


def model_teacher(predictor: Predictor, inputs: Inputs) -> Teacher:
    def predict(features: Any, picks: np.ndarray | None, edit: Edit | None = None) -> np.ndarray:
        rows = inputs.for_teacher(features, picks)
        with asking(predictor.title, SYNTHETIC):  # a column's type may not hold the cells
            rows = rows if edit is None else inputs.with_cells(rows, features, *edit)
        return predictor.outputs(rows, SYNTHETIC)

    if issparse(inputs.features):
        _check_stored_zeros(predictor, inputs)
    # Training rows may all lie far from the threshold, and mixed rows do not.
    probe = inputs.for_teacher(*_mixed_rows(inputs))
    outputs = predictor.outputs(probe, SYNTHETIC)
    labels = predictor.labels(probe, outputs, SYNTHETIC)
    return Teacher(
        predict=predict,
        features=inputs.features,
        sources=inputs.sources,
        is_code=inputs.is_code,
        n_scores=outputs.shape[1],
        decision_offsets=None if predictor.classes is None else decision_offsets(outputs, labels),
        is_read=inputs.is_read,
        unknown_codes=inputs.unknown_codes,
    )


def _check_stored_zeros(predictor: Predictor, inputs: Inputs) -> None:
    """A student reads an absent cell as 0. XGBoost reads it as a gap, and a stored 0 as a number."""
    stored = inputs.features[seeded_rows(inputs.features.shape[0], PROBED_ROWS)]
    if stored.data.all():
        return
    absent = stored.copy()
    absent.eliminate_zeros()
    outputs, others = (predictor.outputs(inputs.for_teacher(rows, None)) for rows in (stored, absent))
    if np.abs(outputs - others).mean() > MAX_STORED_ZERO_EFFECT * outputs.std(axis=0).mean():
        raise InputError(
            f"{predictor.title} tells the zeros that these sparse rows store from their absent cells, and a student "
            "cannot. Pass dense rows with NaN for each absent cell, here and when predicting."
        )


def _mixed_rows(inputs: Inputs) -> tuple[Any, np.ndarray | None]:
    """Features and picks of rows that each take their values from two real ones."""
    random = np.random.default_rng(0)
    features = inputs.features
    n_columns = inputs.columns.count
    if issparse(features):
        first, second = random.integers(features.shape[0], size=(2, PROBED_ROWS))
        return mix_sparse(features[first], features[second], random), None
    n_rows = max(1, min(PROBED_ROWS, MAX_PROBED_CELLS // n_columns))
    first, second = random.integers(len(features), size=(2, n_rows, 1))
    picks = np.where(random.random((n_rows, n_columns)) < random.random((n_rows, 1)), first, second)
    return features[picks[:, inputs.sources], np.arange(features.shape[1])], picks
