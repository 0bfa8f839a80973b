"""A table file's rows in the types that a model was fitted on, which the file cannot say."""

from dataclasses import replace
from typing import Any

import numpy as np

from fewvote.data.containers import take_rows
from fewvote.data.features.infer_columns import read_times
from fewvote.data.features.table_input import features_for, holds_text
from fewvote.data.files.tables import Table
from fewvote.errors import InputError
from fewvote.model.columns import Columns
from fewvote.model.dates import SECONDS_PER_DAY
from fewvote.shrinking.teachers.anatomy import innermost_models
from fewvote.shrinking.teachers.boosters import Booster, CatBoost, XGBoost, booster_of
from fewvote.shrinking.teachers.predictor import PROBED_ROWS, Predictor
from fewvote.text import preview


def rows_for(model: Any, predictor: Predictor, columns: Columns, table: Table, target: str | None) -> Any:
    """`columns` are the model's own."""
    if columns.names is None:
        return _array_for(model, columns, table, target)
    spellings = {name.replace(" ", "_"): name for name in table.names}  # LightGBM writes a space as an underscore
    spelled = {name: name if name in table.names else spellings.get(name, name) for name in columns.names}
    categorical = {
        spelled[name]: (booster, levels) for name, booster, levels in _categorical_columns(model) if name in spelled
    }
    words = {name: levels for name, (_, levels) in categorical.items() if levels and isinstance(levels[0], str)} | {
        spelled[name]: words for name, words in columns.categories.items()
    }
    X = features_for(replace(columns, names=list(spelled.values()), categories=words), True, table, target)
    for name, (booster, levels) in categorical.items():
        if isinstance(booster, CatBoost):
            X[name] = _as_written(table, table.find(name))
        else:
            X[name] = _as_category(X[name], levels, booster, table)
    return _with_dates_if_needed(predictor, X, table)


def _array_for(model: Any, columns: Columns, table: Table, target: str | None) -> np.ndarray:
    X = features_for(columns, True, table, target)
    booster = booster_of(model)
    if isinstance(booster, CatBoost) and booster.categorical:  # it refuses a float for a category
        X = X.astype(object)
        for place in booster.categorical:
            X[:, place] = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in X[:, place]]
    return X


def _categorical_columns(model: Any) -> list[tuple[str, Booster, list[Any] | None]]:
    """Those that a booster reads as categories itself, each with the values that it knows, if it kept them."""
    found = []
    for booster in filter(None, map(booster_of, innermost_models(model, behind_steps=False))):
        if (names := booster.names) and booster.categorical:
            stored = booster.stored_categories()
            found += [(names[place], booster, stored.get(place)) for place in booster.categorical]
    return found


def _as_written(table: Table, name: str) -> np.ndarray:
    """CatBoost knows a category by its spelling."""
    cells = ["" if cell is None else cell for cell in table.text(name)]
    are_whole = all(word.removeprefix("-").isdecimal() and str(int(word)) == word for word in set(cells))
    return np.array(cells, object).astype(np.int64 if are_whole else object)


def _as_category(values: Any, levels: list[Any] | None, booster: Booster, table: Table) -> Any:
    import pandas as pd

    if levels:
        known = pd.Index(levels)
        codes = known.get_indexer(values.astype(object))
        is_mismatched = (values.notna() & (codes < 0)).any() and not known.isin(values).all()
        if is_mismatched and isinstance(booster, XGBoost) and not str(levels).isascii():
            raise InputError(
                f"The model's categories for column {values.name!r} ({preview(levels)}) differ from those in "
                f"{table.path}. XGBoost 3.2 garbles names that are not ASCII: train with a later version, or call "
                "fewvote.shrink on the data frame."
            )
        return pd.Categorical.from_codes(codes, known)
    if holds_text(table, table.find(values.name)):
        raise InputError(
            f"{table.path}: column {values.name!r} holds text, but the {type(booster).__name__} model knows only its "
            "codes, and there is no telling how it was encoded. Encode it as for training."
        )
    return values


def _with_dates_if_needed(predictor: Predictor, X: Any, table: Table) -> Any:
    """A Pipeline may take dates as text or as timestamps, and only asking it tells which."""
    import pandas as pd

    try:
        predictor.outputs(take_rows(X, slice(0, PROBED_ROWS)))
    except InputError:
        for name in X.columns:
            if (days := read_times(table.features(table.find(name)), f"Column {name!r}")) is not None:
                X[name] = pd.to_datetime(np.round(days * SECONDS_PER_DAY), unit="s")
    return X
