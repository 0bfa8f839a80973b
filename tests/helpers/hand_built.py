"""Small models written out by hand."""

import numpy as np

from fewvote.model.columns import Columns
from fewvote.model.link import NORMALIZE, SOFTMAX, Link
from fewvote.model.model import Model
from fewvote.model.trees import LEAF, Trees
from fewvote.shrinking.result import StandaloneModel


def hand_built(trees, values, softmax=False, scale=1.0, classes=None, columns=None):
    """Each tree is a leaf's row, or a stump: column, threshold, whether NaN goes left, and two leaves' rows."""
    stumps = [tree for tree in trees if isinstance(tree, tuple)]
    columns = columns or Columns(2)
    flat = Trees(
        tree_sizes=np.array([3 if isinstance(tree, tuple) else 1 for tree in trees]),
        features=np.concatenate([[tree[0], LEAF, LEAF] if isinstance(tree, tuple) else [LEAF] for tree in trees]),
        thresholds=np.array([stump[1] for stump in stumps], np.float32),
        missing_left=np.array([stump[2] for stump in stumps], bool),
        leaf_rows=np.concatenate([tree[3:] if isinstance(tree, tuple) else [tree] for tree in trees]),
        values=np.asarray(values),
        n_features=columns.n_features,
    )
    link = Link(SOFTMAX if softmax else NORMALIZE, scale)
    return StandaloneModel(Model(columns, (flat,), link, np.arange(flat.n_outputs) if classes is None else classes))


def stump(classes=None, columns=None):
    return hand_built([(0, 0.5, True, 0, 1)], np.eye(2), classes=classes, columns=columns)


EDGES = [(0, np.inf, False, 0, 1), 2, (1, -np.inf, True, 1, 2), (0, 1e-45, True, 2, 0), (1, -0.1, False, 0, 1)]
HAND_BUILT = {
    "int8": lambda: hand_built(EDGES, np.int8([[127, -128, 3], [-90, 127, 0], [0, 0, 0]]), True, 0.013),
    "int16": lambda: hand_built(EDGES, np.int16([[32767, 1], [5, 32767], [0, 0]])),
    "huge_logits": lambda: hand_built(EDGES, np.int16([[300, 0], [0, 450], [-1, 0]]), True, 1.0),
    "lone_leaves": lambda: hand_built([0, 1], [[0.2, 0.8], [0.5, 0.5]]),
    "no_votes": lambda: hand_built([(0, 0.0, True, 0, 1)], [[0.0, 0.0, 0.0], [0.0, 1.0, 0.0]]),
    "all_zero": lambda: hand_built([0], np.int8([[0, 0]]), True),
    "one_class": lambda: hand_built([(0, 0.0, True, 0, 1)], [[1.0], [0.0]]),
    "long_sum": lambda: hand_built([(0, 0.0, True, 0, 1)] * 3000, [[0.1, 0.7], [0.9, 0.3]]),
}
