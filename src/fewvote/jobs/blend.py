"""From many members' outputs to the best small combination, honestly scored."""

from contextlib import suppress
from math import hypot
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.jobs.blending.member_figures import first_duplicates, importance_shares, own_figures
from fewvote.jobs.blending.recipes import Recipe, plain
from fewvote.jobs.blending.search import Outcome, search
from fewvote.leakage.target import find_target_leakage
from fewvote.measures import pairwise
from fewvote.measures.diversity_measures import diversity_of
from fewvote.measures.positive import ONE_CLASS_SCORES
from fewvote.measures.scoring import CONFUSION_SCORES, Z95, Scorer
from fewvote.profile import DecisionProfile, Labelled
from fewvote.profile.labels import as_target, is_missing
from fewvote.profile.outputs import profile_of_outputs
from fewvote.pruning.greedy import GreedyPruningClassifier
from fewvote.pruning.rank_metrics import individual_error
from fewvote.report.blend import BlendReport, Estimate, MemberEntry, Tried
from fewvote.results.blend import Blend
from fewvote.rules import DawidSkene, Mean, Rule
from fewvote.runtime.checks import check_count, check_weights
from fewvote.runtime.threads import use_threads
from fewvote.text import preview
from fewvote.validation.given import make_folds
from fewvote.validation.groups import group_codes

RECIPE_OUTPUTS = 32  # the search holds about as much as this many members' outputs
MIN_ROWS = 10
MAX_COMPARED_MEMBERS = 500
SCORE_RANGES = {"neg_log_loss": (-np.inf, 0.0)} | dict.fromkeys(
    ["accuracy", "roc_auc", *CONFUSION_SCORES, *ONE_CLASS_SCORES], (0.0, 1.0)
)


def blend(
    profile: Any,
    y: Any = None,
    *,
    scoring: Any = None,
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
    `scoring` is a scikit-learn scorer's name or a function `(y_true, proba)`; greater is better,
    and the default is "neg_log_loss", or for votes "accuracy".
    `cv` is a number of folds, a fold for each row, or a splitter. Rows of one of the `groups` stay in one fold.
    """
    with use_threads(n_jobs):
        profile = profile_of_outputs(profile, y).check()
        max_size = profile.n_members if max_members is None else check_count(max_members, "max_members")
        originals = first_duplicates(profile)
        if sample_weight is not None:
            sample_weight = check_weights(sample_weight, profile.n_samples, "sample_weight", "rows")
            # Penalties and smoothing count in rows, so the weights' unit must not matter.
            sample_weight = sample_weight / sample_weight[sample_weight > 0].mean()
        if y is None:
            recipe = _without_truth(profile, max_size, sample_weight)
            report = _describe(profile, recipe, originals, ["With no truth to compare with, nothing was measured."])
        else:
            data, scored = _rows_with_truth(profile, y, sample_weight)
            scorer = _scorer(scoring, data)
            groups = None if groups is None else group_codes(groups, len(scored), used=scored)
            folds = make_folds(5 if cv is None else cv, data.y, groups, scored, random_state)
            leaks = find_target_leakage(data)
            distinct = np.unique(originals[~leaks])
            outcome = search(data.select(distinct).cached(), scorer, min(max_size, len(distinct)), folds, groups)
            recipe = Recipe(outcome.recipe.title, distinct[outcome.recipe.members], outcome.recipe.rule, max_size)
            report = _describe(profile, recipe, originals, _notes(profile, scored, outcome, folds))
            _name_leaks(report, leaks)
            _measure(report, data, scorer, outcome, recipe.predict_proba(data.profile), groups)
    model = Blend.of(profile, recipe.members, recipe.rule)
    model.report_ = report
    return model


def _without_truth(profile: DecisionProfile, max_size: int, sample_weight: Any) -> Recipe:
    def fitted(members: np.ndarray) -> Recipe:
        rule: Rule = DawidSkene() if profile.source.hard else Mean()
        rule.fit(profile.select(members.tolist()), None, sample_weight)
        return Recipe(f"{rule.name.replace('_', '-')} of {len(members)}", members, rule, len(members))

    everyone = fitted(np.arange(profile.n_members))
    if max_size >= profile.n_members:
        return everyone
    consensus = everyone.rule.predict(profile)
    members, _ = GreedyPruningClassifier(max_size, "brier").prune_(profile, consensus, sample_weight=sample_weight)
    return fitted(members)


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


def _scorer(scoring: Any, data: Labelled) -> Scorer:
    profile = data.profile
    scorer = Scorer.of(scoring or ("accuracy" if profile.source.hard else "neg_log_loss"), profile.classes)
    if callable(scoring):
        right = np.full((len(data.y), profile.n_classes), 0.1 / profile.n_classes)
        right[np.arange(len(data.y)), data.y] += 0.9
        if scorer(right, data.y, data.sample_weight) < scorer(np.roll(right, 1, axis=1), data.y, data.sample_weight):
            raise InputError(f"{scorer.name} scores wrong answers above right ones. Greater must be better: negate it.")
    return scorer


def _notes(profile: DecisionProfile, scored: np.ndarray, outcome: Outcome, folds: np.ndarray) -> list[str]:
    how = (
        "nested cross-validation"
        if outcome.nested
        else "cross-validation, each scored by the recipe that the others chose"
    )
    notes = [f"The estimate covers the whole choice: {folds.max() + 1} folds of {how}."]
    if not scored.all():
        notes.append(f"{(~scored).sum():,} of {len(scored):,} rows were left unscored.")
    if profile.mask is not None and (silent := int((~profile.mask.any(axis=0)).sum())):
        notes.append(f"No member votes on {silent:,} rows.")
    return notes


def _describe(profile: DecisionProfile, recipe: Recipe, originals: np.ndarray, notes: list[str]) -> BlendReport:
    weights = np.zeros(profile.n_members)
    weights[recipe.members] = importance_shares(recipe.rule, len(recipe.members))
    kept = np.isin(np.arange(profile.n_members), recipe.members)
    members = [
        MemberEntry(
            name,
            kept=bool(kept[i]),
            weight=weights[i],
            duplicate_of=None if originals[i] == i else profile.names[originals[i]],
        )
        for i, name in enumerate(profile.names)
    ]
    return BlendReport(notes, rule=recipe.rule.name, n_rows=profile.n_samples, classes=profile.classes, members=members)


def _name_leaks(report: BlendReport, leaks: np.ndarray) -> None:
    for entry, is_leak in zip(report.members, leaks.tolist(), strict=True):
        entry.leaks = is_leak
    if names := [entry.name for entry in report.members if entry.leaks]:
        report.notes.append(f"Left out as the truth, or as made from it: {preview(names)}.")


def _widened(estimate: Estimate, margin: float, scorer: Scorer) -> tuple[float, float]:
    low, high = estimate.interval
    min_score, max_score = SCORE_RANGES.get(scorer.name.partition(":")[0], (-np.inf, np.inf))
    low = estimate.score - hypot(estimate.score - low, margin)
    high = estimate.score + hypot(high - estimate.score, margin)
    return max(min_score, low), min(max_score, high)


def _measure(
    report: BlendReport,
    data: Labelled,
    scorer: Scorer,
    outcome: Outcome,
    refitted: np.ndarray,
    groups: np.ndarray | None,
) -> None:
    truth = (data.y, data.sample_weight)
    y = data.profile.classes[data.y]
    errors = scorer.errors(outcome.proba, *truth, groups)
    # Folds train on each other's rows, so their scores vary together, the more so the more a refit changes them.
    drift = float(np.linalg.norm(errors - scorer.errors(refitted, *truth, groups)))

    def estimate(title: str, proba: np.ndarray) -> Estimate:
        noise = Z95 * hypot(np.linalg.norm(errors - scorer.errors(proba, *truth, groups)), drift)
        return Estimate(title, scorer(proba, *truth), scorer.interval(proba, *truth, groups), noise)

    without_leaks = data.profile.select([i for i, entry in enumerate(report.members) if not entry.leaks])
    baseline = plain(without_leaks)
    report.scoring = scorer.name
    report.scored_rows = len(data.y)
    report.estimate = estimate("blend", outcome.proba)
    report.estimate.interval = _widened(report.estimate, Z95 * drift, scorer)
    report.best_member = estimate("best single member", outcome.out_of_fold[0])
    report.plain = estimate(baseline.title, baseline.predict_proba(without_leaks))
    report.tried = [
        Tried(recipe.title, len(recipe.members), scorer(proba, *truth), recipe is outcome.recipe)
        for recipe, proba in zip(outcome.tried, outcome.out_of_fold, strict=True)
    ]
    for entry, figures in zip(report.members, own_figures(data, scorer), strict=True):
        entry.rows, entry.score, entry.useless = figures
    if data.profile.n_members <= MAX_COMPARED_MEMBERS:
        with suppress(ValueError):  # there may be no two members on any row
            report.diversity = diversity_of(data)
            report.disagreement = pairwise(data.profile, y, "disagreement", data.sample_weight)
            report.kappa = pairwise(data.profile, y, "kappa", data.sample_weight)
    report.errors = individual_error.of(data)
