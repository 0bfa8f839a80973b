"""Choose how early to stop from out-of-fold rows, and score that choice on rows that played no part in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np

from fewvote.jobs.blending.recipe import Recipe
from fewvote.jobs.blending.tuning import scored_outputs
from fewvote.jobs.stopping.fitting import Choices, Goal, Guesses, Whole, fit_cascade, rehearse
from fewvote.jobs.stopping.thresholds import Results, budgets_for
from fewvote.measures.scoring import Scorer
from fewvote.profile import DecisionProfile, Labelled
from fewvote.rules.cascade import Cascade
from fewvote.rules.decisions import LIKELIEST, Decision
from fewvote.runtime.progress import track
from fewvote.runtime.threads import one_blas_thread, thread_map
from fewvote.validation.cross_fitting import cross_fitted

DEFAULT_DROP = 0.002
WORTH_ONE_ERROR = 0.25  # a saving of this share of the cost may add one standard error to a limit that nobody set
MAX_DEFAULT_DROP = 0.01  # however large that error is, as with few rows or a rare class
CLEAR = 1.5  # standard errors by which a measured drop overrules the fitted one
MIN_COVERAGE = 0.5  # of the rows, by an average member; with less, all stages share one pool and one threshold
MAX_FITTED_ROWS = 10_000
SCORES_IN_REGRETS = ("accuracy", "neg_log_loss")  # their drops have the unit of the regret
SLOPE_SPREAD = 0.25
SLOPE_STRIDE = 4  # the slope is fitted to every fourth policy

Decided = tuple[Recipe, Decision | None]


@dataclass
class Rehearsal:
    """A cascade's policies on the rows of one fold, which it has not seen."""

    decision: Decision | None
    guesses: Guesses
    results: Results
    own_costs: np.ndarray  # of each policy, on the rows that it was fitted to
    prefix_costs: np.ndarray  # of an average row

    def outputs(self, stops: np.ndarray | int) -> np.ndarray:
        return scored_outputs(self.decision, self.guesses.at(stops))


class Stopping:
    """`by_fold` holds the whole blend that was chosen and fitted without each fold."""

    def __init__(
        self,
        data: Labelled,
        scorer: Scorer,
        goal: Goal,
        by_fold: list[Decided],
        folds: np.ndarray,
        groups: np.ndarray | None,
    ) -> None:
        self.data = data
        self.scorer = scorer
        self.goal = goal
        self.folds = folds
        self.groups = groups
        mask = data.profile.mask
        self.is_sparse = mask is not None and bool(mask.mean() < MIN_COVERAGE)
        self.row_costs = goal.costs * data.own_weights() / data.total_weight  # of each member, on an average row
        self._budgets = budgets_for(goal.costs, self.row_costs.sum())
        self._fold_weights = np.bincount(folds, data.weights)
        self._places = np.argsort(folds, kind="stable").argsort()
        with one_blas_thread():
            rehearsals = thread_map(lambda fold: self._rehearse(fold, by_fold[fold]), range(len(by_fold)))
            self.rehearsals = list(track(rehearsals, len(by_fold), "Trying early stops"))
        self.never = len(self._budgets) - 1
        self.outputs = lru_cache(maxsize=4)(self._outputs)

    def fit(self, rows: np.ndarray, decided: Decided) -> Choices:
        if len(rows) > MAX_FITTED_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(rows, MAX_FITTED_ROWS, replace=False))
        data = self.data.take(rows)
        return fit_cascade(data, _whole(decided, data.profile), self.goal, self._budgets, self.is_sparse)

    def final(self, decided: Decided, policy: int) -> tuple[Cascade, float]:
        """Also what it will cost. Its own rows look surer than new ones, and the folds show by how much."""
        with one_blas_thread():
            choices = self.fit(np.arange(len(self.folds)), decided)
        excesses = [one.results.costs[policy] - one.own_costs[policy] for one in self.rehearsals]
        cost = choices.own_costs[policy] + max(np.average(excesses, weights=self._fold_weights), 0)
        cascade = replace(choices.cascade, thresholds=choices.policies[policy])
        return cascade, float(min(cost, self.row_costs[cascade.order].sum()))

    def costs_and_regrets(self, rows: np.ndarray) -> np.ndarray:
        """Of each policy, for an average row. The rows are those of some folds."""
        folds = np.unique(self.folds[rows])
        results = [self.rehearsals[fold].results for fold in folds]
        return np.average([(one.costs, one.regrets) for one in results], axis=0, weights=self._fold_weights[folds])

    def score(self, outputs: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        return self.scorer(outputs, self.data.y, self.data.sample_weight, rows)

    def cross_fitted(self, max_drop: float | None) -> np.ndarray:
        """Each row's outputs, under the policy that the other folds chose."""
        return cross_fitted(self.folds, lambda rows: self.outputs(self.choose(rows, max_drop)))

    def choose(self, rows: np.ndarray, max_drop: float | None) -> int:
        """The cheapest policy within the limit.

        A drop of 0.002 is a handful of rows, too few to count. So it is taken as a multiple of the regret, which is
        smooth; the hasty policies, whose drops are large, show which multiple.
        """
        limit = DEFAULT_DROP if max_drop is None else max_drop
        costs, regrets = self.costs_and_regrets(rows)
        if not regrets.any():
            return int(costs.argmin())
        whole_score = self.score(self.outputs(self.never), rows)
        whole_errors = self._errors(self.never, rows)

        @cache
        def drop(policy: int) -> float:
            return whole_score - self.score(self.outputs(policy), rows)

        @cache
        def error(policy: int) -> float:
            return float(np.linalg.norm(whole_errors - self._errors(policy, rows)))

        hastiest = int(regrets.argmax())
        shown = np.unique(regrets, return_index=True)[1][::-SLOPE_STRIDE].tolist()
        slope = self._likely_slope(sum(map(drop, shown)) / regrets[shown].sum(), error(hastiest) / regrets[hastiest])

        # As in conformal risk control, one more row is taken to change: few rows cannot vouch for a small drop.
        one_change = regrets[hastiest] / max(self._n_changed(hastiest, rows), 1)
        expected = slope * (regrets + one_change * _savings(costs, self.never))

        def room(forgiven: float) -> float:
            return limit + min(forgiven, MAX_DEFAULT_DROP - DEFAULT_DROP)

        def cheapest(forgiven: np.ndarray) -> int:
            for policy in np.lexsort((regrets, costs)).tolist():
                if expected[policy] <= room(forgiven[policy] * error(hastiest)):
                    allowed = room(forgiven[policy] * error(policy))
                    if expected[policy] <= allowed and drop(policy) <= allowed + CLEAR * error(policy):
                        return policy
            return self.never

        strict = cheapest(forgiven=np.zeros(len(costs)))
        if max_drop is not None or self.goal.keeps == "agreement":
            return strict
        return cheapest(forgiven=(_savings(costs, strict) / WORTH_ONE_ERROR).clip(max=1))

    def _likely_slope(self, measured: float, error: float) -> float:
        if self.scorer.name in SCORES_IN_REGRETS:  # 1, if the whole blend is calibrated
            measured += (1 - measured) * error**2 / (error**2 + SLOPE_SPREAD**2)
        else:  # nothing else says what it is, and too small a one loses more than too large a one saves
            measured += error
        return max(measured, error)  # a drop that is lost in the noise may still be there

    def _n_changed(self, policy: int, rows: np.ndarray) -> int:
        return int((self.outputs(policy).argmax(axis=1) != self.outputs(self.never).argmax(axis=1))[rows].sum())

    def prefixes(self) -> list[tuple[float, float]]:
        """The cost and score of always asking the first few members."""
        n_stages = min(len(rehearsal.prefix_costs) for rehearsal in self.rehearsals)

        def point(stage: int) -> tuple[float, float]:
            cost = np.mean([rehearsal.prefix_costs[stage] for rehearsal in self.rehearsals])
            outputs = self._joined(lambda rehearsal: rehearsal.outputs(stage))
            return float(cost), self.score(outputs)

        return [point(size - 1) for size in np.unique(np.geomspace(1, n_stages, 24).round().astype(np.intp))]

    def _rehearse(self, fold: int, decided: Decided) -> Rehearsal:
        choices = self.fit(np.flatnonzero(self.folds != fold), decided)
        held = self.data.take(np.flatnonzero(self.folds == fold))
        stages, guesses = rehearse(choices.cascade, held.profile.as_block(), _whole(decided, held.profile), self.goal)
        return Rehearsal(
            decision=decided[1],
            guesses=guesses,
            results=stages.follow(choices.policies, held.weights),
            own_costs=choices.own_costs,
            prefix_costs=np.average(stages.costs, axis=1, weights=held.weights).cumsum(),
        )

    def _joined(self, part_of: Callable[[Rehearsal], np.ndarray]) -> np.ndarray:
        return np.concatenate([part_of(rehearsal) for rehearsal in self.rehearsals]).take(self._places, axis=0)

    def _outputs(self, policy: int) -> np.ndarray:
        return self._joined(lambda rehearsal: rehearsal.outputs(rehearsal.results.stops[policy]))

    def _errors(self, policy: int, rows: np.ndarray) -> np.ndarray:
        weights = None if self.data.sample_weight is None else self.data.sample_weight[rows]
        groups = None if self.groups is None else self.groups[rows]
        return self.scorer.errors(self.outputs(policy)[rows], self.data.y[rows], weights, groups)


def _savings(costs: np.ndarray, policy: int) -> np.ndarray:
    """As shares of that policy's cost."""
    return (costs[policy] - costs).clip(min=0) / (costs[policy] or 1)


def _whole(decided: Decided, profile: DecisionProfile) -> Whole:
    recipe, decision = decided
    return Whole(recipe.members, decision or LIKELIEST, recipe.predict_proba(profile))
