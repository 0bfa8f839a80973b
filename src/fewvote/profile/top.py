"""The class that each member ranks first on each row."""

from typing import Any

import numpy as np

from fewvote.runtime._simd.bits import ARGMAX_LANES, masked_argmax
from fewvote.runtime.jit import inline, kernel

# Any run of these drops the sign of -0.0 from the first lanes, and blanks the others.
MASKS = {size: np.repeat(np.array([2 ** (8 * size - 1) - 1, 0], f"u{size}"), ARGMAX_LANES) for size in (4, 8)}


def top_class(proba: np.ndarray) -> np.ndarray:
    """`argmax(axis=2)` as int16, for numbers that are not negative: those sort as their bits do."""
    masks = MASKS[proba.itemsize]
    return _top_class(proba.view(masks.dtype), masks)


@inline
def _one_by_one(flat: np.ndarray, n_classes: int, mask: Any, votes: np.ndarray) -> None:
    for row in range(len(votes)):
        start = row * n_classes
        best = flat[np.uint64(start)] & mask
        top = 0
        for k in range(1, n_classes):
            value = flat[np.uint64(start + k)] & mask
            top = k if value > best else top
            best = max(value, best)
        votes[row] = top


@kernel
def _top_class(bits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    n_members, n_rows, n_classes = bits.shape
    votes = np.empty((n_members, n_rows), np.int16)
    in_lanes = max(n_rows - ARGMAX_LANES // n_classes - 1, 0)  # the lanes of the last rows would read past the end
    for i in range(n_members):
        flat = np.ascontiguousarray(bits[i]).reshape(-1)
        own = votes[i]
        if n_classes == 2:  # a constant stride lets the compiler vectorise
            _one_by_one(flat, 2, masks[0], own)
            continue
        for row in range(in_lanes):
            start = row * n_classes
            best, top = masked_argmax(flat, start, masks, max(ARGMAX_LANES - n_classes, 0))
            for k in range(ARGMAX_LANES, n_classes, ARGMAX_LANES):
                value, lane = masked_argmax(flat, start + k, masks, max(ARGMAX_LANES - n_classes + k, 0))
                top = k + lane if value > best else top
                best = max(value, best)
            own[row] = top
        _one_by_one(flat[in_lanes * n_classes :], n_classes, masks[0], own[in_lanes:])
    return votes
