"""Measure models on the validation rows."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fewvote.data.splits.groups import duplicate_groups
from fewvote.errors import Argument, InputError
from fewvote.measures.auc import mean_auc
from fewvote.measures.numbers import neg_mean_absolute_error, neg_root_mean_squared_error, number_scorer, r2
from fewvote.measures.scoring import Scorer, confusion
from fewvote.render.formats import figure, score_title
from fewvote.rules import Mean
from fewvote.rules.base import WeightedRule
from fewvote.shrinking.report import AGREEMENT, NumberQuality, Quality
from fewvote.shrinking.result import SmallModel
from fewvote.shrinking.search.fidelity import ClassComparison, Comparison, NumberComparison, Standard
from fewvote.shrinking.search.given_rows import Rows
from fewvote.shrinking.search.original import Original
from fewvote.shrinking.search.outputs import Outputs
from fewvote.shrinking.teachers.forest import is_forest

DEFAULT_DROP = 0.005
DEFAULT_DISAGREEMENT = 0.02  # without labels; where two good models differ, each is right about as often
DEFAULT_ERROR_RISE = 0.02  # as a share of the original's error
RANDOM_DRAWS = 5


def scorer_of(scoring: Any, original: Original) -> Scorer:
    scoring = original.task.usual_scoring if scoring is None else scoring
    return number_scorer(scoring) if original.is_regressor else Scorer.of(scoring, original.classes)


class Evaluator(ABC):
    """Where the rows have no labels, the original's predictions stand in for them, and the score is agreement."""

    def __init__(self, original: Original, rows: Rows, scorer: Scorer, random_state: Any) -> None:
        self.original = original
        self.rows = rows
        self.has_labels = rows.y is not None
        self.usual_scorer = scorer_of(None, original)
        if not self.has_labels and scorer.name != self.usual_scorer.name:
            raise InputError(Argument("scoring", scorer.name), " needs labels for the validation rows.")
        self.scorer = scorer if self.has_labels else replace(self.usual_scorer, name=AGREEMENT)
        self.original_outputs = original.outputs(rows.X)
        self.y = self.original_outputs.predictions if rows.y is None else rows.y
        self.weights = rows.sample_weight
        self.groups = duplicate_groups(rows.X, self.y) if rows.groups is None else rows.groups
        self.segments = original.segments_of(rows.X)
        random = check_random_state(random_state)
        n_members = 0 if original.pool is None else len(original.pool.members)
        self._orders = [random.permutation(n_members) for _ in range(RANDOM_DRAWS)]

    @abstractmethod
    def quality(self, outputs: Outputs) -> Quality | NumberQuality: ...

    @abstractmethod
    def comparison(self, standard: Standard, outputs: Outputs, is_ample: bool) -> Comparison: ...

    @abstractmethod
    def goal(self, standard: Standard) -> tuple[str, str]:
        """In words: how near a small model must come, and what else it must keep."""

    @property
    def default_drop(self) -> float:
        return DEFAULT_DROP if self.has_labels else DEFAULT_DISAGREEMENT

    def outputs(self, model: SmallModel) -> Outputs:
        return self.original.outputs_of(model, self.rows.X)

    def standard(self, max_drop: float, forgives_noise: bool) -> Standard:
        return Standard(
            outputs=self.original_outputs,
            y=self.y,
            weights=self.weights,
            groups=self.groups,
            classes=self.original.classes,
            scorer=self.scorer,
            max_drop=max_drop,
            forgives_noise=forgives_noise,
            has_probabilities=self.original.predictor.has_probabilities,
            has_labels=self.has_labels,
            segments=self.segments,
            slices=self.original.slices_of(self.rows.X),
        )

    def score(self, scorer: Scorer, outputs: Outputs) -> float:
        return scorer(outputs.values, self.y, self.weights, votes=outputs.labels)

    def interval(self, scorer: Scorer, outputs: Outputs) -> tuple[float, float]:
        return scorer.interval(outputs.values, self.y, self.weights, self.groups, outputs.labels)

    def auc(self, outputs: Outputs) -> float | None:
        return None

    def random_score(self, model: SmallModel, scorer: Scorer, by_nodes: bool = False) -> float | None:
        """The mean score of as many members, or as many nodes of a forest's trees, chosen at random."""
        if self.original.pool is None or (by_nodes and not is_forest(self.original.pool)):
            return None
        draws = [order[: self._count_within(order, model) if by_nodes else model.n_members_] for order in self._orders]
        return float(np.mean([scorer(self._proba_of(members), self.y, self.weights) for members in draws]))

    def _count_within(self, order: np.ndarray, model: SmallModel) -> int:
        models = self.original.require_pool().models
        nodes = np.cumsum([models[i].tree_.node_count for i in order])
        return max(1, int(np.searchsorted(nodes, model.n_nodes_ or 0, side="right")))

    def _proba_of(self, members: np.ndarray) -> np.ndarray:
        pool = self.original.require_pool()
        rule = pool.default_rule()
        rule = rule if isinstance(rule, WeightedRule) else Mean()
        rule.weights = np.maximum(pool.weights[members], 1e-300)
        return rule.predict_proba(self.rows.data.profile.select(members.tolist()))


class ClassEvaluator(Evaluator):
    def quality(self, outputs: Outputs) -> Quality:
        classes = self.original.classes
        matrix = confusion(outputs.labels, self.y, len(classes), self.weights)
        with np.errstate(invalid="ignore"):
            recall = matrix.diagonal() / matrix.sum(axis=1)
            precision = matrix.diagonal() / matrix.sum(axis=0)
        quality = Quality(
            accuracy=None,
            accuracy_interval=None,
            log_loss=None,
            score=self.score(self.scorer, outputs),
            agreement=float(np.average(outputs.labels == self.original_outputs.labels, weights=self.weights)),
            recall=recall,
            confusion=matrix,
            score_interval=self.interval(self.scorer, outputs),
            auc=self.auc(outputs),
            precision=precision,
        )
        if self.has_labels:
            quality.accuracy = self.score(self.usual_scorer, outputs)
            quality.accuracy_interval = self.interval(self.usual_scorer, outputs)
            quality.log_loss = -self.score(Scorer.of("neg_log_loss", classes), outputs)
        return quality

    def auc(self, outputs: Outputs) -> float | None:
        area = mean_auc(outputs.values, self.y, self.weights) if self.has_labels else np.nan
        return None if np.isnan(area) else area

    def comparison(self, standard: Standard, outputs: Outputs, is_ample: bool) -> Comparison:
        return ClassComparison(standard, outputs, is_ample)

    def goal(self, standard: Standard) -> tuple[str, str]:
        near = f"within {standard.max_drop:g} of the original's {self.scorer.name}"
        agreeing = f"in agreement with the original on {1 - standard.max_drop:.1%} of rows"
        return near if self.has_labels else agreeing, " with its ranking and classes kept"


class NumberEvaluator(Evaluator):
    @property
    def default_drop(self) -> float:
        """An error has the target's units, so no fixed drop would suit."""
        if self.scorer.name in ("r2", AGREEMENT):
            return super().default_drop
        return DEFAULT_ERROR_RISE * abs(self.score(self.scorer, self.original_outputs))

    def quality(self, outputs: Outputs) -> NumberQuality:
        numbers = outputs.predictions
        return NumberQuality(
            score=self.score(self.scorer, outputs),
            score_interval=self.interval(self.scorer, outputs),
            rmse=-neg_root_mean_squared_error(numbers, self.y, self.weights),
            mae=-neg_mean_absolute_error(numbers, self.y, self.weights),
            r2=r2(numbers, self.y, self.weights),
            agreement=r2(numbers, self.original_outputs.predictions, self.weights),
        )

    def comparison(self, standard: Standard, outputs: Outputs, is_ample: bool) -> Comparison:
        return NumberComparison(standard, outputs, is_ample)

    def goal(self, standard: Standard) -> tuple[str, str]:
        near = f"within {figure(standard.max_drop, 2)} of the original's {score_title(self.scorer.name)}"
        agreeing = f"in agreement with the original to an R² of {1 - standard.max_drop:g}"
        return near if self.has_labels else agreeing, ""
