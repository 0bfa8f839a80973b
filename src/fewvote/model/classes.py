"""The labels of the classes."""

import re
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.model.arrays import MAX_MANIFEST_BYTES
from fewvote.text import preview

MAX_CLASSES = 2_000  # reports and some rules hold tables of classes by classes, 32 MB each at this size
MAX_PROBABILITY = 1.001  # leaves room for rounding in files
_LABEL_TYPE = re.compile(r"U|object|bool|(u?int|float)(8|16|32|64)")


def check_classes(classes: Any) -> np.ndarray:
    classes = np.asarray(classes)
    if classes.ndim != 1 or len(set(classes.tolist())) != len(classes):
        raise InputError(f"classes must be a flat list with no duplicates, not {preview(classes)}.")
    if not 0 < len(classes) <= MAX_CLASSES:
        raise InputError(f"There are {len(classes):,} classes; the limit is 1 to {MAX_CLASSES:,}.")
    return classes


def rare_classes(counts: np.ndarray) -> np.ndarray:
    """Which classes have under half an even share of the rows."""
    return counts < counts.sum() / (2 * len(counts))


def classes_to_json(classes: np.ndarray) -> dict[str, Any]:
    labels = [label.item() if isinstance(label, np.generic) else label for label in classes.tolist()]
    if classes.dtype.kind not in "biufUO" or not all(isinstance(label, str | int | float) for label in labels):
        raise InputError(f"Class labels must be text or numbers to be saved, not {classes.dtype}.")
    return {"labels": labels, "dtype": "U" if classes.dtype.kind == "U" else classes.dtype.name}


def classes_from_json(saved: dict[str, Any]) -> np.ndarray:
    labels, dtype = saved["labels"], saved["dtype"]
    if not _LABEL_TYPE.fullmatch(dtype) or not all(isinstance(label, str | int | float) for label in labels):
        raise InputError("its class labels have an impossible type")
    # NumPy gives every label the room of the longest.
    if len(labels) * max(len(str(label)) for label in labels) > MAX_MANIFEST_BYTES:
        raise InputError("its class labels are impossibly long")
    with np.errstate(over="raise"):
        return np.array(labels, dtype)
