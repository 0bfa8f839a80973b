"""What a study compares: members, and combinations of them."""

from itertools import combinations
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils import check_array

from fewvote.data.containers import is_frame
from fewvote.data.features.frames import encode_rows
from fewvote.data.features.infer_columns import infer_from_frame
from fewvote.data.roles.column_values import as_matrix
from fewvote.data.splits.structure import ASKED, COUNTERS, REPEATED_IDS, Structure
from fewvote.errors import InputError
from fewvote.model.columns import Columns
from fewvote.text import preview


def default_features(
    X: Any, y: np.ndarray, columns: Columns | None, structure: Structure
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """X as numbers, less the columns that are left out; which of them are category codes; and notes."""
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        frame = frame.rename({name: str(name) for name in frame.columns})
        _check_some_left(len(frame.columns) - len(structure.left_out), structure)
        X = frame.drop(list(structure.left_out)).to_native()
        columns, notes = infer_from_frame(X, y)
        return encode_rows(columns, X), columns.is_code, structure.notes + notes
    X = check_array(X, ensure_all_finite="allow-nan")
    if columns is not None and X.shape[1] != columns.n_features:
        X = encode_rows(columns, X)
    is_code = np.zeros(X.shape[1], bool) if columns is None else columns.is_code
    names = _names_of(X, columns)
    kept = np.setdiff1d(range(X.shape[1]), [names.index(name) for name in structure.left_out if name in names])
    _check_some_left(len(kept), structure)
    return X[:, kept], is_code[kept], structure.notes


def blank_columns(X: Any, columns: Columns | None, structure: Structure) -> tuple[Any, list[str]]:
    """X with its row counters and ignored columns made constant, as the user's members may expect every column."""
    names = structure.left_out_as(COUNTERS, ASKED)
    notes = [
        f"Your models were given column {name!r}, an id. See that they skip it."
        for name in structure.left_out_as(REPEATED_IDS)
    ]
    if not names:
        return X, notes
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        X = frame.with_columns(*(_constant(one) for one in frame.iter_columns() if str(one.name) in names)).to_native()
    elif (array := as_matrix(X)) is not None:
        places = [place for place, name in enumerate(_names_of(array, columns)) if name in names]
        X = array.copy()
        X[:, places] = X[0, places]
    _check_some_left(X.shape[1] - len(names), structure)
    return X, [f"Made constant, as row counters or as asked: {preview(names, len(names))}.", *notes]


def _check_some_left(n_features: int, structure: Structure) -> None:
    if n_features < 1:
        raise InputError(" ".join(["X has no feature columns.", *structure.notes, "Name any features in keep."]))


def _constant(column: nw.Series[Any]) -> nw.Series[Any]:
    return column.scatter(np.arange(len(column)), column.drop_nulls()[np.zeros(len(column), np.intp)])


def _names_of(X: np.ndarray, columns: Columns | None) -> list[str]:
    return columns.names if columns and columns.names else [str(place) for place in range(X.shape[1])]


def subsets(n_members: int, max_subsets: int, random: np.random.RandomState) -> list[tuple[int, ...]]:
    """Every set of two or more members, or if there are over `max_subsets`, the full set and a sample of all sizes."""
    if 2**n_members - n_members - 1 <= max_subsets:
        return [subset for size in range(2, n_members + 1) for subset in combinations(range(n_members), size)]
    chosen = {tuple(range(n_members))}
    while len(chosen) < max_subsets:
        chosen.add(tuple(sorted(random.permutation(n_members)[: random.randint(2, n_members)].tolist())))
    return sorted(chosen, key=lambda subset: (len(subset), subset))
