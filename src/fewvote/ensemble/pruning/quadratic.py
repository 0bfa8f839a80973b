"""Choose all members at once, by their own scores and those of their pairs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fewvote.ensemble.pruning.base import BuiltInPruner, Choice, with_equal_weights
from fewvote.ensemble.pruning.hooks import check_scores, opted_in, takes_mask
from fewvote.ensemble.pruning.pair_metrics import PairMetric, combined_error
from fewvote.ensemble.pruning.rank import rank_scores
from fewvote.ensemble.pruning.subsets import exact_search, objective, swap_search
from fewvote.errors import InputError
from fewvote.profile import Labelled
from fewvote.runtime.checks import look_up
from fewvote.runtime.threads import thread_map


class MIQPPruningClassifier(BuiltInPruner):
    """Keep the `n_estimators` members that minimise `(1 - alpha) q.x + alpha x'Qx`.

    q is any rank metric, and Q a pairwise metric, its name, or a function `(i, j, ensemble_proba, target)`.
    `solver="swap"` is a quick local search. `"exact"` runs HiGHS for up to `time_limit` seconds and leaves in
    `gap_` how far, relatively, `objective_` may be from the optimum.
    """

    def __init__(
        self,
        n_estimators: int = 5,
        single_metric: Any = None,
        pairwise_metric: Any = combined_error,
        alpha: float = 1,
        verbose: bool = False,
        n_jobs: int | None = None,
        single_metric_options: dict[str, Any] | None = None,
        pairwise_metric_options: dict[str, Any] | None = None,
        solver: str = "swap",
        time_limit: float = 60,
        estimator: Any = None,
        rule: Any = None,
        validation_fraction: float = 0.25,
        random_state: Any = None,
    ) -> None:
        super().__init__(estimator, rule, validation_fraction, random_state)
        self.n_estimators = n_estimators
        self.single_metric = single_metric
        self.pairwise_metric = pairwise_metric
        self.alpha = alpha
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.single_metric_options = single_metric_options
        self.pairwise_metric_options = pairwise_metric_options
        self.solver = solver
        self.time_limit = time_limit

    def chooser(self, data: Labelled, models: list[Any] | None) -> Callable[[int], Choice]:
        exact = look_up(self.solver, {"swap": False, "exact": True}, "solver")
        if not self.time_limit > 0:
            raise InputError(f"time_limit must be above 0, not {self.time_limit}.")
        matrix = self._matrix(data)

        def choose(size: int) -> Choice:
            chosen = np.arange(len(matrix))
            self.gap_ = 0.0
            if size < len(matrix):
                chosen = swap_search(matrix, size, check_random_state(self.random_state or 0))
                self.gap_ = np.nan
                if exact:
                    chosen, self.gap_ = exact_search(matrix, chosen, self.time_limit, self.verbose)
            self.objective_ = objective(matrix, chosen)
            return with_equal_weights(chosen)

        return choose

    def _matrix(self, data: Labelled) -> np.ndarray:
        if not 0 <= self.alpha <= 1:
            raise InputError(f"alpha must lie between 0 and 1, not {self.alpha}.")
        if self.single_metric is None and self.pairwise_metric is None:
            raise InputError("Give a single_metric, a pairwise_metric or both.")
        if self.single_metric is None:
            alpha = 1.0
        elif self.pairwise_metric is None:
            alpha = 0.0
        else:
            alpha = self.alpha
        matrix = alpha * self._pair_scores(data) if alpha > 0 else np.zeros((data.profile.n_members,) * 2)
        if alpha < 1:
            matrix += np.diag((1 - alpha) * rank_scores(data, self.single_metric, self.single_metric_options))
        if not np.isfinite(matrix).all():
            raise InputError("A metric returned infinity; the scores must be finite to be added up.")
        return (matrix + matrix.T) / 2

    def _pair_scores(self, data: Labelled) -> np.ndarray:
        metric, options = PairMetric.resolve(self.pairwise_metric, self.pairwise_metric_options)
        if isinstance(metric, PairMetric):
            return metric.score_all(data, **options)
        options = options | opted_in(metric, data)
        proba = data.profile.proba
        target = data.y.astype(np.intp)
        members = range(len(proba))

        def row(i: int) -> np.ndarray:
            return check_scores([metric(i, j, proba, target, **options) for j in members], metric)

        return np.array(list(thread_map(row, members)))

    def _takes_mask(self) -> bool:
        return super()._takes_mask() and takes_mask(self.single_metric) and takes_mask(self.pairwise_metric)
