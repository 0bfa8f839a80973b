"""How often two members' events coincide, for all pairs at once."""

import numpy as np

from fewvote.runtime._simd.bits import count_bits
from fewvote.runtime.jit import kernel


def cooccurrence(left: np.ndarray, right: np.ndarray | None, weights: np.ndarray | None) -> np.ndarray:
    """The weight of the cells where both `left[i]` and `right[j]` are true; `right=None` means `left`.

    Members run along the first axis and rows along the last.
    """
    if weights is not None:
        other = left if right is None else right
        return (left * weights).reshape(len(left), -1) @ other.reshape(len(other), -1).T.astype(np.float64)
    words = _pack(left)
    return _count_common(words, words if right is None else _pack(right), right is None)


def _pack(events: np.ndarray) -> np.ndarray:
    packed = np.packbits(events.reshape(len(events), -1), axis=1)
    words = np.zeros((len(events), -(-packed.shape[1] // 8)), np.uint64)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return words


@kernel
def _count_common(left: np.ndarray, right: np.ndarray, symmetric: bool) -> np.ndarray:
    counts = np.empty((len(left), len(right)))
    for i in range(len(left)):
        for j in range(i + 1 if symmetric else len(right)):
            first = left[i]
            second = right[j]
            count = np.uint64(0)
            for word in range(len(first)):
                count += count_bits(first[word] & second[word])
            counts[i, j] = count
            if symmetric:
                counts[j, i] = count
    return counts
