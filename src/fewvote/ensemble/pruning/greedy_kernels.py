"""Each candidate's loss if it joined the running sums. Weights are zero where a candidate is absent."""

import numpy as np

from fewvote.runtime.jit import inline, kernel, summing_kernel

TIE_TOLERANCE = 1e-9  # sums this close are tied, and the first class wins
RUN = 16  # probabilities of at least 1e-15 can be multiplied this many at a time


@inline
def _rows_at_risk(total: np.ndarray, max_gain: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that one more member could leave wrong, and how far each class is ahead of the true one there."""
    rows = np.empty(len(y), np.uint64)
    leads = np.empty(total.shape)
    count = 0
    for row in range(len(y)):
        at_risk = False
        for k in range(total.shape[1]):
            leads[count, k] = total[row, k] - total[row, y[row]] + (TIE_TOLERANCE if k < y[row] else -TIE_TOLERANCE)
            at_risk |= (k != y[row]) & (leads[count, k] + max_gain[row, k] > -TIE_TOLERANCE)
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
        start = row * n_classes
        lead = np.uint64(place) * n_classes
        rival = flat[start] + leads[lead]
        for k in range(np.uint64(1), n_classes):
            value = flat[start + k] + leads[lead + k]
            rival = value if value > rival else rival
        wrong += weights[row] * (rival > flat[start + np.uint64(y[row])])
    return wrong


@summing_kernel
def wrong_rows(
    proba: np.ndarray, total: np.ndarray, max_gain: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """`weights` has one row, or one a member."""
    sums = np.empty(len(proba))
    (rows, leads) = _rows_at_risk(total, max_gain, y)
    for i in range(len(proba)):
        flat = np.ascontiguousarray(proba[i]).reshape(-1)
        own = weights[i % len(weights)]
        if proba.shape[2] == 2:  # a constant stride lets the compiler unroll
            sums[i] = _wrong(flat, rows, leads, y, np.uint64(2), own)
        else:
            sums[i] = _wrong(flat, rows, leads, y, np.uint64(proba.shape[2]), own)
    return sums


@summing_kernel
def quadratic(proba: np.ndarray, linear: np.ndarray, square: np.ndarray) -> np.ndarray:
    """The sum over cells of `linear * p + square * p^2`."""
    sums = np.empty(len(proba))
    first = linear.reshape(-1)
    second = square.reshape(-1)
    for i in range(len(proba)):
        flat = np.ascontiguousarray(proba[i]).reshape(-1)
        total = 0.0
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
    sums = np.zeros(len(true))
    n_lanes = -(-len(total) // RUN)
    products = np.empty(n_lanes)
    for i in range(len(true)):
        own = np.ascontiguousarray(true[i])
        products[:] = 1
        for start in range(0, len(total), n_lanes):
            part = own[start : start + n_lanes]
            base = total[start:]
            floor = floors[start:]
            for lane in range(len(part)):
                value = base[lane] + part[lane]
                products[lane] *= value if value > floor[lane] else floor[lane]
        for lane in range(n_lanes):
            sums[i] += np.log(products[lane])
    return sums
