"""Confusion matrices, true by predicted, and their scores. Each score takes one matrix or a stack; 0/0 is 0."""

from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.profile import Block, DecisionProfile, Labelled
from fewvote.runtime.jit import kernel

MAX_TABLE_CELLS = 2**26


def confusion_matrices(profile: Any, y: Any, sample_weight: Any = None) -> np.ndarray:
    """Every member's matrix, on its own rows: shape `(n_members, n_classes, n_classes)`."""
    data = Labelled.of(profile, y, sample_weight)
    check_class_tables(data.profile)
    return data.sum(tally_confusion, lean=True)


def accuracy(matrices: Any) -> np.ndarray:
    return share(_hits(matrices).sum(axis=-1), np.sum(matrices, axis=(-2, -1)))


def precision(matrices: Any) -> np.ndarray:
    """For each class."""
    return share(_hits(matrices), np.sum(matrices, axis=-2))


def recall(matrices: Any) -> np.ndarray:
    """For each class."""
    return share(_hits(matrices), np.sum(matrices, axis=-1))


def f1(matrices: Any) -> np.ndarray:
    """For each class."""
    return share(2 * _hits(matrices), np.sum(matrices, axis=-2) + np.sum(matrices, axis=-1))


def check_class_tables(profile: DecisionProfile) -> None:
    """Refuse work that keeps a classes by classes table for each member, if those would not fit in memory."""
    cells = profile.n_members * profile.n_classes**2
    if cells > MAX_TABLE_CELLS:
        raise InputError(
            f"A table of {profile.n_classes:,} x {profile.n_classes:,} classes for {profile.n_members:,} members "
            f"needs {8 * cells / 1e9:.1f} GB; the limit is {8 * MAX_TABLE_CELLS / 1e9:.1f} GB. "
            "Use fewer members, or a rule such as weighted_majority or log_pool."
        )


def tally_confusion(block: Block, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _tally(block.votes, np.array(y), np.array(weights), block.n_classes)


@kernel
def _tally(votes: np.ndarray, y: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    counts = np.zeros((len(votes), n_classes, n_classes))
    for i in range(len(votes)):
        for row in range(len(y)):
            if votes[i, row] >= 0:
                counts[i, np.uint64(y[row]), np.uint64(votes[i, row])] += weights[row]
    return counts


def _hits(matrices: Any) -> np.ndarray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)
