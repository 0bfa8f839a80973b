"""A model as one C99 header."""

import hashlib
import math
import re
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from fewvote.backends.c.costs import Costs
from fewvote.backends.c.features import bounds_in_c
from fewvote.backends.c.layers import MAX_AVR_ARRAY, WEIGHT_OFFSET
from fewvote.backends.c.link import FixedPointLink, why_double_is_needed
from fewvote.backends.c.program import Program
from fewvote.backends.c.tables import int_type
from fewvote.backends.plain_labels import plain_labels
from fewvote.errors import InputError
from fewvote.model.arrays import narrowed
from fewvote.model.firmware import AVR, DEVICE_NAMES
from fewvote.model.layers import MAX_ACTIVATION
from fewvote.model.link import SOFTMAX
from fewvote.model.model import Model
from fewvote.model.net import FIXED_KNEE, MAX_INPUT

MAX_TABLE_BYTES = 2**29  # a place in a table has 32 bits
MAX_AVR_BYTES = 2**19  # more than any AVR's flash holds
MAX_TEXT_BYTES = 4095  # the longest string that C99 promises to compile
PLAIN_BYTES = frozenset(range(32, 127)) - frozenset(b'"\\?*$')  # these start an escape, trigraph, comment or prefix
C_TYPES = {"b": "bool", "i": "int{bits}_t", "u": "uint{bits}_t", "f": "double", "O": "const char *"}


def to_c(model: Model, prefix: str) -> bytes:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(f"The name {prefix!r} is not a C name. Use a letter, then letters, digits or underscores.")
    costs = Costs.of(model)
    program = costs.program
    if program.n_bytes > MAX_TABLE_BYTES:
        raise InputError(
            f"A C header holds 512 MiB of tables at most, not {program.n_bytes:,} bytes. Shrink it further."
        )
    body = _template().render(
        program=program,
        costs=costs,
        arrays=_arrays(program),
        is_far=program.n_bytes > MAX_AVR_ARRAY,
        near=[name for code in program.shares for name in code.near],
        avr_stack_bytes=Costs(program, AVR).stack,
        device_name=DEVICE_NAMES[costs.device],
        mean_cycles=model.firmware.mean_cycles,
        needs_double=why_double_is_needed(model),
        parts=[str(part) for part in model.parts],
        columns=model.columns,
        n_classes=model.n_scores,
        number=FixedPointLink.of(model.link) if model.link.gives_numbers else None,
        is_softmax=model.link.kind == SOFTMAX,
        scale=float(model.link.scale),
        feature_type=int_type(model.n_features),
        value_type="double" if program.features.takes_doubles else "float",
        score_type="int32_t" if program.has_whole_scores else "double",
    )
    body = body.replace("$", prefix)
    # The guard depends on the contents, so two models of one name clash aloud instead of one hiding the other.
    guard = f"FEWVOTE_{hashlib.sha256(body.encode()).hexdigest()[:16].upper()}_H"
    return f"#ifndef {guard}\n#define {guard}\n\n{body}\n#endif\n".encode()


def prefix_for(path: Any) -> str:
    """A C name that resembles the file's."""
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", Path(path).stem))
    return stem if stem[:1].isalpha() else f"model_{stem}".rstrip("_")


def _arrays(program: Program) -> dict[str, np.ndarray]:
    """Those that hold text or fractions, or that predicting a label does not read."""
    model = program.model
    names = model.columns.names
    words = [model.columns.categories.get(name, []) for name in names or ()]
    arrays = {f"{name}_fractions": own.fractions for name, own in program.leaves.items() if own.fractions is not None}
    if model.classes is not None:
        arrays["labels"] = plain_labels(model.classes)
    if program.decision_offsets.any():
        arrays["decision_offsets"] = narrowed(program.decision_offsets)
    if names is not None:
        arrays["columns"] = np.array(names, object)
    if any(words):
        arrays["words"] = np.array([word for column in words for word in column], object)
        arrays["word_starts"] = narrowed(np.array([0, *accumulate(map(len, words))]))
    return arrays


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fewvote.backends.c"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(c_type=_c_type, initializer=_initializer, integer=_integer)
    environment.globals.update(
        bounds_in_c=bounds_in_c,
        chunks_of=_chunks,
        int_type=int_type,
        unsigned={"int": "unsigned", "int32_t": "uint32_t"},
        FIXED_KNEE=FIXED_KNEE,
        MAX_ACTIVATION=MAX_ACTIVATION,
        MAX_INPUT=MAX_INPUT,
        WEIGHT_OFFSET=WEIGHT_OFFSET,
    )
    return environment.get_template("model.h.jinja")


def _chunks(elements: np.ndarray) -> list[np.ndarray]:
    """The arrays that a table is cut into on AVR, if one could hold it."""
    length = MAX_AVR_ARRAY // elements.itemsize
    return np.split(elements, range(length, len(elements), length)) if elements.nbytes <= MAX_AVR_BYTES else [elements]


def _c_type(table: np.ndarray) -> str:
    return "float" if table.dtype == np.float32 else C_TYPES[table.dtype.kind].format(bits=8 * table.itemsize)


def _initializer(table: np.ndarray) -> str:
    kind, values = table.dtype.kind, table.tolist()
    if kind == "f":
        items = [_real(value, table.dtype == np.float32) for value in values]
    elif table.dtype == np.uint32:
        items = [f"{value:#010x}" for value in values]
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
    if value in (-(2**31), -(2**63)):
        return f"INT{value.bit_length()}_MIN"
    return f"{value}u" if value >= 2**63 else str(value)


def _text(text: str) -> str:
    data = text.encode()
    if 0 in data or len(data) > MAX_TEXT_BYTES:
        raise InputError(
            f"C cannot hold the name, label or category {text[:40]!r}: it has a NUL character or is over "
            f"{MAX_TEXT_BYTES:,} bytes long. Rename it, or export to ONNX."
        )
    return '"' + "".join(chr(byte) if byte in PLAIN_BYTES else f"\\{byte:03o}" for byte in data) + '"'
