"""Trees in the layout that the kernels read."""

import numpy as np

from fewvote.backends import walk
from fewvote.model.link import SOFTMAX, Link
from fewvote.model.trees import LEAF, Trees
from fewvote.runtime._simd.lanes import padded

MIN_NORMAL_LOGIT = -700  # the exponential of a lower one may underflow

# Importing some libraries makes underflow an error. Allowing it takes a tenth of the time for one row.
_exp_with_underflow = np.errstate(under="ignore")(np.exp)


class CompiledTrees:
    def __init__(self, trees: Trees) -> None:
        is_split = trees.features != LEAF
        # Splits that send NaN right read a second copy of the column, in which NaN is infinity.
        keys = 2 * trees.features[is_split].astype(np.int64) + ~trees.missing_left
        inputs, slots = np.unique(keys, return_inverse=True)
        nodes = np.zeros((trees.n_nodes, 4), np.uint32)
        nodes[:, walk.NEXT] = np.arange(trees.n_nodes)  # a leaf leads to itself
        nodes[:, walk.LIMIT] = np.float32(np.inf).view(np.uint32)
        nodes[is_split, walk.NEXT] = trees.left_children
        nodes[is_split, walk.INPUT] = slots
        nodes[is_split, walk.LIMIT] = np.minimum(trees.thresholds, np.finfo(np.float32).max).view(np.uint32)
        nodes[~is_split, walk.VALUE] = trees.leaf_rows
        values = np.zeros((len(trees.values), 2 if trees.n_outputs == 2 else padded(trees.n_outputs)))
        values[:, : trees.n_outputs] = trees.values
        lone_classes = np.where(np.count_nonzero(values, axis=1) == 1, np.abs(values).argmax(axis=1), -1)
        if np.mean(lone_classes[trees.leaf_rows] >= 0) <= 0.9:
            lone_classes = lone_classes[:0]
        self._tables = inputs, nodes.reshape(-1), trees.roots, values, lone_classes, float(trees.step)

    def add_scores(self, features: np.ndarray, scores: np.ndarray) -> bool:
        """Return False if a tested value is infinite."""
        return bool(walk.sum_trees(features, *self._tables, scores))


def apply_link(scores: np.ndarray, link: Link) -> None:
    """In place. The exponential is NumPy's, because Numba's differs from it in the last bit."""
    if link.kind == SOFTMAX:
        lowest = walk.to_logits(scores, float(link.scale))
        exp = np.exp if lowest > MIN_NORMAL_LOGIT else _exp_with_underflow
        exp(scores, out=scores)
    walk.normalize(scores)
