"""The fast predictor: compiled kernels, on threads."""

import numpy as np

from fewvote.backends import walk
from fewvote.model.link import SOFTMAX
from fewvote.model.model import Model, check_finite
from fewvote.model.trees import LEAF
from fewvote.runtime._simd.lanes import padded
from fewvote.runtime.threads import thread_map

TASK_STEPS = 2**19  # rows x trees in one thread's task; smaller jobs start no threads
MIN_TASK_ROWS = 4096


class FastPredictor:
    def __init__(self, model: Model) -> None:
        trees = model.trees
        self.trees = trees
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
        values = np.zeros((len(trees.values), 2 if trees.n_classes == 2 else padded(trees.n_classes)))
        values[:, : trees.n_classes] = trees.values
        lone_classes = np.where(np.count_nonzero(values, axis=1) == 1, np.abs(values).argmax(axis=1), -1)
        if np.mean(lone_classes[trees.leaf_rows] >= 0) <= 0.9:
            lone_classes = lone_classes[:0]
        logit_scale = float(model.link.scale) if model.link.kind == SOFTMAX else 0.0
        self._tables = inputs, nodes.reshape(-1), trees.roots, values, lone_classes, logit_scale

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        """`features` is C-ordered float32, as the model's columns encode it."""
        proba = np.empty((len(features), self.trees.n_classes))
        step = max(TASK_STEPS // self.trees.n_trees, MIN_TASK_ROWS)
        if len(features) <= step:
            is_finite = walk.predict(features, *self._tables, proba)
        else:
            tasks = [slice(start, start + step) for start in range(0, len(features), step)]
            is_finite = all(thread_map(lambda rows: walk.predict(features[rows], *self._tables, proba[rows]), tasks))
        if not is_finite:
            check_finite(features, self.trees.tested_features)
        return proba
