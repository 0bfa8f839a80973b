"""Whether a small model keeps what the original was for: its score, ranking, operating point and probabilities."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.measures.auc import expected_auc, mean_auc
from fewvote.measures.numbers import NumberScorer, r2
from fewvote.measures.scoring import BRIER, Scorer
from fewvote.shrinking.report import AGREEMENT, UNSURE
from fewvote.shrinking.search.class_losses import Loss, class_losses, skewed_classes
from fewvote.shrinking.search.outputs import Outputs, row_scores
from fewvote.shrinking.search.segments import Segments
from fewvote.shrinking.search.slices import Slices
from fewvote.shrinking.students.number_scale import NumberScale

CAUTION = 0.5  # standard errors added to a drop, since the smallest model to pass is often just lucky
CLEAR = 1.5  # standard errors beyond which a drop is not taken for noise
PRIOR_ROWS = 25  # with this many rows outside the commonest class, labels and agreement count alike
MIN_AUC_DROP = 0.01  # that is always allowed
MAX_BRIER_RISE = 0.15  # as a share of the original's
MIN_LOG_DROP = 0.01  # in the R² of skewed numbers' logarithms, that is always allowed
MAX_STRAYING = 0.1  # the squared distance from a regressor, as a share of its predictions' variance
BIASED = 2.5  # standard errors by which a regressor misses the mean of the truth
ROUNDING = 1e-12

AUC = Scorer("AUC", mean_auc)


@dataclass
class Standard:
    """The original's outputs on the validation rows, and how far a small model may fall short of them."""

    outputs: Outputs
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    classes: Any  # None for numbers
    scorer: Scorer
    max_drop: float
    forgives_noise: bool  # a limit that the user did not set is not worth a much larger model
    has_probabilities: bool  # a hard vote has no ranking to keep
    has_labels: bool = True  # otherwise `y` holds the original's
    segments: Segments = field(default_factory=dict)
    slices: Slices | None = None


class Comparison(ABC):
    """One small model's outputs beside the standard. Any part of the rows can be asked for a verdict."""

    def __init__(self, standard: Standard, outputs: Outputs, is_ample: bool) -> None:
        self.standard = standard
        self.outputs = outputs
        self.is_ample = is_ample
        self._errors: dict[str, float] = {}

    def failure(self, rows: np.ndarray) -> str | None:
        """The first thing that these rows show the model not to keep, or None. `rows` is a mask."""
        return next(self._failures(rows), None) if rows.sum() > 1 else "too few rows"

    def _failures(self, rows: np.ndarray) -> Iterator[str]:
        standard = self.standard
        doubt = self._standard_error(standard.scorer, rows) if self.is_ample and standard.forgives_noise else 0
        if self._drop(standard.scorer, rows) > standard.max_drop + min(doubt, standard.max_drop) + ROUNDING:
            yield standard.scorer.name
        yield from self._other_failures(rows)
        yield from (f"the rows where {title}" for title, own in standard.segments.items() if self._loses(own & rows))
        if (slices := standard.slices) is not None:
            weights = rows * (1.0 if standard.weights is None else standard.weights)
            for at in np.flatnonzero(slices.are_clearly_worse(self._row_losses, weights)):
                yield f"the rows where {slices.columns[at]} {slices.places[at]}"

    @property
    def drop(self) -> float:
        return self._drop(self.standard.scorer, np.ones(len(self.standard.y), bool))

    @cached_property
    def _row_losses(self) -> np.ndarray:
        return row_scores(self.standard.outputs, self.standard.y) - row_scores(self.outputs, self.standard.y)

    def _loses(self, segment: np.ndarray) -> bool:
        """Where the score has no value, as AUC among rows of one class, the usual one counts. So does R², whose
        variance is then that of all the rows."""
        standard = self.standard
        weights = segment * (1.0 if standard.weights is None else standard.weights)
        if not weights.any():
            return False
        drop = float(np.average(self._row_losses, weights=weights))
        if standard.scorer.name not in ("r2", AGREEMENT):
            with suppress(InputError):
                drop = self._drop(standard.scorer, segment)
        doubt = min(self._standard_error(standard.scorer, segment), standard.max_drop)
        return drop > standard.max_drop + doubt + ROUNDING or self._loses_class(segment)

    def _loses_class(self, rows: np.ndarray) -> bool:
        return False

    @abstractmethod
    def _other_failures(self, rows: np.ndarray) -> Iterator[str]:
        """What the score alone does not show."""

    def _drop(self, scorer: Scorer, rows: np.ndarray) -> float:
        truth = self.standard.y, self.standard.weights, rows
        before = self.standard.outputs
        return scorer(before.values, *truth, before.labels) - scorer(self.outputs.values, *truth, self.outputs.labels)

    def _standard_error(self, scorer: Scorer, rows: np.ndarray) -> float:
        if scorer.name not in self._errors:
            truth = self.standard.y, self.standard.weights, self.standard.groups
            before = self.standard.outputs
            after = self.outputs
            terms = scorer.errors(before.values, *truth, before.labels) - scorer.errors(
                after.values, *truth, after.labels
            )
            self._errors[scorer.name] = float(np.linalg.norm(terms))
        return self._errors[scorer.name] / np.sqrt(rows.mean())

    def _clearly_drops(self, scorer: Scorer, rows: np.ndarray, max_drop: float) -> bool:
        drop = self._drop(scorer, rows)
        return drop > max_drop + ROUNDING and drop > CLEAR * self._standard_error(scorer, rows)


class ClassComparison(Comparison):
    def _class_losses(self, rows: np.ndarray) -> list[Loss]:
        standard = self.standard
        weights = None if standard.weights is None else standard.weights[rows]
        return class_losses(
            standard.outputs[rows], self.outputs[rows], standard.y[rows], weights, 5 * standard.max_drop
        )

    def _loses_class(self, rows: np.ndarray) -> bool:
        return bool(self._class_losses(rows))

    def _other_failures(self, rows: np.ndarray) -> Iterator[str]:
        standard = self.standard
        scorer = standard.scorer
        before = standard.outputs[rows]
        after = self.outputs[rows]
        y = standard.y[rows]
        weights = None if standard.weights is None else standard.weights[rows]
        for loss in self._class_losses(rows):
            yield f"{loss.measure} of {standard.classes[loss.code]}"
        is_ranked = standard.has_probabilities and len(np.unique(y if weights is None else y[weights > 0])) > 1
        max_auc_drop = max(MIN_AUC_DROP, 2 * standard.max_drop)
        if not standard.has_labels:
            if is_ranked and self._ranking_gap > max_auc_drop:
                yield "ranking"
            return
        if is_ranked and self._clearly_drops(AUC, rows, max_auc_drop):
            yield "AUC"
        if standard.has_probabilities:
            max_rise = -MAX_BRIER_RISE * BRIER(before.values, y, weights) + 2 * standard.max_drop
            is_skewed = skewed_classes(before.values, after.values, y, weights).any()
            if is_skewed or self._clearly_drops(BRIER, rows, max_rise):
                yield "probabilities"
        if self.is_ample:
            return
        if self._likely_drop(scorer, rows, self._disagreement) > standard.max_drop + ROUNDING:
            yield f"{scorer.name}{UNSURE}"
        if standard.has_probabilities and (
            not is_ranked or self._likely_drop(AUC, rows, self._ranking_gap) > max_auc_drop
        ):
            yield f"AUC{UNSURE}"

    def _likely_drop(self, scorer: Scorer, rows: np.ndarray, without_labels: float) -> float:
        """The fewer the labels, the more this leans on how far the model strays from the original."""
        n_informative = rows.sum() - np.bincount(self.standard.y[rows]).max()
        trust = n_informative / (n_informative + PRIOR_ROWS)
        with_labels = self._drop(scorer, rows) + CAUTION * self._standard_error(scorer, rows)
        return trust * with_labels + (1 - trust) * without_labels

    @cached_property
    def _disagreement(self) -> float:
        """One row is added, since a few rows may all agree by luck."""
        differs = self.outputs.labels != self.standard.outputs.labels
        return float(np.average(differs, weights=self.standard.weights)) + 1 / len(differs)

    @cached_property
    def _ranking_gap(self) -> float:
        """The drop in AUC, were the labels drawn from the original's probabilities."""
        original = self.standard.outputs.values
        weights = self.standard.weights
        return expected_auc(original, original, weights) - expected_auc(self.outputs.values, original, weights)


class NumberComparison(Comparison):
    def _other_failures(self, rows: np.ndarray) -> Iterator[str]:
        standard = self.standard
        scorer = standard.scorer
        is_r2 = scorer.name in ("r2", AGREEMENT)  # any other score is the user's own word on what matters
        if is_r2 and self._log_r2 and self._clearly_drops(self._log_r2, rows, max(MIN_LOG_DROP, 2 * standard.max_drop)):
            yield "relative errors"
        if self.is_ample or not standard.has_labels:
            return
        if is_r2 and self._is_off_centre and self._strays:
            yield AGREEMENT
        if self._drop(scorer, rows) + CAUTION * self._standard_error(scorer, rows) > standard.max_drop + ROUNDING:
            yield f"{scorer.name}{UNSURE}"

    @cached_property
    def _log_r2(self) -> Scorer | None:
        """If the numbers are skewed, so that R² would hear only of the largest."""
        scale = NumberScale.logarithmic(self.standard.outputs.values[:, 0])
        if scale is None:
            return None
        return NumberScorer(
            "log R²", lambda values, y, weights: r2(scale.encode(values[:, 0]), scale.encode(y), weights)
        )

    @cached_property
    def _is_off_centre(self) -> bool:
        """A model of a quantile is not after the mean, so a student can beat its R² and be nothing like it.

        A student that strays from a model of the mean, and scores as well, has only left out that model's noise.
        """
        standard = self.standard
        errors = standard.outputs.values[:, 0] - standard.y
        bias = np.average(errors, weights=standard.weights)
        return bool(abs(bias) > BIASED * errors.std() / np.sqrt(len(errors)))

    @cached_property
    def _strays(self) -> bool:
        standard = self.standard
        before = standard.outputs.values
        distance = np.average((self.outputs.values - before)[:, 0] ** 2, weights=standard.weights)
        return bool(distance > max(MAX_STRAYING * before.var(), 2 * standard.max_drop * standard.y.var()))
