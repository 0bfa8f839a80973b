"""Add members one at a time, each the best for those already chosen."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from fewvote.ensemble.pruning.base import BuiltInPruner, Choice
from fewvote.ensemble.pruning.costs import member_costs
from fewvote.ensemble.pruning.greedy_metrics import (
    GreedyMetric,
    complementariness,
    margin_distance,
    neg_auc,
    reduced_error,
)
from fewvote.ensemble.pruning.hooks import check_scores, opted_in, takes_mask
from fewvote.ensemble.pruning.selection import Selection
from fewvote.errors import InputError
from fewvote.profile import Labelled
from fewvote.runtime.progress import track
from fewvote.runtime.threads import thread_map, use_threads

MIN_THREADED_CELLS = 2**23  # below this, starting threads costs more than a step


class GreedyPruningClassifier(BuiltInPruner):
    """Take `n_estimators` steps, each adding the member with the smallest `metric`.

    `metric` is a greedy metric, its name, or a function `(i, ensemble_proba, selected_models, target)`.
    With `replace` a member may recur, and its weight is its share of the picks. With `best_step` the search is
    cut back to the step with the least loss. `costs`, a number a member or a function of one, are kept within
    `budget`. Each step's loss is left in `scores_`.
    """

    def __init__(
        self,
        n_estimators: int = 5,
        metric: Any = reduced_error,
        n_jobs: int | None = None,
        metric_options: dict[str, Any] | None = None,
        replace: bool = False,
        best_step: bool = False,
        costs: Any = None,
        budget: float | None = None,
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
        self.replace = replace
        self.best_step = best_step
        self.costs = costs
        self.budget = budget

    def chooser(self, data: Labelled, models: list[Any] | None) -> Callable[[int], Choice]:
        search = self._search(Selection(data.cached()), self._costs(data.profile.n_members, models))
        steps: list[tuple[int, float]] = []

        def choose(size: int) -> Choice:
            wanted = max(size - len(steps), 0)
            steps.extend(track(islice(search, wanted), wanted, "Adding members"))
            picks, self.scores_ = (np.array(column) for column in zip(*steps[:size], strict=True))
            picks = picks[: _first_minimum(self.scores_) + 1] if self.best_step else picks
            indices = np.array(list(dict.fromkeys(picks.tolist())))
            return indices, np.bincount(picks)[indices] / len(picks)

        return choose

    def _search(self, selection: Selection, costs: np.ndarray) -> Iterator[tuple[int, float]]:
        metric, options = GreedyMetric.resolve(self.metric, self.metric_options)
        score_all = (
            partial(metric.score_all, **options)
            if isinstance(metric, GreedyMetric)
            else _each_candidate(metric, options, selection.data)
        )
        small = prod(selection.data.profile.shape) < MIN_THREADED_CELLS
        quick = small and isinstance(metric, GreedyMetric) and metric is not neg_auc
        budget = np.inf if self.budget is None else self.budget * (1 + 1e-12)
        picked = np.zeros(selection.n_members, bool)
        while True:
            affordable = costs[picked].sum() + costs <= budget
            selection.available = np.where(picked, self.replace, affordable)
            candidates = np.flatnonzero(selection.available)
            if not len(candidates):
                return
            with use_threads(1 if quick else None):
                scores = score_all(selection)
            best = int(candidates[_first_minimum(scores[candidates])])
            selection.chosen.append(best)
            picked[best] = True
            # These two scores do not say how good the selection is, so its error does.
            loss = selection.error() if metric in (complementariness, margin_distance) else scores[best]
            yield best, loss

    def _costs(self, n_members: int, models: list[Any] | None) -> np.ndarray:
        if (self.costs is None) != (self.budget is None):
            raise InputError("costs and budget go together: give both or neither.")
        costs = np.zeros(n_members) if self.costs is None else member_costs(self.costs, n_members, models)
        if self.budget is not None and not self.budget >= costs.min():
            raise InputError(f"The budget {self.budget:g} is below the least possible, which is {costs.min():g}.")
        return costs

    def _takes_mask(self) -> bool:
        return super()._takes_mask() and takes_mask(self.metric)


def _first_minimum(scores: np.ndarray) -> int:
    """Scores that differ only by rounding are tied."""
    minimum = scores.min()
    return int(np.argmax(scores <= minimum * (1 + 1e-12 * np.sign(minimum))))


def _each_candidate(metric: Any, options: dict[str, Any], data: Labelled) -> Callable[[Selection], np.ndarray]:
    options = options | opted_in(metric, data)
    proba = data.profile.proba
    target = data.y.astype(np.intp)

    def score_all(selection: Selection) -> np.ndarray:
        def score(i: int) -> Any:
            return metric(i, proba, list(selection.chosen), target, **options) if selection.available[i] else np.inf

        return check_scores(list(thread_map(score, range(len(proba)))), metric)

    return score_all
