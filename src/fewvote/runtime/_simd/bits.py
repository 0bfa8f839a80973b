"""Instructions on unsigned integers."""

from typing import Any

from llvmlite import ir
from numba import types

from fewvote.runtime._simd.codegen import address, intrinsic, llvm_function

ARGMAX_LANES = 16


@intrinsic
def count_bits(typing_context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def masked_argmax(typing_context: Any, flat: Any, start: Any, masks: Any, skipped: Any) -> Any:
    """The largest of `flat[start:] & masks[skipped:]` over all lanes, and the first lane that holds it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number = context.get_data_type(flat.dtype)
        vector = ir.VectorType(number, ARGMAX_LANES)

        def load(array_type: Any, array: Any, at: Any) -> Any:
            return builder.load(address(context, builder, array_type, array, at, vector), align=4)

        values = builder.and_(load(flat, *args[:2]), load(masks, *args[2:]))
        name = f"llvm.vector.reduce.umax.v{ARGMAX_LANES}i{number.width}"
        best = builder.call(llvm_function(builder, name, number, [vector]), [values])
        first = builder.insert_element(vector(None), best, ir.IntType(32)(0))
        everywhere = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), ARGMAX_LANES)(None))
        holders = builder.bitcast(builder.icmp_unsigned("==", values, everywhere), ir.IntType(ARGMAX_LANES))
        lane = builder.cttz(builder.zext(holders, ir.IntType(64)), ir.IntType(1)(1))
        return context.make_tuple(builder, signature.return_type, [best, lane])

    return types.Tuple([flat.dtype, types.int64])(flat, types.intp, masks, types.intp), generate
