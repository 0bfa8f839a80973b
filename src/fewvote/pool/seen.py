"""Which rows a model has seen. Every choice and every figure depends on knowing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_array
from sklearn.utils.validation import has_fit_parameter

from fewvote.errors import InputError
from fewvote.pool.ensembles import kind_of, unwrap
from fewvote.pool.lazy import MappedRows, gather
from fewvote.pool.member import Member
from fewvote.pool.overlap import hold_training_rows
from fewvote.pool.pool import Pool
from fewvote.pool.traces import fills_leaves_exactly, leaves_traces, shows_traces
from fewvote.runtime.checks import look_up
from fewvote.runtime.cluster import Chunks

REPLAYED_TREES = 8
TESTED_ROWS = 100_000


class SeenRowsError(InputError):
    """Rows that a model trained on were about to judge it."""


@dataclass
class Seen:
    trained: bool
    in_bag: np.ndarray | None = None  # (n_members, n_samples), where it is known and leaves some rows out
    # If trained, X is proved to be every member's whole training set. If not, every member could be tested for X.
    checked: bool = False


def which_rows(pool: Pool, prepared: Any, y: np.ndarray, rows: str) -> Seen:
    """`y` holds class codes."""
    look_up(rows, dict.fromkeys(["auto", "train", "held_out"]), "value of rows")
    if rows == "held_out":
        return Seen(trained=False)
    if isinstance(prepared, Chunks | MappedRows):
        return _which_lazy_rows(pool, prepared, y, rows)
    in_bag = _replay_bags(pool, prepared, y) if pool.bagged else None
    if in_bag is not None and (rows == "train" or not _has_rows_appended(in_bag)):
        return Seen(True, None if in_bag.all(axis=1).any() else in_bag, checked=True)
    if rows == "train":
        return Seen(trained=True)
    for group, X in _tree_groups(pool, prepared):
        if all(_grew_from(member, X) for member in group.members[:REPLAYED_TREES]):
            return Seen(trained=True, checked=pool.trusted)
        if in_bag is not None or hold_training_rows(group, X, y):
            raise SeenRowsError(
                "X seems to hold rows that the model was trained on, but is not its training set in the original "
                "order, so there is no telling which member saw which row. Pass held-out rows, or the whole "
                'ensemble with its training set as it was fitted. If these rows are new, say rows="held_out".'
            )
    if not pool.bagged and any(_recognises(member, prepared) for member in pool.members):
        return Seen(trained=True)
    return Seen(trained=False, checked=pool.trusted)


def _recognises(member: Member, X: Any) -> bool:
    steps, model = unwrap(member.model)
    if not leaves_traces(model):
        return False
    return shows_traces(model, Pool([member], member.codes, np.ones(1), steps=steps).transform(member.columns(X)))


def _which_lazy_rows(pool: Pool, prepared: Any, y: np.ndarray, rows: str) -> Seen:
    """Rows that could be the training set fit in memory, as that did. Of any more, a sample is tested."""
    n_trained = max((member.model.tree_.n_node_samples[0] for member in pool.members if member.is_tree), default=0)
    step = -(-len(y) // max(3 * n_trained, TESTED_ROWS))
    wanted = np.arange(0, len(y), step)
    seen = which_rows(pool, gather(prepared, wanted), y[wanted], rows)
    return seen if step == 1 else Seen(seen.trained, checked=seen.checked and not seen.trained)


def require_unseen(seen: Seen) -> np.ndarray | None:
    """The entries to hide, or an error if hiding cannot make the rows fit to judge members."""
    if seen.trained and seen.in_bag is None:
        raise SeenRowsError(
            "X is training data, and there are no out-of-bag rows to judge the members on: that needs a bootstrap "
            "ensemble, passed whole, with its training rows in their original order. Pass held-out rows "
            '(if these are new, say rows="held_out").'
        )
    return seen.in_bag


def bag_matrix(samples: Sequence[np.ndarray], n_rows: int) -> np.ndarray:
    in_bag = np.zeros((len(samples), n_rows), bool)
    for own, sample in zip(in_bag, samples, strict=True):
        own[sample] = True
    return in_bag


def _replay_bags(pool: Pool, X: Any, y: np.ndarray) -> np.ndarray | None:
    """The bags, if sending them through the members proves X to be the training set in its order."""
    first = pool.members[0]
    if first.is_tree and first.model.tree_.n_node_samples[0] > len(y):
        return None
    samples = pool.bags()
    if samples is None or max(sample.max() for sample in samples) >= len(y):
        return None
    in_bag = bag_matrix(samples, len(y))
    if pool.trusted:
        replayed = zip(pool.members[:REPLAYED_TREES], in_bag, strict=False)
        return in_bag if all(_grew_from(member, X[np.flatnonzero(own)]) for member, own in replayed) else None
    return in_bag if _refits_the_same(first, X, y, samples[0]) else None


def _has_rows_appended(in_bag: np.ndarray) -> bool:
    gaps = np.diff(np.flatnonzero(np.r_[True, in_bag.any(axis=0), True]))
    return bool(gaps[-1] > 2 * gaps[:-1].max() + 8)


def _grew_from(member: Member, X: Any) -> bool:
    tree, X = member.model.tree_, member.columns(X)
    if not fills_leaves_exactly(tree, X):
        return False
    if tree.node_count == 1 or member.model.splitter != "best" or not isinstance(X, np.ndarray):
        return True
    # On an easy problem new rows can fill the leaves alike, but the root's cut lies midway between training values.
    values, cut = X[:, tree.feature[0]].astype(np.float64), tree.threshold[0]
    below, above = values[values <= cut], values[values > cut]
    return not (len(below) and len(above)) or bool(np.isclose(below.max() / 2 + above.min() / 2, cut, atol=0))


def _refits_the_same(member: Member, X: Any, y: np.ndarray, sample: np.ndarray) -> bool:
    """The replay for members that are not trees: fit one again, as Bagging did."""
    twin, X = clone(member.model), member.columns(X)
    try:
        if has_fit_parameter(twin, "sample_weight"):
            twin.fit(X, y, sample_weight=np.bincount(sample, minlength=len(y)))
        else:
            twin.fit(X[sample], y[sample])
    except ValueError:  # the real training rows could be fitted
        return False
    method = next(name for name in ("predict_proba", "decision_function", "predict") if hasattr(twin, name))
    ours, theirs = getattr(twin, method)(X), getattr(member.model, method)(X)
    return ours.shape == theirs.shape and bool(np.allclose(ours, theirs, atol=1e-6))


def _tree_groups(pool: Pool, X: Any) -> Iterator[tuple[Pool, Any]]:
    """The trees in a pool, at any depth, each group with the rows that it reads."""
    if pool.trusted:
        yield pool, X
        return
    trees = [member for member in pool.members if member.is_tree]
    if trees and len({member.model.n_features_in_ for member in trees}) == 1:
        yield Pool(trees, pool.classes, np.ones(len(trees))), _as_tree_input(X)
    for member in pool.members if not pool.bagged else ():
        steps, model = unwrap(member.model)
        inner = Pool([Member(member.name, model, member.codes)], pool.classes, np.ones(1), steps=steps)
        if kind_of(model) is not None and getattr(model, "is_categorical_", None) is None:
            inner = kind_of(model).of(model)
            inner.steps = steps
            for tree in inner.members:
                tree.codes = member.codes[tree.codes]
        elif not (steps and inner.members[0].is_tree):
            continue
        yield from _tree_groups(inner, inner.prepare(member.columns(X)))


def _as_tree_input(X: Any) -> Any:
    return check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite="allow-nan")
