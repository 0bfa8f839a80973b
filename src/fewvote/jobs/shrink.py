"""A big ensemble in, a small one out."""

from numbers import Real
from typing import Any

from fewvote.jobs.shrinking.choice import Judge, Trial
from fewvote.jobs.shrinking.figures import Gauge, summary
from fewvote.jobs.shrinking.limits import Limits
from fewvote.jobs.shrinking.original import Original
from fewvote.jobs.shrinking.whole import FIRST, WholeMembers
from fewvote.measures.scoring import Scorer
from fewvote.models.columns import Columns
from fewvote.models.small import SmallModel
from fewvote.pruning.methods import methods
from fewvote.report.shrink import ShrinkReport
from fewvote.runtime.checks import look_up
from fewvote.runtime.threads import use_threads

DEFAULT_DROP = 0.005
DEFAULT_FACTOR = 25


def shrink(
    model: Any,
    X: Any,
    y: Any,
    *,
    validation: Any = None,
    method: str = "auto",
    max_members: int | None = None,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    max_drop: float | None = None,
    scoring: Any = "accuracy",
    sample_weight: Any = None,
    rows: str = "auto",
    validation_rows: str = "auto",
    columns: Columns | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> SmallModel:
    """Make a fitted ensemble, or a list of fitted models, small.

    X and y are its training rows, or rows held out from it; `rows` says which, and "auto" finds out.
    `validation` is `(X, y)` or `(X, y, sample_weight)` of rows that it never saw: the only source of the
    report's accuracy. `validation_rows="held_out"` skips the test that they are new.

    `max_members`, `max_nodes` and `max_bytes` (of the saved file) are hard limits. `max_drop` finds the
    smallest model whose `scoring` on the validation rows is within that much of the original's. With no
    limit it is 0.005, or without validation rows the limit is 1/25 of the size.

    `columns` gives the names and category codes to keep with the model, if X was encoded with them.
    """
    check_method(method)
    known_new = look_up(validation_rows, {"auto": False, "held_out": True}, "value of validation_rows")
    limits = Limits(max_members, max_nodes, max_bytes)
    if max_drop is not None and not (isinstance(max_drop, Real) and 0 <= max_drop < float("inf")):
        raise ValueError(f"max_drop must be a fraction of at least 0, such as 0.005, not {max_drop!r}.")
    if max_drop is not None and validation is None:
        raise ValueError("max_drop is judged on rows that the model never saw: pass them as validation=(X, y).")
    with use_threads(n_jobs):
        original = Original(model, X, y, sample_weight, rows, columns)
        if max_nodes is not None and original.n_nodes_ is None:
            raise ValueError("max_nodes needs an ensemble of trees; use max_members or max_bytes.")
        scorer = Scorer.of(scoring, original.pool.classes)
        gauge = None
        if validation is not None:
            gauge = Gauge(original, original.validation_rows(validation, known_new), scorer, random_state)
        if not limits.given and max_drop is None:
            limits, max_drop = (_default_limits(original), None) if gauge is None else (limits, DEFAULT_DROP)
        candidates = _candidates(original, method, scorer, random_state)
        return _choose(original, candidates, limits, max_drop, gauge, scorer)


def check_method(method: str) -> None:
    look_up(method, {"auto": None, FIRST: None, **methods()}, "method")


def _default_limits(original: Original) -> Limits:
    return Limits(members=max(1, round(original.n_members_ / DEFAULT_FACTOR)))


def _candidates(original: Original, method: str, scorer: Scorer, random_state: Any) -> WholeMembers:
    if method == "auto":
        method = FIRST if original.pool.ordered else "individual_contribution"
    return WholeMembers(original, method, scorer, random_state)


def _choose(
    original: Original,
    candidates: WholeMembers,
    limits: Limits,
    max_drop: float | None,
    gauge: Gauge | None,
    scorer: Scorer,
) -> SmallModel:
    notes, trials, honest = [], [], None
    if gauge is None:
        small = candidates.largest(limits)
        notes.append("To measure accuracy, give validation rows that the model never saw.")
    elif max_drop is None:
        small = candidates.largest(limits)
        trials = [Trial(small, small.predict_proba(gauge.rows.X))]
        honest = trials[0].proba
    else:
        judge = Judge(gauge.rows, scorer, gauge.original_proba, max_drop)
        trials = judge.try_in_turn(candidates.ladder(limits))
        fallback = trials[-1].proba if limits.given and trials else gauge.original_proba
        honest, chosen = judge.cross_fitted(trials, fallback), judge.choose(trials)
        goal = f"within {max_drop:g} of the original's {scorer.name}"
        if chosen is not None:
            small = chosen.model
            notes.append(
                f"This is the smallest size found {goal}. The validation rows chose it, so the figures after are "
                "cross-fitted: each fifth of the rows is scored at the size that the other four chose."
            )
        elif limits.given and trials:
            small = trials[-1].model
            notes.append(f"Nothing inside the size limit is {goal}, so this is the largest model inside it.")
        else:
            small = original.whole()
            honest = small.predict_proba(gauge.rows.X)
            notes.append(f"Nothing smaller is {goal}, so the whole ensemble is kept.")
    measured = gauge is not None and honest is not None
    small.report_ = ShrinkReport(
        notes,
        candidates.method,
        scorer.name,
        original.pool.classes,
        len(gauge.original_proba) if gauge else 0,
        summary(original, original.rows.X, gauge.quality(gauge.original_proba) if gauge else None),
        summary(small, original.rows.X, gauge.quality(honest) if gauge and honest is not None else None),
        gauge.random_score(small, False, gauge.accuracy) if gauge and measured else None,
        [gauge.point(trial, False) for trial in trials] if gauge else [],
    )
    return small
