"""A sorting network that runs in the vector registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple

from fewvote.runtime._simd.codegen import intrinsic, llvm_function


def network_in_registers(pairs: np.ndarray, run_length: int, n_lanes: int) -> Any:
    """A function of a tile and some of its runs of rows, which sorts those rows downward by comparing these pairs.

    Storing a vector costs more than comparing two, so each row is stored once, at the end.
    """

    @intrinsic
    def apply(typing_context: Any, tile: Any, runs: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            vector = ir.VectorType(context.get_data_type(tile.dtype), n_lanes)
            suffix = f"v{n_lanes}f{tile.dtype.bitwidth}"
            maximum = llvm_function(builder, f"llvm.maxnum.{suffix}", vector, [vector, vector])
            minimum = llvm_function(builder, f"llvm.minnum.{suffix}", vector, [vector, vector])
            data = builder.bitcast(context.make_array(tile)(context, builder, args[0]).data, vector.as_pointer())
            starts = [builder.mul(run, run.type(run_length)) for run in unpack_tuple(builder, args[1])]
            indices = [builder.add(start, start.type(i)) for start in starts for i in range(run_length)]
            places = [builder.gep(data, [index]) for index in indices]
            rows = [builder.load(place, align=4) for place in places]
            for upper, lower in pairs:
                compared = [rows[upper], rows[lower]]
                rows[upper] = builder.call(maximum, compared, fastmath=("nnan", "nsz"))
                rows[lower] = builder.call(minimum, compared, fastmath=("nnan", "nsz"))
            for row, place in zip(rows, places, strict=True):
                builder.store(row, place, align=4)

        return types.void(tile, runs), generate

    return apply
