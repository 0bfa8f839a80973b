"""The one way that hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba

from fewvote.errors import InputError
from fewvote.runtime.kernel_cache import KernelCache


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return _refuse
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy", **options)
    # With no writable cache folder, or in an archive that Numba does not know, each process compiles for itself.
    with suppress(RuntimeError, OSError, ValueError):
        compiled._cache = KernelCache(function)
    return compiled


def _refuse(*_: Any, **__: Any) -> None:
    raise InputError("fewvote's loops use machine instructions, so they run only compiled. Unset NUMBA_DISABLE_JIT.")


kernel = partial(_compile)
# Lets sums use vector instructions. Full fastmath would break tests for NaN and infinity.
summing_kernel = partial(_compile, fastmath={"reassoc", "contract", "nsz"})
inline = numba.njit(inline="always")
