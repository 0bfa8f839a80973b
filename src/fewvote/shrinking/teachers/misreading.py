"""The check that a model is being asked rightly. A student of a misread model would copy the fault without a word."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from fewvote.data.dependence import trend
from fewvote.data.roles.pilot import Pilot
from fewvote.data.task import Task
from fewvote.errors import InputError
from fewvote.measures.auc import mean_auc
from fewvote.measures.scoring import confusion
from fewvote.shrinking.teachers.predictor import Predictor
from fewvote.shrinking.teachers.threshold import decision_offsets
from fewvote.text import preview

MIN_ROWS = 50
MAX_CONTRADICTED = 0.15  # of the rows; an SVC's labels and probabilities differ on a few
MIN_SKILL_SHARE = 0.25  # of a quick forest's
STANDARD_ERRORS = 4
CAUSES = (
    "It may be given other columns, units, codes or missing values than it was trained on, or its classes may be in "
    "another order. If it is really so weak, leave out the labels."
)


def check_asked_rightly(
    predictor: Predictor, X: Any, y: np.ndarray | None, features: Callable[[], np.ndarray | None]
) -> None:
    """y holds class codes or numbers. `features` gives X as numbers, if it can be."""
    outputs = predictor.outputs(X)
    if len(outputs) < MIN_ROWS:
        return
    if predictor.classes is not None:
        labels = predictor.labels(X, outputs)
        _check_labels_fit(predictor, outputs, labels)
    if y is None or not np.ptp(y):
        return
    if predictor.classes is not None:
        _check_order_of_classes(predictor, outputs.argmax(axis=1), y)
    skill = _skill(outputs, y)
    if skill < MIN_SKILL_SHARE and (numbers := features()) is not None:
        codes = Task.with_classes(predictor.classes).strata(y)
        guesses = Pilot(numbers, codes).probabilities(
            codes.max() + 1 if predictor.classes is None else outputs.shape[1]
        )
        possible = _skill(guesses @ np.arange(guesses.shape[1])[:, None] if predictor.classes is None else guesses, y)
        n_telling = len(y) - np.bincount(codes).max()
        if skill < MIN_SKILL_SHARE * possible and possible - skill > STANDARD_ERRORS / np.sqrt(n_telling):
            measure, own, forest = ("AUC", (1 + skill) / 2, (1 + possible) / 2)
            if predictor.classes is None:
                measure, own, forest = "rank correlation", skill, possible
            raise InputError(
                f"{predictor.title} scores far below what these labels allow: its {measure} is {own:.2f}, where a "
                f"quick forest reaches {forest:.2f}. {CAUSES}"
            )


def _skill(outputs: np.ndarray, y: np.ndarray) -> float:
    """0 for chance, and 1 for a perfect ranking."""
    return trend(outputs[:, 0], y * 1.0).strength if outputs.shape[1] == 1 else 2 * mean_auc(outputs, y, None) - 1


def _check_labels_fit(predictor: Predictor, proba: np.ndarray, labels: np.ndarray) -> None:
    offsets = decision_offsets(proba, labels)
    scores = proba * np.exp(0 if offsets is None else offsets)
    share = np.mean(scores[np.arange(len(labels)), labels] < scores.max(axis=1) * (1 - 1e-6))
    if share > MAX_CONTRADICTED:
        raise InputError(
            f"The labels of {predictor.title} contradict its probabilities on {share:.0%} of the rows, under any "
            f"threshold. The probabilities' columns must follow the classes {preview(predictor.classes)}."
        )


def _check_order_of_classes(predictor: Predictor, likeliest: np.ndarray, y: np.ndarray) -> None:
    """Each class counts alike, so that a model that favours a rare class does not seem to swap two."""
    matrix = confusion(likeliest, y, len(predictor.classes), None)
    counts = matrix.sum(axis=1)
    recalls = matrix / counts.clip(min=1)[:, None]
    truths, named = linear_sum_assignment(recalls, maximize=True)
    gains = recalls[truths, named] - recalls.diagonal()
    is_moved = truths != named
    if is_moved.any() and (gains[is_moved] > np.maximum(0.5, STANDARD_ERRORS / np.sqrt(counts[is_moved] + 1))).all():
        moved = truths[is_moved][0]
        true, said = (preview(predictor.classes[[code]]) for code in (moved, named[moved]))
        raise InputError(
            f"{predictor.title} says {said} on {recalls[moved, named[moved]]:.0%} of the rows of class {true}, and "
            f"mixes others up likewise. {CAUSES}"
        )
