"""Measure probabilities on the validation rows."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fewvote.jobs.shrinking.fidelity import Standard
from fewvote.jobs.shrinking.original import Original, Rows
from fewvote.measures.auc import mean_auc
from fewvote.measures.scoring import Scorer, confusion
from fewvote.report.shrink import Quality
from fewvote.results.small import SmallModel
from fewvote.rules import Mean
from fewvote.rules.base import WeightedRule
from fewvote.validation.groups import duplicate_groups

RANDOM_DRAWS = 5


class Evaluator:
    def __init__(self, original: Original, rows: Rows, scorer: Scorer, random_state: Any) -> None:
        self.original = original
        self.rows = rows
        self.scorer = scorer
        self.truth = rows.data.y, rows.data.sample_weight
        self.groups = duplicate_groups(rows.X, rows.data.y) if rows.groups is None else rows.groups
        self.accuracy = Scorer.of("accuracy", original.pool.classes)
        self.original_proba = original.predict_proba(rows.X)
        random = check_random_state(random_state)
        self._orders = [random.permutation(original.n_members_) for _ in range(RANDOM_DRAWS)]

    def standard(self, max_drop: float, forgives_noise: bool) -> Standard:
        pool = self.original.pool
        return Standard(
            proba=self.original_proba,
            y=self.rows.data.y,
            weights=self.rows.data.sample_weight,
            groups=self.groups,
            classes=pool.classes,
            scorer=self.scorer,
            max_drop=max_drop,
            forgives_noise=forgives_noise,
            has_probabilities=hasattr(self.original.model, "predict_proba") or (pool.parent is None and not pool.hard),
        )

    def quality(self, proba: np.ndarray) -> Quality:
        y, weights = self.truth
        labels = proba.argmax(axis=1)
        matrix = confusion(labels, y, proba.shape[1], weights)
        with np.errstate(invalid="ignore"):
            recall = matrix.diagonal() / matrix.sum(axis=1)
            precision = matrix.diagonal() / matrix.sum(axis=0)
        return Quality(
            accuracy=self.accuracy(proba, y, weights),
            accuracy_interval=self.interval(self.accuracy, proba),
            log_loss=-Scorer.of("neg_log_loss", self.original.pool.classes)(proba, y, weights),
            score=self.scorer(proba, y, weights),
            agreement=float(np.average(labels == self.original_proba.argmax(axis=1), weights=weights)),
            recall=recall,
            confusion=matrix,
            score_interval=self.interval(self.scorer, proba),
            auc=self.auc(proba),
            precision=precision,
        )

    def auc(self, proba: np.ndarray) -> float | None:
        area = mean_auc(proba, *self.truth)
        return None if np.isnan(area) else area

    def interval(self, scorer: Scorer, proba: np.ndarray) -> tuple[float, float]:
        return scorer.interval(proba, *self.truth, self.groups)

    def random_score(self, model: SmallModel, scorer: Scorer, by_nodes: bool = False) -> float:
        """The mean score of as many members, or as many nodes of whole trees, chosen at random."""
        draws = [order[: self._count_within(order, model) if by_nodes else model.n_members_] for order in self._orders]
        return float(np.mean([scorer(self._proba_of(members), *self.truth) for members in draws]))

    def _count_within(self, order: np.ndarray, model: SmallModel) -> int:
        models = self.original.pool.models
        nodes = np.cumsum([models[i].tree_.node_count for i in order])
        return max(1, int(np.searchsorted(nodes, model.n_nodes_ or 0, side="right")))

    def _proba_of(self, members: np.ndarray) -> np.ndarray:
        pool = self.original.pool
        rule = pool.default_rule()
        rule = rule if isinstance(rule, WeightedRule) else Mean()
        rule.weights = np.maximum(pool.weights[members], 1e-300)
        return rule.predict_proba(self.rows.data.profile.select(members.tolist()))
