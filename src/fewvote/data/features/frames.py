"""Users' rows in memory, data frames included, as a model's features."""

from typing import Any

import numpy as np

from fewvote.data.features.records import are_records, encode_records
from fewvote.errors import InputError
from fewvote.model.columns import Columns
from fewvote.text import preview


def encode_rows(columns: Columns, X: Any, warn: bool = True) -> np.ndarray:
    """The columns of a data frame or of dicts are matched by name. Anything else has them in the model's order."""
    if are_records(X):
        return encode_records(columns, X, warn)
    if isinstance(X, np.ndarray) or columns.names is None or not hasattr(X, "columns"):
        return columns.encode(X, warn)
    import narwhals as nw  # slow to import, and arrays do without it

    frame = nw.from_native(X, eager_only=True)
    if not all(isinstance(name, str) for name in frame.columns):
        frame = frame.rename({name: str(name) for name in frame.columns})
    if missing := sorted(set(columns.names) - set(frame.columns)):
        raise InputError(f"X is missing columns that the model was fitted on: {preview(missing)}.")
    if not (columns.categories or columns.dates or columns.derived):
        return columns.encode((frame if frame.columns == columns.names else frame.select(columns.names)).to_numpy())
    return columns.assemble(
        len(frame), columns.names, lambda name: frame[name].to_numpy(), lambda name: frame[name].to_list(), warn
    )
