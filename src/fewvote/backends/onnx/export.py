"""The graph of a lowered model."""

import json
from functools import partial, reduce
from typing import Any

import numpy as np

from fewvote.backends.onnx.columns import column_inputs
from fewvote.backends.onnx.graph import Graph, int64s
from fewvote.backends.onnx.trees import sum_of_leaves
from fewvote.backends.plain_labels import plain_labels
from fewvote.backends.raw_columns import input_names
from fewvote.errors import InputError
from fewvote.model.columns import Columns
from fewvote.model.derived import input_type
from fewvote.model.expression import Operators
from fewvote.model.formula import VALUE, WHOLE, Formula
from fewvote.model.layers import DISTANCE, MAX_ACTIVATION, MAX_FIXED, Inputs, Layers
from fewvote.model.link import LOG, SOFTMAX, Link
from fewvote.model.model import Model
from fewvote.model.trees import Trees
from fewvote.text import preview

INPUTS = ("matrix", "columns")
CLASS_OUTPUTS = ("label", "probabilities")
NUMBER_OUTPUT = "prediction"


def to_onnx(model: Model, inputs: str = "matrix") -> bytes:
    """The matrix `X`, or each raw column, goes in; `label` and `probabilities` come out, or `prediction`."""
    columns = model.columns
    derived = columns.derived
    labels = None if model.classes is None else plain_labels(model.classes)
    graph, sources, rows = _start(columns, inputs, (NUMBER_OUTPUT,) if labels is None else CLASS_OUTPUTS)
    features = with_formulas(graph, with_formulas(graph, rows, columns.formulas), model.formulas)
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


def with_formulas(graph: Graph, source: str, formulas: list[Formula]) -> str:
    if not formulas:
        return source
    rows = graph.cast(source, np.float64)
    features = []
    for formula in formulas:
        values = graph.columns(rows, [formula.source])
        whole = graph("Floor", values)
        is_known = graph("And", graph("GreaterOrEqual", whole, formula.low), graph("LessOrEqual", whole, formula.high))
        result = formula.expression.fold(_operators(graph), {VALUE: values, WHOLE: graph("Where", is_known, whole, 0)})
        features.append(graph("Where", is_known, result, np.nan))
    return graph.cast(graph("Concat", rows, *features, axis=1), np.float32)


def _operators(graph: Graph) -> Operators:
    """In float64, which holds every product exactly."""

    def quotient(dividend: str, divisor: str) -> str:
        return graph.cast(graph.cast(graph("Div", dividend, divisor), np.int32), np.float64)

    return {
        "number": float,
        "add": partial(graph, "Add"),
        "subtract": partial(graph, "Sub"),
        "multiply": partial(graph, "Mul"),
        "quotient": quotient,
        "remainder": partial(graph, "Mod", fmod=1),
        "absolute": partial(graph, "Abs"),
        "clip": partial(graph, "Clip"),
        "look_up": lambda places, table: graph("Gather", graph.table(table, np.float64), graph.cast(places, np.int32)),
    }


def _scores(graph: Graph, features: str, model: Model) -> str:
    """In float64, added in the plain predictor's order."""
    terms: list[Any] = [] if model.intercepts is None else [model.intercepts.tolist()]
    for term in model.terms:
        if isinstance(term, Trees):
            terms.append(graph("Mul", sum_of_leaves(graph, features, term), term.step))
        else:
            outputs = graph.cast(_layer_scores(graph, features, term), np.float64)
            terms.append(outputs if term.n_outputs == model.n_scores else graph("Mul", outputs, [0, 1]))
    return str(reduce(partial(graph, "Add"), terms))


def _inputs(graph: Graph, features: str, inputs: Inputs) -> str:
    values = graph.cast(graph.columns(features, inputs.features), np.float64)
    is_missing = graph("Not", graph("Equal", values, values))  # tract has no IsNaN of doubles
    scaled = graph("Mul", graph("Where", is_missing, 0, values), graph.table(inputs.scales, np.float64))
    fixed = graph("Clip", graph("Floor", scaled), -MAX_FIXED, MAX_FIXED)
    distances = graph("Sub", fixed, graph.table(inputs.centres, np.float64))
    if (inputs.signs != 1).any():
        distances = graph("Mul", distances, graph.table(inputs.signs, np.float64))
    shaped = inputs.shape.fold(_operators(graph), {DISTANCE: distances})
    if inputs.limits is not None:
        least, most = (graph.table(side, np.float64) for side in inputs.limits.T)
        shaped = graph("Min", graph("Max", shaped, least), most)
    return graph("Where", is_missing, graph.table(inputs.fills, np.float64), shaped)


def _layer_scores(graph: Graph, features: str, layers: Layers) -> str:
    dtype = layers.dtype
    activations = graph.cast(_inputs(graph, features, layers.inputs), dtype)
    for weights, biases, shift in zip(layers.weights, [*layers.biases, None], layers.shifts, strict=True):
        sums = graph("MatMul", activations, graph.table(weights, dtype))
        activations = graph("Floor", graph("Mul", sums, dtype(2.0**-shift)))
        if biases is not None:
            biased = graph("Add", activations, graph.table(biases, dtype))
            activations = graph("Clip", biased, dtype(0), dtype(MAX_ACTIVATION))
    return activations


def _link(graph: Graph, scores: str, link: Link, n_classes: int) -> str:
    if link.kind == SOFTMAX:
        return graph("Softmax", graph("Mul", scores, float(link.scale)), axis=1)
    totals = graph("ReduceSum", scores, np.array([1], np.int64))
    return graph("Where", graph("Greater", totals, 0), graph("Div", scores, totals), 1 / n_classes)
