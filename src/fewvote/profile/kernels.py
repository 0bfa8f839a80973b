"""The loops behind a block. A member's rows are contiguous, so `ascontiguousarray` copies nothing."""

from typing import Any

import numpy as np

from fewvote.model.classes import MAX_PROBABILITY
from fewvote.runtime.jit import inline, kernel, summing_kernel


@inline
def _cells(proba: np.ndarray, i: int) -> np.ndarray:
    return np.ascontiguousarray(proba[i]).reshape(-1)


@kernel
def count_votes(votes: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """Counts have the type of the weights, since narrow ones add faster, and shape (n_classes, n_rows)."""
    counts = np.zeros((n_classes, votes.shape[1]), weights.dtype)
    zero = weights.dtype.type(0)
    for i in range(len(votes)):
        own = votes[i]
        weight = weights[i]
        if n_classes * weights.itemsize <= 32:  # a few vector passes beat one scattered pass
            for k in range(n_classes):
                tally = counts[k]
                for row in range(len(own)):
                    tally[row] += weight if own[row] == np.int16(k) else zero
        else:
            for row in range(len(own)):
                if own[row] >= 0:
                    counts[np.uint64(own[row]), row] += weight
    return counts


@kernel
def count_votes_by_row(votes: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """`weights` has the shape of `votes`, and the counts have shape (n_rows, n_classes)."""
    counts = np.zeros((votes.shape[1], n_classes))
    for i in range(len(votes)):
        for row in range(votes.shape[1]):
            if votes[i, row] >= 0:
                counts[row, np.uint64(votes[i, row])] += weights[i, row]
    return counts


@summing_kernel
def sum_by_vote(votes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`table` has shape (n_classes + 1, n_rows); its first row is for absent votes, and is zero."""
    sums = np.zeros(len(votes))
    for i in range(len(votes)):
        own = votes[i]
        total = 0.0
        if len(table) == 3:  # choosing between two values vectorises, and looking one up does not
            for row in range(len(own)):
                first = table[1, row]
                second = table[2, row]
                total += (first if own[row] == 0 else 0.0) + (second if own[row] == 1 else 0.0)
        else:
            for row in range(len(own)):
                total += table[np.uint64(own[row] + 1), row]
        sums[i] = total
    return sums


def weighted_total(proba: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return checked_total(proba, weights)[0]


@inline
def _is_probability(value: Any) -> Any:
    return (value >= 0) & (value <= np.float32(MAX_PROBABILITY))


@kernel
def checked_total(proba: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, bool]:
    """The weighted sum of the members, and whether all values are probabilities, which costs no second pass."""
    total = np.zeros(proba.shape[1] * proba.shape[2])
    valid = True
    last = len(proba) - 1
    for i in range(0, len(proba), 4):  # four members a pass spare most trips to the total
        a = _cells(proba, i)
        b = _cells(proba, min(i + 1, last))
        c = _cells(proba, min(i + 2, last))
        d = _cells(proba, min(i + 3, last))
        weight_a = weights[i]
        weight_b = weights[i + 1] if i + 1 <= last else 0.0
        weight_c = weights[i + 2] if i + 2 <= last else 0.0
        weight_d = weights[i + 3] if i + 3 <= last else 0.0
        for cell in range(len(total)):
            p = a[cell]
            q = b[cell]
            r = c[cell]
            s = d[cell]
            total[cell] = total[cell] + weight_a * p + weight_b * q + weight_c * r + weight_d * s
            valid &= _is_probability(p) & _is_probability(q) & _is_probability(r) & _is_probability(s)
    return total.reshape(proba.shape[1:]), valid


@kernel
def extreme_bits(bits: np.ndarray, least: bool) -> tuple[np.ndarray, int]:
    """The least or greatest across the members, and the greatest of all. Probabilities sort as their bits do."""
    best = np.zeros(bits.shape[1] * bits.shape[2], bits.dtype)
    top = bits.dtype.type(0)
    last = len(bits) - 1
    for i in range(0, len(bits), 4):
        a = _cells(bits, i)
        b = _cells(bits, min(i + 1, last))
        c = _cells(bits, min(i + 2, last))
        d = _cells(bits, min(i + 3, last))
        for cell in range(len(best)):
            high = max(a[cell], b[cell], c[cell], d[cell])
            low = min(a[cell], b[cell], c[cell], d[cell])
            value = low if least else high
            best[cell] = value if i == 0 else min(best[cell], value) if least else max(best[cell], value)
            top = max(top, high)
    return best.reshape(bits.shape[1:]), top


@summing_kernel
def sum_products(proba: np.ndarray, table: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(proba))
    factors = table.reshape(-1)
    for i in range(len(proba)):
        flat = _cells(proba, i)
        total = 0.0
        for cell in range(len(flat)):
            total += factors[cell] * flat[cell]
        sums[i] = total
    return sums
