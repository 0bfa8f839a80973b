"""The loops behind a block. A member's rows are contiguous, so `ascontiguousarray` copies nothing."""

import numpy as np

from fewvote.runtime.jit import inline, kernel, summing_kernel


@inline
def _top_class(flat: np.ndarray, n_classes: int, votes: np.ndarray) -> None:
    for row in range(len(votes)):
        start = row * n_classes
        best, top = flat[np.uint64(start)], 0
        for k in range(1, n_classes):
            value = flat[np.uint64(start + k)]
            top = k if value > best else top
            best = value if value > best else best
        votes[row] = top


@kernel
def top_class(proba: np.ndarray) -> np.ndarray:
    n_members, n_rows, n_classes = proba.shape
    votes = np.empty((n_members, n_rows), np.int16)
    for i in range(n_members):
        flat = np.ascontiguousarray(proba[i]).reshape(-1)
        if n_classes == 2:  # a constant stride lets the compiler vectorise
            _top_class(flat, 2, votes[i])
        else:
            _top_class(flat, n_classes, votes[i])
    return votes


@kernel
def count_votes(votes: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    counts = np.zeros((n_classes, votes.shape[1]))
    for i in range(len(votes)):
        own, weight = votes[i], weights[i]
        if n_classes <= 4:  # a few vector passes beat one scattered pass
            for k in range(n_classes):
                tally = counts[k]
                for row in range(len(own)):
                    tally[row] += weight if own[row] == np.int16(k) else 0.0
        else:
            for row in range(len(own)):
                if own[row] >= 0:
                    counts[np.uint64(own[row]), row] += weight
    return np.ascontiguousarray(counts.T)


@summing_kernel
def sum_by_vote(votes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Column 0 of `table` is what an absent vote earns; column k + 1 is for class k."""
    sums = np.zeros(len(votes))
    flat, width = table.reshape(-1), table.shape[1]
    for i in range(len(votes)):
        own, total = votes[i], 0.0
        for row in range(len(own)):
            total += flat[np.uint64(row * width + own[row] + 1)]
        sums[i] = total
    return sums


@kernel
def weighted_total(proba: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = np.zeros(proba.shape[1] * proba.shape[2])
    for i in range(len(proba)):
        flat, weight = np.ascontiguousarray(proba[i]).reshape(-1), weights[i]
        for cell in range(len(flat)):
            total[cell] += weight * flat[cell]
    return total.reshape(proba.shape[1:])


@summing_kernel
def sum_products(proba: np.ndarray, table: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(proba))
    factors = table.reshape(-1)
    for i in range(len(proba)):
        flat, total = np.ascontiguousarray(proba[i]).reshape(-1), 0.0
        for cell in range(len(flat)):
            total += factors[cell] * flat[cell]
        sums[i] = total
    return sums
