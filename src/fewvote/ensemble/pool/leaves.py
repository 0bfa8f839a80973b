"""The leaf of one of scikit-learn's trees that each row reaches."""

from typing import Any

import numpy as np

from fewvote.runtime.jit import kernel

MIN_WALKED_ROWS = 500  # fewer do not repay the cost of handing the tree to a kernel
LOCKSTEP_ROWS = 16


def are_worth_walking(X: Any, tree: Any) -> bool:
    return isinstance(X, np.ndarray) and len(X) >= MIN_WALKED_ROWS and 2 * len(X) >= tree.node_count


def walk(tree: Any, X: np.ndarray, features: np.ndarray | None) -> np.ndarray:
    """`tree.apply(X[:, features])` for checked float32 rows, with no copy of them."""
    columns = np.arange(tree.n_features) if features is None else features
    arrays = tree.children_left, tree.children_right, tree.feature, tree.threshold, tree.missing_go_to_left
    return _walk(*arrays, columns, X)


@kernel
def _walk(
    lefts: np.ndarray,
    rights: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    missing_left: np.ndarray,
    columns: np.ndarray,
    X: np.ndarray,
) -> np.ndarray:
    """Several rows go down together and without branches, so the processor neither waits nor guesses."""
    children = np.empty((len(lefts), 2), np.uint32)
    places = np.empty(len(lefts), np.uint32)
    for node in range(len(lefts)):
        is_leaf = lefts[node] < 0
        children[node, 0] = node if is_leaf else rights[node]
        children[node, 1] = node if is_leaf else lefts[node]
        places[node] = 0 if is_leaf else columns[features[node]]
    leaves = np.zeros(len(X), np.intp)
    for start in range(0, len(X), LOCKSTEP_ROWS):
        moved = True
        while moved:
            moved = False
            for row in range(np.uint64(start), np.uint64(min(start + LOCKSTEP_ROWS, len(X)))):
                at = np.uint64(leaves[row])
                value = X[row, places[at]]
                goes_left = missing_left[at] != 0 if np.isnan(value) else value <= thresholds[at]
                child = children[at, np.uint64(goes_left)]
                moved |= child != at
                leaves[row] = child
    return leaves
