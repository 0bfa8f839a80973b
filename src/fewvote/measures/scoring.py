"""Scores of one model's probabilities, with their uncertainty. Greater is better."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.measures.auc import mean_auc
from fewvote.measures.confusion import f1, recall
from fewvote.measures.positive import BY_CLASS, ONE_CLASS_SCORES, positive_class
from fewvote.validation.folds import stratified_folds

Z95 = 1.959964
MIN_PROBABILITY = 1e-15
JACKKNIFE_PARTS = 20

Weights = np.ndarray | None


def confusion(labels: np.ndarray, y: np.ndarray, n_classes: int, weights: Weights) -> np.ndarray:
    cells = y.astype(np.intp) * n_classes + labels
    return np.bincount(cells, weights, n_classes**2).reshape(n_classes, n_classes)


def row_accuracy(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (proba.argmax(axis=1) == y).astype(np.float64)


def row_neg_log_loss(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(proba[np.arange(len(y)), y], MIN_PROBABILITY))


def row_neg_brier(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    return 2 * proba[np.arange(len(y)), y] - 1 - np.einsum("nk,nk->n", proba, proba)


def macro_f1(matrix: np.ndarray) -> float:
    return float(f1(matrix)[matrix.any(axis=0) | matrix.any(axis=1)].mean())


def one_class_score(name: str, code: int, proba: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    if name in BY_CLASS:
        return float(BY_CLASS[name](confusion(proba.argmax(axis=1), y, proba.shape[1], weights))[code])
    from sklearn.metrics import average_precision_score

    return average_precision_score(y == code, proba[:, code], sample_weight=weights) if code in y else np.nan


ROW_SCORES = {"accuracy": row_accuracy, "neg_log_loss": row_neg_log_loss}
CONFUSION_SCORES: dict[str, Callable[[np.ndarray], float]] = {
    "balanced_accuracy": lambda matrix: recall(matrix)[matrix.any(axis=1)].mean(),
    "f1_macro": macro_f1,
    "f1": macro_f1,  # of more than two classes
}


def effective_rows(n_rows: int, weights: Weights) -> float:
    return n_rows if weights is None else float(weights.sum() ** 2 / (weights**2).sum())


def wilson_interval(share: float, n_rows: float) -> tuple[float, float]:
    centre = share + Z95**2 / (2 * n_rows)
    half = Z95 * np.sqrt((share * (1 - share) + Z95**2 / (4 * n_rows)) / n_rows)
    scale = 1 + Z95**2 / n_rows
    return max(0.0, float((centre - half) / scale)), min(1.0, float((centre + half) / scale))


@dataclass
class Scorer:
    """A scikit-learn scorer's name or object, or a function `(y_true, proba)`, applied to stored probabilities."""

    name: str
    function: Callable[[np.ndarray, np.ndarray, Weights], float]
    by_row: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None

    @classmethod
    def of(cls, scoring: Any, classes: np.ndarray) -> "Scorer":
        if isinstance(scoring, str) and scoring in ROW_SCORES:
            return cls.of_rows(scoring, ROW_SCORES[scoring])
        if scoring in ("roc_auc", "roc_auc_ovr"):
            return cls(scoring, mean_auc)
        is_of_one = isinstance(scoring, str) and scoring.partition(":")[0] in ONE_CLASS_SCORES
        if is_of_one and (scoring != "f1" or len(classes) == 2):
            return cls(scoring, partial(one_class_score, scoring.partition(":")[0], positive_class(scoring, classes)))
        if isinstance(scoring, str) and scoring in CONFUSION_SCORES:
            of_matrix = CONFUSION_SCORES[scoring]
            n_classes = len(classes)
            return cls(
                scoring, lambda proba, y, weights: of_matrix(confusion(proba.argmax(axis=1), y, n_classes, weights))
            )
        from fewvote.measures.external_scorers import external_score, named_scorer

        if isinstance(scoring, str):
            return cls(scoring, external_score(named_scorer(scoring), classes))
        return cls(getattr(scoring, "__name__", "score"), external_score(scoring, classes))

    @classmethod
    def of_rows(cls, name: str, by_row: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> "Scorer":
        """The mean of a score for each row."""
        return cls(name, lambda proba, y, weights: np.average(by_row(proba, y), weights=weights), by_row)

    def __call__(self, proba: np.ndarray, y: np.ndarray, weights: Weights = None, rows: Any = slice(None)) -> float:
        score = float(self.function(proba[rows], y[rows], None if weights is None else weights[rows]))
        if np.isnan(score):
            raise InputError(f"The score {self.name} is NaN on these rows; there may be too few of some class.")
        return score

    def errors(self, proba: np.ndarray, y: np.ndarray, weights: Weights = None, groups: Any = None) -> np.ndarray:
        """Terms whose norm is the score's standard error. Two models' terms subtract to those of their gap.

        Rows with the same code in `groups` are not taken to be independent.
        """
        if self.by_row is not None:
            values = self.by_row(proba, y)
            shares = 1 / len(y) if weights is None else weights / weights.sum()
            terms = (values - np.average(values, weights=weights)) * shares
            return terms if groups is None else np.bincount(groups, terms)
        parts = (
            stratified_folds(y, JACKKNIFE_PARTS, 0)
            if groups is None
            else np.unique(groups, return_inverse=True)[1] % JACKKNIFE_PARTS
        )
        rest = [parts != part for part in np.unique(parts) if (parts != part).any()] or [parts >= 0]
        left_out = np.array(
            [self.function(proba[rows], y[rows], None if weights is None else weights[rows]) for rows in rest]
        )
        return np.nan_to_num(left_out - np.nanmean(left_out)) * np.sqrt(1 - 1 / len(rest))

    def interval(
        self, proba: np.ndarray, y: np.ndarray, weights: Weights = None, groups: Any = None
    ) -> tuple[float, float]:
        score = self(proba, y, weights)
        if self.name == "accuracy" and groups is None:
            return wilson_interval(score, effective_rows(len(y), weights))
        half = Z95 * float(np.linalg.norm(self.errors(proba, y, weights, groups)))
        return score - half, score + half
