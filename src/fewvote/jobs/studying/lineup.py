"""What a study compares: members, and combinations of them."""

from itertools import combinations
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_array

from fewvote.errors import InputError
from fewvote.io.frames import encode_rows
from fewvote.io.infer_columns import infer_from_frame, series_values
from fewvote.io.roles import is_counter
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
        X = frame.rename({name: str(name) for name in frame.columns}).drop(structure.ids).to_native()
        columns, notes = infer_from_frame(X, keep=keep)
        return encode_rows(columns, X), columns.is_code, structure.notes + notes
    X = check_array(X, ensure_all_finite="allow-nan")
    if columns is not None and X.shape[1] != columns.n_features:
        X = encode_rows(columns, X)
    is_code = np.zeros(X.shape[1], bool) if columns is None else columns.is_code
    names = columns.names if columns and columns.names else list(map(str, range(X.shape[1])))
    counters = [name for name, values in zip(names, X.T, strict=False) if columns is None and is_counter(values)]
    counters = [name for name in counters if name not in keep]
    kept = np.setdiff1d(
        range(X.shape[1]), [place for place, name in enumerate(names) if name in structure.ids + counters]
    )
    if len(kept) == 0:
        raise InputError("X has no feature columns besides ids and row counters.")
    notes = [f"Left out as row counters, not features: column {preview(counters)}."] if counters else []
    return X[:, kept], is_code[kept], structure.notes + notes


def blank_counters(X: Any, keep: list[str]) -> tuple[Any, list[str]]:
    """A frame with its row counters made constant, since the user's members may expect every column; and notes."""
    if not is_frame(X):
        return X, []
    frame = nw.from_native(X, eager_only=True)
    counters = [
        column
        for column in frame.iter_columns()
        if str(column.name) not in keep and column.dtype.is_numeric() and is_counter(series_values(column))
    ]
    if not counters:
        return X, []
    blanked = frame.with_columns(column.fill_null(0) * 0 for column in counters)
    names = [column.name for column in counters]
    return blanked.to_native(), [f"Set to zero as row counters, not features: {preview(names, len(names))}."]


def default_members(is_code: np.ndarray, n_rows: int) -> dict[str, Any]:
    """Five classifiers that err in different ways. They take NaN, and learn categories from their own rows."""
    coded = np.flatnonzero(is_code).tolist()
    # A code that training never saw would still say where its word sorts among those that it did see.
    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    recoded = make_column_transformer((ordinal, coded), remainder="passthrough")
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=20, sparse_output=False)
    numbers = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler())
    scaled = make_column_transformer((one_hot, coded), remainder=numbers)
    return {
        "logistic": make_pipeline(scaled, LogisticRegression(max_iter=2000)),
        "naive_bayes": make_pipeline(scaled, GaussianNB(var_smoothing=0.1)),  # or rare categories would veto
        "neighbours": make_pipeline(scaled, KNeighborsClassifier(max(1, min(10, n_rows // 4)), weights="distance")),
        "tree": make_pipeline(recoded, DecisionTreeClassifier(min_samples_leaf=5)),
        "forest": make_pipeline(recoded, RandomForestClassifier(50)),
    }


def subsets(n_members: int, most: int, random: np.random.RandomState) -> list[tuple[int, ...]]:
    """Every set of two or more members, or if there are over `most`, the full set and a sample of all sizes."""
    if 2**n_members - n_members - 1 <= most:
        return [subset for size in range(2, n_members + 1) for subset in combinations(range(n_members), size)]
    chosen = {tuple(range(n_members))}
    while len(chosen) < most:
        chosen.add(tuple(sorted(random.permutation(n_members)[: random.randint(2, n_members)].tolist())))
    return sorted(chosen, key=lambda subset: (len(subset), subset))
