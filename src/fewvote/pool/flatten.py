"""From scikit-learn's trees to a flat forest that predicts the same."""

import numpy as np

from fewvote.forest.flat import LEAF, FlatForest
from fewvote.pool.member import Member
from fewvote.pool.pool import Pool
from fewvote.rules import Mean, Rule, Samme


def count_nodes(pool: Pool) -> int | None:
    return sum(model.tree_.node_count for model in pool.models) if pool.trusted else None


def flatten(pool: Pool, rule: Rule) -> FlatForest | None:
    """None if the members are not trees, or the rule is not a sum over their leaves."""
    if not pool.trusted or not isinstance(rule, Mean | Samme):
        return None
    n_classes, boosted = len(pool.classes), isinstance(rule, Samme)
    weights = np.ones(len(pool.members)) if rule.weights is None else np.asarray(rule.weights)
    trees = [_flat_tree(member, n_classes, pool.hard or boosted) for member in pool.members]
    features, thresholds, missing_left, leaves = (np.concatenate(part) for part in zip(*trees, strict=True))
    sizes = np.array([len(tree[0]) for tree in trees])
    leaves *= np.repeat(weights / weights.max(), sizes // 2 + 1)[:, None]
    _, first, leaf_rows = np.unique(leaves.view(f"V{8 * n_classes}")[:, 0], return_index=True, return_inverse=True)
    scale = weights.max() / weights.sum() * n_classes / max(n_classes - 1, 1) ** 2 if boosted else 1.0
    n_features = pool.parent.n_features_in_
    return FlatForest(sizes, features, thresholds, missing_left, leaf_rows, leaves[first], scale, boosted, n_features)


def _flat_tree(member: Member, n_classes: int, hard: bool) -> tuple[np.ndarray, ...]:
    tree = member.model.tree_
    children = np.c_[tree.children_left, tree.children_right]
    levels = [np.zeros(1, np.intp)]
    while len(levels[-1]):
        below = children[levels[-1]].ravel()
        levels.append(below[below >= 0])
    order = np.concatenate(levels)
    is_split = children[order, 0] >= 0
    splits, shares = order[is_split], tree.value[order[~is_split], 0]
    features = np.full(len(order), LEAF, np.int32)
    features[is_split] = tree.feature[splits] if member.features is None else member.features[tree.feature[splits]]
    leaves = np.zeros((len(shares), n_classes))
    leaves[:, member.codes] = shares.argmax(axis=1)[:, None] == np.arange(shares.shape[1]) if hard else shares
    return features, _round_down(tree.threshold[splits]), tree.missing_go_to_left[splits].astype(bool), leaves


def _round_down(thresholds: np.ndarray) -> np.ndarray:
    """Rows are float32, so the float32 just below a threshold divides them as it does."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
