"""What models other than classification trees memorise of their training rows."""

from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, NuSVC

from fewvote.data.containers import count_rows, take_rows

MIN_PROBED_ROWS = 20
MAX_PROBED_ROWS = 300


def memorizes_rows(model: Any) -> bool:
    return isinstance(model, KNeighborsClassifier | SVC | NuSVC | GradientBoostingClassifier)


def tells_any_part(model: Any, n_rows: int) -> bool:
    """Whether it would know so many of its training rows, and not just the whole set in its order."""
    if not isinstance(model, KNeighborsClassifier):
        return False
    return n_rows >= MIN_PROBED_ROWS and model.n_samples_fit_ >= 2 and model.metric != "precomputed"


def has_memorized(model: Any, X: Any) -> bool:
    """Whether X holds the model's training rows."""
    n_rows = count_rows(X)
    if isinstance(model, KNeighborsClassifier):
        return tells_any_part(model, n_rows) and _are_own_neighbours(model, X)
    if hasattr(X, "tocsr"):
        return False
    if isinstance(model, GradientBoostingClassifier):
        trees = [stage.tree_ for stage in model.estimators_[:8, 0]]
        return all(fills_leaves_exactly(tree, np.asarray(X, np.float32)) for tree in trees) and trees[0].n_leaves > 4
    vectors = model.support_vectors_
    in_place = model.shape_fit_[0] == n_rows and isinstance(vectors, np.ndarray) and vectors.size
    return bool(in_place and np.allclose(np.asarray(take_rows(X, model.support_), np.float64), vectors))


def were_interpolated(sampler: Any, X: Any, y: np.ndarray) -> bool:
    """Whether X holds rows that SMOTE, or one of its kin, was given. It keeps those of the last class that it grew."""
    neighbours: Any = getattr(sampler, "nn_k_", None)
    if not hasattr(neighbours, "n_features_in_") or neighbours.n_features_in_ != X.shape[1]:
        return False
    classes = (np.flatnonzero(y == code) for code in np.unique(y))
    return any(_are_own_neighbours(neighbours, take_rows(X, rows)) for rows in classes if len(rows) >= MIN_PROBED_ROWS)


def _are_own_neighbours(model: Any, X: Any) -> bool:
    step = -(-count_rows(X) // MAX_PROBED_ROWS)
    first, second = model.kneighbors(take_rows(X, slice(None, None, step)), 2)[0].T
    # However many duplicates a population has, at most 1/e of new rows match exactly one training row.
    return bool(np.mean(first < 1e-4 * second) > 0.37 + 1.5 / len(first) ** 0.5)


def fills_leaves_exactly(tree: Any, X: Any) -> bool:
    """Whether each leaf gets as many of these rows as it was grown from."""
    if X.shape[0] != tree.n_node_samples[0]:
        return False
    return bool(
        (np.bincount(tree.apply(X), minlength=tree.node_count) == tree.n_node_samples)[tree.children_left < 0].all()
    )
