"""What both containers of a model file hold: a JSON manifest, and the little-endian arrays that it lists."""

import re
from typing import Any

import numpy as np

from fewvote.errors import InputError

MAX_BYTES = 2**31  # unpacked
MAX_MANIFEST_BYTES = 2**26
_ARRAY_TYPE = re.compile(r"[<|][biuf][1248]")

Fields = dict[str, Any]
Arrays = dict[str, np.ndarray]


def narrowed(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "iu":
        array = array.astype(np.min_scalar_type(min(int(array.min(initial=0)), -1 - int(array.max(initial=0)))))
    return array.astype(array.dtype.newbyteorder("<"), copy=False)


def checked_layout(layout: Fields) -> dict[str, tuple[np.dtype, list[int]]]:
    for name, (dtype, shape) in layout.items():
        if not _ARRAY_TYPE.fullmatch(dtype) or len(shape) > 3 or not all(type(n) is int and n >= 0 for n in shape):
            raise InputError(f"the stated shape or type of {name!r} is impossible")
    return {name: (np.dtype(dtype), shape) for name, (dtype, shape) in layout.items()}


def check_sizes(manifest: int, arrays: int) -> None:
    if manifest > MAX_MANIFEST_BYTES or arrays > MAX_BYTES:
        raise InputError(
            f"a model file may unpack to {MAX_BYTES:,} bytes of arrays and {MAX_MANIFEST_BYTES:,} of names at most"
        )


def cut(array: np.ndarray, sizes: list[int], what: str) -> list[np.ndarray]:
    if not all(type(size) is int and size > 0 for size in sizes) or array.shape != (sum(sizes),):
        raise InputError(f"its {what} do not have their stated sizes")
    return np.split(array, np.cumsum(sizes, dtype=np.int64))[:-1]


def is_within(values: np.ndarray, limit: int) -> bool:
    return -limit <= int(values.min()) <= int(values.max()) <= limit


def distinct(values: np.ndarray) -> np.ndarray:
    """A bare `np.unique` imports `numpy.ma`, which would slow a service's first row."""
    return np.unique(values, return_counts=True)[0]
