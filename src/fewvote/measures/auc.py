"""Exact ROC AUC."""

from collections.abc import Iterator

import numpy as np

from fewvote.runtime.jit import kernel

# On many rows, a few classes at a time hold less memory, at the cost of a pass each.
GROUP_BYTES = 2**24
MAX_GROUPS = 4


def mean_auc(proba: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
    """The mean one-against-rest AUC over the classes present; NaN if there is only one."""
    totals = np.bincount(y, weights, proba.shape[1]).astype(np.float64)
    present = np.flatnonzero(totals)
    if len(present) < 2:
        return np.nan
    classes = present[1:] if proba.shape[1] == 2 else present
    areas = []
    for k, keys, key_weights in _sorted_keys(proba, y, classes, weights):
        areas.append(_area(keys, key_weights, totals[k], totals.sum() - totals[k]))
    return float(np.mean(areas))


def expected_auc(proba: np.ndarray, chances: np.ndarray, weights: np.ndarray | None) -> float:
    """`mean_auc` with each row counted for every class in line with `chances`, in place of labels."""
    weights = np.ones(len(proba)) if weights is None else weights
    is_positive = np.repeat([0, 1], len(proba))
    areas = []
    for k in range(1 if proba.shape[1] == 2 else 0, proba.shape[1]):
        scores = np.tile(proba[:, [k]], (2, 2))
        positives = weights * chances[:, k]
        areas.append(mean_auc(scores, is_positive, np.r_[weights - positives, positives].clip(min=0)))
    known = [area for area in areas if not np.isnan(area)]
    return float(np.mean(known)) if known else 0.5


def _sorted_keys(
    proba: np.ndarray, y: np.ndarray, classes: np.ndarray, weights: np.ndarray | None
) -> Iterator[tuple[int, np.ndarray, np.ndarray | None]]:
    """Each class with its keys and their weights, which hold only until the next."""
    bits = np.ascontiguousarray(proba).view(f"u{proba.itemsize}")
    groups = np.array_split(classes, min(-(-bits.nbytes // GROUP_BYTES), MAX_GROUPS, len(classes)))
    keys = np.empty((len(groups[0]), len(y)), bits.dtype)
    key_weights = np.empty((len(keys), 0 if weights is None else len(y)))
    for group in groups:
        lengths = _fill_keys(bits, y, group, weights, keys, key_weights)
        for k, own, own_weights, length in zip(group, keys, key_weights, lengths, strict=False):
            if weights is None:
                own[:length].sort()
                yield k, own[:length], None
            else:
                order = own[:length].argsort()
                yield k, own[order], own_weights[order]


@kernel
def _fill_keys(
    bits: np.ndarray,
    y: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray | None,
    keys: np.ndarray,
    key_weights: np.ndarray,
) -> np.ndarray:
    """A probability's bits sort as it does, and its unused sign bit makes room to mark the positives.

    Zeros, which are most of what trees say, are left out; the number of keys of each class is returned.
    """
    lengths = np.zeros(len(classes), np.uint64)
    for start in range(0, len(y), 512):  # a run of rows stays in the cache for all classes
        for column in range(len(classes)):
            k = np.uint64(classes[column])
            length = lengths[column]
            for row in range(np.uint64(start), np.uint64(min(start + 512, len(y)))):
                score = bits.dtype.type(bits[row, k] << np.uint8(1))
                keys[column, length] = score | np.uint8(y[row] == classes[column])
                if weights is not None:
                    key_weights[column, length] = weights[row]
                length += np.uint64(score != 0)
            lengths[column] = length
    return lengths


@kernel
def _area(keys: np.ndarray, weights: np.ndarray | None, all_positives: float, all_negatives: float) -> float:
    negatives = positives = below = twice_won = 0.0
    for row in range(len(keys)):
        weight = 1.0 if weights is None else weights[row]
        if row and keys[row] ^ keys[row - 1] > 1:
            below = negatives
        positive = weight * np.int32(keys[row] & np.uint8(1))
        twice_won += positive * (below + negatives)  # ties count half, and negatives sort first among them
        positives += positive
        negatives += weight - positive
    twice_won += (all_negatives - negatives) * (all_positives + positives)  # against the negatives at zero
    return twice_won / (2 * all_negatives * all_positives)
