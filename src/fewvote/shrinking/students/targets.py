"""What a student should say on each row of the transfer set: a mixture of the teacher's answers and the labels."""

from dataclasses import dataclass

import numpy as np

from fewvote.model.classes import rare_classes
from fewvote.shrinking.students.student import empty_student
from fewvote.shrinking.students.transfer_set import TransferSet

MAX_ERROR_RATIO = 0.45  # of the teacher's errors to those of always naming the commonest class; above, labels are noisy
MAX_ERROR_RATIO_WITH_RARE = 0.25  # the same, among three or more classes of which one is rare
MIN_TILT = 1.15  # a class's share for the teacher over its share of the labels, from which it is favoured


@dataclass(frozen=True)
class Mixture:
    uses_labels: bool  # real rows keep their labels
    parent_weight: float = 0.0  # of a synthetic row's parents' labels, against the teacher's 1
    sharpness: float = 1.0  # the power that a synthetic row's probabilities are raised to


TEACHER_ALONE = Mixture(uses_labels=False)
EVEN = Mixture(uses_labels=True)
SHARPENED = Mixture(uses_labels=True, parent_weight=0.5, sharpness=2)  # a forest's probabilities are too timid


@dataclass
class Targets:
    rows: np.ndarray  # of the transfer set
    outputs: np.ndarray  # probabilities, or one column of standardised numbers, less the trend
    weights: np.ndarray


def make_targets(transfer: TransferSet, mixture: Mixture, rows: np.ndarray) -> Targets:
    proba = transfer.outputs[rows]
    is_real = rows < transfer.n_real
    total_weight = transfer.teacher.task.synthetic_weight
    synthetic_weight = total_weight * transfer.shortage * is_real.sum() / max((~is_real).sum(), 1)
    weights = transfer.weights[rows] * np.where(is_real, 1, synthetic_weight)
    if (scale := transfer.scale) is not None:
        residuals = scale.encode(transfer.outputs[rows]) - empty_student(transfer).logits(rows)
        usual = np.where(rows < transfer.n_usual, rows, transfer.parents[rows, 0])  # or a far row would outweigh all
        weights *= scale.row_weights(transfer.outputs[usual, 0])
        return Targets(rows, residuals.astype(np.float32), weights.astype(np.float32))
    if mixture.uses_labels and transfer.y is not None:
        share = (rows < transfer.n_usual) * mixture.parent_weight / 2 / transfer.shortage  # an odd cell changes a row
        for parents in transfer.parents[rows].T:
            proba[np.arange(len(rows)), transfer.y[parents]] += share
        proba **= mixture.sharpness
        proba[is_real] = transfer.y[rows[is_real], None] == np.arange(transfer.n_scores)
        proba /= proba.sum(axis=1, keepdims=True)
    return Targets(rows, proba, weights.astype(np.float32))


def usual_mixture(transfer: TransferSet) -> Mixture:
    """The best guess without a trial. Labels would undo a teacher's operating point, or if noisy, be memorised."""
    accuracy = transfer.teacher.accuracy
    is_forest = transfer.teacher.prior is not None
    if must_follow_teacher(transfer) or not is_forest:
        return TEACHER_ALONE
    if accuracy is None:
        return SHARPENED
    counts = _class_counts(transfer)
    # Labels learned by heart call for a high temperature, which hands the common classes' doubt to the rare ones.
    max_ratio = MAX_ERROR_RATIO_WITH_RARE if len(counts) > 2 and rare_classes(counts).any() else MAX_ERROR_RATIO
    return TEACHER_ALONE if 1 - accuracy > max_ratio * (1 - counts.max() / counts.sum()) else SHARPENED


def must_follow_teacher(transfer: TransferSet) -> bool:
    return transfer.y is None or bool(_favoured_classes(transfer).any())


def guarded_classes(transfer: TransferSet) -> np.ndarray:
    """Those that a student must name as often as the teacher does."""
    return _favoured_classes(transfer) | rare_classes(_class_counts(transfer))


def _favoured_classes(transfer: TransferSet) -> np.ndarray:
    """The classes that weigh more for the teacher than sampling error in the labels can explain."""
    counts = _class_counts(transfer)
    prior = transfer.teacher.prior
    if prior is None:
        prior = np.average(transfer.outputs[: transfer.n_usual], axis=0, weights=transfer.weights[: transfer.n_usual])
    expected = prior * counts.sum()
    return (expected > MIN_TILT * counts) & (expected - counts > 3 * np.sqrt(expected))


def _class_counts(transfer: TransferSet) -> np.ndarray:
    weights = transfer.weights[: transfer.n_real]
    if transfer.y is None:
        return weights @ transfer.outputs[: transfer.n_real]
    return np.bincount(transfer.y, weights, transfer.n_scores)
