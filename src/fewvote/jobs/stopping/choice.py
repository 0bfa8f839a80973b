"""Choose how early to stop from out-of-fold rows, and score that choice on rows that played no part in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np

from fewvote.jobs.blending.recipe import Recipe
from fewvote.jobs.blending.tuning import scored_outputs
from fewvote.jobs.stopping.fitting import Goal, Whole, fit_cascade, rehearse
from fewvote.measures.scoring import Scorer
from fewvote.profile import DecisionProfile, Labelled
from fewvote.rules.cascade import Cascade
from fewvote.rules.decisions import LIKELIEST, Decision
from fewvote.runtime.progress import track
from fewvote.runtime.threads import one_blas_thread, thread_map
from fewvote.validation.cross_fitting import cross_fitted

DEFAULT_DROP = 0.002
WORTH_ONE_ERROR = 0.25  # a saving of this share of the cost may add one standard error to a limit that nobody set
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
    guesses: np.ndarray  # after each stage, and then the whole blend's
    stops: np.ndarray  # policies by rows, as are the next two
    costs: np.ndarray
    regrets: np.ndarray
    prefix_costs: np.ndarray  # of an average row

    def outputs(self, stops: np.ndarray) -> np.ndarray:
        return scored_outputs(self.decision, self.guesses[stops, np.arange(len(stops))])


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
        self._places = np.argsort(folds, kind="stable").argsort()
        with one_blas_thread():
            rehearsals = thread_map(lambda fold: self._rehearse(fold, by_fold[fold]), range(len(by_fold)))
            self.rehearsals = list(track(rehearsals, len(by_fold), "Trying early stops"))
        self.costs = self._joined(lambda rehearsal: rehearsal.costs.T).T
        self.regrets = self._joined(lambda rehearsal: rehearsal.regrets.T).T
        self.never = len(self.costs) - 1
        self.outputs = lru_cache(maxsize=4)(self._outputs)

    def fit(self, rows: np.ndarray, decided: Decided) -> tuple[Cascade, np.ndarray]:
        if len(rows) > MAX_FITTED_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(rows, MAX_FITTED_ROWS, replace=False))
        data = self.data.take(rows)
        return fit_cascade(
            data.profile.as_block(), data.weights, _whole(decided, data.profile), self.goal, self.is_sparse
        )

    def final(self, decided: Decided, policy: int) -> Cascade:
        with one_blas_thread():
            cascade, policies = self.fit(np.arange(len(self.folds)), decided)
        return replace(cascade, thresholds=policies[policy])

    def mean(self, per_row: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.average(per_row[..., rows], axis=-1, weights=self.data.weights[rows])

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
        costs = self.mean(self.costs, rows)
        regrets = self.mean(self.regrets, rows)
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

        def cheapest(forgiven: np.ndarray) -> int:
            for policy in np.argsort(costs, kind="stable").tolist():
                if slope * regrets[policy] <= limit + forgiven[policy] * error(hastiest):
                    room = limit + forgiven[policy] * error(policy)
                    if slope * regrets[policy] <= room and drop(policy) <= room + CLEAR * error(policy):
                        return policy
            return self.never

        strict = cheapest(forgiven=np.zeros(len(costs)))
        if max_drop is not None or self.goal.keeps == "agreement" or not costs[strict]:
            return strict
        savings = 1 - costs / costs[strict]
        return cheapest(forgiven=np.clip(savings / WORTH_ONE_ERROR, 0, 1))

    def _likely_slope(self, measured: float, error: float) -> float:
        if self.scorer.name in SCORES_IN_REGRETS:  # 1, if the whole blend is calibrated
            measured += (1 - measured) * error**2 / (error**2 + SLOPE_SPREAD**2)
        return max(measured, error)  # a drop that is lost in the noise may still be there

    def prefixes(self) -> list[tuple[float, float]]:
        """The cost and score of always asking the first few members."""
        n_stages = min(len(rehearsal.prefix_costs) for rehearsal in self.rehearsals)

        def point(stage: int) -> tuple[float, float]:
            cost = np.mean([rehearsal.prefix_costs[stage] for rehearsal in self.rehearsals])
            outputs = self._joined(lambda rehearsal: scored_outputs(rehearsal.decision, rehearsal.guesses[stage]))
            return float(cost), self.score(outputs)

        return [point(size - 1) for size in np.unique(np.geomspace(1, n_stages, 24).round().astype(np.intp))]

    def _rehearse(self, fold: int, decided: Decided) -> Rehearsal:
        cascade, policies = self.fit(np.flatnonzero(self.folds != fold), decided)
        held = self.data.take(np.flatnonzero(self.folds == fold))
        stages, guesses = rehearse(cascade, held.profile.as_block(), _whole(decided, held.profile), self.goal)
        stops = np.array([stages.stops(thresholds) for thresholds in policies])
        spent = stages.costs.cumsum(axis=0)
        return Rehearsal(
            decision=decided[1],
            guesses=guesses,
            stops=stops,
            costs=np.take_along_axis(spent, stops.clip(max=len(spent) - 1), axis=0),
            regrets=np.take_along_axis(np.pad(stages.regrets, ((0, 1), (0, 0))), stops, axis=0),
            prefix_costs=np.average(spent, axis=1, weights=held.weights),
        )

    def _joined(self, part_of: Callable[[Rehearsal], np.ndarray]) -> np.ndarray:
        return np.concatenate([part_of(rehearsal) for rehearsal in self.rehearsals]).take(self._places, axis=0)

    def _outputs(self, policy: int) -> np.ndarray:
        return self._joined(lambda rehearsal: rehearsal.outputs(rehearsal.stops[policy]))

    def _errors(self, policy: int, rows: np.ndarray) -> np.ndarray:
        weights = None if self.data.sample_weight is None else self.data.sample_weight[rows]
        groups = None if self.groups is None else self.groups[rows]
        return self.scorer.errors(self.outputs(policy)[rows], self.data.y[rows], weights, groups)


def _whole(decided: Decided, profile: DecisionProfile) -> Whole:
    recipe, decision = decided
    return Whole(recipe.members, decision or LIKELIEST, recipe.predict_proba(profile))
