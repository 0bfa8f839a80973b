"""Sort each cell across the members, with a network that works on many cells at once."""

from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite.ir import FunctionType, VectorType
from numba import void
from numba.core.cgutils import get_or_insert_function, unpack_tuple

from fewvote.runtime._simd.lanes import aligned_zeros
from fewvote.runtime.jit import intrinsic, kernel

RUN = 8  # members sorted together; two runs fit the registers
LANES = 16  # cells sorted together; few enough that hundreds of members fit the fastest cache
TILES = 32  # gathered together, so that each member is read in long runs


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


def _in_registers(pairs: np.ndarray) -> Any:
    """A function of a tile and some of its runs, which sorts their rows downward by comparing these pairs.

    Storing a vector costs more than comparing two, so each row is stored once, at the end.
    """

    @intrinsic
    def apply(typing_context: Any, tile: Any, runs: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            lanes = VectorType(context.get_data_type(tile.dtype), LANES)
            data = builder.bitcast(context.make_array(tile)(context, builder, args[0]).data, lanes.as_pointer())
            starts = [builder.mul(run, run.type(RUN)) for run in unpack_tuple(builder, args[1])]
            places = [builder.gep(data, [builder.add(start, start.type(i))]) for start in starts for i in range(RUN)]
            names = (f"llvm.{name}.v{LANES}f{tile.dtype.bitwidth}" for name in ("maxnum", "minnum"))
            picks = [get_or_insert_function(builder.module, FunctionType(lanes, [lanes] * 2), name) for name in names]
            rows = [builder.load(place, align=4) for place in places]
            for a, b in pairs:
                rows[a], rows[b] = (builder.call(pick, [rows[a], rows[b]], fastmath=("nnan", "nsz")) for pick in picks)
            for row, place in zip(rows, places, strict=True):
                builder.store(row, place, align=4)

        return void(tile, runs), generate

    return apply


_sort_run = _in_registers(network(RUN))
_merge_runs = _in_registers(network(2 * RUN)[2 * len(network(RUN)) :])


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
            tile, sums = tiles[t], total[start : start + LANES]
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
