"""The class that each member ranks first on each row."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function

from fewvote.runtime._simd.lanes import address
from fewvote.runtime.jit import inline, intrinsic, kernel

LANES = 16
# Any run of these drops the sign of -0.0 from the first lanes, and blanks the others.
MASKS = {size: np.repeat(np.array([2 ** (8 * size - 1) - 1, 0], f"u{size}"), LANES) for size in (4, 8)}


def top_class(proba: np.ndarray) -> np.ndarray:
    """`argmax(axis=2)` as int16, for numbers that are not negative: those sort as their bits do."""
    masks = MASKS[proba.itemsize]
    return _top_class(proba.view(masks.dtype), masks)


@intrinsic
def _top_lane(typing_context: Any, flat: Any, start: Any, masks: Any, skipped: Any) -> Any:
    """The largest of `flat[start:] & masks[skipped:]` over all lanes, and the first lane that holds it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number = context.get_data_type(flat.dtype)
        vector = ir.VectorType(number, LANES)

        def load(kind: Any, array: Any, at: Any) -> Any:
            return builder.load(address(context, builder, kind, array, at, vector), align=4)

        values = builder.and_(load(flat, *args[:2]), load(masks, *args[2:]))
        name = f"llvm.vector.reduce.umax.v{LANES}i{number.width}"
        best = builder.call(get_or_insert_function(builder.module, ir.FunctionType(number, [vector]), name), [values])
        first = builder.insert_element(vector(None), best, ir.IntType(32)(0))
        everywhere = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        holders = builder.bitcast(builder.icmp_unsigned("==", values, everywhere), ir.IntType(LANES))
        lane = builder.cttz(builder.zext(holders, ir.IntType(64)), ir.IntType(1)(1))
        return context.make_tuple(builder, signature.return_type, [best, lane])

    return types.Tuple([flat.dtype, types.int64])(flat, types.intp, masks, types.intp), generate


@inline
def _one_by_one(flat: np.ndarray, n_classes: int, mask: Any, votes: np.ndarray) -> None:
    for row in range(len(votes)):
        start = row * n_classes
        best, top = flat[np.uint64(start)] & mask, 0
        for k in range(1, n_classes):
            value = flat[np.uint64(start + k)] & mask
            top, best = k if value > best else top, max(value, best)
        votes[row] = top


@kernel
def _top_class(bits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    n_members, n_rows, n_classes = bits.shape
    votes = np.empty((n_members, n_rows), np.int16)
    in_lanes = max(n_rows - LANES // n_classes - 1, 0)  # the lanes of the last rows would read past the end
    for i in range(n_members):
        flat, own = np.ascontiguousarray(bits[i]).reshape(-1), votes[i]
        if n_classes == 2:  # a constant stride lets the compiler vectorise
            _one_by_one(flat, 2, masks[0], own)
            continue
        for row in range(in_lanes):
            start = row * n_classes
            best, top = _top_lane(flat, start, masks, max(LANES - n_classes, 0))
            for k in range(LANES, n_classes, LANES):
                value, lane = _top_lane(flat, start + k, masks, max(LANES - n_classes + k, 0))
                top, best = k + lane if value > best else top, max(value, best)
            own[row] = top
        _one_by_one(flat[in_lanes * n_classes :], n_classes, masks[0], own[in_lanes:])
    return votes
