"""Sort each cell across the members, with a network that works on many cells at once."""

from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite.ir import FunctionType, VectorType
from numba import void
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from fewvote.runtime.jit import kernel

LANES = 32  # cells sorted together; few enough that hundreds of members fit the fastest cache
TILES = 16  # gathered together, so that each member is read in long runs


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


@intrinsic
def _exchange(typing_context: Any, tile: Any, upper: Any, lower: Any) -> Any:
    """Leave the larger of each lane in `tile[upper]` and the smaller in `tile[lower]`.

    Written in vectors, because a plain loop compiles to masked stores, which are several times slower.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(tile)(context, builder, args[0]).data
        lanes = VectorType(context.get_data_type(tile.dtype), LANES)
        rows = [builder.gep(builder.bitcast(data, lanes.as_pointer()), [place]) for place in args[1:]]
        a, b = (builder.load(row, align=4) for row in rows)
        for row, name in zip(rows, ("maxnum", "minnum"), strict=True):
            name = f"llvm.{name}.v{LANES}f{tile.dtype.bitwidth}"
            pick = get_or_insert_function(builder.module, FunctionType(lanes, [lanes, lanes]), name)
            builder.store(builder.call(pick, [a, b], fastmath=("nnan", "nsz")), row, align=4)

    return void(tile, upper, lower), generate


@kernel
def ordered_sum(proba: np.ndarray, pairs: np.ndarray, weights: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Sort downward and weigh by `weights[kinds[row]]`. With one kind, `kinds` is not read."""
    n_members, n_rows, n_classes = proba.shape
    n_cells = n_rows * n_classes
    total, tiles = np.zeros(n_cells + LANES), np.zeros((TILES, n_members, LANES), proba.dtype)
    for first in range(0, n_cells, TILES * LANES):
        starts = range(first, min(first + TILES * LANES, n_cells), LANES)
        for i in range(n_members):
            own = np.ascontiguousarray(proba[i]).reshape(-1)
            for t, start in enumerate(starts):
                for lane in range(min(LANES, n_cells - start)):
                    tiles[t, i, lane] = own[np.uint64(start + lane)]
        for t, start in enumerate(starts):
            tile, sums = tiles[t], total[start : start + LANES]
            for pair in range(len(pairs)):
                _exchange(tile, pairs[pair, 0], pairs[pair, 1])  # type: ignore[call-arg]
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
