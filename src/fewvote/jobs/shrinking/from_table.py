"""The arguments of `shrink`, from table files."""

from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from fewvote.errors import InputError
from fewvote.io.tables import Table, TableFormat, read_table
from fewvote.jobs.datasets import Dataset
from fewvote.jobs.shrinking.original import columns_of
from fewvote.models.columns import Columns
from fewvote.models.table_input import features_for, holds_text, labels_for
from fewvote.pool import as_pool
from fewvote.runtime.cluster import joblib_workers
from fewvote.runtime.progress import track
from fewvote.validation.folds import hold_out

HELD_OUT = 0.25
TREES_A_STEP = 32


def for_new_forest(
    dataset: Dataset, validation: Path | None, table_format: TableFormat, n_trees: int, seed: int
) -> dict[str, Any]:
    """Train a forest, holding rows out first unless there is a validation file."""
    X, y, columns = dataset.X, dataset.y, dataset.columns
    if validation is None:
        train, test = hold_out(y, HELD_OUT, seed)
        X, y, held_out = X[train], y[train], (X[test], y[test])
    else:
        held_out = _labelled(read_table(validation, table_format), dataset.target, columns, False, np.unique(y))
    forest = RandomForestClassifier(n_jobs=joblib_workers(), random_state=seed, warm_start=True)
    sizes = [*range(TREES_A_STEP, n_trees, TREES_A_STEP), n_trees]
    for size in track(sizes, len(sizes), "Training the forest"):
        forest.set_params(n_estimators=size).fit(X, y)
    arguments = {"model": forest, "X": X, "y": y, "columns": columns, "validation": held_out, "rows": "train"}
    return arguments | ({"validation_rows": "held_out"} if validation is None else {})


def for_model(
    model: Any, data: Path, target: str, validation: Path | None, table_format: TableFormat, needs_file: bool
) -> dict[str, Any]:
    """`needs_file` refuses, before any work, a model that the model file cannot hold."""
    pool = as_pool(model)
    columns, encodes_itself = columns_of(model, pool), bool(pool.transformers) or not pool.trusted
    if encodes_itself and needs_file:
        raise InputError(
            "A model file holds trees only, not a Pipeline's preprocessing or other kinds of member. "
            "To pickle the result instead, end --out in .joblib or .pkl."
        )
    table = read_table(data, table_format)
    sources = columns.names_in(table, table.find(target))
    text = [name for name, source in zip(columns.names or sources, sources, strict=True) if holds_text(table, source)]
    if text and not encodes_itself:
        raise InputError(
            f"{data}: column {text[0]!r} holds text, but the model takes numbers, and there is no telling how it was "
            "encoded. Encode it as for training, or pass a Pipeline that includes the encoder."
        )
    if not encodes_itself:
        model = copy(pool.parent)  # `columns` matches the names, so the forest can take a plain array
        vars(model).pop("feature_names_in_", None)
    elif columns.names is not None:
        columns.categories = {name: [] for name in text} | columns.categories
    X, y = _labelled(table, target, columns, encodes_itself, pool.classes)
    held_out = validation and _labelled(
        read_table(validation, table_format), target, columns, encodes_itself, pool.classes
    )
    return {"model": model, "X": X, "y": y, "columns": columns, "validation": held_out}


def _labelled(
    table: Table, target: str, columns: Columns, encodes_itself: bool, classes: np.ndarray
) -> tuple[Any, np.ndarray]:
    return features_for(columns, encodes_itself, table, table.find(target)), labels_for(classes, table, target)
