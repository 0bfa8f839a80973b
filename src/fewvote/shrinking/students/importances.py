"""How much a teacher's answers depend on each feature."""

from typing import Any

import numpy as np

from fewvote.shrinking.students.teacher import Teacher

MAX_SHUFFLED_COLUMNS = 256
SHUFFLED_ROWS = 20_000  # over all columns
SCREENED_CELLS = 2**24


def find_importances(teacher: Teacher, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Shares that sum to 1. `rows` are the real rows that may be used."""
    importances = teacher.importances
    if importances is None and not teacher.is_sparse and teacher.n_columns <= MAX_SHUFFLED_COLUMNS:
        importances = _permutation_importances(teacher, rows, random)
    elif importances is None:
        sample = random.permutation(rows)[: max(SCREENED_CELLS // teacher.n_columns, 1000)]
        importances = _squared_correlations(teacher.features[sample], teacher.on_real_rows(sample))
    is_read = np.ones(len(importances)) if teacher.is_read is None else 1.0 * teacher.is_read
    importances = importances * is_read
    if not importances.any():
        importances = is_read
    return importances / importances.sum()


def _permutation_importances(teacher: Teacher, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A column that seems idle keeps a little, since so few rows may miss what it does for a rare class."""
    n_columns = teacher.n_columns
    sample = random.choice(rows, min(SHUFFLED_ROWS // n_columns, 4 * len(rows)))
    picks = np.tile(sample[:, None], (n_columns, 1, n_columns))
    for column in range(n_columns):
        picks[column, :, column] = random.choice(rows, len(sample))
    shuffled = teacher.on_picks(picks.reshape(-1, n_columns))[1].reshape(n_columns, len(sample), -1)
    changes = np.abs(shuffled - teacher.on_real_rows(sample)).sum(axis=(1, 2))
    return (changes + 1e-4 * changes.sum())[teacher.sources]


def _squared_correlations(features: Any, outputs: np.ndarray) -> np.ndarray:
    """Between each feature and the outputs, summed over the classes."""
    if isinstance(features, np.ndarray):
        features = np.nan_to_num(features.astype(np.float64))
        squares = features**2
    else:
        squares = features.power(2, np.float64)
    even = np.full(len(outputs), 1 / len(outputs))
    variances = even @ squares - (even @ features) ** 2
    covariances = features.T @ (outputs - outputs.mean(axis=0))
    return np.nan_to_num((covariances**2).sum(axis=1) * (variances > 0) / np.maximum(variances, 1e-300))
