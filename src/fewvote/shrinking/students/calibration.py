"""Class offsets and temperature scaling, so that a student decides as its teacher does, and not too surely."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from fewvote.model.classes import rare_classes
from fewvote.model.link import softmax
from fewvote.shrinking.students.student import Student, whole_offsets
from fewvote.shrinking.students.targets import guarded_classes
from fewvote.shrinking.students.transfer_set import TransferSet

RATE_ROWS = 30_000  # synthetic rows that the offsets are fitted on
CONFIDENCE_ROWS = 4000  # and the temperature
MAX_INFLATION = 1.2  # of a guarded class's mean probability on the real rows, over the teacher's
SHARPNESS_SPREAD = 0.15  # of the prior on the log of an inverse temperature
SHARPNESS_STEPS = 0.97 ** np.arange(-35, 70)  # the inverse temperatures to try, sharpest first


def centred(student: Student) -> Student:
    """A student of numbers, moved so that its mean on the real rows is the teacher's."""
    transfer = student.transfer
    assert transfer.scale is not None
    rows = np.arange(0, transfer.n_real, transfer.n_real // RATE_ROWS + 1)
    pair = np.array([transfer.outputs[rows, 0], student.numbers(rows)])
    wanted, own = transfer.scale.encode(np.average(pair, axis=1, weights=transfer.weights[rows]))
    return replace(student, intercepts=student.intercepts + round((wanted - own) / student.unit))


def calibrated(student: Student, held_out_confidence: float | None) -> Student:
    """It is as sure as held-out rows advise, or else as it was; but no surer than the teacher is right."""
    transfer = student.transfer
    teacher = transfer.teacher
    guarded = guarded_classes(transfer)
    if guarded.any():
        excess = _Inflation(student, guarded).excess(1)
        student = replace(student, intercepts=student.intercepts - whole_offsets(excess, student.unit))
    has_rates = guarded.any() or teacher.decision_offsets is not None
    rows = synthetic_rows(transfer, RATE_ROWS if has_rates else CONFIDENCE_ROWS)
    logits = student.logits(rows)
    weights = transfer.weights[rows]
    first = slice(CONFIDENCE_ROWS)
    own_confidence = confidence(logits[first], weights[first])
    # Held-out rows that the teacher knows by heart advise too much confidence, so they alone cannot raise it.
    max_confidence = min(held_out_confidence or own_confidence, teacher.accuracy or own_confidence)

    rates = _rates(transfer.outputs[rows], weights)
    raises = np.ceil(class_offsets(logits, weights, rates * guarded) / student.unit)  # rounding down could leave a tie
    student = replace(student, intercepts=student.intercepts + whole_offsets(raises, 1))
    logits += raises * student.unit
    sharpness = inverse_temperature(logits[first], weights[first], max_confidence)
    if guarded.any():
        sharpness = _Inflation(student, guarded).tempered(sharpness)
    decision_offsets = None
    if teacher.decision_offsets is not None:
        decided = np.log(np.maximum(transfer.outputs[rows], 1e-30)) + teacher.decision_offsets
        shift = teacher.decision_offsets / sharpness
        shift = shift + class_offsets(logits + shift, weights, _rates(decided, weights))
        decision_offsets = whole_offsets(shift, student.unit)
    return replace(student, unit=student.unit * sharpness, decision_offsets=decision_offsets)


class _Inflation:
    """A rare class is inflated by a high temperature, or by a student too small to tell synthetic rows from real.

    A low temperature deflates it.
    """

    def __init__(self, student: Student, guarded: np.ndarray) -> None:
        transfer = student.transfer
        rows = np.arange(0, transfer.n_real, transfer.n_real // RATE_ROWS + 1)
        self.guarded = guarded
        self.logits = student.logits(rows)
        self.weights = transfer.weights[rows]
        self.wanted = self.weights @ transfer.outputs[rows]

    def excess(self, sharpness: float) -> np.ndarray:
        """By how much each guarded class's mean probability on the real rows is too high, as a logarithm."""
        return np.log((self._own(sharpness) + 1) / (MAX_INFLATION * self.wanted + 1)).clip(min=0) * self.guarded

    def tempered(self, sharpness: float) -> float:
        """A factor on the logits near this one that deflates no class, as far as that inflates none."""
        factors = SHARPNESS_STEPS[SHARPNESS_STEPS <= 1]
        n_harmless = bisect_left(factors, True, key=lambda factor: bool(self.excess(factor).any()))
        least = factors[max(n_harmless - 1, 0)]
        factors = SHARPNESS_STEPS[(least < SHARPNESS_STEPS) & (sharpness >= SHARPNESS_STEPS)]
        return float(next((factor for factor in factors if not self._deflates(factor)), least))

    def _deflates(self, sharpness: float) -> bool:
        """A common class does not count: its mean hardly moves until the probabilities are all but even."""
        return bool((self.guarded & rare_classes(self.wanted) & (self._own(sharpness) + 1 < self.wanted)).any())

    def _own(self, sharpness: float) -> np.ndarray:
        return self.weights @ softmax(sharpness * self.logits)


def synthetic_rows(transfer: TransferSet, most: int) -> np.ndarray:
    return np.arange(transfer.n_real, transfer.n_usual)[:most]


def _rates(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of the rows on which each class wins."""
    return np.bincount(scores.argmax(axis=1), weights, scores.shape[1]) / weights.sum()


def class_offsets(logits: np.ndarray, weights: np.ndarray, least_rates: np.ndarray) -> np.ndarray:
    """What to add to each class's logit, so that it wins on about its share of the rows if it won on fewer."""
    offsets = np.zeros(logits.shape[1])
    for k in np.flatnonzero(least_rates):
        best_rival = np.delete(logits + offsets, k, axis=1).max(axis=1)
        gaps, places = np.unique(best_rival - logits[:, k], return_inverse=True)
        rates = np.r_[0, np.bincount(places, weights).cumsum() / weights.sum()]
        n_won = np.abs(rates[:-1] - least_rates[k]).argmin()
        if n_won:
            offsets[k] = max((gaps[n_won - 1] + gaps[n_won]) / 2, 0)
    return offsets


def confidence(logits: np.ndarray, weights: np.ndarray) -> float:
    """The mean probability of the predicted class."""
    return float(np.average(softmax(logits).max(axis=1), weights=weights))


def inverse_temperature(logits: np.ndarray, weights: np.ndarray, max_confidence: float) -> float:
    """The largest factor on the logits that keeps their confidence within the limit. It changes no label."""
    place = bisect_left(
        SHARPNESS_STEPS, True, key=lambda factor: confidence(factor * logits, weights) <= max_confidence + 1e-12
    )
    return float(SHARPNESS_STEPS[min(place, len(SHARPNESS_STEPS) - 1)])


def best_sharpness(logits: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The factor on held-out logits with the least log loss, and that loss. A few rows cannot move it far from 1."""
    n_rows = weights.sum() ** 2 / (weights**2).sum()

    def loss(log_factor: float) -> float:
        log_proba = log_softmax(np.exp(log_factor) * logits, axis=1)
        return float(np.average(-(truth * log_proba).sum(axis=1), weights=weights))

    def with_prior(log_factor: float) -> float:
        return loss(log_factor) + (log_factor / SHARPNESS_SPREAD) ** 2 / 2 / n_rows

    best = minimize_scalar(with_prior, bounds=np.log(SHARPNESS_STEPS[[-1, 0]]), options={"xatol": 0.01}).x
    return float(np.exp(best)), loss(best)
