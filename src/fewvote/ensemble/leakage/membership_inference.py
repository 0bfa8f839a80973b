"""Statistical tests of membership, for training rows that are shuffled, a subset, or among new ones. They can miss."""

from typing import Any

import numpy as np
from scipy.special import chdtr

from fewvote.ensemble.pool.member import Member
from fewvote.ensemble.pool.pool import Pool
from fewvote.runtime.jit import kernel

SCREENED_TREES = 6
VETOING_TREES = 16
TESTED_TREES = 64
MAX_ROWS = 200_000
MAX_VETOED_ROWS = 1000
MIN_LEAVES = 200
MIN_LEAVES_PER_TREE = 16
FALSE_ALARM = 3e-4  # nominal; the approximation behind it errs on the safe side


def hold_training_rows(pool: Pool, X: Any, y: np.ndarray) -> bool:
    return (
        _share_rows_with_training(pool.members, X)
        or _fit_too_well(pool, X, y)
        or _fill_every_leaf(pool, X, y)
        or _trained_some_trees(pool, X, y)
    )


def would_notice(pool: Pool, n_rows: int) -> bool:
    """Whether the trees hold enough detail for these tests to know so many of their training rows."""
    if getattr(pool.parent, "warm_start", False):
        return False  # a small batch may have trained only a few trees
    trees = [member.model.tree_ for member in pool.members[:TESTED_TREES]]
    n_drawn = trees[0].n_node_samples[0]
    n_trained = pool.n_training_rows or max(n_drawn, trees[0].weighted_n_node_samples[0])
    leaves = [tree.n_leaves for tree in trees]
    # The share of the gaps' variance that would be gone if all the rows were training rows.
    shrinkage = 2 / (n_trained / n_rows + n_trained / n_drawn)
    if shrinkage >= 0.4 and sum(leaves) >= MIN_LEAVES and np.mean(leaves) >= MIN_LEAVES_PER_TREE:
        return True
    has_telling_bags = pool.bagged and len(trees) >= VETOING_TREES and 2 * n_drawn >= n_trained
    return bool(has_telling_bags and _lone_leaf_share(pool.members) * min(n_rows, MAX_VETOED_ROWS) > 20)


def _trained_some_trees(pool: Pool, X: Any, y: np.ndarray) -> bool:
    """Whether X was one batch of a warm start. Half of the rows pick the trees that fit best, and half test them."""
    if len(pool.members) <= SCREENED_TREES or len(y) < 2:
        return False
    picking = slice(0, 2 * MAX_VETOED_ROWS, 2)
    fit = _support(pool.members, X[picking], y[picking]).mean(axis=1)
    ranked = [pool.members[i] for i in np.argsort(-fit)]
    best = ranked[:SCREENED_TREES]
    worst = ranked[-SCREENED_TREES:]
    # Where the trees are all alike, a second test would only add false alarms.
    testing = slice(1, 2 * MAX_VETOED_ROWS, 2)
    lead = (_support(best, X[testing], y[testing]) - _support(worst, X[testing], y[testing])).mean(axis=0)
    return bool(lead.mean() > 3 * lead.std() / np.sqrt(len(lead))) and _share_rows_with_training(best, X[1::2])


def _share_rows_with_training(members: list[Member], X: Any) -> bool:
    """Whether X divides at the trees' splits more like the training rows did than a new sample could.

    The gap between two samples' shares at a split has a known variance, whatever the labels and however
    many duplicates the population holds. Rows in both samples shrink it.
    """
    X = X[:: -(-X.shape[0] // MAX_ROWS)]
    everyone = np.ones((X.shape[0], 1), np.int8)
    screen = np.concatenate([_split_gaps(member, X, everyone) for member in members[:SCREENED_TREES]])
    if len(screen) > 200 and np.mean(screen**2) > 0.9:
        return False
    # Flipping rows' signs at random shows how the mean square varies, given that the splits are correlated.
    signs = np.c_[everyone, np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (X.shape[0], 64))]
    squares = np.sum([(_split_gaps(member, X, signs) ** 2).sum(axis=0) for member in members[:TESTED_TREES]], 0)
    observed = squares[0]
    flipped = squares[1:]
    if flipped.var() == 0:
        return False
    ratio = observed / flipped.mean()
    freedom = 2 * flipped.mean() ** 2 / flipped.var()
    return bool(ratio < 0.8 and freedom > 5 and chdtr(freedom, freedom * ratio) < FALSE_ALARM)


def _split_gaps(member: Member, X: Any, signs: np.ndarray) -> np.ndarray:
    """Standard scores of how unevenly the rows divide, a row for each split and a column for each set of signs."""
    tree = member.model.tree_
    leaves = member.leaves(X)
    return _gaps_of(tree.children_left, tree.children_right, tree.n_node_samples, tree.value, leaves, signs)


@kernel
def _gaps_of(
    lefts: np.ndarray, rights: np.ndarray, sizes: np.ndarray, values: np.ndarray, leaves: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    n_rows, n_signs = signs.shape
    arrivals = np.zeros((len(sizes), n_signs), np.int32)
    for row in range(n_rows):
        for column in range(n_signs):
            arrivals[np.uint64(leaves[row]), column] += signs[row, column]
    scale = n_rows / sizes[0]
    gaps = np.empty((len(sizes) // 2, n_signs))
    n_usable = 0
    for node in range(len(sizes) - 1, -1, -1):  # children come after their parent
        left = lefts[node]
        right = rights[node]
        if left < 0:
            continue
        for column in range(n_signs):
            arrivals[node, column] = arrivals[left, column] + arrivals[right, column]
        share = sizes[left] / sizes[node]
        variance = sizes[node] * share * (1 - share)
        # A split that mostly parts whole classes divides any stratified sample just as it did the training rows.
        by_class = 0.0
        for k in range(values.shape[2]):
            shift = (values[left, 0, k] - values[node, 0, k]) * sizes[left]
            by_class += shift**2 / max(values[0, 0, k] * sizes[0], 1e-9)
        if min(sizes[left], sizes[right]) >= 2 and by_class < 0.15 * variance:
            deviation = np.sqrt(scale * variance)
            for column in range(n_signs):
                gaps[n_usable, column] = (arrivals[left, column] - share * arrivals[node, column]) / deviation
            gaps[n_usable, 0] /= np.sqrt(1 + scale)  # the training sample's own noise, which sign flips cancel
            n_usable += 1
    return gaps[:n_usable]


def _fit_too_well(pool: Pool, X: Any, y: np.ndarray) -> bool:
    """Whether the trees' mistakes are those of training rows. This catches small subsets of them.

    A tree never gives zero support to the class of a row in its own bag.
    """
    X = X[:MAX_VETOED_ROWS]
    y = y[:MAX_VETOED_ROWS]
    screen = _vetoes(pool.members[:VETOING_TREES], X, y)
    if not screen.any():
        # New rows would trip in leaves that were grown for a single row, if they got there: in text they may not.
        trees = [(member.model.tree_, member.columns(X)) for member in pool.members[:VETOING_TREES]]
        return bool(np.mean([(tree.n_node_samples[tree.apply(rows)] == 1).sum() for tree, rows in trees]) > 10)
    samples = pool.bags() if screen.mean(axis=0).max() < 0.9 else None
    if samples is None or len(samples) < len(pool.members):
        return False
    vetoes = _vetoes(pool.members, X, y)
    n_train = max(sample.max() for sample in samples) + 1
    left_out = 1 - len(np.unique(samples[0])) / n_train
    contested = vetoes.T[n_train * left_out ** vetoes.sum(axis=0) < 0.05][:100]  # too many to match by chance
    if len(contested) < 8:
        return False
    bags = np.array([np.bincount(sample, minlength=n_train) > 0 for sample in samples])
    return bool(np.mean([not bags[vetoers].any(axis=0).all() for vetoers in contested]) > 0.8)


def _fill_every_leaf(pool: Pool, X: Any, y: np.ndarray) -> bool:
    """Whether each leaf gets as many rows of its classes as it was grown from. This catches small shuffled sets."""
    lone_leaves = 0
    for member in pool.members[:TESTED_TREES]:
        tree = member.model.tree_
        if not tree.n_node_samples[0] <= len(y) <= 2 * tree.n_node_samples[0]:
            return False
        leaves = member.leaves(X)
        is_leaf = tree.children_left < 0
        at_home = np.bincount(leaves[~_vetoes([member], X, y)[0]], minlength=tree.node_count)
        if (at_home < tree.n_node_samples)[is_leaf].any():
            return False
        lone_leaves += (tree.n_node_samples == 1).sum()
    return lone_leaves >= 20


def _lone_leaf_share(members: list[Member]) -> float:
    """The share of a tree's training rows that have a leaf to themselves."""
    trees = [member.model.tree_ for member in members[:VETOING_TREES]]
    return float(np.mean([(tree.n_node_samples == 1).sum() / tree.n_node_samples[0] for tree in trees]))


def _vetoes(members: list[Member], X: Any, y: np.ndarray) -> np.ndarray:
    """Where a tree gives the true class no support at all."""
    return _support(members, X, y) == 0


def _support(members: list[Member], X: Any, y: np.ndarray) -> np.ndarray:
    """The probability that each tree gives to each row's true class."""
    outputs = (member.outputs(X, max(y.max(), member.codes.max()) + 1, 0, is_checked=True) for member in members)
    return np.array([table[places, y] for table, places in outputs])
