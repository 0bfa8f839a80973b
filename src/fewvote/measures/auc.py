"""Exact ROC AUC."""

import numpy as np

from fewvote.runtime.jit import kernel


def mean_auc(proba: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
    """The mean one-against-rest AUC over the classes present; NaN if there is only one."""
    n_classes = proba.shape[1]
    present = np.flatnonzero(np.bincount(y, weights, n_classes))
    if len(present) < 2:
        return np.nan
    bits = np.ascontiguousarray(proba).view(f"u{proba.itemsize}")
    keys = _sort_keys(bits, y, present[1:] if n_classes == 2 else present)
    if weights is None:
        keys.sort(axis=1)
        return float(np.mean([_area(column, None) for column in keys]))
    orders = keys.argsort(axis=1)
    return float(np.mean([_area(keys[k, order], weights[order]) for k, order in enumerate(orders)]))


@kernel
def _sort_keys(bits: np.ndarray, y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A probability's bits sort as it does, and its unused sign bit makes room to mark the positives."""
    keys = np.empty((len(classes), len(y)), bits.dtype)
    for column in range(len(classes)):
        k = classes[column]
        for row in range(len(y)):
            keys[column, row] = bits[row, k] << np.uint8(1) | np.uint8(y[row] == k)
    return keys


@kernel
def _area(keys: np.ndarray, weights: np.ndarray | None) -> float:
    negatives = positives = below = twice_won = 0.0
    last_score = keys[0] >> np.uint8(1)
    for row in range(len(keys)):
        score, weight = keys[row] >> np.uint8(1), 1.0 if weights is None else weights[row]
        below = below if score == last_score else negatives
        positive = weight * np.int32(keys[row] & np.uint8(1))
        twice_won += positive * (below + negatives)  # ties count half, and negatives sort first among them
        positives += positive
        negatives += weight - positive
        last_score = score
    return twice_won / (2 * negatives * positives)
