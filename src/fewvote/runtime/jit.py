"""The one way that hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
import numba.extending


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    with suppress(RuntimeError):  # with no writable cache folder, each process compiles for itself
        compiled.enable_caching()
    return compiled


# A kernel calls only kernels of its own file: Numba's cache does not notice changes elsewhere.
kernel = partial(_compile)
# Lets sums use vector instructions. Full fastmath would break tests for NaN and infinity.
summing_kernel = partial(_compile, fastmath={"reassoc", "contract", "nsz"})
inline = numba.njit(inline="always")
intrinsic: Any = numba.extending.intrinsic  # a function written in LLVM's instructions
