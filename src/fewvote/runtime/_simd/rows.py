"""One number from each of many rows as one value in kernels. LLVM cuts it to the vectors that the processor has."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from fewvote.runtime._simd.codegen import address, intrinsic, llvm_function

BYTE_LANES = 256
FLOAT_LANES = 32


class Vector(types.Type):
    def __init__(self, dtype: Any, shape: ir.VectorType) -> None:
        super().__init__(f"Vector({shape})")
        self.dtype = dtype
        self.shape = shape


register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.shape))

BYTES = Vector(types.int8, ir.VectorType(ir.IntType(8), BYTE_LANES))
FLOATS = Vector(types.float32, ir.VectorType(ir.FloatType(), FLOAT_LANES))
COUNTS = Vector(types.int32, ir.VectorType(ir.IntType(32), FLOAT_LANES))
_OF_DTYPE = {vector.dtype: vector for vector in (BYTES, FLOATS, COUNTS)}


def _operation(signature: Any, build: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, signature, args: build(builder, *args)


def _everywhere(builder: Any, number: Any, vector: Vector) -> Any:
    first = builder.insert_element(vector.shape(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.shape.count)(None))


@intrinsic
def zeros(_: Any, dtype: Any) -> Any:
    vector = _OF_DTYPE[dtype.instance_type]
    return _operation(vector(dtype), lambda builder, dtype: vector.shape(None))


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    vector = _OF_DTYPE[array.dtype]

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, array, args[0], args[1], vector.shape), align=1)

    return vector(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    """Whole numbers are cut to the array's type."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        shape = ir.VectorType(context.get_data_type(array.dtype), vector.shape.count)
        builder.store(builder.trunc(args[2], shape), address(context, builder, array, args[0], args[1], shape), align=1)

    return types.void(array, types.intp, vector), build


@intrinsic
def count_above(_: Any, counts: Any, values: Any, limit: Any) -> Any:
    """`counts + (values > limit)`."""

    def build(builder: Any, counts: Any, values: Any, limit: Any) -> Any:
        is_above = builder.fcmp_ordered(">", values, _everywhere(builder, limit, FLOATS))
        return builder.add(counts, builder.zext(is_above, COUNTS.shape))

    return _operation(COUNTS(COUNTS, FLOATS, types.float32), build)


@intrinsic
def move_above(_: Any, places: Any, origin: Any, target: Any, values: Any, limit: Any) -> Any:
    """`where((places == origin) & (values > limit), target, places)`."""

    def build(builder: Any, places: Any, origin: Any, target: Any, values: Any, limit: Any) -> Any:
        is_above = builder.icmp_signed(">", values, _everywhere(builder, limit, BYTES))
        is_here = builder.icmp_signed("==", places, _everywhere(builder, origin, BYTES))
        return builder.select(builder.and_(is_here, is_above), _everywhere(builder, target, BYTES), places)

    return _operation(BYTES(BYTES, types.int8, types.int8, BYTES, types.int8), build)


@intrinsic
def add_product(_: Any, sums: Any, values: Any, factor: Any) -> Any:
    """`sums + values * factor`, which may be rounded once or twice."""

    def build(builder: Any, sums: Any, values: Any, factor: Any) -> Any:
        fused = llvm_function(builder, f"llvm.fmuladd.v{FLOAT_LANES}f32", FLOATS.shape, [FLOATS.shape] * 3)
        return builder.call(fused, [values, _everywhere(builder, factor, FLOATS), sums])

    return _operation(FLOATS(FLOATS, FLOATS, types.float32), build)


@intrinsic
def floor_and_clip(_: Any, values: Any, offset: Any, low: Any, high: Any) -> Any:
    """`clip(floor(values) + offset, low, high)`."""

    def build(builder: Any, values: Any, *numbers: Any) -> Any:
        offset, low, high = (_everywhere(builder, number, FLOATS) for number in numbers)
        floor = llvm_function(builder, f"llvm.floor.v{FLOAT_LANES}f32", FLOATS.shape, [FLOATS.shape])
        values = builder.fadd(builder.call(floor, [values]), offset)
        values = builder.select(builder.fcmp_ordered(">", values, low), values, low)
        return builder.select(builder.fcmp_ordered("<", values, high), values, high)

    return _operation(FLOATS(FLOATS, types.float32, types.float32, types.float32), build)
