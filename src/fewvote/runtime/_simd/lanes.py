"""Eight float32 numbers as one value in kernels, for loops too short for the compiler to vectorise."""

import operator
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from fewvote.runtime._simd.codegen import address, intrinsic

WIDTH = 8
CACHE_LINE = 64
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


lanes = Lanes()
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(n: int) -> int:
    return -(-n // WIDTH) * WIDTH


def aligned_zeros(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    """Zeros that start on a cache line. NumPy's may not, and a vector across two lines costs double."""
    size = prod(shape) * np.dtype(dtype).itemsize
    space = np.zeros(size + CACHE_LINE, np.uint8)
    return space[-space.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """From a C-ordered float32 array of any shape; `at` counts numbers from its start."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, array, args[0], args[1], _VECTOR), align=4)

    return lanes(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, at: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], address(context, builder, array, args[0], args[1], _VECTOR), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, lanes), build


def _adder(count: int) -> Any:
    @intrinsic
    def add(_: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
        """`target[at : at + count] += source[start : start + count]`, for either float type, as if flat."""

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = ir.VectorType(context.get_data_type(target.dtype), count)
            to = address(context, builder, target, args[0], args[1], vector)
            origin = address(context, builder, source, args[2], args[3], vector)
            builder.store(builder.fadd(builder.load(to, align=4), builder.load(origin, align=4)), to, align=4)
            return context.get_dummy_value()

        return types.void(target, types.intp, source, types.intp), build

    return add


add_pair_to = _adder(2)
add_to = _adder(WIDTH)
add_double_to = _adder(2 * WIDTH)


def _shuffle(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), places))


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, None), args[0], ir.IntType(32)(0))
        return _shuffle(builder, first, [0] * WIDTH)

    return lanes(types.float32), build


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for gap in (4, 2, 1):
            sums = builder.fadd(sums, _shuffle(builder, sums, [place ^ gap for place in range(WIDTH)]))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(lanes), build


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return lanes(lanes, lanes), lambda _, builder, __, args: builder.select(builder.fcmp_ordered(">", *args), *args)


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return lanes(lanes, lanes), lambda _, builder, __, args: getattr(builder, instruction)(*args)

    overload(symbol)(lambda left, right: (lambda left, right: apply(left, right)) if left == right == lanes else None)


for _symbol, _instruction in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    _define(_symbol, _instruction)
