"""A flat forest as one C99 header."""

import hashlib
import math
import re
from importlib.resources import files
from itertools import accumulate
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from fewvote.errors import InputError
from fewvote.forest.flat import LEAF, FlatForest
from fewvote.io.derived import EPOCH_WEEKDAY, Derived, input_type
from fewvote.io.export_labels import plain_labels

MAX_TEXT_BYTES = 4095  # the longest string that C99 promises to compile
PLAIN_BYTES = frozenset(range(32, 127)) - frozenset(b'"\\?*')  # these four could start an escape, trigraph or comment
C_TYPES = {"b": "bool", "i": "int{bits}_t", "u": "uint{bits}_t", "f": "double", "O": "const char *"}


def to_c(
    forest: FlatForest,
    classes: np.ndarray,
    names: list[str] | None,
    categories: dict[str, list[str]],
    derived: list[Derived],
    prefix: str,
) -> bytes:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(f"The name {prefix!r} is not a C name. Use a letter, then letters, digits or underscores.")
    words = [categories.get(name, []) for name in names or ()]
    tables = _tree_tables(forest) | {"labels": plain_labels(classes)}
    if names is not None:
        tables["columns"] = np.array(names, object)
    if any(words):
        tables["words"] = np.array([word for column in words for word in column], object)
        tables["word_starts"] = _compact(np.array([0, *accumulate(map(len, words))]))
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(c_type=_c_type, initializer=_initializer)
    template = environment.from_string(files("fewvote.io").joinpath("forest.h.jinja").read_text("ascii"))
    body = template.render(
        p=prefix,
        forest=forest,
        scale=float(forest.scale),
        tables=tables,
        n_columns=forest.n_features - len(derived),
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


def _tree_tables(forest: FlatForest) -> dict[str, np.ndarray]:
    is_split = forest.features != LEAF
    n_splits = forest.tree_sizes.astype(np.int64) // 2
    nodes = np.empty(forest.n_nodes, np.int64)
    nodes[is_split] = np.arange(n_splits.sum()) - np.repeat(n_splits.cumsum() - n_splits, n_splits)
    nodes[~is_split] = -1 - forest.leaf_rows.astype(np.int64)
    tables = {
        "split_counts": n_splits,
        "nodes": nodes,
        "tests": 2 * forest.features[is_split].astype(np.int64) + forest.missing_left,
        "thresholds": forest.thresholds,
        "leaves": forest.values.ravel(),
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
