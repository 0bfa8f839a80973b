"""Sort each cell across the members, with a network that works on many cells at once."""

from functools import lru_cache

import numpy as np

from fewvote.runtime._simd.comparators import network_in_registers
from fewvote.runtime._simd.lanes import aligned_zeros
from fewvote.runtime.jit import kernel

RUN = 8  # members sorted together; two runs fit the registers
LANES = 16  # cells sorted together; few enough that hundreds of members fit the fastest cache
TILES = 32  # gathered together, so that each member is read in long runs


@lru_cache(maxsize=64)
def network(n: int) -> np.ndarray:
    """The pairs that Batcher's odd-even merge sort compares, in order."""
    pairs = [np.empty((0, 2), np.int64)]
    places = np.arange(n)
    for level in range((n - 1).bit_length()):
        run = 1 << level
        for gap in (run >> step for step in range(level + 1)):
            first = places[: n - gap]
            starts = (first >= gap % run) & ((first - gap % run) % (2 * gap) < gap)
            first = first[starts & (first // (2 * run) == (first + gap) // (2 * run))]
            pairs.append(np.c_[first, first + gap])
    return np.concatenate(pairs)


_sort_run = network_in_registers(network(RUN), RUN, LANES)
# The network for two runs starts by sorting each, which is done by then.
_merge_runs = network_in_registers(network(2 * RUN)[2 * len(network(RUN)) :], RUN, LANES)


def ordered_sum(proba: np.ndarray, weights: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Sort downward and weigh by `weights[kinds[row]]`. With one kind, `kinds` is not read."""
    n_runs = -(-len(proba) // RUN)
    tiles = aligned_zeros(TILES, n_runs * RUN, LANES, dtype=proba.dtype)
    return _ordered_sum(proba, network(n_runs), weights, kinds, tiles)


@kernel
def _ordered_sum(
    proba: np.ndarray, pairs: np.ndarray, weights: np.ndarray, kinds: np.ndarray, tiles: np.ndarray
) -> np.ndarray:
    """A network still sorts if its numbers are sorted runs, and each comparison is a merge. Zeros fill the last run."""
    n_members, n_rows, n_classes = proba.shape
    n_cells = n_rows * n_classes
    total = np.zeros(n_cells + LANES)
    for first in range(0, n_cells, TILES * LANES):
        starts = range(first, min(first + TILES * LANES, n_cells), LANES)
        for i in range(n_members):
            own = np.ascontiguousarray(proba[i]).reshape(-1)
            for t, start in enumerate(starts):
                for lane in range(min(LANES, n_cells - start)):
                    tiles[t, i, lane] = own[np.uint64(start + lane)]
        for t, start in enumerate(starts):
            tile = tiles[t]
            sums = total[start : start + LANES]
            for run in range(len(tile) // RUN):
                _sort_run(tile, (run,))
            for pair in range(len(pairs)):
                _merge_runs(tile, (pairs[pair, 0], pairs[pair, 1]))
            if len(weights) > 1:
                for lane in range(min(LANES, n_cells - start)):
                    kind = kinds[(start + lane) // n_classes]
                    for place in range(n_members):
                        sums[lane] += weights[kind, place] * tile[place, lane]
                continue
            for place in range(n_members):
                weight = weights[0, place]
                if weight != 0:
                    for lane in range(len(sums)):
                        sums[lane] += weight * tile[place, lane]
    return total[:n_cells].reshape(n_rows, n_classes)
