"""Members, fitted if need be, and their outputs on rows that they did not train on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from fewvote.data.containers import take_rows
from fewvote.data.labels import encode
from fewvote.data.splits.folds import hold_out
from fewvote.data.splits.groups import groups_with_copies
from fewvote.ensemble.leakage.detection import detect_leakage, require_no_leakage
from fewvote.ensemble.leakage.replay import bag_matrix
from fewvote.ensemble.pool import Pool, as_pool
from fewvote.ensemble.pool.estimator_list import check_members, is_model_list, name_models
from fewvote.ensemble.pool.fitting import draws_bags, fit_members, fit_model
from fewvote.ensemble.pool.models import awaits_preprocessing, holds_fitted, is_fitted
from fewvote.ensemble.pool.trees import share_checks
from fewvote.profile import DecisionProfile
from fewvote.runtime.distributed import on_workers


@dataclass
class Judging:
    pool: Pool
    rows: np.ndarray  # the positions of the rows that judge the members
    prepared: Any  # those rows as the members see them
    profile: DecisionProfile  # masked where a member trained on a row
    checked: bool  # whether it is sure that no other training rows are among them


def fit_for_judging(
    models: Any,
    X: Any,
    y: np.ndarray,
    fraction: float,
    random_state: Any,
    rows: str = "auto",
    groups: Any = None,
    min_rows: int = 0,
    sample_weight: np.ndarray | None = None,
    takes_mask: bool = True,
) -> Judging:
    """`models` is an ensemble or a list. If any are unfitted, a `fraction` of the rows is held out from them.

    None need be where the members draw bags, the judge `takes_mask` and there are no `groups` for a bag to split.
    """
    members = name_models(models) if is_model_list(models) else None
    if members is not None:
        check_members(members)
    parts = [models] if members is None else list(members.values())
    train = test = np.arange(len(y))
    if all(map(is_fitted, parts)):
        if awaits_preprocessing(models):
            models = fit_model(clone(models), X, y, sample_weight, train, random_state)
        return _judge(as_pool(members or models, y=y), X, y, test, rows)
    has_other_fit = any(is_fitted(part) or holds_fitted(part) for part in parts)
    out_of_bag = takes_mask and groups is None and members is None and draws_bags(models) and not has_other_fit
    if not out_of_bag:
        train, test = hold_out(y, fraction, random_state, groups_with_copies(X, y, groups), min_rows)
    with on_workers():
        if members is None:
            pool = as_pool(fit_model(clone(models), X, y, sample_weight, train, random_state))
        else:
            pool = as_pool(fit_members(members, X, y, sample_weight, [train], random_state)[0], y=y)
    if has_other_fit:
        return _judge(pool, take_rows(X, test), y[test], test, rows)
    pool = share_checks(pool)
    prepared = pool.prepare(take_rows(X, test))
    in_bag = bag_matrix(pool.parent.estimators_samples_, len(y)) if out_of_bag else None
    return Judging(pool, test, prepared, pool.profile(prepared, in_bag), checked=True)


def _judge(pool: Pool, X: Any, y: np.ndarray, places: np.ndarray, rows: str) -> Judging:
    pool = share_checks(pool)
    prepared = pool.prepare(X)
    leakage = detect_leakage(pool, prepared, encode(y, pool.classes), rows)
    return Judging(pool, places, prepared, pool.profile(prepared, require_no_leakage(leakage)), leakage.checked)
