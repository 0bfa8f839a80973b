"""From many members' outputs to the best small combination, honestly scored."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fewvote.errors import Argument, InputError
from fewvote.jobs.blending import reporting
from fewvote.jobs.blending.member_figures import first_duplicates
from fewvote.jobs.blending.objective import Objective
from fewvote.jobs.blending.recipes import Recipe, recipes
from fewvote.jobs.blending.search import Search
from fewvote.leakage.target import find_target_leakage
from fewvote.profile import DecisionProfile, Labelled
from fewvote.profile.labels import as_target, is_missing
from fewvote.profile.outputs import profile_of_outputs
from fewvote.pruning.greedy import GreedyPruningClassifier
from fewvote.results.blend import Blend
from fewvote.rules import DawidSkene, Mean, Rule
from fewvote.rules.base import as_rule
from fewvote.runtime.checks import check_count, check_weights
from fewvote.runtime.threads import use_threads
from fewvote.validation.given import make_folds
from fewvote.validation.groups import group_codes

RECIPE_OUTPUTS = 32  # the search holds about as much as this many members' outputs
MIN_ROWS = 10
OPTIONS_BY_MEMBER = ("weights", "prior", "sizes")


def blend(
    profile: Any,
    y: Any = None,
    *,
    scoring: Any = None,
    rule: Any = None,
    max_members: int | None = None,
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
    `rule`, a name or an object, leaves only the members to be chosen.
    `cv` is a number of folds, a fold for each row, or a splitter. Rows of one of the `groups` stay in one fold.
    """
    with use_threads(n_jobs):
        profile = profile_of_outputs(profile, y).check()
        max_size = profile.n_members if max_members is None else check_count(max_members, "max_members")
        rule = None if rule is None else _checked_rule(rule)
        if sample_weight is not None:
            sample_weight = check_weights(sample_weight, profile.n_samples, "sample_weight", "rows")
            # Penalties and smoothing count in rows, so the weights' unit must not matter.
            sample_weight = sample_weight / sample_weight[sample_weight > 0].mean()
        if y is None:
            return _without_truth(profile, rule, max_size, sample_weight)
        data, scored = _rows_with_truth(profile, y, sample_weight)
        objective = Objective.of(scoring, data)
        groups = None if groups is None else group_codes(groups, len(scored), used=scored)
        folds = make_folds(5 if cv is None else cv, data.y, groups, scored, random_state)
        originals = first_duplicates(profile)
        leaks = find_target_leakage(data)
        distinct = np.unique(originals[~leaks])
        max_size = min(max_size, len(distinct))
        candidates = partial(recipes, objective=objective, rule=rule, max_members=max_size, n_rows=len(folds))
        outcome = Search(data.select(distinct).cached(), objective, candidates, folds, groups).run()
        recipe = replace(outcome.recipe, members=distinct[outcome.recipe.members])
        model = Blend.of(
            profile,
            recipe.members,
            recipe.rule,
            decision_=outcome.decision,
            scoring_=objective.scorer.name,
            wants_labels=objective.wants_labels,
        )
        model.report_ = reporting.describe(profile, recipe, originals, reporting.notes(profile, scored, outcome, folds))
        reporting.name_leaks(model.report_, leaks)
        reporting.measure(model.report_, data, objective, outcome, recipe.predict_proba(data.profile), folds, groups)
    return model


def _checked_rule(given: Any) -> Rule:
    rule = as_rule(given)
    if options := [name for name in OPTIONS_BY_MEMBER if rule.get_params().get(name) is not None]:
        raise InputError(
            f"blend chooses the members, so its rule cannot have {options[0]} for each. "
            "Leave those out, or call the rule's own predict."
        )
    return rule


def _without_truth(profile: DecisionProfile, rule: Rule | None, max_size: int, sample_weight: Any) -> Blend:
    rule = rule or (DawidSkene() if profile.source.hard else Mean())
    if rule.learns and not isinstance(rule, DawidSkene):
        raise InputError(f"The {rule.name} rule learns from the truth. Give that, or leave out ", Argument("rule"), ".")
    members = np.arange(profile.n_members)
    rule.fit(profile, None, sample_weight)
    if max_size < profile.n_members:
        pruner = GreedyPruningClassifier(max_size, "brier")
        members = np.sort(pruner.prune_(profile, rule.predict(profile), sample_weight=sample_weight)[0])
        rule.fit(profile.select(members.tolist()), None, sample_weight)
    model = Blend.of(profile, members, rule)
    notes = ["With no truth to compare with, nothing was measured."]
    model.report_ = reporting.describe(profile, Recipe("", members, rule, max_size), first_duplicates(profile), notes)
    return model


def _rows_with_truth(profile: DecisionProfile, y: Any, sample_weight: Any) -> tuple[Labelled, np.ndarray]:
    y = as_target(y)
    scored = ~is_missing(y)
    data = Labelled.of(profile, y if scored.all() else np.where(scored, y, profile.classes[0]), sample_weight)
    if sample_weight is not None:
        scored &= sample_weight > 0
    if scored.sum() < MIN_ROWS or len(np.unique(data.y[scored])) < 2:
        raise InputError(
            f"Choosing a blend needs at least {MIN_ROWS} rows with a truth, of two classes or more; "
            f"there are {scored.sum()}, of {len(np.unique(data.y[scored]))}."
        )
    scored[np.flatnonzero(scored)] = data.sampled_rows(int(scored.sum()), min_members=RECIPE_OUTPUTS)
    if profile.source.is_remote or not scored.all():
        data = data.take(np.flatnonzero(scored))
    return data, scored
