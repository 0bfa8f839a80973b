"""Keep the members that score best alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewvote.ensemble.pruning.base import BuiltInPruner, Choice, with_equal_weights
from fewvote.ensemble.pruning.hooks import best_first, check_scores, opted_in, takes_mask
from fewvote.ensemble.pruning.rank_metrics import RankMetric, individual_error
from fewvote.profile import Labelled
from fewvote.runtime.threads import thread_map

PRIOR_ROWS = 10


class RankPruningClassifier(BuiltInPruner):
    """Keep the `n_estimators` members with the smallest `metric`, best first.

    `metric` is a rank metric, its name, or a function `(i, ensemble_proba, target, **metric_options)`.
    All members' scores are left in `scores_`.
    """

    def __init__(
        self,
        n_estimators: int = 5,
        metric: Any = individual_error,
        n_jobs: int | None = None,
        metric_options: dict[str, Any] | None = None,
        estimator: Any = None,
        rule: Any = None,
        validation_fraction: float = 0.25,
        random_state: Any = None,
    ) -> None:
        super().__init__(estimator, rule, validation_fraction, random_state)
        self.n_estimators = n_estimators
        self.metric = metric
        self.n_jobs = n_jobs
        self.metric_options = metric_options

    def chooser(self, data: Labelled, models: list[Any] | None) -> Callable[[int], Choice]:
        self.scores_ = rank_scores(data, self.metric, self.metric_options)
        order = best_first(self.scores_)
        return lambda size: with_equal_weights(order[:size])

    def _takes_mask(self) -> bool:
        return super()._takes_mask() and takes_mask(self.metric)


def rank_scores(data: Labelled, metric: Any, options: dict[str, Any] | None) -> np.ndarray:
    metric, options = RankMetric.resolve(metric, options)
    if isinstance(metric, RankMetric):
        return _shrink_toward_mean(metric.of(data, **options), data)
    options |= opted_in(metric, data)
    proba = data.profile.proba
    target = data.y.astype(np.intp)
    return check_scores(list(thread_map(lambda i: metric(i, proba, target, **options), range(len(proba)))), metric)


def _shrink_toward_mean(scores: np.ndarray, data: Labelled) -> np.ndarray:
    """Where some members have few rows, keep one lucky vote from winning."""
    own = data.own_weights()
    if own.max() <= 2 * own.min():
        return scores
    return (own * scores + PRIOR_ROWS * np.average(scores, weights=own)) / (own + PRIOR_ROWS)
