"""A table file's rows in the types that a model was fitted on, which the file cannot say."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewvote.data.containers import take_rows
from fewvote.data.features.table_input import features_for, holds_text, source_names
from fewvote.data.files.spelling import canonical
from fewvote.data.files.tables import Table
from fewvote.data.raw_column import RawColumn
from fewvote.errors import InputError
from fewvote.model.columns import UNKNOWN_CATEGORY, Columns
from fewvote.model.dates import SECONDS_PER_DAY
from fewvote.shrinking.teachers.anatomy import innermost_models
from fewvote.shrinking.teachers.boosters import Booster, CatBoost, XGBoost, booster_of, native_booster
from fewvote.shrinking.teachers.predictor import PROBED_ROWS, asking, members_of
from fewvote.text import preview

PROBED_SPELLINGS = 2000  # rows


def rows_for(model: Any, columns: Columns, table: Table, target: str | None) -> Any:
    """`columns` are the model's own."""
    if columns.names is None:
        return _array_for(model, columns, table, target)
    spellings = {name.replace(" ", "_"): name for name in table.names}  # LightGBM writes a space as an underscore
    spelled = {name: name if name in table.names else spellings.get(name, name) for name in columns.names}
    sources = dict(
        zip(spelled.values(), source_names(Columns(columns.count, list(spelled.values())), table, target), strict=True)
    )

    def words_of(name: str) -> set[str]:
        return {canonical(word) for word in table.words(sources[spelled[name]])[0]} if name in spelled else set()

    categorical = {spelled[name]: own for name, own in _categorical_columns(model, words_of) if name in spelled}
    words = {name: own.levels for name, own in categorical.items() if own.levels and isinstance(own.levels[0], str)}
    words |= {spelled[name]: own for name, own in columns.categories.items()}
    X = features_for(replace(columns, names=list(spelled.values()), categories=words), True, table, target)
    for name, own in categorical.items():
        is_spelled = isinstance(own.booster, CatBoost)
        X[name] = _as_written(table, sources[name]) if is_spelled else _as_category(X[name], own, table, sources[name])
    for name in (name for name, own in categorical.items() if isinstance(own.booster, CatBoost)):
        _choose_spelling(categorical[name].booster, X, name, table, sources[name])
    return _with_dates_if_needed(model, X, table, sources)


def _array_for(model: Any, columns: Columns, table: Table, target: str | None) -> np.ndarray:
    X = features_for(columns, True, table, target)
    booster = booster_of(model)
    if isinstance(booster, CatBoost) and booster.categorical:  # it refuses a float for a category
        X = X.astype(object)
        for place in booster.categorical:
            X[:, place] = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in X[:, place]]
    return X


@dataclass
class _Categorical:
    """A column that a booster reads itself, or that had pandas' type for categories."""

    booster: Booster
    levels: list[Any] | None  # if it kept them
    is_ordered: bool


def _categorical_columns(model: Any, words_of: Callable[[str], set[str]]) -> Iterator[tuple[str, _Categorical]]:
    for booster in filter(None, map(booster_of, innermost_models(model, behind_steps=False))):
        if names := booster.names:
            stored = booster.stored_categories(lambda place, names=names: words_of(names[place]))  # type: ignore[misc]
            declared = booster.categorical
            for place in sorted({*stored, *declared}):
                yield names[place], _Categorical(booster, stored.get(place), place not in declared)


def _as_written(table: Table, name: str) -> np.ndarray:
    """CatBoost knows a category by its exact bytes, and a boolean as 0 or 1."""
    words, codes = table.cells.words(table.position(name), is_stripped=False)
    if all(word.removeprefix("-").isdecimal() and str(int(word)) == word for word in words):
        return np.array(words).astype(np.int64)[codes]
    return np.array(words, object)[codes]


def _choose_spelling(booster: Booster, X: Any, name: str, table: Table, source: str) -> None:
    """It may have been trained on the cells as written, stripped, or as booleans. It ignores what it never saw."""
    spellings = [X[name].to_numpy(), table.read_as(source, str)]
    spellings += [table.numbers(source).astype(np.int64)] if table.is_boolean(source) and "" not in spellings[1] else []
    if len({tuple(map(str, own[:PROBED_SPELLINGS])) for own in spellings}) == 1:
        return

    def answers(cells: Any) -> np.ndarray:
        with asking(type(booster).__name__):
            return booster.predict_numbers(X[:PROBED_SPELLINGS].assign(**{name: cells}))

    unknown = answers(UNKNOWN_CATEGORY)
    X[name] = max(spellings, key=lambda own: np.count_nonzero(answers(own[:PROBED_SPELLINGS]) != unknown))


def _as_category(values: Any, column: _Categorical, table: Table, source: str) -> Any:
    booster = column.booster
    levels = column.levels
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
        return pd.Categorical.from_codes(codes, known, ordered=column.is_ordered)
    if holds_text(table, source):
        raise InputError(
            f"{table.path}: column {values.name!r} holds text, but the {type(booster).__name__} model knows only its "
            "codes, and there is no telling how it was encoded. Encode it as for training."
        )
    return values


def _with_dates_if_needed(model: Any, X: Any, table: Table, sources: dict[str, str]) -> Any:
    """A Pipeline may take dates as text or as timestamps, and only asking it tells which."""
    import pandas as pd

    try:
        for member in (
            member for member in members_of(model) if hasattr(member, "predict") and not native_booster(member)
        ):
            with asking("The Pipeline"):
                member.predict(take_rows(X, slice(0, PROBED_ROWS)))
    except InputError:
        for name in X.columns:
            if (column := RawColumn.of_table(table, sources[name])).date_format:
                X[name] = pd.to_datetime(np.round(column.days() * SECONDS_PER_DAY), unit="s")
    return X
