"""Fill in the report of `blend`."""

from contextlib import suppress
from math import hypot
from typing import Any

import numpy as np

from fewvote.blending.report import BlendReport, Estimate, MemberEntry, Tried
from fewvote.blending.result import Blend
from fewvote.blending.search.member_figures import importance_shares, own_figures
from fewvote.blending.search.objective import Objective
from fewvote.blending.search.rates import seem_drawn_at_random, true_rates
from fewvote.blending.search.recipe import plain
from fewvote.blending.search.recipe_search import Outcome
from fewvote.blending.search.tuning import scored_outputs
from fewvote.blending.search.voters import MAX_CELLS, TOLERANCE
from fewvote.data.splits.cross_fitting import cross_fitted
from fewvote.data.splits.groups import group_codes
from fewvote.ensemble.pruning.rank_metrics import individual_error
from fewvote.measures import pairwise
from fewvote.measures.diversity_measures import diversity_of
from fewvote.measures.numbers import number_scorer
from fewvote.measures.scoring import Z95, Scorer
from fewvote.profile import DecisionProfile, Labelled
from fewvote.rules import DawidSkene, Mean
from fewvote.text import preview

MAX_COMPARED_MEMBERS = 500


def notes(profile: DecisionProfile, scored: np.ndarray, outcome: Outcome, folds: np.ndarray) -> list[str]:
    how = (
        "nested cross-validation"
        if outcome.nested
        else "cross-validation, each scored by the recipe that the others chose"
    )
    notes = [f"The estimate covers the whole choice: {folds.max() + 1} folds of {how}."]
    if not scored.all():
        notes.append(f"{(~scored).sum():,} of {len(scored):,} rows were left unscored.")
    if profile.mask is not None and (silent := int((scored & ~profile.mask.any(axis=0)).sum())):
        notes.append(f"No member {'predicts' if profile.holds_numbers else 'votes on'} {silent:,} rows.")
    return notes


def describe(profile: DecisionProfile, model: Blend, originals: np.ndarray, notes: list[str]) -> BlendReport:
    weights = np.zeros(profile.n_members)
    in_whole = model.indices_[model.cascade.whole_members]
    weights[in_whole] = importance_shares(model.rule_, len(in_whole))
    kept = np.isin(np.arange(profile.n_members), model.indices_)
    members = [
        MemberEntry(
            name,
            kept=bool(kept[i]),
            weight=weights[i],
            duplicate_of=None if originals[i] == i else profile.names[originals[i]],
        )
        for i, name in enumerate(profile.names)
    ]
    return BlendReport(
        notes, rule=model.rule_.name, n_rows=profile.n_samples, classes=model.classes_, members=members, task=model.task
    )


def name_leaks(report: BlendReport, leaks: np.ndarray) -> None:
    for entry, is_leak in zip(report.members, leaks.tolist(), strict=True):
        entry.leaks = is_leak
    if names := [entry.name for entry in report.members if entry.leaks]:
        report.notes.append(f"Left out as the truth, or as made from it: {preview(names)}.")
        report.notes.append("To blend such a member all the same, name it in keep.")


def add_accuracies(report: BlendReport, members: np.ndarray, accuracies: np.ndarray) -> None:
    for member, accuracy in zip(members, accuracies.tolist(), strict=True):
        entry = report.members[member]
        entry.estimated_accuracy = None if np.isnan(accuracy) else accuracy
        entry.useless = False  # the estimate, from all its rows, says more than the few with a truth


def add_rates(report: BlendReport, data: Labelled, has_truth: np.ndarray, groups: Any) -> None:
    """`data` holds all the rows."""
    profile = data.profile
    guesses = [np.asarray(Mean().predict_proba(profile))]
    if profile.source.hard and profile.n_members * profile.n_classes**2 <= MAX_CELLS:
        consensus = DawidSkene(tol=TOLERANCE).fit(profile, None, data.sample_weight).predict_proba(profile)
        guesses.insert(0, np.asarray(consensus))
    guesses.insert(0, guesses[0].argmax(axis=1)[:, None] == np.arange(profile.n_classes))
    groups = None if groups is None else group_codes(groups, len(has_truth), used=has_truth)
    report.rates = true_rates(data, has_truth, np.stack(guesses, axis=2), groups)
    if not seem_drawn_at_random(has_truth[data.weights > 0], guesses[1][data.weights > 0], groups):
        report.notes.append(
            "The rows with a truth seem not to be drawn at random: the members say other things of them than of the "
            "rest. The rates, and the scores, may not hold for the rest."
        )


def note_unused_labels(report: BlendReport, data: Labelled) -> None:
    """`data` holds all the rows."""
    if data.profile.source.hard:
        is_unused = data.sum(lambda block, y, weights: block.counts().sum(axis=0), lean=True) == 0
        if is_unused.any():
            report.notes.append(f"No member ever votes for {preview(data.profile.classes[is_unused])}.")


def _widened(estimate: Estimate, margin: float, scorer: Scorer) -> tuple[float, float]:
    low, high = estimate.interval
    min_score, max_score = scorer.bounds
    low = estimate.score - hypot(estimate.score - low, margin)
    high = estimate.score + hypot(high - estimate.score, margin)
    return max(min_score, low), min(max_score, high)


def measure(
    report: BlendReport,
    data: Labelled,
    objective: Objective,
    outcome: Outcome,
    refitted: np.ndarray,
    folds: np.ndarray,
    groups: np.ndarray | None,
) -> None:
    scorer = objective.scorer
    refitted = scored_outputs(outcome.decision, refitted)
    truth = (data.y, data.sample_weight)
    errors = scorer.errors(outcome.outputs, *truth, groups)
    # Folds train on each other's rows, so their scores vary together, the more so the more a refit changes them.
    drift = float(np.linalg.norm(errors - scorer.errors(refitted, *truth, groups)))

    def estimate(title: str, proba: np.ndarray) -> Estimate:
        noise = Z95 * hypot(np.linalg.norm(errors - scorer.errors(proba, *truth, groups)), drift)
        return Estimate(title, scorer(proba, *truth), scorer.interval(proba, *truth, groups), noise)

    without_leaks = data.select([i for i, entry in enumerate(report.members) if not entry.leaks])
    report.decision = (outcome.decision.describe(data.profile.classes) or None) if outcome.decision else None
    report.scoring = scorer.name
    report.scored_rows = len(data.y)
    report.estimate = estimate("blend", outcome.outputs)
    report.estimate.interval = _widened(report.estimate, Z95 * drift, scorer)
    report.best_member = estimate("best single member", outcome.best_member)
    report.plain = estimate(*_plain_outputs(without_leaks, objective, folds))
    report.tried = [
        Tried(recipe.title, len(recipe.members), scorer(outputs, *truth), recipe is outcome.recipe)
        for recipe, outputs in outcome.tried
    ]
    for entry, figures in zip(report.members, own_figures(data, scorer), strict=True):
        entry.rows, entry.score, entry.useless = figures
    if data.profile.holds_numbers:
        _describe_numbers(report, data, outcome.outputs)
        return
    if data.profile.n_members <= MAX_COMPARED_MEMBERS:
        with suppress(ValueError):  # there may be no two members on any row
            report.diversity = diversity_of(data)
            report.disagreement = pairwise(data.profile, data.truth, "disagreement", data.sample_weight)
            report.kappa = pairwise(data.profile, data.truth, "kappa", data.sample_weight)
    report.errors = individual_error.of(data)


def _describe_numbers(report: BlendReport, data: Labelled, outputs: np.ndarray) -> None:
    truth = (data.y, data.sample_weight)
    report.figures = {"RMSE": -number_scorer("rmse")(outputs, *truth), "MAE": -number_scorer("mae")(outputs, *truth)}
    report.figures["R²"] = number_scorer("r2")(outputs, *truth)
    report.errors = np.array([-score for _, score, _ in own_figures(data, number_scorer("rmse"))])


def _plain_outputs(data: Labelled, objective: Objective, folds: np.ndarray) -> tuple[str, np.ndarray]:
    """The mean or majority of all. To be a fair rival, it gets a decision of its own."""
    baseline = plain(data.profile)
    proba = baseline.predict_proba(data.profile)
    if not objective.is_tuned:
        return baseline.title, scored_outputs(objective.fixed_decision, proba)

    def decided_on(rows: np.ndarray) -> np.ndarray:
        return scored_outputs(objective.decision(proba[rows], *data.truth_on(rows)), proba)

    return f"{baseline.title}, tuned", cross_fitted(folds, decided_on)
