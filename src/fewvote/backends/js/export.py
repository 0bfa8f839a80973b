"""The ES module of a lowered model. Its tables are packed bit by bit, to stay about as small as the model file."""

import base64
import json
import re
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from fewvote.backends.plain_labels import plain_labels
from fewvote.model.dates import ISO_FORMAT, POSIX_FIRST_YEAR
from fewvote.model.derived import Derived
from fewvote.model.expression import Expression
from fewvote.model.formula import VALUE, WHOLE, Formula
from fewvote.model.layers import DISTANCE, MAX_ACTIVATION, MAX_FIXED
from fewvote.model.model import Model
from fewvote.model.trees import LEAF, Trees
from fewvote.text import MISSING_NUMBER, MISSING_TEXT

DATE_FIELDS = {"Y": r"(?<Y>\d{4})", "y": r"(?<y>\d\d)", "m": r"(?<m>\d\d?)", "d": r"(?<d>\d\d?)"}
SPARE_LETTERS = "ABCEFGIJKLNOPQRTUVWXZcefghloqrstv_$"
MONTH_NAME = r"(?<b>[a-z]{3})[a-z]*"


def to_js(model: Model) -> bytes:
    columns = model.columns
    tables: list[np.ndarray] = []

    def look_up(place: str, table: np.ndarray) -> str:
        tables.append(table)
        return f"table{len(tables) - 1}[{place}]"

    def printed(expression: Expression) -> str:
        return str(expression.fold(_OPERATORS | {"look_up": look_up}, {VALUE: "x", WHOLE: "w", DISTANCE: "d"}))

    def function(formula: Formula) -> str:
        return f"(x,w=floor(x))=>w>={_text(formula.low)}&&w<={_text(formula.high)}?{printed(formula.expression)}:NaN"

    dates = {
        name: (
            _date_pattern(format),
            columns.first_years.get(name, POSIX_FIRST_YEAR),
            Derived(name, "hour") in columns.derived,
        )
        for name, format in columns.dates.items()
    }
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined)
    environment.filters |= {"text": _text, "packed": _packed, "printed": printed, "tree_tables": _tree_tables}
    environment.tests["trees"] = lambda term: isinstance(term, Trees)
    source = environment.from_string(_template()).render(
        model=model,
        columns=columns,
        labels=None if model.classes is None else _labels(model.classes),
        derived=[(formula.source, function(formula)) for formula in columns.formulas],
        steps=[(formula.source, function(formula)) for formula in model.formulas],
        tables=tables,
        dates=dates,
        iso=_date_pattern(ISO_FORMAT),
        missing_text=sorted(MISSING_TEXT),
        missing_number=sorted({word.lower() for word in MISSING_NUMBER}),
        MAX_FIXED=MAX_FIXED,
        MAX_ACTIVATION=MAX_ACTIVATION,
    )
    return "".join(f"{line.strip()}\n" for line in source.splitlines() if line.strip()).encode()


def _template() -> str:
    """With a letter for each of the names that its first comment lists. No user's text is in it yet."""
    source = files(__package__).joinpath("module.mjs.jinja").read_text("utf-8")
    names = source.partition("shortened:")[2].partition("#}")[0].split()
    letters = dict(zip(names, SPARE_LETTERS, strict=False))
    return re.sub(r"(\{[{%#](?s:.*?)[}%#]\})|(?<![^.]\.)\b\w+", lambda found: letters.get(found[0], found[0]), source)


def _text(value: Any) -> str:
    """Users' text can end neither a string nor a page's script."""
    plain = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return json.dumps(plain, separators=(",", ":")).replace("<", r"\u003c")


def _labels(classes: np.ndarray) -> str:
    """A number holds only 53 bits."""
    labels = plain_labels(classes).tolist()
    is_big = any(isinstance(label, int) and abs(label) > 2**53 for label in labels)
    return f"[{','.join(f'{label}n' for label in labels)}]" if is_big else _text(labels)


def _packed(values: Any) -> str:
    """Whole numbers as a call of `unpack`: each is `low + factor * stored`."""
    values = np.asarray(values, np.int64).ravel()
    low = int(values.min()) if values.size else 0
    factor = int(np.gcd.reduce(values - low)) or 1
    stored = (values - low) // factor
    width = int(stored.max(initial=0)).bit_length()
    bits = (stored[:, None] >> np.arange(width)[::-1] & 1).astype(np.uint8)
    call = f'unpack("{base64.b64encode(np.packbits(bits).tobytes()).decode()}",{len(values)},{width},{low},{factor})'
    return min(call, _text(values), key=len)


def _tree_tables(trees: Trees) -> dict[str, str]:
    kept, tests = trees.distinct_tests()
    is_split = trees.features != LEAF
    outputs = np.flatnonzero(trees.values.any(axis=0))
    values = trees.values[:, outputs]
    fractions, codes = np.unique(values, return_inverse=True)
    return {
        "sizes": _packed(trees.tree_sizes),
        "isSplit": _packed(is_split),
        "tests": _packed(tests),
        "tested": _packed(trees.features[is_split][kept]),
        "gapsGoLeft": _packed(trees.missing_left[kept]),
        "thresholds": f"new Float32Array(Int32Array.from({_packed(trees.thresholds[kept].view(np.int32))}).buffer)",
        "outputs": _packed(outputs),
        "leaves": _packed(trees.leaf_rows),
        "values": _packed(values)
        if trees.has_whole_scores
        else f"(all=>{_packed(codes)}.map(at=>all[at]))({_text(fractions)})",
    }


def _date_pattern(format: str) -> str:
    return re.sub(r"%(.)", lambda field: DATE_FIELDS.get(field[1], MONTH_NAME), format.replace(".", r"\."))


_OPERATORS: dict[str, Any] = {
    "number": lambda value: f"({_text(value)})" if value < 0 else _text(value),
    "add": "({}+{})".format,
    "subtract": "({}-{})".format,
    "multiply": "({}*{})".format,
    "quotient": "trunc({}/{})".format,
    "remainder": "({}%{})".format,
    "absolute": "abs({})".format,
    "clip": "clip({},{},{})".format,
}
