"""Choose how early to stop from out-of-fold rows, and score that choice on rows that played no part in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np

from fewvote.blending.search.deferring import answers_of, promise
from fewvote.blending.search.recipe import Recipe
from fewvote.blending.search.stopping.fitting import Choices, Goal, Guesses, Whole, fit_cascade, rehearse
from fewvote.blending.search.stopping.limit import DEFAULT_DROP, Trial
from fewvote.blending.search.stopping.thresholds import Results, budgets_for
from fewvote.blending.search.tuning import scored_outputs
from fewvote.data.splits.cross_fitting import cross_fitted
from fewvote.measures.scoring import Scorer
from fewvote.profile import DecisionProfile, Labelled
from fewvote.rules.cascade import Cascade
from fewvote.rules.decisions import LIKELIEST, Decision
from fewvote.runtime.progress import track
from fewvote.runtime.sampling import seeded_rows
from fewvote.runtime.threads import one_blas_thread, thread_map

MIN_COVERAGE = 0.5  # of the rows, by an average member; with less, all stages share one pool and one threshold
MAX_COST_SHARE = 0.98  # of the whole blend's cost
MIN_ANSWERED_SHARE = 0.95  # of the rows that the whole blend would not defer
MAX_FITTED_ROWS = 10_000
SCORES_IN_REGRETS = ("accuracy", "neg_log_loss")  # their drops have the unit of the regret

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
        self._whole_cost = np.mean([goal.costs[recipe.members].sum() for recipe, _ in by_fold])
        self._budgets = budgets_for(goal.costs, goal.costs.sum())
        self._fold_weights = np.bincount(folds, data.weights)
        self._places = np.argsort(folds, kind="stable").argsort()
        with one_blas_thread():
            rehearsals = thread_map(lambda fold: self._rehearse(fold, by_fold[fold]), range(len(by_fold)))
            self.rehearsals = list(track(rehearsals, len(by_fold), "Trying early stops"))
        self.never = len(self._budgets) - 1
        self.outputs = lru_cache(maxsize=4)(self._outputs)

    def fit(self, rows: np.ndarray, decided: Decided) -> Choices:
        data = self.data.take(rows[seeded_rows(len(rows), MAX_FITTED_ROWS)])
        return fit_cascade(data, _whole(decided, data.profile), self.goal, self._budgets, self.is_sparse)

    def final(self, decided: Decided, policy: int) -> tuple[Cascade, float]:
        """Also what it will cost. Its own rows look surer than new ones, and the folds show by how much."""
        members = decided[0].members
        whole = replace(Cascade.without_stops(len(members), self.data.profile.n_classes), order=members)
        whole_cost = float(self.goal.costs[members].sum())
        if policy == self.never:
            return whole, whole_cost
        with one_blas_thread():
            choices = self.fit(np.arange(len(self.folds)), decided)
        excesses = [one.results.costs[policy] - one.own_costs[policy] for one in self.rehearsals]
        fitted_share = 1 - 1 / len(excesses)  # the excess shrinks with the rows
        cost = choices.own_costs[policy] + fitted_share * max(np.average(excesses, weights=self._fold_weights), 0)
        cascade = replace(choices.cascade, thresholds=choices.policies[policy])
        return (cascade, float(cost)) if cost < MAX_COST_SHARE * whole_cost else (whole, whole_cost)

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

    def answers(self, max_drop: float | None) -> np.ndarray:
        """Likewise, each row's class code and confidence."""
        return cross_fitted(self.folds, lambda rows: self._answers(self.choose(rows, max_drop)))

    def choose(self, rows: np.ndarray, max_drop: float | None) -> int:
        """The cheapest policy within the limit. One that saves nothing gives way to the whole blend."""
        costs, regrets = self.costs_and_regrets(rows)
        whole = self.outputs(self.never)
        whole_score = self.score(whole, rows)
        whole_errors = self._errors(self.never, rows)
        trial = Trial(
            costs=costs,
            regrets=regrets,
            drop=cache(lambda policy: whole_score - self.score(self.outputs(policy), rows)),
            error=cache(lambda policy: float(np.linalg.norm(whole_errors - self._errors(policy, rows)))),
            n_changed=lambda policy: int((self.outputs(policy).argmax(axis=1) != whole.argmax(axis=1))[rows].sum()),
            drops_are_regrets=self.scorer.name in SCORES_IN_REGRETS,
        )
        least = MIN_ANSWERED_SHARE * self._answered(self.never, rows)
        policy = trial.cheapest(
            DEFAULT_DROP if max_drop is None else max_drop, lambda policy: self._answered(policy, rows) >= least
        )
        return policy if costs[policy] < MAX_COST_SHARE * self._whole_cost else self.never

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

    def _answers(self, policy: int) -> np.ndarray:
        return self._joined(lambda one: answers_of(one.decision, one.guesses.at(one.results.stops[policy])))

    def _answered(self, policy: int, rows: np.ndarray) -> float:
        """A row that stops before it is sure enough would only be deferred."""
        if self.goal.max_error is None:
            return 1.0
        return promise(
            self.goal.max_error, self._answers(policy)[rows], self.data.y[rows], self.data.weights[rows], None
        ).answered

    def _errors(self, policy: int, rows: np.ndarray) -> np.ndarray:
        groups = None if self.groups is None else self.groups[rows]
        return self.scorer.errors(self.outputs(policy)[rows], *self.data.truth_on(rows), groups)


def _whole(decided: Decided, profile: DecisionProfile) -> Whole:
    recipe, decision = decided
    return Whole(recipe.members, decision or LIKELIEST, recipe.predict_proba(profile))
