"""A model as an ONNX graph."""

import json
from functools import partial, reduce
from typing import Any

import numpy as np

from fewvote.backends.onnx_columns import column_inputs, input_names
from fewvote.backends.onnx_graph import Graph, int64s
from fewvote.backends.onnx_trees import sum_of_leaves
from fewvote.backends.plain_labels import plain_labels
from fewvote.errors import InputError
from fewvote.model.columns import Columns
from fewvote.model.derived import CALENDAR_KINDS, DAYS_AN_ERA, EPOCH_WEEKDAY, input_type
from fewvote.model.link import LOG, SOFTMAX, Link
from fewvote.model.lookup import Lookup
from fewvote.model.model import Model
from fewvote.model.net import BIAS_STEP, FRACTION_BITS, KNEE, MAX_ACTIVATION, MAX_FIXED, MAX_INPUT, Net, NetInputs
from fewvote.text import preview

INPUTS = ("matrix", "columns")
CLASS_OUTPUTS = ("label", "probabilities")
NUMBER_OUTPUT = "prediction"
EPOCH_FROM_JANUARY = 719_162  # days from 1 January of the year 1 to 1970
EPOCH_FROM_MARCH = 719_468  # days from 1 March of the year 0 to 1970
f32 = np.float32


def to_onnx(model: Model, inputs: str = "matrix") -> bytes:
    """The matrix `X`, or each raw column, goes in; `label` and `probabilities` come out, or `prediction`."""
    columns = model.columns
    derived = columns.derived
    labels = None if model.classes is None else plain_labels(model.classes)
    graph, sources, rows = _start(columns, inputs, (NUMBER_OUTPUT,) if labels is None else CLASS_OUTPUTS)
    features = _with_derived(graph, rows, columns) if derived else rows
    if model.lookups:
        features = graph("Concat", features, *(_look_up(graph, features, one) for one in model.lookups), axis=1)
    scores = _scores(graph, features, model)
    outputs = (
        _number_outputs(graph, scores, model.link) if labels is None else _class_outputs(graph, scores, model, labels)
    )
    proto = graph.to_model(sources, outputs)
    metadata = {
        **({} if labels is None else {"classes": labels.tolist()}),
        "columns": columns.names,
        "categories": columns.categories,
        "dates": list(columns.dates),
    }
    if times := [feature.column for feature in derived if feature.kind == "hour"]:
        metadata["times"] = times
    graph.onnx.helper.set_model_props(proto, {key: json.dumps(value) for key, value in metadata.items()})
    return proto.SerializeToString()


def _class_outputs(graph: Graph, scores: str, model: Model, labels: np.ndarray) -> list[Any]:
    graph.cast(_link(graph, scores, model.link, len(labels)), np.float32, name="probabilities")
    if model.decision_offsets is not None:
        scores = graph("Add", scores, model.decision_offsets.tolist())
    graph("Gather", labels, graph("ArgMax", scores, axis=1, keepdims=0), name="label")
    return [graph.tensor("label", labels.dtype), graph.tensor("probabilities", np.float32, len(labels))]


def _number_outputs(graph: Graph, scores: str, link: Link) -> list[Any]:
    """In float64, since float32 would blur numbers that are far from zero."""
    numbers = graph("Add", graph("Mul", graph("Clip", scores, 0, link.max_score), link.scale), link.offset)
    if link.kind == LOG:
        numbers = graph("Add", graph("Exp", numbers), link.origin)
    graph("Squeeze", numbers, int64s(1), name=NUMBER_OUTPUT)
    return [graph.tensor(NUMBER_OUTPUT, np.float64)]


def _start(columns: Columns, inputs: str, outputs: tuple[str, ...]) -> tuple[Graph, list[Any], str]:
    """A new graph, its inputs, and the name of the matrix of rows."""
    if inputs not in INPUTS:
        raise InputError(f"inputs must be 'matrix' or 'columns', not {inputs!r}.")
    if inputs == "matrix":
        graph = Graph()
        return graph, [graph.tensor("X", input_type(columns.derived), columns.count)], "X"
    names = input_names(columns)
    for name in (*outputs, ""):
        if name in names:
            raise InputError(
                f"Column {name!r} cannot name an ONNX input: that needs a name, other than those of the outputs "
                f"({preview(outputs)}). Rename the column and shrink again, or export with the matrix as input."
            )
    graph = Graph(reserved_names=names)
    return graph, *column_inputs(graph, columns)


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
    values = graph("Gather", graph.table(lookup.values, np.float32), places)
    return graph("Where", is_known, values, f32(np.nan))


def _scores(graph: Graph, features: str, model: Model) -> str:
    """In float64, added in the plain predictor's order."""
    terms: list[Any] = []
    if (trees := model.trees) is not None:
        terms.append(graph("Mul", sum_of_leaves(graph, features, trees), trees.step))
    if model.intercepts is not None:
        terms.append(model.intercepts.tolist())
    if (net := model.net) is not None:
        outputs = graph.cast(_net_scores(graph, features, net), np.float64)
        terms.append(outputs if net.n_outputs == model.n_scores else graph("Mul", outputs, [0, 1]))
    return str(reduce(partial(graph, "Add"), terms))


def _net_inputs(graph: Graph, features: str, inputs: NetInputs) -> str:
    values = graph.columns(features, inputs.features)
    is_missing = graph("IsNaN", values)
    unit = 2.0**FRACTION_BITS
    scales = graph.table(np.ldexp(unit, inputs.exponents.astype(np.int32)), np.float64)
    centres = graph.table(inputs.centres.astype(np.float64) * unit, np.float64)
    scaled = graph("Mul", graph.cast(values, np.float64), scales)
    fixed = graph("Clip", graph("Floor", scaled), -MAX_FIXED, MAX_FIXED)
    distances = graph("Where", is_missing, 0, graph("Sub", fixed, centres))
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
        sums = graph("MatMul", activations, graph.table(weights, np.float32))
        activations = graph("Floor", graph("Mul", sums, f32(2.0**-shift)))
        if biases is not None:
            biased = graph("Add", activations, graph.table(biases.astype(np.int64) * BIAS_STEP, np.float32))
            activations = graph("Clip", biased, f32(0), f32(MAX_ACTIVATION))
    return activations


def _link(graph: Graph, scores: str, link: Link, n_classes: int) -> str:
    if link.kind == SOFTMAX:
        return graph("Softmax", graph("Mul", scores, float(link.scale)), axis=1)
    totals = graph("ReduceSum", scores, np.array([1], np.int64))
    return graph("Where", graph("Greater", totals, 0), graph("Div", scores, totals), 1 / n_classes)
