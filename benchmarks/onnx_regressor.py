"""Trees as the single operator that other converters write for ONNX Runtime."""

from typing import Any

import numpy as np
import onnx

from fewvote.model.trees import LEAF, Trees

OPSETS = {"": 17, "ai.onnx.ml": 3}  # onnx's own defaults are newer than runtimes accept
IR_VERSION = 8


def sum_of_leaves(trees: Trees, dtype: Any, source: str, result: str) -> Any:
    """A regressor with one target a class, because ONNX Runtime's classifier misreads two classes' weights."""
    weights = trees.values[trees.leaf_rows]
    stated = weights != 0
    stated[0, 0] = True  # an attribute cannot be empty
    leaves, targets = np.nonzero(stated)

    is_split = trees.features != LEAF
    tree_ids = np.repeat(np.arange(trees.n_trees), trees.tree_sizes.astype(np.int64))
    ids = np.arange(trees.n_nodes) - trees.roots[tree_ids]
    left = np.zeros(trees.n_nodes, np.int64)
    missing_left = np.zeros(trees.n_nodes, np.int64)
    thresholds = np.zeros(trees.n_nodes, dtype)
    left[is_split] = ids[trees.left_children]
    missing_left[is_split] = trees.missing_left
    thresholds[is_split] = trees.thresholds
    lists = {
        "nodes_treeids": tree_ids,
        "nodes_nodeids": ids,
        "nodes_modes": np.where(is_split, "BRANCH_LEQ", "LEAF"),
        "nodes_featureids": trees.features * is_split,
        "nodes_truenodeids": left,
        "nodes_falsenodeids": left + is_split,
        "nodes_missing_value_tracks_true": missing_left,
        "target_treeids": tree_ids[~is_split][leaves],
        "target_nodeids": ids[~is_split][leaves],
        "target_ids": targets,
    }
    return onnx.helper.make_node(
        "TreeEnsembleRegressor",
        [source],
        [result],
        domain="ai.onnx.ml",
        n_targets=trees.n_outputs,
        nodes_values_as_tensor=onnx.numpy_helper.from_array(thresholds),
        target_weights_as_tensor=onnx.numpy_helper.from_array(weights[stated].astype(dtype)),
        **{name: values.tolist() for name, values in lists.items()},
    )
