"""From many members' outputs to the best small combination, honestly scored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from fewvote.errors import Argument, InputError
from fewvote.jobs.blending import reporting
from fewvote.jobs.blending.member_figures import first_duplicates
from fewvote.jobs.blending.number_objective import NumberObjective
from fewvote.jobs.blending.number_recipes import Climb, number_recipes
from fewvote.jobs.blending.objective import Objective
from fewvote.jobs.blending.reading import read_outputs
from fewvote.jobs.blending.recipe import Recipe
from fewvote.jobs.blending.recipes import recipes
from fewvote.jobs.blending.search import Search
from fewvote.jobs.stopping.choice import DEFAULT_DROP, Stopping
from fewvote.jobs.stopping.costs import checked_costs
from fewvote.jobs.stopping.fitting import Goal, Keeps
from fewvote.jobs.stopping.stop_early import stop_early
from fewvote.leakage.target import find_target_leakage
from fewvote.measures.scoring import Scorer
from fewvote.profile import DecisionProfile, Labelled
from fewvote.profile.labels import as_target, is_missing
from fewvote.pruning.greedy import GreedyPruningClassifier
from fewvote.results.blend import Blend
from fewvote.rules import DawidSkene, Mean, Rule
from fewvote.rules.base import as_rule
from fewvote.rules.decisions import Numbers
from fewvote.runtime.checks import check_count, check_weights
from fewvote.runtime.threads import use_threads
from fewvote.validation.given import make_folds
from fewvote.validation.groups import group_codes
from fewvote.validation.task import as_numbers, strata_of

RECIPE_OUTPUTS = 32  # the search holds about as much as this many members' outputs
MIN_ROWS = 10
OPTIONS_BY_MEMBER = ("weights", "prior", "sizes")


def blend(
    profile: Any,
    y: Any = None,
    *,
    scoring: Any = None,
    rule: Any = None,
    task: str | None = None,
    max_members: int | None = None,
    early_stop: bool = False,
    costs: Any = None,
    max_drop: float | None = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Blend:
    """Choose members and a rule together, by cross-validation, preferring the simpler where scores are within noise.

    The profile must hold held-out or out-of-fold outputs. In y, None or NaN marks a row with no truth; with no y,
    votes are combined by a guarded Dawid-Skene and probabilities by their mean. Members made from y are left out.
    `scoring` is a scorer's name, or a function of the true labels and the probabilities or labels; greater is better.
    The default is "neg_log_loss", or for votes "accuracy". A score of labels gets a threshold or cut points of its own.
    Members may also predict numbers, scored by RMSE by default; `task` settles whether they do.
    `rule`, a name or an object, leaves only the members to be chosen.
    With `early_stop`, each row is asked only the members that it needs, at the least `costs` within `max_drop` of the
    whole blend's score. That score is then accuracy by default, or with no y, agreement with the whole blend.
    `cv` is a number of folds, a fold for each row, or a splitter. Rows of one of the `groups` stay in one fold.
    """
    with use_threads(n_jobs):
        profile, members_axis = read_outputs(profile, y, task)
        if sample_weight is not None:
            sample_weight = check_weights(sample_weight, profile.n_samples, "sample_weight", "rows")
            # Penalties and smoothing count in rows, so the weights' unit must not matter.
            sample_weight = sample_weight / sample_weight[sample_weight > 0].mean()
        _check_stopping(profile, early_stop, costs, max_drop)
        request = _Request(
            profile=profile,
            scoring=scoring,
            rule=None if rule is None else _checked_rule(rule, profile),
            max_members=profile.n_members if max_members is None else check_count(max_members, "max_members"),
            costs=checked_costs(costs, profile.names) if early_stop else None,
            max_drop=max_drop,
            cv=5 if cv is None else cv,
            groups=groups,
            sample_weight=sample_weight,
            random_state=random_state,
        )
        model = _without_truth(request) if y is None else _with_truth(request, y)
    return replace(model, members_axis=members_axis)


@dataclass
class _Request:
    profile: DecisionProfile
    scoring: Any
    rule: Rule | None
    max_members: int
    costs: np.ndarray | None  # None, unless it stops early
    max_drop: float | None
    cv: Any
    groups: Any
    sample_weight: np.ndarray | None
    random_state: Any

    def split(self, data: Labelled, scored: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The folds and the groups of the scored rows."""
        groups = None if self.groups is None else group_codes(self.groups, len(scored), used=scored)
        strata = strata_of(data.y) if data.profile.holds_numbers else data.y
        return make_folds(self.cv, strata, groups, scored, self.random_state), groups


def _with_truth(request: _Request, y: Any) -> Blend:
    profile = request.profile
    data, scored = _rows_with_truth(profile, y, request.sample_weight)
    objective = (NumberObjective if profile.holds_numbers else Objective).of(request.scoring, data, _stated_order(y))
    folds, groups = request.split(data, scored)
    originals = first_duplicates(profile, request.costs)
    leaks = find_target_leakage(data)
    distinct = np.unique(originals[~leaks])
    max_members = min(request.max_members, len(distinct))
    candidates = data.select(distinct).cached()
    of_task: Callable[..., list[Recipe]] = number_recipes if profile.holds_numbers else recipes
    recipes_of = partial(of_task, objective=objective, rule=request.rule, max_members=max_members, n_rows=len(folds))
    outcome = Search(candidates, objective, recipes_of, folds, groups).run()
    notes = reporting.notes(profile, scored, outcome, folds)
    members = outcome.recipe.members
    early = None
    if request.costs is not None:
        if request.scoring is None and not profile.source.hard:
            objective = Objective.of("accuracy", data)
            notes.append("The whole blend was chosen by log loss, and when to stop by accuracy.")
        keeps: Keeps = "labels" if objective.reads in ("labels", "steps") else "probabilities"
        goal = Goal(keeps, request.costs[distinct], max_members)
        stopping = Stopping(candidates, objective.scorer, goal, outcome.by_fold, folds, groups)
        subsets = [(recipe.members, stopping.score(outputs)) for recipe, outputs in outcome.tried]
        early = stop_early(stopping, (outcome.recipe, outcome.decision), request.max_drop, subsets)
        if request.max_drop is None and early.figures.whole.score - early.figures.score > DEFAULT_DROP:
            notes.append(f"A drop above {DEFAULT_DROP} was let pass as noise. To hold to that limit, state it.")
        members = early.members
        outcome = replace(outcome, outputs=early.outputs)
    model = Blend.of(
        profile,
        distinct[members],
        outcome.recipe.rule,
        decision_=outcome.decision,
        cascade_=early and early.cascade,
        scoring_=objective.scorer.name,
        wants_labels=objective.wants_labels,
    )
    model.report_ = reporting.describe(profile, model, originals, notes)
    model.report_.stopping = early and early.figures
    reporting.name_leaks(model.report_, leaks)
    reporting.measure(model.report_, data, objective, outcome, model.combine(data.profile), folds, groups)
    return model


def _without_truth(request: _Request) -> Blend:
    profile = request.profile
    rule = request.rule or (DawidSkene() if profile.source.hard else Mean())
    if rule.learns and not isinstance(rule, DawidSkene):
        raise InputError(f"The {rule.name} rule learns from the truth. Give that, or leave out ", Argument("rule"), ".")
    members = np.arange(profile.n_members)
    rule.fit(profile, None, request.sample_weight)
    if request.max_members < profile.n_members:
        members = np.sort(_most_like(rule.predict(profile), request))
        rule.fit(profile.select(members.tolist()), None, request.sample_weight)
    early = None
    if request.costs is not None:
        whole = (Recipe(rule.name, members, rule, len(members)), None)
        data, scored = _rows_with_truth(profile, rule.predict(profile.select(members.tolist())), request.sample_weight)
        folds, groups = request.split(data, scored)
        goal = Goal("agreement", request.costs, request.max_members)
        agreement = Scorer.of("accuracy", profile.classes)
        stopping = Stopping(data.cached(), agreement, goal, [whole] * (folds.max() + 1), folds, groups)
        early = stop_early(stopping, whole, request.max_drop, subsets=[])
        members = early.members
    decision = (
        Numbers(np.array([np.nanmean(rule.predict(profile.select(members.tolist()))), 0]))
        if profile.holds_numbers
        else None
    )
    model = Blend.of(profile, members, rule, decision_=decision, cascade_=early and early.cascade)
    notes = [f"With no truth to compare with, nothing was measured{' but agreement' if early else ''}."]
    model.report_ = reporting.describe(profile, model, first_duplicates(profile), notes)
    model.report_.stopping = early and early.figures
    return model


def _most_like(consensus: np.ndarray, request: _Request) -> np.ndarray:
    """The members that best reproduce the answers of all."""
    if request.profile.holds_numbers:
        data, _ = _rows_with_truth(request.profile, consensus, request.sample_weight)
        return Climb(data, NumberObjective.of(None, data)).first(request.max_members)
    pruner = GreedyPruningClassifier(request.max_members, "brier")
    return pruner.prune_(request.profile, consensus, sample_weight=request.sample_weight)[0]


def _stated_order(y: Any) -> list[Any] | None:
    """That of an ordered pandas Categorical or a Polars Enum."""
    dtype: Any = getattr(y, "dtype", None)
    return list(dtype.categories) if getattr(dtype, "ordered", type(dtype).__name__ == "Enum") else None


def _check_stopping(profile: DecisionProfile, early_stop: bool, costs: Any, max_drop: Any) -> None:
    if early_stop and profile.holds_numbers:
        raise InputError(
            "Stopping early is for classifiers, but these members predict numbers. To ask fewer, set ",
            Argument("max_members"),
            ".",
        )
    for name, value in (("costs", costs), ("max_drop", max_drop)):
        if value is not None and not early_stop:
            raise InputError(Argument(name), " is for stopping early. Also pass ", Argument("early_stop", True), ".")
    if max_drop is not None and not (isinstance(max_drop, Real) and 0 <= float(max_drop) < np.inf):
        raise InputError(Argument("max_drop"), f" must be a number, and not negative, but is {max_drop!r}.")


def _checked_rule(given: Any, profile: DecisionProfile) -> Rule:
    rule = as_rule(given)
    rule.check_takes(profile)
    if options := [name for name in OPTIONS_BY_MEMBER if rule.get_params().get(name) is not None]:
        raise InputError(
            f"blend chooses the members, so its rule cannot have {options[0]} for each. "
            "Leave those out, or call the rule's own predict."
        )
    return rule


def _rows_with_truth(profile: DecisionProfile, y: Any, sample_weight: Any) -> tuple[Labelled, np.ndarray]:
    y = as_target(y)
    scored = ~is_missing(y)
    y = y if scored.all() else np.where(scored, y, profile.classes[0])
    data = Labelled.of_any_task(profile, as_numbers(y, "y") if profile.holds_numbers else y, sample_weight)
    if sample_weight is not None:
        scored &= sample_weight > 0
    if scored.sum() < MIN_ROWS or len(np.unique(data.y[scored])) < 2:
        kind = "values" if profile.holds_numbers else "classes"
        raise InputError(
            f"Choosing a blend needs at least {MIN_ROWS} rows with a truth, of two {kind} or more; "
            f"there are {scored.sum()}, of {len(np.unique(data.y[scored]))}."
        )
    scored[np.flatnonzero(scored)] = data.sampled_rows(int(scored.sum()), min_members=RECIPE_OUTPUTS)
    if profile.source.is_remote or not scored.all():
        data = data.take(np.flatnonzero(scored))
    return data, scored
