"""Classes that have an order."""

import re

import numpy as np

from fewvote.errors import InputError
from fewvote.text import preview

_NUMBERED = re.compile(r"(\D*?)(-?\d+(?:\.\d+)?)(\D*)")
_MARKS = "ABCDEFG"  # other letters, such as H, L and M, are initials


def numbers_of(classes: np.ndarray) -> np.ndarray | None:
    """Each class as a number, if all are distinct numbers or are numbered alike, as "grade 2" and "grade 10" are."""
    matches = [_NUMBERED.fullmatch(str(label)) for label in classes.tolist()]
    parts = [match.groups() for match in matches if match]
    numbers = np.array([float(number) for _, number, _ in parts])
    is_numbered = len(np.unique(numbers)) == len(classes) and len({before for before, _, _ in parts}) == 1
    return numbers if is_numbered else None


def places_of(classes: np.ndarray, scoring: str) -> np.ndarray:
    """Each class's place in the order: by number, or else as they are listed."""
    if (numbers := numbers_of(classes)) is not None:
        return numbers.argsort().argsort().astype(np.float64)
    labels = [str(label) for label in classes.tolist()]
    are_marks = set("".join(labels).upper()) <= set(_MARKS) and max(map(len, labels)) == 1
    if len(labels) > 2 and labels == sorted(labels) and not are_marks:
        raise InputError(
            f"{scoring} needs the order of the grades, and {preview(classes)} are only in that of the alphabet. "
            "Number them, as in 1_low and 2_mid. Or, for a blend, list them upwards or downwards, whichever is not "
            "alphabetical: in --classes, or in Python as the classes of read_predictions or DecisionProfile."
        )
    return np.arange(len(classes), dtype=np.float64)
