"""Proof that X is a model's training set in its order: its members' bags give those members again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fewvote.data.containers import take_rows
from fewvote.ensemble.leakage.memorization import fills_leaves_exactly
from fewvote.ensemble.pool.member import Member
from fewvote.ensemble.pool.models import resamples
from fewvote.ensemble.pool.pool import Pool

REPLAYED_TREES = 8


def bag_matrix(samples: Sequence[np.ndarray], n_rows: int) -> np.ndarray:
    in_bag = np.zeros((len(samples), n_rows), bool)
    for own, sample in zip(in_bag, samples, strict=True):
        own[sample] = True
    return in_bag


def replay_bags(pool: Pool, X: Any, y: np.ndarray) -> np.ndarray | None:
    """The known bags, which are the last members', if they prove that X starts with the training set."""
    if len(y) < (pool.n_training_rows or 0):
        return None
    samples = pool.bags()
    if samples is None or max(sample.max() for sample in samples) >= len(y):
        return None
    members = pool.members[-len(samples) :]
    if hasattr(pool.parent, "samplers_"):
        proved = all(_undersampled_from(members[i], X, y, samples[i]) for i in _evenly_spaced(len(members)))
    elif pool.has_plain_trees and not resamples(pool.parent):
        proved = all(_grew_from(members[i], X[np.unique(samples[i])]) for i in _evenly_spaced(len(members)))
    else:
        fitted = pool.parent.estimators_[-len(samples) :]
        ends = _evenly_spaced(len(members), 2)
        proved = all(_refits_the_same(replace(members[i], model=fitted[i]), X, y, samples[i]) for i in ends)
    return bag_matrix(samples, len(y)) if proved else None


def replays_after_sampler(pool: Pool, X: Any, y: np.ndarray) -> bool:
    """The replay behind a Pipeline's step that picked some of the training rows, or repeated them."""
    picks = [step.sample_indices_ for _, step in pool.steps if hasattr(step, "sample_indices_")]
    if len(picks) != 1 or picks[0].max() >= len(y):
        return False
    X = take_rows(X, picks[0])
    return replay_bags(pool, X, y[picks[0]]) is not None or (pool.has_plain_trees and all_grew_from(pool, X))


def all_grew_from(pool: Pool, X: Any) -> bool:
    """The replay for trees that were each fitted on all the rows."""
    return all(_grew_from(pool.members[i], X) for i in _evenly_spaced(len(pool.members)))


def has_rows_appended(pool: Pool, in_bag: np.ndarray) -> bool:
    if pool.n_training_rows is not None:
        return in_bag.shape[1] > pool.n_training_rows
    gaps = np.diff(np.flatnonzero(np.r_[True, in_bag.any(axis=0), True]))
    return bool(gaps[-1] > 2 * gaps[:-1].max() + 8)


def _evenly_spaced(n_members: int, count: int = REPLAYED_TREES) -> np.ndarray:
    """Members from first to last, since a warm start may have fitted the later ones on other rows."""
    return np.unique(np.linspace(0, n_members - 1, count).astype(int))


def _grew_from(member: Member, X: Any) -> bool:
    tree = member.model.tree_
    X = member.columns(X)
    if not fills_leaves_exactly(tree, X):
        return False
    if tree.node_count == 1 or member.model.splitter != "best" or not isinstance(X, np.ndarray):
        return True
    # On an easy problem new rows can fill the leaves alike, but the root's cut lies midway between training values.
    values = X[:, tree.feature[0]].astype(np.float64)
    cut = tree.threshold[0]
    below = values[values <= cut]
    above = values[values > cut]
    return not (len(below) and len(above)) or bool(np.isclose(below.max() / 2 + above.min() / 2, cut, atol=0))


def _undersampled_from(member: Member, X: Any, y: np.ndarray, sample: np.ndarray) -> bool:
    """An under-sampler lists its rows class by class, and a tree may then draw only some of them."""
    if (np.diff(y[sample]) < 0).any() or not member.is_tree:
        return False
    tree = member.model.tree_
    if len(sample) == tree.n_node_samples[0]:
        return _grew_from(member, X[sample])
    arrivals = np.bincount(member.model.apply(X[sample]), minlength=tree.node_count)
    return bool((arrivals >= tree.n_node_samples)[tree.children_left < 0].all())


def _refits_the_same(member: Member, X: Any, y: np.ndarray, sample: np.ndarray) -> bool:
    """The replay for members that are not trees: fit one again, as Bagging did."""
    twin = clone(member.model)
    X = member.columns(X)
    try:
        if has_fit_parameter(twin, "sample_weight"):
            twin.fit(X, y, sample_weight=np.bincount(sample, minlength=len(y)))
        else:
            twin.fit(X[sample], y[sample])
    except ValueError:  # the real training rows could be fitted
        return False
    method = next(name for name in ("predict_proba", "decision_function", "predict") if hasattr(twin, name))
    ours = getattr(twin, method)(X)
    theirs = getattr(member.model, method)(X)
    return ours.shape == theirs.shape and bool(np.allclose(ours, theirs, atol=1e-6))
