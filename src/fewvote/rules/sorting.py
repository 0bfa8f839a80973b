"""Sort each cell across the members, with a network that works on many cells at once."""

from functools import lru_cache

import numpy as np

from fewvote.runtime.jit import kernel

LANES = 128  # cells sorted together


@lru_cache(maxsize=64)
def network(n: int) -> np.ndarray:
    """The pairs that Batcher's odd-even merge sort compares, in order."""
    pairs, places = [np.empty((0, 2), np.int64)], np.arange(n)
    for level in range((n - 1).bit_length()):
        run = 1 << level
        for gap in (run >> step for step in range(level + 1)):
            first = places[: n - gap]
            starts = (first >= gap % run) & ((first - gap % run) % (2 * gap) < gap)
            first = first[starts & (first // (2 * run) == (first + gap) // (2 * run))]
            pairs.append(np.c_[first, first + gap])
    return np.concatenate(pairs)


@kernel
def ordered_sum(proba: np.ndarray, pairs: np.ndarray, weights: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Sort downward and weigh by `weights[kinds[row]]`. With one kind, `kinds` is not read."""
    n_members, n_rows, n_classes = proba.shape
    total = np.zeros(n_rows * n_classes)
    tile = np.zeros((n_members, LANES), proba.dtype)
    for start in range(0, len(total), LANES):
        sums = total[start : start + LANES]
        for i in range(n_members):
            own = np.ascontiguousarray(proba[i]).reshape(-1)[start : start + LANES]
            for lane in range(len(own)):
                tile[i, lane] = own[lane]
        for pair in range(len(pairs)):
            upper, lower = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
            for lane in range(tile.shape[1]):
                a, b = tile[upper, lane], tile[lower, lane]
                tile[upper, lane] = a if a > b else b
                tile[lower, lane] = a if a < b else b
        if len(weights) > 1:
            for lane in range(len(sums)):
                kind = kinds[(start + lane) // n_classes]
                for place in range(n_members):
                    sums[lane] += weights[kind, place] * tile[place, lane]
            continue
        for place in range(n_members):
            weight = weights[0, place]
            if weight != 0:
                for lane in range(len(sums)):
                    sums[lane] += weight * tile[place, lane]
    return total.reshape(n_rows, n_classes)
