"""Whether rows were used to train a model. Every choice and every figure depends on knowing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import check_array

from fewvote.ensemble.leakage.membership_inference import hold_training_rows, would_notice
from fewvote.ensemble.leakage.memorization import has_memorized, memorizes_rows, tells_any_part, were_interpolated
from fewvote.ensemble.leakage.replay import all_grew_from, has_rows_appended, replay_bags, replays_after_sampler
from fewvote.ensemble.pool.ensembles import kind_of
from fewvote.ensemble.pool.lazy import MappedRows, gather
from fewvote.ensemble.pool.member import Member
from fewvote.ensemble.pool.models import is_sampler, parts_of, resamples, unwrap
from fewvote.ensemble.pool.pool import Pool
from fewvote.errors import Argument, InputError
from fewvote.runtime.checks import look_up
from fewvote.runtime.distributed import Chunks

MAX_TESTED_ROWS = 100_000


class LeakageError(InputError):
    """Rows that a model trained on were about to judge it."""


@dataclass
class Leakage:
    has_training_rows: bool
    in_bag: np.ndarray | None = None  # (n_members, n_samples), where it is known and leaves some rows out
    # With training rows: X is proved to be every member's whole training set. Without: every member was tested.
    checked: bool = False
    mixed: bool = False  # training rows seem to be shuffled, a subset, or among new ones


def detect_leakage(pool: Pool, prepared: Any, y: np.ndarray, rows: str) -> Leakage:
    """`y` holds class codes."""
    look_up(rows, dict.fromkeys(["auto", "train", "held_out"]), "value of rows")
    if rows == "held_out":
        return Leakage(has_training_rows=False)
    if isinstance(prepared, Chunks | MappedRows):
        return _detect_in_lazy_rows(pool, prepared, y, rows)
    in_bag = replay_bags(pool, prepared, y)
    if in_bag is not None:
        if rows == "auto" and has_rows_appended(pool, in_bag):
            return Leakage(has_training_rows=True, mixed=True)
        return Leakage(
            has_training_rows=True,
            in_bag=in_bag if _can_judge(pool, in_bag, y) else None,
            checked=len(in_bag) == len(pool.members),
        )
    if replays_after_sampler(pool, prepared, y):
        return Leakage(has_training_rows=True, checked=True)
    if rows == "train" or _were_oversampled(pool, prepared, y):
        return Leakage(has_training_rows=True)
    return _test_members(pool, prepared, y)


def require_no_leakage(leakage: Leakage) -> np.ndarray | None:
    """The entries to hide, or an error if hiding cannot make the rows fit to judge members."""
    if leakage.mixed:
        raise LeakageError(
            "X seems to hold rows that the model was trained on, but is not its training set in the original "
            "order, so there is no telling which member saw which row. Pass held-out rows, or the whole "
            "ensemble with its training set as it was fitted. If these rows are new, say ",
            Argument("rows", "held_out"),
            ".",
        )
    if leakage.has_training_rows and leakage.in_bag is None:
        raise LeakageError(
            "X is training data, and there are no out-of-bag rows to judge the members on: that needs a bootstrap "
            "ensemble that can tell each member's draw, passed whole, with its training rows in their original "
            "order. Pass held-out rows (if these are new, say ",
            Argument("rows", "held_out"),
            ").",
        )
    return leakage.in_bag


def _can_judge(pool: Pool, in_bag: np.ndarray, y: np.ndarray) -> bool:
    """Whether every member has rows that played no part in its fit."""
    if not pool.bagged or len(in_bag) < len(pool.members):
        return False
    if hasattr(pool.parent, "samplers_"):  # an under-sampler may take all of the rare class
        return not any(in_bag[:, y == code].all() for code in np.unique(y))
    return not in_bag.all(axis=1).any()


def _detect_in_lazy_rows(pool: Pool, prepared: Any, y: np.ndarray, rows: str) -> Leakage:
    """Rows that could be the training set fit in memory, as that did. Of any more, a sample is tested."""
    n_trained = max((member.model.tree_.n_node_samples[0] for member in pool.members if member.is_tree), default=0)
    step = -(-len(y) // max(3 * n_trained, MAX_TESTED_ROWS))
    wanted = np.arange(0, len(y), step)
    leakage = detect_leakage(pool, gather(prepared, wanted), y[wanted], rows)
    return (
        leakage if step == 1 or not leakage.has_training_rows else Leakage(has_training_rows=True, mixed=leakage.mixed)
    )


def _test_members(pool: Pool, X: Any, y: np.ndarray) -> Leakage:
    """Look for training rows in each group of trees, and in each other member that memorises them."""
    checked = not _alters_training_rows(pool)
    for group, rows in _groups(pool, X):
        if not all(member.is_tree for member in group.members):
            model = group.members[0].model
            if rows is not None and has_memorized(model, rows):
                return Leakage(has_training_rows=True)
            checked &= rows is not None and tells_any_part(model, len(y))
        elif all_grew_from(group, rows):
            return Leakage(has_training_rows=True, checked=pool.has_plain_trees)
        elif group is not pool and _were_resampled(group, rows, y):
            return Leakage(has_training_rows=True)
        elif hold_training_rows(group, rows, y):
            return Leakage(has_training_rows=True, mixed=True)
        else:
            checked &= would_notice(group, len(y))
    return Leakage(has_training_rows=False, checked=checked)


def _were_oversampled(pool: Pool, X: Any, y: np.ndarray) -> bool:
    return len(pool.steps) > 1 and were_interpolated(pool.steps[-2][1], X, y)


def _were_resampled(group: Pool, X: Any, y: np.ndarray) -> bool:
    """For a forest inside a member. The statistical tests are weak where its rows were resampled."""
    if resamples(group.parent) and replay_bags(group, X, y) is not None:
        return True
    return replays_after_sampler(group, X, y) or _were_oversampled(group, X, y)


def _alters_training_rows(pool: Pool) -> bool:
    """Whether the members were fitted on something other than a fair draw of the rows as they now get them."""
    models = [step for _, step in pool.steps] + (pool.models if pool.parent is None else [pool.parent])
    parts = (part for model in models for part in parts_of(model))
    return any(is_sampler(part) or resamples(part) or isinstance(part, TargetEncoder) for part in parts)


def _groups(pool: Pool, X: Any) -> Iterator[tuple[Pool, Any]]:
    """All members, at any depth: trees in groups and others singly. With each, its rows, or None if it has no test."""
    if pool.has_plain_trees:
        yield pool, X
        return
    others = pool.members
    trees = [member for member in pool.members if member.is_tree]
    if trees and len({member.model.n_features_in_ for member in trees}) == 1:
        rows = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite="allow-nan")
        yield Pool(trees, pool.classes, np.ones(len(trees))), rows
        others = [member for member in pool.members if not member.is_tree]
    for member in others:
        steps, model = unwrap(member.model)
        alone = Pool([Member(member.name, model, member.codes)], pool.classes, np.ones(1), steps=steps)
        if pool.bagged:
            yield Pool([member], pool.classes, np.ones(1)), None
        elif kind_of(model) is not None and getattr(model, "is_categorical_", None) is None:
            inner = kind_of(model).of(model)
            inner.steps = steps
            for part in inner.members:
                part.codes = member.codes[part.codes]
            yield from _groups(inner, inner.prepare(member.columns(X)))
        elif alone.members[0].is_tree:
            yield from _groups(alone, alone.prepare(member.columns(X)))
        else:
            yield alone, alone.transform(member.columns(X)) if memorizes_rows(model) else None
