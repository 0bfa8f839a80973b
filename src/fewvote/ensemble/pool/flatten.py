"""From scikit-learn's trees to flat ones that predict the same."""

import numpy as np

from fewvote.ensemble.pool.member import Member
from fewvote.ensemble.pool.pool import Pool
from fewvote.model.link import NORMALIZE, SOFTMAX, Link
from fewvote.model.trees import LEAF, Trees, breadth_first, distinct_rows
from fewvote.rules import Mean, Rule, Samme
from fewvote.runtime.threads import thread_map


def count_nodes(pool: Pool) -> int | None:
    return sum(model.tree_.node_count for model in pool.models) if pool.has_plain_trees else None


def flatten(pool: Pool, rule: Rule) -> tuple[Trees, Link] | None:
    """None if the members are not trees, or the rule is not a sum over their leaves."""
    if not pool.has_plain_trees or not isinstance(rule, Mean | Samme):
        return None
    return flatten_trees(pool, rule)


def flatten_trees(pool: Pool, rule: Mean | Samme) -> tuple[Trees, Link]:
    n_classes = len(pool.classes)
    weights = np.ones(len(pool.members)) if rule.weights is None else np.asarray(rule.weights)

    def flat_tree(i: int) -> tuple[np.ndarray, ...]:
        *splits, leaves = _flat_tree(pool.members[i], n_classes, pool.hard)
        return *splits, *distinct_rows(leaves * (weights[i] / weights.max()))

    features, thresholds, missing_left, own_rows, tables = zip(*thread_map(flat_tree, range(len(weights))), strict=True)
    shared_rows, values = distinct_rows(np.concatenate(tables))
    starts = np.cumsum([0] + [len(table) for table in tables[:-1]])
    trees = Trees(
        tree_sizes=np.array([len(tree) for tree in features]),
        features=np.concatenate(features),
        thresholds=np.concatenate(thresholds),
        missing_left=np.concatenate(missing_left),
        leaf_rows=np.concatenate([shared_rows[start + rows] for start, rows in zip(starts, own_rows, strict=True)]),
        values=values,
        n_features=int((pool.models[0] if pool.parent is None else pool.parent).n_features_in_),
    )
    if isinstance(rule, Samme):
        return trees, Link(SOFTMAX, float(weights.max() / weights.sum() * n_classes / max(n_classes - 1, 1) ** 2))
    return trees, Link(NORMALIZE)


def _flat_tree(member: Member, n_classes: int, hard: bool) -> tuple[np.ndarray, ...]:
    tree = member.model.tree_
    order = breadth_first(np.c_[tree.children_left, tree.children_right])
    is_split = tree.children_left[order] >= 0
    splits = order[is_split]
    shares = tree.value[order[~is_split], 0]
    features = np.full(len(order), LEAF, np.int32)
    features[is_split] = tree.feature[splits] if member.features is None else member.features[tree.feature[splits]]
    leaves = np.zeros((len(shares), n_classes))
    leaves[:, member.codes] = shares.argmax(axis=1)[:, None] == np.arange(shares.shape[1]) if hard else shares
    return features, _round_down(tree.threshold[splits]), tree.missing_go_to_left[splits].astype(bool), leaves


def _round_down(thresholds: np.ndarray) -> np.ndarray:
    """Rows are float32, so the float32 just below a threshold divides them as it does."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
