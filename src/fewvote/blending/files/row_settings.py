"""The columns that give each row its fold, group or weight."""

import numpy as np

from fewvote.blending.files.read import Predictions
from fewvote.data.files.spelling import find_decimal, to_number
from fewvote.data.labels import is_missing
from fewvote.errors import InputError


def text_column(found: Predictions, name: str, option: str) -> list[str]:
    """Only the rows that have no truth, and so are not scored, may lack a value."""
    cells = found.extra[name]
    is_scored = np.ones(len(cells), bool) if found.y is None else ~is_missing(found.y)
    for row, cell in enumerate(cells):
        if cell is None and is_scored[row]:
            place = ", ".join(f"{key or 'index'} {ids[row]}" for key, ids in found.ids.items()) or f"row {row + 1}"
            raise InputError(f"The {option} column {name!r} has no value for {place}. Fill it in.")
    return ["0" if cell is None else cell for cell in cells]


def weight_column(found: Predictions, name: str, decimal: str | None) -> list[float]:
    cells = text_column(found, name, "--weights")
    decimal = decimal or find_decimal(cells)
    weights = []
    for cell in cells:
        if (weight := to_number(cell, decimal)) is None:
            raise InputError(f"The --weights column {name!r} must hold numbers, not {cell!r}. Check --decimal.")
        weights.append(weight)
    return weights
