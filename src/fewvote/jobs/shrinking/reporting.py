"""Fill in the report of `shrink`."""

import pickle
from contextlib import suppress
from time import perf_counter
from typing import Any

import numpy as np

from fewvote.jobs.shrinking.candidate import REFIT
from fewvote.jobs.shrinking.evaluator import Evaluator
from fewvote.jobs.shrinking.original import Original
from fewvote.jobs.shrinking.rare_classes import Loss, rare_class_losses
from fewvote.jobs.shrinking.size_search import Choice, Trial
from fewvote.measures.scoring import Scorer
from fewvote.pool.rows import take_rows
from fewvote.report.shrink import ClassLoss, CurvePoint, ShrinkReport, Summary
from fewvote.results.small import SmallModel
from fewvote.validation.class_shift import find_class_shift

TIMED_ROWS = 2000
CHECKED_ROWS = 20_000  # of X, where there are no validation rows


def make_report(original: Original, choice: Choice, scorer: Scorer, evaluator: Evaluator | None) -> ShrinkReport:
    model = choice.candidate.model
    report = ShrinkReport(
        notes=choice.notes,
        method=choice.candidate.method,
        scoring=scorer.name,
        classes=original.pool.classes,
        before=_summary(original, original.rows.X),
        after=_summary(model, original.rows.X),
    )
    if evaluator is None:
        report.notes.append("To measure accuracy, give validation rows that the model never saw.")
        losses = _losses_on_x(original, model)
    else:
        proba = model.predict_proba(evaluator.rows.X)
        _measure(report, choice, proba, evaluator)
        _compare_class_mixes(report, original.rows.data.y, evaluator.rows.data.y, proba)
        losses = rare_class_losses(evaluator.original_proba, proba, *evaluator.truth)
    report.losses = tuple(
        ClassLoss(str(report.classes[loss.code]), loss.measure, loss.before, loss.after) for loss in losses
    )
    return report


def _summary(model: Original | SmallModel, X: Any) -> Summary:
    X = take_rows(X, slice(0, TIMED_ROWS))
    seconds = []
    for _ in range(2):  # the first call may load a kernel
        start = perf_counter()
        n_rows = len(model.predict_proba(X))
        seconds.append(perf_counter() - start)
    n_bytes = None
    with suppress(pickle.PicklingError, AttributeError, TypeError):  # members that hold a lambda have no size
        n_bytes = model.n_bytes_
    return Summary(model.n_members_, model.n_nodes_, n_bytes, 1e6 * min(seconds) / n_rows)


def _measure(report: ShrinkReport, choice: Choice, proba: np.ndarray, evaluator: Evaluator) -> None:
    report.before.quality = evaluator.quality(evaluator.original_proba)
    report.after.quality = evaluator.quality(proba)
    report.validation_rows = len(proba)
    report.unseen = evaluator.rows.unseen
    trials = choice.trials or [Trial(choice.candidate, proba)]
    by_nodes = any(trial.candidate.method == REFIT for trial in trials)
    report.random_accuracy = evaluator.random_score(choice.candidate.model, evaluator.accuracy, by_nodes)
    report.curve = [
        CurvePoint(
            members=trial.candidate.model.n_members_,
            nodes=trial.candidate.model.n_nodes_,
            score=evaluator.scorer(trial.proba, *evaluator.truth),
            interval=evaluator.interval(evaluator.scorer, trial.proba),
            random_score=evaluator.random_score(trial.candidate.model, evaluator.scorer, by_nodes),
            auc=evaluator.auc(trial.proba),
            chosen=trial.candidate is choice.candidate,
            failure=trial.failure,
        )
        for trial in trials
    ]
    if choice.cross_fitted is not None:
        report.cross_fitted_score = evaluator.scorer(choice.cross_fitted, *evaluator.truth)
        report.notes.append(
            "The validation rows chose the size, which can flatter its figures. The cross-fitted score does not: "
            "each fifth of the rows is scored at the size that the other four chose."
        )
    if not report.unseen:
        report.notes.append(
            "There is no way to check that these members never trained on the validation rows. "
            "If they did, every figure is too good."
        )


def _compare_class_mixes(report: ShrinkReport, y: np.ndarray, validation_y: np.ndarray, proba: np.ndarray) -> None:
    shift = report.class_shift = find_class_shift(y, validation_y, proba.argmax(axis=1), report.classes)
    if shift is not None:
        report.notes.append(
            f"Class {shift.label!r} is {shift.tested_share:.1%} of the validation rows, but {shift.training_share:.1%} "
            "of the others. The scores hold only for new rows with the validation rows' mix of classes."
        )


def _losses_on_x(original: Original, model: SmallModel) -> list[Loss]:
    """The small model may have learned these rows, so any loss is at least this large."""
    data = original.rows.data
    rows = slice(None, None, -(-len(data.y) // CHECKED_ROWS))
    X = take_rows(original.rows.X, rows)
    after = model.predict_proba(X)
    losses = rare_class_losses(original.predict_proba(X), after, data.y[rows], data.weights[rows])
    if not original.leakage.has_training_rows:
        return losses
    # On its own training rows the original looks perfect, so there only a class that has vanished counts.
    vanished = [loss for loss in losses if loss.after == 0]
    if (unseen := original.out_of_sample(np.arange(original.n_members_), rows)) is None:
        return vanished
    before, weights = unseen
    return rare_class_losses(before, after, data.y[rows], weights) or vanished
