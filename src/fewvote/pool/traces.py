"""Traces of their training rows that models other than classification trees keep."""

from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, NuSVC

from fewvote.pool.rows import count_rows, take_rows

PROBED_ROWS = 300


def leaves_traces(model: Any) -> bool:
    return isinstance(model, KNeighborsClassifier | SVC | NuSVC | GradientBoostingClassifier)


def shows_traces(model: Any, X: Any) -> bool:
    """Whether X holds the model's training rows. Only nearest neighbours can tell a part of them."""
    n_rows = count_rows(X)
    if isinstance(model, KNeighborsClassifier):
        if n_rows < 20 or model.n_samples_fit_ < 2 or model.metric == "precomputed":
            return False
        first, second = model.kneighbors(take_rows(X, slice(None, None, -(-n_rows // PROBED_ROWS))), 2)[0].T
        # However many duplicates a population has, at most 1/e of new rows match exactly one training row.
        return bool(np.mean(first < 1e-4 * second) > 0.37 + 1.5 / len(first) ** 0.5)
    if hasattr(X, "tocsr"):
        return False
    if isinstance(model, GradientBoostingClassifier):
        trees = [stage.tree_ for stage in model.estimators_[:8, 0]]
        return all(fills_leaves_exactly(tree, np.asarray(X, np.float32)) for tree in trees) and trees[0].n_leaves > 4
    vectors = model.support_vectors_
    in_place = model.shape_fit_[0] == n_rows and isinstance(vectors, np.ndarray) and vectors.size
    return bool(in_place and np.allclose(np.asarray(take_rows(X, model.support_), np.float64), vectors))


def fills_leaves_exactly(tree: Any, X: Any) -> bool:
    """Whether each leaf gets as many of these rows as it was grown from."""
    if X.shape[0] != tree.n_node_samples[0]:
        return False
    return bool(
        (np.bincount(tree.apply(X), minlength=tree.node_count) == tree.n_node_samples)[tree.children_left < 0].all()
    )
