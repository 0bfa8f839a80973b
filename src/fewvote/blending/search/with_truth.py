"""Choose a blend, and measure it, on the rows that have a truth."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fewvote.blending.result import Blend
from fewvote.blending.search import reporting
from fewvote.blending.search.deferring import answers_of, min_confidence, promise
from fewvote.blending.search.member_figures import first_duplicates
from fewvote.blending.search.number_objective import NumberObjective
from fewvote.blending.search.number_recipes import number_recipes
from fewvote.blending.search.objective import Objective
from fewvote.blending.search.recipe import Recipe
from fewvote.blending.search.recipe_search import Outcome, Search
from fewvote.blending.search.recipes import recipes
from fewvote.blending.search.request import Request
from fewvote.blending.search.stopping.choice import Stopping
from fewvote.blending.search.stopping.fitting import Goal, Keeps
from fewvote.blending.search.stopping.stop_early import stop_early
from fewvote.blending.search.voters import Voters
from fewvote.data.splits.cross_fitting import cross_fitted
from fewvote.ensemble.leakage.target import find_target_leakage
from fewvote.profile import Labelled


def with_truth(request: Request, y: Any) -> Blend:
    profile = request.profile
    everything, has_truth = request.labelled(y)
    data, scored = request.rows_with_truth(y)
    objective = (NumberObjective if profile.holds_numbers else Objective).of(request.scoring, data, _stated_order(y))
    folds, groups = request.split(data, scored)
    originals = first_duplicates(profile, request.costs)
    leaks = find_target_leakage(data, request.is_kept)
    distinct = np.unique(originals[~leaks])
    max_members = min(request.max_members, len(distinct))
    candidates = data.select(distinct).cached()
    voters = Voters.of(profile.select(distinct.tolist()), ~has_truth, request.sample_weight)
    of_task: Callable[..., list[Recipe]] = number_recipes if profile.holds_numbers else partial(recipes, voters=voters)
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
        goal = Goal(keeps, request.costs[distinct], max_members, request.max_error)
        stopping = Stopping(candidates, objective.scorer, goal, outcome.by_fold, folds, groups)
        subsets = [(recipe.members, stopping.score(outputs)) for recipe, outputs in outcome.tried]
        early = stop_early(stopping, (outcome.recipe, outcome.decision), request.max_drop, subsets)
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
    refitted = model.combine(data.profile)
    reporting.measure(model.report_, data, objective, outcome, refitted, folds, groups)
    if request.max_error is not None:
        answers = stopping.answers(request.max_drop) if early else _cross_fitted_answers(candidates, outcome, folds)
        deferring = promise(request.max_error, answers, data.y, data.weights, groups)
        confidences = answers_of(outcome.decision, refitted)[:, 1]
        model.min_confidence_ = min_confidence(deferring.answered, confidences, data.weights)
        # Rows that are equally sure are answered together or not at all.
        answered = float(np.average(confidences >= model.min_confidence_, weights=data.weights))
        error = float(np.interp(answered, *np.transpose(deferring.curve))) if answered else None
        model.report_.deferring = replace(deferring, answered=answered, error=error)
    reporting.note_unused_labels(model.report_, everything)
    if not profile.holds_numbers and (everything.weights[~has_truth] > 0).any():
        reporting.add_rates(model.report_, everything.select(distinct.tolist()), has_truth, request.groups)
        if voters is not None:
            reporting.add_accuracies(model.report_, distinct, voters.learn(candidates)[1])
    return model


def _cross_fitted_answers(data: Labelled, outcome: Outcome, folds: np.ndarray) -> np.ndarray:
    def answers_chosen_on(rows: np.ndarray) -> np.ndarray:
        recipe, decision = outcome.by_fold[folds[~rows][0]]
        return answers_of(decision, recipe.predict_proba(data.profile))

    return cross_fitted(folds, answers_chosen_on)


def _stated_order(y: Any) -> list[Any] | None:
    """That of an ordered pandas Categorical or a Polars Enum."""
    dtype: Any = getattr(y, "dtype", None)
    return list(dtype.categories) if getattr(dtype, "ordered", type(dtype).__name__ == "Enum") else None
