"""A model as one C99 header."""

import hashlib
import math
import re
from importlib.resources import files
from itertools import accumulate
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from fewvote.backends.labels import plain_labels
from fewvote.errors import InputError
from fewvote.model.derived import EPOCH_WEEKDAY, input_type
from fewvote.model.link import SOFTMAX
from fewvote.model.model import Model
from fewvote.model.trees import LEAF, Trees

MAX_TEXT_BYTES = 4095  # the longest string that C99 promises to compile
PLAIN_BYTES = frozenset(range(32, 127)) - frozenset(b'"\\?*')  # these four could start an escape, trigraph or comment
C_TYPES = {"b": "bool", "i": "int{bits}_t", "u": "uint{bits}_t", "f": "double", "O": "const char *"}


def to_c(model: Model, prefix: str) -> bytes:
    trees = model.trees
    assert trees is not None
    names = model.columns.names
    derived = model.columns.derived
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(f"The name {prefix!r} is not a C name. Use a letter, then letters, digits or underscores.")
    words = [model.columns.categories.get(name, []) for name in names or ()]
    tables = _tree_tables(trees) | {"labels": plain_labels(model.classes)}
    if names is not None:
        tables["columns"] = np.array(names, object)
    if any(words):
        tables["words"] = np.array([word for column in words for word in column], object)
        tables["word_starts"] = _compact(np.array([0, *accumulate(map(len, words))]))
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(c_type=_c_type, initializer=_initializer)
    template = environment.from_string(files("fewvote.backends").joinpath("model.h.jinja").read_text("ascii"))
    body = template.render(
        p=prefix,
        trees=trees,
        is_softmax=model.link.kind == SOFTMAX,
        scale=float(model.link.scale),
        tables=tables,
        n_columns=model.columns.count,
        value_type="float" if input_type(derived) == np.float32 else "double",
        derived=[((names or []).index(feature.column), feature.kind, float(feature.offset)) for feature in derived],
        epoch_weekday=EPOCH_WEEKDAY,
    )
    # The guard depends on the contents, so two models of one name clash aloud instead of one hiding the other.
    guard = f"FEWVOTE_{hashlib.sha256(body.encode()).hexdigest()[:16].upper()}_H"
    return f"#ifndef {guard}\n#define {guard}\n\n{body}\n#endif\n".encode()


def prefix_for(path: Any) -> str:
    """A C name that resembles the file's."""
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", Path(path).stem))
    return stem if stem[:1].isalpha() else f"model_{stem}".rstrip("_")


def _tree_tables(trees: Trees) -> dict[str, np.ndarray]:
    is_split = trees.features != LEAF
    n_splits = trees.tree_sizes.astype(np.int64) // 2
    nodes = np.empty(trees.n_nodes, np.int64)
    nodes[is_split] = np.arange(n_splits.sum()) - np.repeat(n_splits.cumsum() - n_splits, n_splits)
    nodes[~is_split] = -1 - trees.leaf_rows.astype(np.int64)
    tables = {
        "split_counts": n_splits,
        "nodes": nodes,
        "tests": 2 * trees.features[is_split].astype(np.int64) + trees.missing_left,
        "thresholds": trees.thresholds,
        "leaves": trees.values.ravel(),
    }
    return {name: _compact(table) for name, table in tables.items()}


def _compact(table: np.ndarray) -> np.ndarray:
    if not len(table):  # lone leaves have no splits, and C has no empty arrays
        return np.zeros(1, table.dtype)
    if table.dtype.kind == "f":
        return table
    return table.astype(np.min_scalar_type(min(int(table.min()), -1 - int(table.max()))))


def _c_type(table: np.ndarray) -> str:
    return "float" if table.dtype == np.float32 else C_TYPES[table.dtype.kind].format(bits=8 * table.itemsize)


def _initializer(table: np.ndarray) -> str:
    kind, values = table.dtype.kind, table.tolist()
    if kind == "f":
        items = [_real(value, table.dtype == np.float32) for value in values]
    elif kind == "O":
        items = [_text(value) for value in values]
    else:
        items = [_integer(int(value)) for value in values]
    step = max(100 // (max(map(len, items)) + 2), 1)
    return ",\n".join("    " + ", ".join(items[start : start + step]) for start in range(0, len(items), step))


def _real(value: float, single: bool) -> str:
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return f"{value:.8e}f" if single else repr(value)


def _integer(value: int) -> str:
    if value == -(2**63):
        return "INT64_MIN"
    return f"{value}u" if value >= 2**63 else str(value)


def _text(text: str) -> str:
    data = text.encode()
    if 0 in data or len(data) > MAX_TEXT_BYTES:
        raise InputError(
            f"C cannot hold the name, label or category {text[:40]!r}: it has a NUL character or is over "
            f"{MAX_TEXT_BYTES:,} bytes long. Rename it, or export to ONNX."
        )
    return '"' + "".join(chr(byte) if byte in PLAIN_BYTES else f"\\{byte:03o}" for byte in data) + '"'
