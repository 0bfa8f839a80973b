"""Scores of one class against the rest, and which class that is."""

from collections.abc import Callable

import numpy as np

from fewvote.errors import InputError
from fewvote.measures.confusion import f1, precision, recall
from fewvote.runtime.checks import look_up
from fewvote.text import preview

BY_CLASS: dict[str, Callable[[np.ndarray], np.ndarray]] = {"f1": f1, "precision": precision, "recall": recall}
POSITIVE_WORDS = {"1", "1.0", "true", "yes", "y", "positive", "pos"}


def positive_class(scoring: str, classes: np.ndarray) -> int:
    """The class after the colon in "f1:spam", or else the one of two that is plainly the positive."""
    name, colon, label = scoring.partition(":")
    codes = {str(label): code for code, label in enumerate(classes.tolist())}
    if colon:
        return look_up(label, codes, "class")
    positives = [code for label, code in codes.items() if label.casefold() in POSITIVE_WORDS]
    if len(codes) != 2 or len(positives) != 1:
        raise InputError(
            f"{name} scores one class, and there is no telling which of {preview(classes)} you mean. "
            f"Name it, as in the scoring {f'{name}:{classes[0]}'!r}."
        )
    return positives[0]
