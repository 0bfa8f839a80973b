"""What the intrinsics share."""

from typing import Any

import numba.extending
from llvmlite import ir
from numba.core.cgutils import get_or_insert_function

intrinsic: Any = numba.extending.intrinsic  # a function written in LLVM's instructions


def address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, vector: Any) -> Any:
    """A pointer to a vector that starts `at` numbers into the array."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), vector.as_pointer())


def llvm_function(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    return get_or_insert_function(builder.module, ir.FunctionType(result, arguments), name)
