"""Scores of one model's probabilities, with their uncertainty. Greater is better."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import stdtrit

from fewvote.data.splits.folds import stratified_folds
from fewvote.errors import InputError
from fewvote.measures.auc import mean_auc
from fewvote.measures.label_scores import ANY_CLASSES, GRADE_SCORES, MatrixScore, matrix_score
from fewvote.measures.positive import positive_class

Z95 = 1.959964
MIN_PROBABILITY = 1e-15
JACKKNIFE_PARTS = 20
FEW_GROUPS = 60  # with more, Student's t is as good as normal
MAX_STACKED_CLASSES = 100  # beyond this, a stack of confusion matrices is larger than the rows

Weights = np.ndarray | None
Votes = np.ndarray | None


def confusion(labels: np.ndarray, y: np.ndarray, n_classes: int, weights: Weights) -> np.ndarray:
    return confusion_by_part(labels, y, n_classes, weights, parts=0, n_parts=1)[0]


def confusion_by_part(
    labels: np.ndarray, y: np.ndarray, n_classes: int, weights: Weights, parts: Any, n_parts: int
) -> np.ndarray:
    cells = (parts * n_classes + y.astype(np.intp)) * n_classes + labels
    return np.bincount(cells, weights, n_parts * n_classes**2).reshape(n_parts, n_classes, n_classes)


def row_accuracy(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (proba.argmax(axis=1) == y).astype(np.float64)


def row_neg_log_loss(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(proba[np.arange(len(y)), y], MIN_PROBABILITY))


def row_neg_brier(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    return 2 * proba[np.arange(len(y)), y] - 1 - np.einsum("nk,nk->n", proba, proba)


def average_precision(code: int, proba: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    from sklearn.metrics import average_precision_score

    return average_precision_score(y == code, proba[:, code], sample_weight=weights) if code in y else np.nan


ROW_SCORES = {"accuracy": row_accuracy, "neg_log_loss": row_neg_log_loss}
SHARES = ("accuracy", "balanced_accuracy", "roc_auc", "f1", "precision", "recall", "average_precision")
AT_MOST_ONE = ("matthews_corrcoef", "cohen_kappa", "quadratic_kappa", "r2", "agreement")
ALIASES = {
    "auc": "roc_auc",
    "log_loss": "neg_log_loss",
    "mcc": "matthews_corrcoef",
    "kappa": "cohen_kappa",
    "qwk": "quadratic_kappa",
    "quadratic_weighted_kappa": "quadratic_kappa",
    "mae": "neg_mean_absolute_error",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
    "rmsle": "neg_root_mean_squared_log_error",
}


def full_name(scoring: Any) -> str:
    """Empty for a function or a scorer object."""
    return ALIASES.get(scoring, scoring) if isinstance(scoring, str) else ""


def _confusion_score(of_matrix: MatrixScore, proba: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    return float(of_matrix(confusion(proba.argmax(axis=1), y, proba.shape[1], weights)))


def _score_of_votes(
    function: Callable[..., float], proba: np.ndarray, y: np.ndarray, weights: Weights, votes: np.ndarray
) -> float:
    one_hot = votes[:, None] == np.arange(proba.shape[1])
    return function(one_hot, y, weights)


def _jackknife_parts(y: np.ndarray, groups: Any) -> np.ndarray:
    """Numbered from 0, with none empty."""
    if groups is not None:
        return np.unique(groups, return_inverse=True)[1] % JACKKNIFE_PARTS
    return stratified_folds(y, min(JACKKNIFE_PARTS, len(y)), 0).astype(np.intp)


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
    with_votes: Callable[[np.ndarray, np.ndarray, Weights, np.ndarray], float] | None = None  # if it may read labels
    of_matrix: MatrixScore | None = None  # if the confusion matrix decides it
    why_nan: ClassVar[str] = "there may be too few of some class"

    @classmethod
    def of(cls, scoring: Any, classes: np.ndarray) -> "Scorer":
        name = full_name(scoring)
        if of_matrix := matrix_score(name, classes):
            return cls.of_confusion(name, of_matrix)
        if name in ROW_SCORES:
            return cls.of_rows(name, ROW_SCORES[name])
        if name in ("roc_auc", "roc_auc_ovr"):
            return cls(name, mean_auc)
        if name.partition(":")[0] == "average_precision":
            return cls(name, partial(average_precision, positive_class(name, classes)))
        return cls._external(name or scoring, classes)

    @classmethod
    def of_confusion(cls, name: str, of_matrix: MatrixScore) -> "Scorer":
        is_by_row = name in ROW_SCORES
        scorer = cls.of_rows(name, ROW_SCORES[name]) if is_by_row else cls(name, partial(_confusion_score, of_matrix))
        scorer.with_votes = partial(_score_of_votes, scorer.function)
        scorer.of_matrix = of_matrix
        return scorer

    @classmethod
    def _external(cls, scoring: Any, classes: np.ndarray) -> "Scorer":
        from fewvote.measures.external_scorers import external_score, named_scorer

        is_named = isinstance(scoring, str)
        name = scoring if is_named else getattr(scoring, "__name__", "score")
        own_names = [*ANY_CLASSES, *GRADE_SCORES, *ALIASES]
        score = external_score(named_scorer(scoring, own_names) if is_named else scoring, classes)
        return cls(name, score, with_votes=score)

    @classmethod
    def of_rows(cls, name: str, by_row: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> "Scorer":
        """The mean of a score for each row."""
        return cls(name, lambda proba, y, weights: np.average(by_row(proba, y), weights=weights), by_row)

    @property
    def bounds(self) -> tuple[float, float]:
        """The worst and the best that it can be, as far as its name tells."""
        if self.name.startswith(SHARES):
            return 0.0, 1.0
        return -np.inf, 0.0 if self.name.startswith("neg_") else 1.0 if self.name in AT_MOST_ONE else np.inf

    def __call__(
        self,
        proba: np.ndarray,
        y: np.ndarray,
        weights: Weights = None,
        rows: Any = slice(None),
        votes: np.ndarray | None = None,
    ) -> float:
        """A score of labels takes the model's `votes`, if given, in place of its likeliest classes."""
        score = self._score(proba, y, weights, rows, votes)
        if np.isnan(score):
            raise InputError(f"The score {self.name} is NaN on these rows; {self.why_nan}.")
        return score

    def _score(self, proba: np.ndarray, y: np.ndarray, weights: Weights, rows: Any, votes: Votes) -> float:
        weights = None if weights is None else weights[rows]
        if votes is None or self.with_votes is None:
            return float(self.function(proba[rows], y[rows], weights))
        return float(self.with_votes(proba[rows], y[rows], weights, votes[rows]))

    def errors(
        self, proba: np.ndarray, y: np.ndarray, weights: Weights = None, groups: Any = None, votes: Votes = None
    ) -> np.ndarray:
        """Terms whose norm is the score's standard error. Two models' terms subtract to those of their gap.

        Rows with the same code in `groups` are not taken to be independent.
        """
        if self.by_row is not None:
            if votes is not None and self.with_votes is not None:
                proba = votes[:, None] == np.arange(proba.shape[1])
            values = self.by_row(proba, y)
            shares = 1 / len(y) if weights is None else weights / weights.sum()
            terms = (values - np.average(values, weights=weights)) * shares
            return terms if groups is None else np.bincount(groups, terms)
        parts = _jackknife_parts(self._strata(y), groups)
        if self.of_matrix is not None and proba.shape[1] <= MAX_STACKED_CLASSES:
            labels = proba.argmax(axis=1) if votes is None else votes
            by_part = confusion_by_part(labels, y, proba.shape[1], weights, parts, parts.max() + 1)
            left_out = self.of_matrix((by_part.sum(axis=0) - by_part).clip(min=0))
        else:
            rest = [parts != part for part in range(parts.max() + 1)] if parts.any() else [parts == 0]
            left_out = np.array([self._score(proba, y, weights, rows, votes) for rows in rest])
        return np.nan_to_num(left_out - np.nanmean(left_out)) * np.sqrt(1 - 1 / len(left_out))

    def _strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def interval(
        self, proba: np.ndarray, y: np.ndarray, weights: Weights = None, groups: Any = None, votes: Votes = None
    ) -> tuple[float, float]:
        score = self(proba, y, weights, votes=votes)
        if self.by_row is row_accuracy and groups is None:
            return wilson_interval(score, effective_rows(len(y), weights))
        half = Z95 * float(np.linalg.norm(self.errors(proba, y, weights, groups, votes)))
        if groups is not None and (n_groups := len(np.unique(groups))) < FEW_GROUPS:  # they may agree by luck
            freedom = max(n_groups - 1, 1)
            half = half * float(stdtrit(freedom, 0.975)) / Z95 * (n_groups / freedom) ** 0.5
            half = max(half, Z95 * float(np.linalg.norm(self.errors(proba, y, weights, None, votes))))
        return max(score - half, self.bounds[0]), min(score + half, self.bounds[1])


BRIER = Scorer.of_rows("Brier score", row_neg_brier)
