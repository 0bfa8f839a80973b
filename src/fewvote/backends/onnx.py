"""A model as an ONNX graph."""

import json
from typing import Any

import numpy as np

from fewvote.backends.labels import plain_labels
from fewvote.errors import InputError
from fewvote.model.derived import EPOCH_WEEKDAY, Derived, input_type
from fewvote.model.link import SOFTMAX
from fewvote.model.model import Model
from fewvote.model.trees import LEAF, Trees
from fewvote.runtime.extras import require

OPSETS = {"": 17, "ai.onnx.ml": 3}  # onnx's own defaults are newer than runtimes accept
IR_VERSION = 8
MAX_BYTES = 2**31 - 1  # of a protocol buffer


def to_onnx(model: Model) -> bytes:
    """Rows `X` go in; `label` and `probabilities` come out."""
    onnx = require("onnx", extra="onnx")
    helper = onnx.helper
    node = helper.make_node
    trees = model.trees
    assert trees is not None
    columns = model.columns
    derived = columns.derived
    labels = plain_labels(model.classes)
    sum_type = _sum_type(trees)

    def tensor(name: str, dtype: Any, *shape: int) -> Any:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["rows", *shape])

    def cast(source: str, result: str, dtype: Any) -> Any:
        return node("Cast", [source], [result], to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    constants: dict[str, Any]
    if model.link.kind == SOFTMAX:
        constants = {"scale": float(model.link.scale)}
        normalising = [node("Mul", ["scores", "scale"], ["logits"]), node("Softmax", ["logits"], ["shares"], axis=1)]
    else:
        constants = {"class_axis": np.array([1], np.int64), "zero": 0.0, "even": 1 / trees.n_classes}
        normalising = [
            node("ReduceSum", ["scores", "class_axis"], ["total"]),
            node("Div", ["scores", "total"], ["ratios"]),
            node("Greater", ["total", "zero"], ["has_votes"]),
            node("Where", ["has_votes", "ratios", "even"], ["shares"]),
        ]
    constants["classes"] = labels
    deriving = append_derived(derived, columns.names or [], "X", "features") if derived else []
    graph = helper.make_graph(
        [
            *deriving,
            cast("features" if derived else "X", "values", sum_type),
            sum_of_leaves(trees, sum_type, "values", "sums"),
            cast("sums", "scores", np.float64),
            *normalising,
            cast("shares", "probabilities", np.float32),
            node("ArgMax", ["sums"], ["best"], axis=1, keepdims=0),
            node("Gather", ["classes", "best"], ["label"]),
        ],
        "forest",
        [tensor("X", input_type(derived), columns.count)],
        [tensor("label", labels.dtype), tensor("probabilities", np.float32, trees.n_classes)],
        [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
    proto = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="fewvote")
    metadata = {
        "classes": labels.tolist(),
        "columns": columns.names,
        "categories": columns.categories,
        "dates": list(columns.dates),
    }
    if times := [feature.column for feature in derived if feature.kind == "hour"]:
        metadata["times"] = times
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in metadata.items()})
    return proto.SerializeToString()


def append_derived(derived: list[Derived], names: list[str], source: str, result: str) -> list[Any]:
    """Nodes that give the float32 matrix that the trees read: the columns, then the derived features."""
    onnx = require("onnx", extra="onnx")
    nodes: list[Any] = []

    def apply(operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{result}_{len(nodes)}"
        nodes.append(onnx.helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(value: Any, dtype: type = np.float64) -> str:
        return apply("Constant", value=onnx.numpy_helper.from_array(np.array(value, dtype)))

    columns = apply("Cast", source, to=onnx.TensorProto.DOUBLE)
    features = []
    for feature in derived:
        values = apply("Gather", columns, constant([names.index(feature.column)], np.int64), axis=1)
        if feature.kind == "hour":
            fraction = apply("Sub", values, apply("Floor", values))
            features.append(apply("Mul", fraction, constant(24)))
        elif feature.kind == "weekday":
            day = apply("Add", apply("Floor", values), constant(EPOCH_WEEKDAY))
            week = apply("Floor", apply("Div", day, constant(7)))
            features.append(apply("Sub", day, apply("Mul", week, constant(7))))
        else:
            features.append(apply("Sub", values, constant(feature.offset)))
    joined = apply("Concat", columns, *features, axis=1)
    return [*nodes, onnx.helper.make_node("Cast", [joined], [result], to=onnx.TensorProto.FLOAT)]


def sum_of_leaves(trees: Trees, dtype: Any, source: str, result: str) -> Any:
    """A regressor with one target a class, because ONNX Runtime's classifier misreads two classes' weights."""
    onnx = require("onnx", extra="onnx")
    weights = trees.values[trees.leaf_rows]
    stated = weights != 0
    stated[0, 0] = True  # an attribute cannot be empty
    _check_size(trees.n_nodes, int(stated.sum()))
    leaves, targets = np.nonzero(stated)

    is_split = trees.features != LEAF
    tree_ids = np.repeat(np.arange(trees.n_trees), trees.tree_sizes.astype(np.int64))
    ids = np.arange(trees.n_nodes) - trees.roots[tree_ids]
    left, missing_left = np.zeros((2, trees.n_nodes), np.int64)
    thresholds = np.zeros(trees.n_nodes, dtype)
    left[is_split], missing_left[is_split] = ids[trees.left_children], trees.missing_left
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
        n_targets=trees.n_classes,
        nodes_values_as_tensor=onnx.numpy_helper.from_array(thresholds),
        target_weights_as_tensor=onnx.numpy_helper.from_array(weights[stated].astype(dtype)),
        **{name: values.tolist() for name, values in lists.items()},
    )


def _sum_type(trees: Trees) -> type:
    """The runtime adds leaves in the type of its input, and float32 is exact only for small whole numbers."""
    largest_sum = trees.n_trees * np.abs(trees.values, dtype=np.float64).max()
    return np.float32 if trees.values.dtype.kind == "i" and largest_sum <= 2**24 else np.float64


def _check_size(n_nodes: int, n_weights: int) -> None:
    most_bytes = 44 * n_nodes + 20 * n_weights
    if most_bytes > MAX_BYTES:
        raise InputError(
            f"An ONNX file holds 2 GiB at most, too little for {n_nodes:,} nodes and {n_weights:,} leaf values. "
            "Shrink the model further."
        )
