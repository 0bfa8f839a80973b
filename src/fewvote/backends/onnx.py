"""A model as an ONNX graph."""

import json
from functools import partial, reduce
from typing import Any

import numpy as np

from fewvote.backends.plain_labels import plain_labels
from fewvote.errors import InputError
from fewvote.model.columns import Columns
from fewvote.model.derived import CALENDAR_KINDS, DAYS_AN_ERA, EPOCH_WEEKDAY, input_type
from fewvote.model.link import SOFTMAX, Link
from fewvote.model.lookup import Lookup
from fewvote.model.model import Model
from fewvote.model.net import BIAS_STEP, FRACTION_BITS, KNEE, MAX_ACTIVATION, MAX_FIXED, MAX_INPUT, Net, NetInputs
from fewvote.model.trees import LEAF, Trees
from fewvote.runtime.extras import require

OPSETS = {"": 17, "ai.onnx.ml": 3}  # onnx's own defaults are newer than runtimes accept
IR_VERSION = 8
MAX_BYTES = 2**31 - 1  # of a protocol buffer
EPOCH_FROM_JANUARY = 719_162  # days from 1 January of the year 1 to 1970
EPOCH_FROM_MARCH = 719_468  # days from 1 March of the year 0 to 1970
f32 = np.float32


class Graph:
    """Nodes in order. An input is the name of an earlier output, or else a constant: float64 unless it is typed."""

    def __init__(self) -> None:
        self.onnx = require("onnx", extra="onnx")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        return self.add(self.onnx.helper.make_node(operator, names, [name or self.next_name()], **attributes))

    def add(self, node: Any) -> str:
        self.nodes.append(node)
        return str(node.output[0])

    def next_name(self) -> str:
        return f"n{len(self.nodes)}"

    def cast(self, source: Any, dtype: Any, name: str | None = None) -> str:
        return self("Cast", source, name=name, to=self._type(dtype))

    def columns(self, source: str, positions: Any) -> str:
        return self("Gather", source, np.array(positions, np.int32), axis=1)

    def tensor(self, name: str, dtype: Any, *shape: int) -> Any:
        return self.onnx.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *shape])

    def _type(self, dtype: Any) -> Any:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _constant(self, value: Any) -> str:
        name = f"c{len(self.constants)}"
        array = np.asarray(value, None if isinstance(value, np.ndarray | np.generic) else np.float64)
        self.constants.append(self.onnx.numpy_helper.from_array(array, name))
        return name


def to_onnx(model: Model) -> bytes:
    """Rows `X` go in; `label` and `probabilities` come out."""
    graph = Graph()
    helper = graph.onnx.helper
    columns = model.columns
    derived = columns.derived
    labels = plain_labels(model.classes)
    features = _with_derived(graph, "X", columns) if derived else "X"
    if model.lookups:
        features = graph("Concat", features, *(_look_up(graph, features, one) for one in model.lookups), axis=1)
    scores = _scores(graph, features, model)
    graph.cast(_link(graph, scores, model.link, len(labels)), np.float32, name="probabilities")
    if model.decision_offsets is not None:
        scores = graph("Add", scores, model.decision_offsets.tolist())
    graph("Gather", labels, graph("ArgMax", scores, axis=1, keepdims=0), name="label")
    inputs = [graph.tensor("X", input_type(derived), columns.count)]
    outputs = [graph.tensor("label", labels.dtype), graph.tensor("probabilities", np.float32, len(labels))]
    body = helper.make_graph(graph.nodes, "model", inputs, outputs, graph.constants)
    opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
    proto = helper.make_model(body, opset_imports=opsets, ir_version=IR_VERSION, producer_name="fewvote")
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


def _with_derived(graph: Graph, source: str, columns: Columns) -> str:
    rows = graph.cast(source, np.float64)
    features = []
    for feature in columns.derived:
        values = graph.columns(rows, [columns.place_of(feature.column)])
        if feature.kind == "hour":
            features.append(graph("Mul", graph("Sub", values, graph("Floor", values)), 24))
        elif feature.kind == "weekday":
            day = graph("Add", graph("Floor", values), EPOCH_WEEKDAY)
            week = graph("Floor", graph("Div", day, 7))
            features.append(graph("Sub", day, graph("Mul", week, 7)))
        elif feature.kind in CALENDAR_KINDS:
            features.append(_calendar_part(graph, values, feature.kind))
        else:
            features.append(graph("Sub", values, feature.offset))
    return graph.cast(graph("Concat", rows, *features, axis=1), np.float32)


def _calendar_part(graph: Graph, values: str, kind: str) -> str:
    """Days count from where the long century and the leap year come last. From March, so does the short month."""

    def divide(days: str, length: float, lead: float) -> tuple[str, str]:
        """The whole periods of this mean length, and the days left. `lead` settles which periods are the long ones."""
        periods = graph("Floor", graph("Div", graph("Add", days, lead), length))
        return periods, graph("Sub", days, graph("Ceil", graph("Sub", graph("Mul", periods, length), lead)))

    start = EPOCH_FROM_JANUARY if kind == "yearday" else EPOCH_FROM_MARCH
    days = graph("Add", graph("Floor", values), start)
    day_of_century = divide(days, length=DAYS_AN_ERA / 4, lead=0.875)[1]
    day_of_year = divide(day_of_century, length=365.25, lead=0.875)[1]
    if kind == "yearday":
        return graph("Add", day_of_year, 1)
    month, day = divide(day_of_year, length=30.6, lead=0.5)
    if kind == "monthday":
        return graph("Add", day, 1)
    return graph("Add", month, graph("Where", graph("Less", month, 10), 3, -9))


def _look_up(graph: Graph, features: str, lookup: Lookup) -> str:
    codes = graph.columns(features, [lookup.feature])
    is_known = graph("And", graph("GreaterOrEqual", codes, f32(0)), graph("Less", codes, f32(len(lookup.values))))
    places = graph.cast(graph("Where", is_known, codes, f32(0)), np.int32)
    values = graph.cast(graph("Gather", lookup.values.astype(np.int8), places), np.float32)
    return graph("Where", is_known, values, f32(np.nan))


def _scores(graph: Graph, features: str, model: Model) -> str:
    """In float64, added in the plain predictor's order."""
    terms: list[Any] = []
    if (trees := model.trees) is not None:
        sum_type = _sum_type(trees)
        sums = graph.add(sum_of_leaves(trees, sum_type, graph.cast(features, sum_type), graph.next_name()))
        terms.append(graph("Mul", graph.cast(sums, np.float64), trees.step))
    if model.intercepts is not None:
        terms.append(model.intercepts.tolist())
    if (net := model.net) is not None:
        outputs = graph.cast(_net_scores(graph, features, net), np.float64)
        terms.append(outputs if net.n_outputs == len(model.classes) else graph("Mul", outputs, [0, 1]))
    return str(reduce(partial(graph, "Add"), terms))


def _net_inputs(graph: Graph, features: str, inputs: NetInputs) -> str:
    values = graph.columns(features, inputs.features)
    is_missing = graph("IsNaN", values)
    unit = 2.0**FRACTION_BITS
    scaled = graph("Mul", graph.cast(values, np.float64), np.ldexp(unit, inputs.exponents.astype(np.int32)))
    fixed = graph("Clip", graph("Floor", scaled), -MAX_FIXED, MAX_FIXED)
    distances = graph("Where", is_missing, 0, graph("Sub", fixed, inputs.centres.astype(np.float64) * unit))
    divisors = graph("Add", graph("Abs", distances), KNEE * unit)
    quotients = graph("Div", graph("Mul", distances, MAX_INPUT + 1), divisors)
    squashed = graph.cast(graph.cast(quotients, np.int32), np.float32)
    if not inputs.is_indicator.any():
        return squashed
    return graph("Where", inputs.is_indicator, graph("Where", is_missing, f32(MAX_INPUT // 2), f32(0)), squashed)


def _net_scores(graph: Graph, features: str, net: Net) -> str:
    """Every sum is a whole number that float32 holds exactly."""
    activations = _net_inputs(graph, features, net.inputs)
    for weights, biases, shift in zip(net.weights, [*net.biases, None], net.shifts, strict=True):
        sums = graph("MatMul", activations, graph.cast(weights.astype(np.int8), np.float32))
        activations = graph("Floor", graph("Mul", sums, f32(2.0**-shift)))
        if biases is not None:
            biased = graph("Add", activations, biases.astype(np.float32) * BIAS_STEP)
            activations = graph("Clip", biased, f32(0), f32(MAX_ACTIVATION))
    return activations


def _link(graph: Graph, scores: str, link: Link, n_classes: int) -> str:
    if link.kind == SOFTMAX:
        return graph("Softmax", graph("Mul", scores, float(link.scale)), axis=1)
    totals = graph("ReduceSum", scores, np.array([1], np.int64))
    return graph("Where", graph("Greater", totals, 0), graph("Div", scores, totals), 1 / n_classes)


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
        n_targets=trees.n_classes,
        nodes_values_as_tensor=onnx.numpy_helper.from_array(thresholds),
        target_weights_as_tensor=onnx.numpy_helper.from_array(weights[stated].astype(dtype)),
        **{name: values.tolist() for name, values in lists.items()},
    )


def _sum_type(trees: Trees) -> type:
    """The runtime adds leaves in the type of its input, and float32 is exact only for small whole numbers."""
    largest_sum = trees.n_trees * np.abs(trees.values, dtype=np.float64).max()
    return np.float32 if (trees.values == trees.values.round()).all() and largest_sum <= 2**24 else np.float64


def _check_size(n_nodes: int, n_weights: int) -> None:
    most_bytes = 44 * n_nodes + 20 * n_weights
    if most_bytes > MAX_BYTES:
        raise InputError(
            f"An ONNX file holds 2 GiB at most, too little for {n_nodes:,} nodes and {n_weights:,} leaf values. "
            "Shrink the model further."
        )
