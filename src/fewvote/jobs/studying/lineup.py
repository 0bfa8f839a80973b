"""What a study compares: members, and combinations of them."""

from itertools import combinations
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils import check_array

from fewvote.errors import InputError
from fewvote.io.frames import encode_rows
from fewvote.io.infer_columns import infer_from_frame, series_values
from fewvote.io.roles import is_counter
from fewvote.jobs.structure.column_values import as_matrix, numbers_or_text
from fewvote.model.columns import Columns
from fewvote.pool.rows import is_frame
from fewvote.text import preview
from fewvote.validation.structure import Structure


def default_features(
    X: Any, columns: Columns | None, structure: Structure, keep: list[str]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """X as numbers, less ids and row counters; which of them are category codes; and notes."""
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        X = frame.rename({name: str(name) for name in frame.columns}).drop(structure.left_out).to_native()
        columns, notes = infer_from_frame(X, keep=keep)
        return encode_rows(columns, X), columns.is_code, structure.notes + notes
    X = check_array(X, ensure_all_finite="allow-nan")
    if columns is not None and X.shape[1] != columns.n_features:
        X = encode_rows(columns, X)
    is_code = np.zeros(X.shape[1], bool) if columns is None else columns.is_code
    names = _names_of(X, columns)
    counters = _array_counters(X, columns, keep)
    kept = np.setdiff1d(
        range(X.shape[1]), [names.index(name) for name in structure.left_out + counters if name in names]
    )
    if len(kept) == 0:
        raise InputError("X has no feature columns besides ids and row counters.")
    notes = [f"Left out as row counters, not features: column {preview(counters)}."] if counters else []
    return X[:, kept], is_code[kept], structure.notes + notes


def blank_counters(X: Any, columns: Columns | None, structure: Structure, keep: list[str]) -> tuple[Any, list[str]]:
    """X with its row counters made constant, since the user's members may expect every column; and notes."""
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        counters = [
            column
            for column in frame.iter_columns()
            if str(column.name) in structure.counters
            or (str(column.name) not in keep and column.dtype.is_numeric() and is_counter(series_values(column)))
        ]
        names = [str(column.name) for column in counters]
        X = frame.with_columns(*map(_constant, counters)).to_native() if counters else X
    else:
        if (array := as_matrix(X)) is None:
            return X, []
        all_names = _names_of(array, columns)
        names = [name for name in structure.counters + _array_counters(array, columns, keep) if name in all_names]
        if names:
            places = [all_names.index(name) for name in names]
            X = array.copy()
            X[:, places] = X[0, places]
    if not names:
        return X, []
    if len(names) == X.shape[1]:
        raise InputError("X has no feature columns besides row counters. If they are features, name them in keep.")
    return X, [f"Made constant as row counters, not features: {preview(names, len(names))}."]


def _constant(column: nw.Series[Any]) -> nw.Series[Any]:
    return column.scatter(np.arange(len(column)), column.drop_nulls()[np.zeros(len(column), np.intp)])


def _names_of(X: np.ndarray, columns: Columns | None) -> list[str]:
    return columns.names if columns and columns.names else [str(place) for place in range(X.shape[1])]


def _array_counters(X: np.ndarray, columns: Columns | None, keep: list[str]) -> list[str]:
    """With `columns`, the counters have been left out already, and codes of categories might look like one."""
    if columns is not None:
        return []
    numbers = {str(place): numbers_or_text(values) for place, values in enumerate(X.T) if str(place) not in keep}
    return [name for name, values in numbers.items() if values.dtype != object and is_counter(values)]


def subsets(n_members: int, max_subsets: int, random: np.random.RandomState) -> list[tuple[int, ...]]:
    """Every set of two or more members, or if there are over `max_subsets`, the full set and a sample of all sizes."""
    if 2**n_members - n_members - 1 <= max_subsets:
        return [subset for size in range(2, n_members + 1) for subset in combinations(range(n_members), size)]
    chosen = {tuple(range(n_members))}
    while len(chosen) < max_subsets:
        chosen.add(tuple(sorted(random.permutation(n_members)[: random.randint(2, n_members)].tolist())))
    return sorted(chosen, key=lambda subset: (len(subset), subset))
