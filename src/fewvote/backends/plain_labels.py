"""Class labels as other languages can hold them."""

import numpy as np

from fewvote.errors import InputError
from fewvote.model.classes import classes_to_json
from fewvote.text import preview


def plain_labels(classes: np.ndarray) -> np.ndarray:
    """An array of numbers or booleans, or an object array of text."""
    labels = classes_to_json(classes)["labels"]
    if all(isinstance(label, str) for label in labels):
        return np.array(labels, object)
    numbers = np.array(labels) if classes.dtype == object else classes
    if numbers.dtype.kind not in "biuf" or numbers.tolist() != labels:
        raise InputError(f"To be exported, labels must be all text or all numbers of one type, not {preview(classes)}.")
    return numbers
