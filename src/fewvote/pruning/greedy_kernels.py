"""Each candidate's loss if it joined the running sums. Weights are zero where a candidate is absent."""

import numpy as np

from fewvote.runtime.jit import inline, kernel, summing_kernel

TIE = 1e-9  # sums this close are tied, and the first class wins
RUN = 16  # probabilities of at least 1e-15 can be multiplied this many at a time


@inline
def _open_rows(total: np.ndarray, reach: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that one more member could leave wrong, and how far each class is ahead of the true one there."""
    rows, leads, count = np.empty(len(y), np.uint64), np.empty(total.shape), 0
    for row in range(len(y)):
        at_risk = False
        for k in range(total.shape[1]):
            leads[count, k] = total[row, k] - total[row, y[row]] + (TIE if k < y[row] else -TIE)
            at_risk |= (k != y[row]) & (leads[count, k] + reach[row, k] > -TIE)
        rows[count] = row
        count += at_risk
    return rows[:count], leads.reshape(-1)


@inline
def _wrong(
    flat: np.ndarray, rows: np.ndarray, leads: np.ndarray, y: np.ndarray, n_classes: np.uint64, weights: np.ndarray
) -> float:
    wrong = 0.0
    for place in range(np.uint64(len(rows))):
        row = rows[place]
        start, lead = row * n_classes, np.uint64(place) * n_classes
        rival = flat[start] + leads[lead]
        for k in range(np.uint64(1), n_classes):
            value = flat[start + k] + leads[lead + k]
            rival = value if value > rival else rival
        wrong += weights[row] * (rival > flat[start + np.uint64(y[row])])
    return wrong


@summing_kernel
def wrong_rows(
    proba: np.ndarray, total: np.ndarray, reach: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """`weights` has one row, or one a member."""
    sums, (rows, leads) = np.empty(len(proba)), _open_rows(total, reach, y)
    for i in range(len(proba)):
        flat, own = np.ascontiguousarray(proba[i]).reshape(-1), weights[i % len(weights)]
        if proba.shape[2] == 2:  # a constant stride lets the compiler unroll
            sums[i] = _wrong(flat, rows, leads, y, np.uint64(2), own)
        else:
            sums[i] = _wrong(flat, rows, leads, y, np.uint64(proba.shape[2]), own)
    return sums


@summing_kernel
def quadratic(proba: np.ndarray, linear: np.ndarray, square: np.ndarray) -> np.ndarray:
    """The sum over cells of `linear * p + square * p^2`."""
    sums, first, second = np.empty(len(proba)), linear.reshape(-1), square.reshape(-1)
    for i in range(len(proba)):
        flat, total = np.ascontiguousarray(proba[i]).reshape(-1), 0.0
        for cell in range(len(flat)):
            total += flat[cell] * (first[cell] + second[cell] * flat[cell])
        sums[i] = total
    return sums


@kernel
def true_class(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    true = np.empty(proba.shape[:2], proba.dtype)
    for i in range(len(proba)):
        own = np.ascontiguousarray(proba[i])
        for row in range(len(y)):
            true[i, row] = own[row, np.uint64(y[row])]
    return true


@kernel
def log_sums(true: np.ndarray, total: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """The sum over rows of `ln max(total + p, floor)`, with one log for every run of rows."""
    sums, n_lanes = np.zeros(len(true)), -(-len(total) // RUN)
    products = np.empty(n_lanes)
    for i in range(len(true)):
        own = np.ascontiguousarray(true[i])
        products[:] = 1
        for start in range(0, len(total), n_lanes):
            part, base, floor = own[start : start + n_lanes], total[start:], floors[start:]
            for lane in range(len(part)):
                value = base[lane] + part[lane]
                products[lane] *= value if value > floor[lane] else floor[lane]
        for lane in range(n_lanes):
            sums[i] += np.log(products[lane])
    return sums
