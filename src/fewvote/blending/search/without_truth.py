"""A blend with no truth to choose by: the consensus of the members."""

import numpy as np

from fewvote.blending.result import Blend
from fewvote.blending.search import reporting
from fewvote.blending.search.deferring import NEVER, least_rows
from fewvote.blending.search.member_figures import first_duplicates
from fewvote.blending.search.number_objective import NumberObjective
from fewvote.blending.search.number_recipes import Climb
from fewvote.blending.search.recipe import Recipe
from fewvote.blending.search.request import MIN_ROWS, Request
from fewvote.blending.search.stopping.choice import Stopping
from fewvote.blending.search.stopping.fitting import Goal
from fewvote.blending.search.stopping.stop_early import stop_early
from fewvote.blending.search.voters import Voters
from fewvote.blending.truth_report import Deferring
from fewvote.ensemble.pruning.greedy import GreedyPruningClassifier
from fewvote.errors import Argument, InputError
from fewvote.measures.scoring import Scorer
from fewvote.profile import Labelled
from fewvote.rules import DawidSkene, Mean
from fewvote.rules.decisions import Numbers
from fewvote.text import preview


def with_few_truths(request: Request, everything: Labelled, has_truth: np.ndarray, voters: Voters) -> Blend:
    """They are too few to choose or score a blend, but the model of the voters learns from them."""
    data = everything.take(np.flatnonzero(has_truth))
    recipe = voters.recipe(data, min(request.max_members, request.profile.n_members))
    model = Blend.of(request.profile, recipe.members, recipe.rule)
    named = preview(request.profile.classes[np.unique(data.y)])
    notes = [f"Scores need {MIN_ROWS} rows with a truth, of two classes. There are {len(data.y):,}, of {named}."]
    model.report_ = reporting.describe(request.profile, model, first_duplicates(request.profile), notes)
    reporting.add_accuracies(model.report_, np.arange(request.profile.n_members), voters.learn(data)[1])
    reporting.note_unused_labels(model.report_, everything)
    if len(data.y) >= MIN_ROWS:
        reporting.add_rates(model.report_, everything, has_truth, request.groups)
    if request.max_error is not None:
        model.min_confidence_ = NEVER
        model.report_.deferring = Deferring(
            request.max_error, 0.0, None, least_rows(request.max_error), len(data.y), []
        )
    return model


def without_truth(request: Request) -> Blend:
    profile = request.profile
    rule = request.rule or (DawidSkene() if profile.source.hard else Mean())
    if rule.learns and not isinstance(rule, DawidSkene):
        raise InputError(f"The {rule.name} rule learns from the truth. Give that, or leave out ", Argument("rule"), ".")
    members = np.arange(profile.n_members)
    voters = Voters.of(profile, np.ones(profile.n_samples, bool), request.sample_weight)
    learned, accuracies = voters.learn(None) if voters and voters.unlabelled.votes.nnz else (None, None)
    if request.rule is None and learned is not None:
        rule = learned.by_position(profile.classes, profile.n_members)
    else:
        rule.fit(profile, None, request.sample_weight)
    if request.max_members < profile.n_members:
        members = np.sort(_most_like(rule.predict(profile), request))
        rule.fit(profile.select(members.tolist()), None, request.sample_weight)
    early = None
    if request.costs is not None:
        whole = (Recipe(rule.name, members, rule, len(members)), None)
        data, scored = request.rows_with_truth(rule.predict(profile.select(members.tolist())), "an answer")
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
    if accuracies is not None:
        reporting.add_accuracies(model.report_, np.arange(profile.n_members), accuracies)
    return model


def _most_like(consensus: np.ndarray, request: Request) -> np.ndarray:
    """The members that best reproduce the answers of all."""
    if request.profile.holds_numbers:
        data, _ = request.rows_with_truth(consensus, "an answer")
        return Climb(data, NumberObjective.of(None, data)).first(request.max_members)
    pruner = GreedyPruningClassifier(request.max_members, "brier")
    return pruner.prune_(request.profile, consensus, sample_weight=request.sample_weight)[0]
