"""A table's columns in the form that a model takes them."""

from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from fewvote.data.files.tables import Table
from fewvote.errors import InputError
from fewvote.model.categories import category_finder
from fewvote.model.columns import Columns
from fewvote.names import is_fold, is_id
from fewvote.text import MISSING_NUMBER


def features_for(
    columns: Columns, encodes_itself: bool, table: Table, target: str | None = None, warn: bool = True
) -> Any:
    """A float matrix, or for a model with its own preprocessing, a data frame that keeps the text.

    `warn=False` suits the training table, whose held-out rows are expected to have new categories.
    """
    names = source_names(columns, table, target)
    if not encodes_itself:
        return columns.assemble(table.n_rows, names, table.numbers, partial(_words, table), warn)
    values = [
        _raw_column(table, source, columns.categories.get(name))
        for name, source in zip(columns.names or names, names, strict=True)
    ]
    if columns.names is None:
        return np.column_stack(values)
    if find_spec("pandas") is None:
        raise ImportError("This model was fitted on a data frame, so it needs one: pip install pandas")
    import pandas as pd

    return pd.DataFrame(dict(zip(columns.names, values, strict=True)))


def source_names(columns: Columns, table: Table, target: str | None = None) -> list[str]:
    """The table's columns that feed the model, in the model's order."""
    if columns.names is not None and (table.has_header or all(map(table.has, columns.names))):
        return [table.find(name) for name in columns.names]
    names = [name for name in table.names if not (is_id(name) or is_fold(name) or name == target)]
    if len(names) != columns.count > 0:
        raise InputError(
            f"{table.path} has {len(names)} feature columns, but the model takes {columns.count}, by position. "
            "If one holds the labels, name it with --target."
        )
    return names


def _words(table: Table, name: str) -> np.ndarray:
    """A marker such as `?` may be one of the model's categories, so the model decides whether it is a gap."""
    return table.read_as(name, str)


def _raw_column(table: Table, name: str, categories: list[str] | None) -> np.ndarray:
    """Text is spelled as the model's encoder knows it, so that `01` and `?` stay the categories that they were."""
    if categories is None and not holds_text(table, name):
        return table.numbers(name)
    known = categories or []
    find = category_finder(known)

    def meaning(word: str) -> object:
        if (code := find(word)) is not None:
            return known[code]
        return np.nan if word in MISSING_NUMBER else word

    return table.read_as(name, meaning)


def holds_text(table: Table, name: str) -> bool:
    return table.features(name).dtype == object and not table.is_boolean(name)


def labels_for(classes: np.ndarray | None, table: Table, name: str) -> np.ndarray:
    """The labels as a model spells them: a file cannot tell 1 from "1", or True from "true". Or else numbers."""
    if classes is None:
        return table.finite_numbers(name)
    from fewvote.data.labels import find_codes  # its package imports Numba, which predicting does without

    labels = table.labels(name)
    if classes.dtype.kind in "iuf":
        codes = find_codes(table.numbers(name) if table.is_numeric(name) else labels, classes)
    else:
        find = category_finder(classes.astype(str).tolist(), unambiguous=True)
        words, positions = np.unique(labels.astype(str), return_inverse=True)
        codes = np.array([-1 if (code := find(word)) is None else code for word in words.tolist()])[positions]
    if (codes < 0).any():
        row = int(codes.argmin())
        raise InputError(f"{table.place(row)}: the label {labels[row].item()!r} is unknown to the model.")
    return classes[codes]
