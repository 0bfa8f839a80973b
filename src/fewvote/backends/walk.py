"""Rows through flat trees."""

import numpy as np

from fewvote.runtime._simd.lanes import WIDTH, add_to
from fewvote.runtime.jit import inline, kernel

NEXT, INPUT, LIMIT, VALUE = range(4)  # a node's four words
BLOCK_CELLS = 2**16  # a block's inputs and scores stay in the second-level cache
u = np.uint64  # unsigned indices skip Numba's test for negative ones


@inline
def _step(nodes: np.ndarray, limits: np.ndarray, x: np.ndarray, start: np.uint64, node: np.uint64) -> np.uint64:
    at = node * u(4)
    return u(nodes[at]) + u(x[start + u(nodes[at + u(INPUT)])] > limits[at + u(LIMIT)])


@kernel
def _descend(nodes: np.ndarray, limits: np.ndarray, x: np.ndarray, width: int, root: int, leaves: np.ndarray) -> None:
    """Eight rows step down together, with no branch on the data, so that their loads overlap."""
    w = u(width)
    for group in range(len(leaves) // 8):
        row = u(8 * group)
        x0, x1, x2, x3 = row * w, (row + u(1)) * w, (row + u(2)) * w, (row + u(3)) * w
        x4, x5, x6, x7 = x0 + u(4) * w, x1 + u(4) * w, x2 + u(4) * w, x3 + u(4) * w
        a = b = c = d = e = f = g = h = u(root)
        progress, before = u(1), u(0)
        while progress != before:
            a, b = _step(nodes, limits, x, x0, a), _step(nodes, limits, x, x1, b)
            c, d = _step(nodes, limits, x, x2, c), _step(nodes, limits, x, x3, d)
            e, f = _step(nodes, limits, x, x4, e), _step(nodes, limits, x, x5, f)
            g, h = _step(nodes, limits, x, x6, g), _step(nodes, limits, x, x7, h)
            before, progress = progress, a + b + c + d + e + f + g + h
        leaves[row], leaves[row + u(1)], leaves[row + u(2)], leaves[row + u(3)] = a, b, c, d
        leaves[row + u(4)], leaves[row + u(5)], leaves[row + u(6)], leaves[row + u(7)] = e, f, g, h
    for last in range(len(leaves) // 8 * 8, len(leaves)):
        node, previous = _step(nodes, limits, x, u(last) * w, u(root)), u(root)
        while node != previous:
            node, previous = _step(nodes, limits, x, u(last) * w, node), node
        leaves[last] = node


@kernel
def _add_leaves(
    nodes: np.ndarray, leaves: np.ndarray, values: np.ndarray, lone: np.ndarray, scores: np.ndarray
) -> None:
    """`lone` gives for each row of `values` its only class, or -1; it is empty unless most rows have one."""
    width = scores.shape[1]
    for row in range(len(leaves)):
        leaf = nodes[u(leaves[row]) * u(4) + u(VALUE)]
        if width == 2:
            scores[row, 0], scores[row, 1] = scores[row, 0] + values[leaf, 0], scores[row, 1] + values[leaf, 1]
        elif len(lone) and lone[leaf] >= 0:
            scores[row, u(lone[leaf])] += values[leaf, u(lone[leaf])]
        else:
            for lane in range(0, width, WIDTH):
                add_to(scores, row * width + lane, values, np.int64(leaf) * width + lane)


@kernel
def to_logits(scores: np.ndarray, scale: float) -> float:
    """In place; return the lowest."""
    lowest = 0.0
    for row in range(len(scores)):
        top = scores[row, 0]
        for k in range(scores.shape[1]):
            top = max(top, scores[row, k])
        for k in range(scores.shape[1]):
            scores[row, k] = scale * (scores[row, k] - top)
            lowest = min(lowest, scores[row, k])
    return lowest


@kernel
def normalize(shares: np.ndarray) -> None:
    n_classes = shares.shape[1]
    for row in range(len(shares)):
        total = 0.0
        for k in range(n_classes):
            total += shares[row, k]
        for k in range(n_classes):
            shares[row, k] = shares[row, k] / total if total > 0 else 1 / n_classes


@kernel
def sum_trees(
    X: np.ndarray,
    inputs: np.ndarray,
    nodes: np.ndarray,
    roots: np.ndarray,
    values: np.ndarray,
    lone: np.ndarray,
    step: float,
    result: np.ndarray,
) -> bool:
    """Add the scores to `result`; return False if a tested value is infinite."""
    width = max(len(inputs), 1)
    block = min(len(X), max(BLOCK_CELLS // (width + 2 * values.shape[1]) // 8 * 8, 64))
    x, leaves, finite = np.zeros(block * width, np.float32), np.empty(block, np.uint32), True
    limits = nodes.view(np.float32)
    for start in range(0, len(X), max(block, 1)):
        count = min(block, len(X) - start)
        for row in range(count):
            for slot in range(len(inputs)):
                value = X[u(start + row), u(inputs[slot] >> 1)]
                finite &= abs(value) != np.inf
                x[u(row * width + slot)] = np.inf if value != value and inputs[slot] & 1 else value
        scores = np.zeros((count, values.shape[1]), values.dtype)
        reached = leaves[:count]
        for root in roots:
            _descend(nodes, limits, x, width, root, reached)
            _add_leaves(nodes, reached, values, lone, scores)
        for row in range(count):
            for k in range(result.shape[1]):
                result[u(start + row), k] += scores[row, k] * step
    return finite
