"""A big model in, a small one out."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from fewvote.data.task import Task
from fewvote.ensemble.pruning.hooks import Metric
from fewvote.ensemble.pruning.methods import methods
from fewvote.errors import Argument, InputError
from fewvote.model.columns import Columns
from fewvote.model.firmware import CORTEX_M0
from fewvote.runtime.checks import look_up
from fewvote.runtime.threads import use_threads
from fewvote.shrinking.result import SmallModel
from fewvote.shrinking.search.candidate import FIRST
from fewvote.shrinking.search.either import StudentsOrTrees
from fewvote.shrinking.search.evaluator import ClassEvaluator, NumberEvaluator, scorer_of
from fewvote.shrinking.search.families import find_candidates
from fewvote.shrinking.search.limits import ON_DEVICE, Limits
from fewvote.shrinking.search.original import Original, Wishes, is_known_new
from fewvote.shrinking.search.reporting import make_report
from fewvote.shrinking.search.size_search import Choice, smallest_within
from fewvote.shrinking.students.plans import NET, TREES
from fewvote.shrinking.teachers.missing_marker import with_marker

SHARES = (None, *(task.usual_scoring for task in Task))  # in which a drop of 1 or more is meant as a percentage


def shrink(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    validation: Any = None,
    method: str = "auto",
    max_members: int | None = None,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    max_flash: int | None = None,
    max_cycles: int | None = None,
    max_stack: int | None = None,
    device: str = CORTEX_M0,
    max_drop: float | None = None,
    segments: Sequence[Any] = (),
    monotonic: Mapping[Any, int] | None = None,
    scoring: Any = None,
    task: str | None = None,
    sample_weight: Any = None,
    rows: str = "auto",
    validation_rows: str = "auto",
    validation_groups: Any = None,
    missing: float | None = None,
    columns: Columns | None = None,
    exportable: bool = False,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> SmallModel:
    """Make a model small: a fitted classifier, regressor or outlier detector, a list of them, a function of rows, a
    PyTorch module, or an ONNX file or session.

    X and y are its training rows, or rows held out from it; `rows` says which, and "auto" finds out. y may be left out.
    `validation` is `(X, y)` or `(X, y, sample_weight)` of rows that it never saw: the only source of the
    report's accuracy. `validation_rows="held_out"` skips the test that they are new. If `validation` is X alone,
    the score is agreement with the original.

    `method="auto"` distils the model into a small quantised net ("net"), new trees ("refit") or their sum, whichever
    does best on rows held out from it, and keeps whole members where those are the better answer. A pruner's name,
    or "first", keeps whole members. `max_nodes` and `max_members` give trees or members.

    `max_members`, `max_nodes` and `max_bytes` (of the saved file) are hard limits. So are `max_flash`, `max_cycles` and
    `max_stack`, which hold for the C export on `device`, "cortex-m0" or "avr". `max_drop` finds the smallest model
    whose `scoring` on the validation rows is within that much of the original's, also for each value of the columns in
    `segments`, and which keeps its AUC, each class and sane probabilities. With no limit it is 0.005, or without
    validation rows the size follows the number of rows.

    `scoring` is accuracy by default, and for a regressor R², or "rmse", "mae", "rmsle" or a function. A regressor is
    always distilled. `task`, "classification" or "regression", is needed only if neither the model nor y shows it.

    A student is monotonic where the model is. `monotonic` gives the columns and their directions, 1 or -1, instead.
    `validation_groups` marks validation rows that err together. `missing` is the marker of gaps that XGBoost forgets.

    `columns` gives the names and category codes to keep with the model, if X was encoded with them.
    `exportable=True` considers only results that can be saved as a model file and exported, as `max_flash` does.
    """
    method = method.__name__ if isinstance(method, Metric) else method
    check_method(method)
    known_new = is_known_new(validation_rows)
    limits = Limits(max_members, max_nodes, max_bytes, max_flash, max_cycles, max_stack, device)
    drop_bound = 1 if scoring in SHARES else float("inf")
    if max_drop is not None and not (isinstance(max_drop, Real) and 0 <= max_drop < drop_bound):
        raise InputError(
            Argument("max_drop"), f" must be a fraction, such as 0.005 for half a point, not {max_drop!r}."
        )
    for name, value in {"max_drop": max_drop, "validation_groups": validation_groups}.items():
        if value is not None and validation is None:
            raise InputError(
                Argument(name),
                " is judged on rows that the model never saw: pass them as ",
                Argument("validation", ("X", "y")),
                ".",
            )
    is_for_device = device != CORTEX_M0 or bool(limits.given.keys() & set(ON_DEVICE))
    wishes = Wishes(limits, exportable or is_for_device, monotonic, segments)
    with use_threads(n_jobs):
        model = model if missing is None else with_marker(model, missing)
        original = Original(model, X, y, sample_weight, rows, columns, wishes, task)
        original.check_asked_rightly()
        scorer = scorer_of(scoring, original)
        evaluator = None
        if validation is not None:
            kind = NumberEvaluator if original.is_regressor else ClassEvaluator
            evaluator = kind(
                original, original.validation_rows(validation, known_new, validation_groups), scorer, random_state
            )
        is_default = not limits.given and max_drop is None
        if is_default and evaluator is not None:
            max_drop = evaluator.default_drop
        candidates = find_candidates(original, method, scorer, random_state, limits)
        if evaluator is None or max_drop is None:
            choice = Choice(candidates.largest(limits) if limits.given else candidates.default())
        else:
            choice = smallest_within(
                evaluator.standard(max_drop, is_default), candidates.growing(limits), limits, evaluator
            )
        if isinstance(candidates, StudentsOrTrees) and choice.candidate.method == FIRST:
            choice.notes.append("The forest's first trees are kept whole: here they are a safer choice than new ones.")
        is_unchecked = rows == "auto" and not original.leakage.has_training_rows and not original.leakage.checked
        if is_unchecked and choice.candidate.method in methods():
            choice.notes.append("The rows that chose the members were taken as held out; not all models can be tested.")
        small = choice.candidate.model
        original.prepare_for_device(small)
        small.report_ = make_report(original, choice, scorer, evaluator)
        return small


def check_method(method: str) -> None:
    look_up(method, {"auto": None, TREES: None, NET: None, FIRST: None, **methods()}, "method")
