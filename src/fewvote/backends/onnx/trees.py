"""A sum of trees as ONNX nodes.

A leaf of ONNX's TreeEnsemble adds one number to one target. That is enough where each leaf scores one class. Other
trees each get a target of their own, which receives the leaf's row in a table of scores.
"""

import numpy as np

from fewvote.backends.onnx.graph import Graph, int64s
from fewvote.errors import InputError
from fewvote.model.trees import LEAF, Trees

MAX_BYTES = 2**31 - 1  # of a protocol buffer
MAX_BYTES_PER_LEAF = 44  # with its split, and without its scores
MAX_EXACT_FLOAT32 = 2**24
BLOCK_CELLS = 2**17  # rows x trees x classes that are looked up at a time
MIN_BLOCK_ROWS = 256
BRANCH_LEQ = 0


def sum_of_leaves(graph: Graph, features: str, trees: Trees) -> str:
    """In float64, and equal to the plain predictor's sum to the last bit."""
    _check_size(trees)
    values = trees.values
    is_whole = bool((values == values.round()).all())
    largest_sum = trees.n_trees * np.abs(values, dtype=np.float64).max()
    sum_type = np.float32 if is_whole and largest_sum <= MAX_EXACT_FLOAT32 else np.float64
    if is_whole and np.count_nonzero(values, axis=1).max() <= 1:
        targets = (values != 0).argmax(axis=1)[trees.leaf_rows]
        weights = values.sum(axis=1)[trees.leaf_rows].astype(sum_type)
        sums = _tree_ensemble(graph, features, trees, targets, weights, n_targets=trees.n_outputs)
    else:
        sums = _sum_from_table(graph, features, trees, sum_type, in_order=not is_whole)
    return graph.cast(sums, np.float64)


def _sum_from_table(graph: Graph, features: str, trees: Trees, sum_type: type, in_order: bool) -> str:
    """Rows go in blocks, or memory would grow with rows x trees x classes."""
    body = graph.inner()
    table = body.table(trees.values, sum_type)
    block = graph.new_name()
    targets = np.repeat(np.arange(trees.n_trees), trees.tree_sizes.astype(np.int64) // 2 + 1)
    weights = trees.leaf_rows.astype(np.float32 if len(trees.values) <= MAX_EXACT_FLOAT32 else np.float64)
    leaf_rows = body.cast(_tree_ensemble(body, block, trees, targets, weights, n_targets=trees.n_trees), np.int32)
    leaves = body("Gather", table, leaf_rows)
    if in_order:  # ReduceSum may add fractions in any order, which would break ties differently
        sums = body("Gather", body("CumSum", leaves, np.int64(1)), np.int64(-1), axis=1)
    else:
        sums = body("ReduceSum", leaves, int64s(1), keepdims=0)
    inputs = [graph.tensor(block, np.float32, trees.n_features, rows="block")]
    outputs = [graph.tensor(sums, sum_type, trees.n_outputs, rows="block")]

    n_rows = graph("Shape", features, end=1)
    blocks = _in_blocks(graph, features, n_rows, trees)
    scanned = graph("Scan", blocks, body=body.to_proto(inputs, outputs), num_scan_inputs=1)
    return graph("Slice", graph("Reshape", scanned, int64s(-1, trees.n_outputs)), int64s(0), n_rows)


def _in_blocks(graph: Graph, features: str, n_rows: str, trees: Trees) -> str:
    """Blocks by rows by features, filled up with rows of zeros. Neither the blocks nor a block may be empty."""
    max_rows = max(BLOCK_CELLS // (trees.n_trees * trees.n_outputs), MIN_BLOCK_ROWS)
    last_row = graph("Abs", graph("Sub", n_rows, int64s(1)))
    n_blocks = graph("Add", graph("Div", last_row, int64s(max_rows)), int64s(1))
    block_rows = graph("Add", graph("Div", last_row, n_blocks), int64s(1))
    n_extra = graph("Sub", graph("Mul", n_blocks, block_rows), n_rows)
    padded = graph("Pad", features, graph("Mul", n_extra, int64s(0, 0, 1, 0)))
    return graph("Reshape", padded, graph("Concat", n_blocks, block_rows, int64s(trees.n_features), axis=0))


def _tree_ensemble(
    graph: Graph, features: str, trees: Trees, targets: np.ndarray, weights: np.ndarray, n_targets: int
) -> str:
    """Each leaf adds its weight to its target, in the weights' type. Equal leaves are stored once."""
    is_split = trees.features != LEAF
    # A tree must start with a split, so a lone leaf gets one whose branches both lead to it.
    lone_leaves = trees.roots[~is_split[trees.roots]]
    splits = np.r_[np.flatnonzero(is_split), lone_leaves]
    split_ids = np.zeros(trees.n_nodes, np.int64)
    split_ids[splits] = np.arange(len(splits))
    roots = split_ids[trees.roots]
    children = np.array([np.r_[trees.left_children + side, lone_leaves] for side in (0, 1)])
    is_leaf = ~is_split[children]

    leaves = (np.cumsum(~is_split) - 1)[children[is_leaf]]
    distinct_weights, weight_ids = np.unique(weights, return_inverse=True)
    keys = targets[leaves] * len(distinct_weights) + weight_ids[leaves]
    _, first, leaf_ids = np.unique(keys, return_index=True, return_inverse=True)
    child_ids = split_ids[children]
    child_ids[is_leaf] = leaf_ids

    # Runtimes take a root whose branches have the same number for a leaf. So one branch gets a copy of its leaf.
    misread = roots[child_ids[0, roots] == child_ids[1, roots]]
    sides = is_leaf[:, misread].argmax(axis=0)
    stored = leaves[np.r_[first, first[child_ids[sides, misread]]]]
    child_ids[sides, misread] = len(first) + np.arange(len(misread))

    as_tensor = graph.onnx.numpy_helper.from_array
    filler = (0, len(lone_leaves))
    missing_left = np.pad(trees.missing_left, filler).astype(int)
    return graph(
        "TreeEnsemble",
        graph.cast(features, weights.dtype),
        n_targets=n_targets,
        tree_roots=roots.tolist(),
        nodes_featureids=np.pad(trees.features[is_split], filler).tolist(),
        nodes_modes=as_tensor(np.full(len(splits), BRANCH_LEQ, np.uint8)),
        nodes_splits=as_tensor(np.pad(trees.thresholds, filler).astype(weights.dtype)),
        nodes_missing_value_tracks_true=missing_left.tolist() if missing_left.any() else None,
        nodes_truenodeids=child_ids[0].tolist(),
        nodes_falsenodeids=child_ids[1].tolist(),
        nodes_trueleafs=is_leaf[0].astype(int).tolist(),
        nodes_falseleafs=is_leaf[1].astype(int).tolist(),
        leaf_targetids=targets[stored].tolist(),
        leaf_weights=as_tensor(weights[stored]),
    )


def _check_size(trees: Trees) -> None:
    if MAX_BYTES_PER_LEAF * len(trees.leaf_rows) + trees.values.nbytes > MAX_BYTES:
        raise InputError(
            f"An ONNX file holds 2 GiB at most, too little for {trees.n_nodes:,} nodes and {trees.values.size:,} leaf "
            "values. Shrink the model further."
        )
