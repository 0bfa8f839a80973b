"""Users' labels to class codes."""

from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.text import preview


def as_labels(labels: Any) -> np.ndarray:
    """An array that keeps None and NaN beside text, where NumPy alone would spell them out."""
    array = np.asarray(labels)
    return np.asarray(labels, object) if array.dtype.kind == "U" and not hasattr(labels, "dtype") else array


def is_missing(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind != "O":
        return labels != labels
    # pandas' NA is neither equal nor unequal to itself, and has no truth value.
    with np.errstate(invalid="ignore"):  # comparing NaN may set the flag
        return np.frompyfunc(lambda label: label is None or str(label == label) != "True", 1, 1)(labels).astype(bool)


def distinct(labels: np.ndarray) -> np.ndarray:
    """The sorted labels that occur."""
    if labels.dtype.kind != "O":
        return np.unique(labels)
    try:
        return np.array(sorted(set(labels.ravel().tolist())))
    except TypeError:
        raise InputError("The labels mix text and numbers; give them all one type.") from None


def find_codes(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's position in `classes`, or -1."""
    kinds = {labels.dtype.kind, classes.dtype.kind}
    if kinds <= set("iu") and classes[0] == 0 and (np.diff(classes) == 1).all():
        return np.where((labels >= 0) & (labels < len(classes)), labels.astype(np.int16), np.int16(-1))
    if kinds <= set("biuf") or kinds == {"U"}:
        order = np.argsort(classes).astype(np.int16)
        codes = order[np.searchsorted(classes[order], labels).clip(max=len(classes) - 1)]
        return np.where(classes[codes] == labels, codes, np.int16(-1))
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    return np.array([code_of.get(label, -1) for label in labels.ravel().tolist()], np.int16).reshape(labels.shape)


def encode(labels: Any, classes: np.ndarray, name: str = "y") -> np.ndarray:
    labels = as_labels(labels)
    codes = find_codes(labels, classes)
    if (codes < 0).any():
        unknown = list(dict.fromkeys(labels[codes < 0][:1000].tolist()))
        raise InputError(f"{name} holds unknown labels ({preview(unknown)}); the classes are {preview(classes, 12)}.")
    return codes


def as_target(y: Any) -> np.ndarray:
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    y = as_labels(y)
    if y.ndim != 1 and y.shape[1:] != (1,):
        raise InputError(f"y must hold one label or number a row, but has shape {y.shape}. Take one output at a time.")
    return y.reshape(-1)
