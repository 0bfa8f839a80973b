"""The figures in the report of `shrink`."""

import pickle
from contextlib import suppress
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fewvote.jobs.shrinking.original import Original, Rows
from fewvote.measures.scoring import Scorer, confusion
from fewvote.models.small import SmallModel
from fewvote.pool.rows import take_rows
from fewvote.report.shrink import CurvePoint, Quality, Summary
from fewvote.rules import Mean
from fewvote.rules.base import WeightedRule

TIMED_ROWS = 2000
RANDOM_DRAWS = 5


def summary(model: Any, X: Any) -> Summary:
    """`model` is the original or a small one."""
    X = take_rows(X, slice(0, TIMED_ROWS))
    seconds = []
    for _ in range(2):  # the first call may load a kernel
        start = perf_counter()
        n_rows = len(model.predict_proba(X))
        seconds.append(perf_counter() - start)
    n_bytes = None
    with suppress(pickle.PicklingError, AttributeError, TypeError):  # members that hold a lambda have no size
        n_bytes = model.n_bytes_
    return Summary(model.n_members_, model.n_nodes_, n_bytes, 1e6 * min(seconds) / n_rows)


class Gauge:
    """Measures probabilities on the validation rows."""

    def __init__(self, original: Original, rows: Rows, scorer: Scorer, random_state: Any) -> None:
        self.original, self.rows, self.scorer = original, rows, scorer
        self.truth = rows.data.y, rows.data.sample_weight
        self.accuracy = Scorer.of("accuracy", original.pool.classes)
        self.original_proba = original.predict_proba(rows.X)
        random = check_random_state(random_state)
        self._orders = [random.permutation(original.n_members_) for _ in range(RANDOM_DRAWS)]

    def quality(self, proba: np.ndarray) -> Quality:
        (y, weights), labels = self.truth, proba.argmax(axis=1)
        matrix = confusion(labels, y, proba.shape[1], weights)
        with np.errstate(invalid="ignore"):
            recall = matrix.diagonal() / matrix.sum(axis=1)
        return Quality(
            self.accuracy(proba, y, weights),
            self.accuracy.interval(proba, y, weights),
            -Scorer.of("neg_log_loss", self.original.pool.classes)(proba, y, weights),
            self.scorer(proba, y, weights),
            float(np.average(labels == self.original_proba.argmax(axis=1), weights=weights)),
            recall,
            matrix,
        )

    def point(self, model: SmallModel, proba: np.ndarray, by_nodes: bool = False) -> CurvePoint:
        score, interval = self.scorer(proba, *self.truth), self.scorer.interval(proba, *self.truth)
        return CurvePoint(
            model.n_members_, model.n_nodes_, score, interval, self.random_score(model, self.scorer, by_nodes)
        )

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
