"""A model as one C99 header."""

import hashlib
import math
import re
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from fewvote.backends.bit_table import WORD_BITS, Records
from fewvote.backends.c_numbers import FixedPointLink
from fewvote.backends.c_tables import CTables
from fewvote.backends.plain_labels import plain_labels
from fewvote.backends.stack import avr_stack_bytes, stack_bytes
from fewvote.errors import InputError
from fewvote.model import net
from fewvote.model.arrays import narrowed
from fewvote.model.derived import CALENDAR_KINDS, DAYS_AN_ERA, EPOCH_WEEKDAY, KINDS
from fewvote.model.link import SOFTMAX
from fewvote.model.model import Model

MAX_TABLE_BITS = 2**32 - 1  # a place in the table has 32 bits
CHUNK_WORDS = 8191  # the longest array that AVR allows
MAX_AVR_WORDS = 2**17  # more than any AVR's flash holds
MAX_TEXT_BYTES = 4095  # the longest string that C99 promises to compile
PLAIN_BYTES = frozenset(range(32, 127)) - frozenset(b'"\\?*')  # these four could start an escape, trigraph or comment
C_TYPES = {"b": "bool", "i": "int{bits}_t", "u": "uint{bits}_t", "f": "double", "O": "const char *"}


def to_c(model: Model, prefix: str) -> bytes:
    names = model.columns.names
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(f"The name {prefix!r} is not a C name. Use a letter, then letters, digits or underscores.")
    words = [model.columns.categories.get(name, []) for name in names or ()]
    packed = CTables(model)
    if packed.bits.n_bits > MAX_TABLE_BITS:
        raise InputError(
            f"A C header holds 512 MiB of tables at most, not {packed.n_bytes:,} bytes. Shrink it further."
        )
    tables = dict(packed.doubles)
    if model.classes is not None:
        tables["labels"] = plain_labels(model.classes)
    if packed.decision_offsets.any():
        tables["decision_offsets"] = narrowed(packed.decision_offsets)
    if names is not None:
        tables["columns"] = np.array(names, object)
    if any(words):
        tables["words"] = np.array([word for column in words for word in column], object)
        tables["word_starts"] = narrowed(np.array([0, *accumulate(map(len, words))]))
    parts = [] if model.trees is None else [f"{model.trees.n_trees} trees of {model.trees.n_nodes} nodes in all"]
    parts += [] if model.net is None else [f"a net of {model.net.n_weights} weights"]
    body = _template().render(
        p=prefix,
        t=packed,
        tables=tables,
        chunks=_chunks(packed.bits.words()),
        stack_bytes=stack_bytes(packed),
        avr_stack_bytes=avr_stack_bytes(packed),
        parts=parts,
        columns=model.columns,
        n_classes=model.n_scores,
        number=FixedPointLink.of(model.link) if model.link.gives_numbers else None,
        is_softmax=model.link.kind == SOFTMAX,
        scale=float(model.link.scale),
        value_type="double" if packed.takes_doubles else "float",
        score_type="int32_t" if packed.has_whole_scores else "double",
        read=partial(_read, prefix),
        place=_place,
    )
    # The guard depends on the contents, so two models of one name clash aloud instead of one hiding the other.
    guard = f"FEWVOTE_{hashlib.sha256(body.encode()).hexdigest()[:16].upper()}_H"
    return f"#ifndef {guard}\n#define {guard}\n\n{body}\n#endif\n".encode()


def prefix_for(path: Any) -> str:
    """A C name that resembles the file's."""
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", Path(path).stem))
    return stem if stem[:1].isalpha() else f"model_{stem}".rstrip("_")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fewvote.backends"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(c_type=_c_type, initializer=_initializer)
    environment.globals.update(
        CHUNK_WORDS=CHUNK_WORDS,
        KINDS=KINDS,
        CALENDAR_KINDS=CALENDAR_KINDS,
        DAYS_AN_ERA=DAYS_AN_ERA,
        EPOCH_WEEKDAY=EPOCH_WEEKDAY,
        KNEE=net.KNEE,
        FRACTION_BITS=net.FRACTION_BITS,
        MAX_INPUT=net.MAX_INPUT,
        MAX_ACTIVATION=net.MAX_ACTIVATION,
        BIAS_STEP=net.BIAS_STEP,
    )
    return environment.get_template("model.h.jinja")


def _chunks(words: np.ndarray) -> list[np.ndarray]:
    """The arrays that the table is cut into on AVR, if one could hold it."""
    return np.split(words, range(CHUNK_WORDS, len(words), CHUNK_WORDS)) if len(words) <= MAX_AVR_WORDS else [words]


def _place(records: Records, index: str) -> str:
    """C for the bit at which one of the records starts."""
    return f"{records.start} + {records.size} * (uint32_t){index}"


def _read(prefix: str, records: Records, name: str, at: str = "at") -> str:
    """C for a field of the record at a bit, as int32_t. Fields in one word share their call."""
    field = records.fields[name]
    offset = records.offsets[name]
    if not field.width:
        return f"(int32_t){field.base}"
    if offset + field.width > WORD_BITS:
        word = f"{prefix}_bits({at} + {offset})"
    else:
        word = f"({prefix}_bits({at}) << {offset})" if offset else f"{prefix}_bits({at})"
    number = f"(int32_t){prefix}_TOP({'int' if field.is_signed else 'uint'}, {word}, {field.width})"
    return f"({number} + {field.base})" if field.base else number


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
