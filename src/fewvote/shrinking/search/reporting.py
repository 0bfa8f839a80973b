"""Fill in the report of `shrink`."""

from time import perf_counter
from typing import Any

import numpy as np

from fewvote.data.containers import take_rows
from fewvote.data.splits.class_shift import find_class_shift
from fewvote.ensemble.pruning.methods import methods
from fewvote.measures.numbers import r2
from fewvote.measures.scoring import Scorer
from fewvote.shrinking.report import ClassLoss, CurvePoint, ShrinkReport, Summary
from fewvote.shrinking.result import SmallModel, StandaloneModel
from fewvote.shrinking.search.candidate import ALL, FIRST
from fewvote.shrinking.search.class_losses import Loss, class_losses
from fewvote.shrinking.search.differences import find_differences
from fewvote.shrinking.search.evaluator import Evaluator
from fewvote.shrinking.search.given_rows import Rows
from fewvote.shrinking.search.original import Original, bytes_of
from fewvote.shrinking.search.outputs import Outputs
from fewvote.shrinking.search.size_search import Choice, Trial
from fewvote.shrinking.search.slices import names_of
from fewvote.text import preview

TIMED_ROWS = 2000
DRAWN_ROWS = 500
CHECKED_ROWS = 20_000  # of X, where there are no validation rows


def make_report(original: Original, choice: Choice, scorer: Scorer, evaluator: Evaluator | None) -> ShrinkReport:
    model = choice.candidate.model
    report = ShrinkReport(
        notes=choice.notes,
        method=choice.candidate.method,
        scoring=(scorer if evaluator is None else evaluator.scorer).name,
        classes=original.classes,
        task=original.task.value,
        before=_summary(original, original.rows.X),
        after=_summary(model, original.rows.X),
    )
    report.after.flash = model.n_flash_
    report.after.stack = model.n_stack_
    report.after.cycles = model.n_cycles_
    report.after.mean_cycles = model.mean_cycles_
    report.device = model.device_
    report.after.weights = model.n_weights_
    if isinstance(model, StandaloneModel) and model.transformers and original.can_teach and original.handover.obstacle:
        report.notes.append(
            f"The Pipeline's first steps are kept, because {original.handover.obstacle}. "
            "This model can be pickled, but not saved as a model file or exported."
        )
    is_student = choice.candidate.method not in (FIRST, ALL, *methods())
    if is_student:
        report.notes += original.student_notes
        _describe_monotonic(report, original)
        if model.n_nodes_ == model.n_members_ and not model.n_weights_:
            report.notes.append("The small model reads no column, and gives every row the same answer.")
    if original.adapted.ignores_labels:
        report.notes.append("The original's scores are on a scale of their own, so it is judged by agreement alone.")
    rows = original.rows if evaluator is None else evaluator.rows
    report.differences = find_differences(original, model, rows, evaluator is not None, is_student)
    report.notes += report.differences.notes()
    outputs = None
    if evaluator is None:
        report.notes.append("To measure accuracy, give validation rows that the model never saw.")
    else:
        outputs = evaluator.outputs(model)
        _measure(report, choice, outputs, evaluator)
    if original.is_regressor:
        _compare_numbers(report, original, model, rows)
        return report
    if evaluator is None or outputs is None:
        losses = _losses_on_x(report, original, model)
    else:
        if original.y is not None and evaluator.has_labels:
            _compare_class_mixes(report, original.y, evaluator.y, outputs.labels)
        losses = class_losses(evaluator.original_outputs, outputs, evaluator.y, evaluator.weights)
    report.losses = tuple(
        ClassLoss(str(report.classes[loss.code]), loss.measure, loss.before, loss.after) for loss in losses
    )
    return report


def _describe_monotonic(report: ShrinkReport, original: Original) -> None:
    assert original.behaviour is not None
    names = names_of(original.handover.inputs.columns)
    report.monotonic = {names[place]: sign for place, sign in sorted(original.behaviour.directions.items()) if sign}
    ways: dict[str, list[str]] = {"rises": [], "falls": []}
    for name, sign in report.monotonic.items():
        ways["rises" if sign > 0 else "falls"].append(name)
    if report.monotonic:
        what = "Its number" if original.is_regressor else f"The probability of {preview(report.classes[1:])}"
        clauses = [f"only {way} with {preview(own)}" for way, own in ways.items() if own]
        report.notes.append(f"The small model is monotonic. {what} {', and '.join(clauses)}.")


def _summary(model: Original | SmallModel, X: Any) -> Summary:
    X = take_rows(X, slice(0, TIMED_ROWS))
    predict = model.predictor.outputs if isinstance(model, Original) else model.outputs
    seconds = []
    for _ in range(2):  # the first call may load a kernel
        start = perf_counter()
        n_rows = len(predict(X))
        seconds.append(perf_counter() - start)
    return Summary(model.n_members_, model.n_nodes_, bytes_of(model), 1e6 * min(seconds) / n_rows)


def _measure(report: ShrinkReport, choice: Choice, outputs: Outputs, evaluator: Evaluator) -> None:
    report.before.quality = evaluator.quality(evaluator.original_outputs)
    report.after.quality = evaluator.quality(outputs)
    report.validation_rows = len(outputs.labels)
    report.unseen = evaluator.rows.unseen
    trials = choice.trials or [Trial(choice.candidate, outputs)]
    by_nodes = any(trial.candidate.method not in (FIRST, ALL, *methods()) for trial in trials)
    if evaluator.has_labels:
        report.random_accuracy = evaluator.random_score(choice.candidate.model, evaluator.usual_scorer, by_nodes)
    report.curve = [
        CurvePoint(
            members=trial.candidate.model.n_members_,
            nodes=trial.candidate.model.n_nodes_,
            score=evaluator.score(evaluator.scorer, trial.outputs),
            interval=evaluator.interval(evaluator.scorer, trial.outputs),
            random_score=evaluator.random_score(trial.candidate.model, evaluator.scorer, by_nodes),
            auc=evaluator.auc(trial.outputs),
            chosen=trial.candidate is choice.candidate,
            failure=trial.failure,
            bytes=report.after.bytes if trial.candidate is choice.candidate else bytes_of(trial.candidate.model),
            flash=trial.candidate.model.n_flash_,
            method=trial.candidate.method,
        )
        for trial in trials
    ]
    if choice.cross_fitted is not None:
        report.cross_fitted_score = evaluator.score(evaluator.scorer, choice.cross_fitted)
        report.notes.append(
            "The validation rows chose the size, which can flatter its figures. The cross-fitted score does not: "
            "each fifth of the rows is scored at the size that the other four chose."
        )
    if not evaluator.has_labels:
        report.notes.append(
            "The validation rows have no labels, so every figure is measured against the original's predictions. "
            "To measure accuracy, give their labels."
        )
    elif not report.unseen:
        report.notes.append(
            "There is no way to check that the original never trained on the validation rows. "
            "If it did, every figure is too good."
        )


def _compare_numbers(report: ShrinkReport, original: Original, model: SmallModel, rows: Rows) -> None:
    chosen = slice(None, None, -(-len(rows) // TIMED_ROWS))
    X = take_rows(rows.X, chosen)
    pairs = np.c_[original.outputs(X).values, original.outputs_of(model, X).values]
    report.sample = pairs[:: -(-len(pairs) // DRAWN_ROWS)]
    agreement = r2(pairs[:, 1], pairs[:, 0], None)
    if not report.validation_rows and not np.isnan(agreement):
        report.notes.append(
            f"On the rows that it learned from, it agrees with the original to an R² of {agreement:.4f}; on new rows "
            "that may be lower."
        )


def _compare_class_mixes(report: ShrinkReport, y: np.ndarray, validation_y: np.ndarray, labels: np.ndarray) -> None:
    shift = report.class_shift = find_class_shift(y, validation_y, labels, report.classes)
    if shift is not None:
        report.notes.append(
            f"Class {shift.label!r} is {shift.tested_share:.1%} of the validation rows, but {shift.training_share:.1%} "
            "of the others. The scores hold only for new rows with the validation rows' mix of classes."
        )


def _losses_on_x(report: ShrinkReport, original: Original, model: SmallModel) -> list[Loss]:
    """The small model may have learned these rows, so any loss is at least this large."""
    rows = slice(None, None, -(-len(original.rows) // CHECKED_ROWS))
    X = take_rows(original.rows.X, rows)
    before = original.outputs(X)
    after = original.outputs_of(model, X)
    y = before.labels if original.y is None else original.y[rows]
    if original.y is None:
        agreement = np.average(after.labels == y, weights=original.weights[rows])
        report.notes.append(
            f"There were no labels, so it was made to agree with the original. On the rows that it learned from, "
            f"agreement is {agreement:.1%}; on new rows it may be lower."
        )
    losses = class_losses(before, after, y, original.weights[rows])
    if not original.leakage.has_training_rows:
        return losses
    # On its own training rows the original looks perfect, so there only a class that has vanished counts.
    vanished = [loss for loss in losses if loss.after == 0]
    if (unseen := original.out_of_sample(np.arange(original.n_members_ or 0), rows)) is None:
        return vanished
    support, weights = unseen
    return class_losses(Outputs.likeliest(support), after, y, weights) or vanished
