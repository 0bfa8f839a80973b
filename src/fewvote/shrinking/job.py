"""A big model in, a small one out."""

from numbers import Real
from typing import Any

from fewvote.ensemble.pruning.hooks import Metric
from fewvote.ensemble.pruning.methods import methods
from fewvote.errors import Argument, InputError
from fewvote.model.columns import Columns
from fewvote.runtime.checks import look_up
from fewvote.runtime.threads import use_threads
from fewvote.shrinking.result import SmallModel
from fewvote.shrinking.search.candidate import FIRST
from fewvote.shrinking.search.either import StudentsOrTrees
from fewvote.shrinking.search.evaluator import ClassEvaluator, NumberEvaluator
from fewvote.shrinking.search.families import find_candidates
from fewvote.shrinking.search.limits import Limits
from fewvote.shrinking.search.original import Original, is_known_new
from fewvote.shrinking.search.reporting import make_report
from fewvote.shrinking.search.size_search import Choice, smallest_within
from fewvote.shrinking.students.plans import NET, TREES

SHARES = (None, "accuracy", "r2")  # scores in which a drop of 1 or more must be meant as a percentage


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
    max_drop: float | None = None,
    scoring: Any = None,
    task: str | None = None,
    sample_weight: Any = None,
    rows: str = "auto",
    validation_rows: str = "auto",
    columns: Columns | None = None,
    exportable: bool = False,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> SmallModel:
    """Make any fitted classifier or regressor, or a list of them, small.

    X and y are its training rows, or rows held out from it; `rows` says which, and "auto" finds out. y may be left out.
    `validation` is `(X, y)` or `(X, y, sample_weight)` of rows that it never saw: the only source of the
    report's accuracy. `validation_rows="held_out"` skips the test that they are new. If `validation` is X alone,
    the score is agreement with the original.

    `method="auto"` distils the model into a small quantised net ("net"), new trees ("refit") or their sum, whichever
    does best on rows held out from it, and keeps whole members where those are the better answer. A pruner's name,
    or "first", keeps whole members. `max_nodes` and `max_members` give trees or members.

    `max_members`, `max_nodes`, `max_bytes` (of the saved file) and `max_flash` (bytes of the C export's tables and
    code) are hard limits. `max_drop` finds the smallest model whose `scoring` on the validation rows is within that
    much of the original's, and which keeps its AUC, its rare classes and sane probabilities. With no limit it is
    0.005, or without validation rows the size follows the number of rows.

    `scoring` is accuracy by default, and for a regressor R², or "rmse", "mae", "rmsle" or a function. A regressor is
    always distilled. `task`, "classification" or "regression", is needed only if neither the model nor y shows it.

    `columns` gives the names and category codes to keep with the model, if X was encoded with them.
    `exportable=True` considers only results that can be saved as a model file and exported, as `max_flash` does.
    """
    method = method.__name__ if isinstance(method, Metric) else method
    check_method(method)
    known_new = is_known_new(validation_rows)
    limits = Limits(max_members, max_nodes, max_bytes, max_flash)
    drop_bound = 1 if scoring in SHARES else float("inf")
    if max_drop is not None and not (isinstance(max_drop, Real) and 0 <= max_drop < drop_bound):
        raise InputError(
            Argument("max_drop"), f" must be a fraction, such as 0.005 for half a point, not {max_drop!r}."
        )
    if max_drop is not None and validation is None:
        raise InputError(
            Argument("max_drop"),
            " is judged on rows that the model never saw: pass them as ",
            Argument("validation", ("X", "y")),
            ".",
        )
    with use_threads(n_jobs):
        original = Original(model, X, y, sample_weight, rows, columns, exportable or max_flash is not None, task)
        kind = NumberEvaluator if original.is_regressor else ClassEvaluator
        scorer = kind.scorer_of(scoring, original.classes)
        evaluator = None
        if validation is not None:
            evaluator = kind(original, original.validation_rows(validation, known_new), scorer, random_state)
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
        small.report_ = make_report(original, choice, scorer, evaluator)
        return small


def check_method(method: str) -> None:
    look_up(method, {"auto": None, TREES: None, NET: None, FIRST: None, **methods()}, "method")
