"""ONNX inputs that take a table's raw columns, text included."""

from typing import Any

import numpy as np

from fewvote.backends.onnx.graph import Graph
from fewvote.backends.raw_columns import codes_by_spelling, input_names
from fewvote.model.columns import Columns
from fewvote.model.derived import input_type
from fewvote.text import MISSING_TEXT

MISSING = -1


def column_inputs(graph: Graph, columns: Columns) -> tuple[list[Any], str]:
    """An input for each column, and the matrix of numbers and codes that they make."""
    dtype = input_type(columns.derived)
    inputs = []
    numbers = []
    for name in input_names(columns):
        is_text = name in columns.categories
        inputs.append(graph.tensor(name, object if is_text else dtype, 1))
        numbers.append(_codes(graph, name, columns, dtype) if is_text else name)
    return inputs, graph("Concat", *numbers, axis=1)


def _codes(graph: Graph, text: str, columns: Columns, dtype: np.dtype) -> str:
    codes = dict.fromkeys(sorted(MISSING_TEXT), MISSING) | codes_by_spelling(columns.categories[text])
    found = graph(
        "LabelEncoder",
        _stripped(graph, text),
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=int(np.nan_to_num(columns.unknown_code(text), nan=MISSING)),
    )
    return graph("Where", graph("Equal", found, np.int64(MISSING)), dtype.type(np.nan), graph.cast(found, dtype))


def _stripped(graph: Graph, text: str) -> str:
    """A split into at most one part strips spaces. If no row has a part, the text itself stands in."""
    parts, _ = graph.with_outputs("StringSplit", [text], [graph.new_name(), graph.new_name()], maxsplit=0)
    return graph.columns(graph("Concat", graph("Flatten", parts), text, axis=1), [0])
