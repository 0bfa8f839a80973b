"""The arguments of `shrink`, from table files."""

from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from fewvote.errors import InputError
from fewvote.io.table_input import features_for, holds_text, labels_for, source_names
from fewvote.io.tables import Table, TableFormat, read_table
from fewvote.jobs.datasets import Dataset, Roles, without
from fewvote.jobs.structure import structure_of_table
from fewvote.model.columns import Columns
from fewvote.pool import as_pool
from fewvote.runtime.distributed import joblib_workers
from fewvote.runtime.progress import track
from fewvote.teachers.encoders import columns_of
from fewvote.validation.groups import duplicate_groups

HELD_OUT = 0.25
MAX_CLASS_SHIFT = 1.1
TREES_A_STEP = 32


Arguments = tuple[dict[str, Any], list[str]]  # with notes for the report


def for_new_forest(
    dataset: Dataset, validation: Path | None, table_format: TableFormat, roles: Roles, n_trees: int, seed: int
) -> Arguments:
    """Train a forest, holding rows out first unless there is a validation file."""
    y = dataset.y
    structure = dataset.structure
    if validation is None:
        train, test = structure.hold_out(y, HELD_OUT, seed)
        X, columns, notes = dataset.encode(train)
        held_out: Any = X[test], y[test], None, structure.dependent_groups(test)
        how = "rows at random" if structure.times is None else f"of the latest rows by {structure.time_name}"
        notes = [f"Held out {len(test):,} {how}, out of {len(y):,}{structure.grouping}.", *notes]
        X = X[train]
        y = y[train]
    else:
        X, columns, notes = dataset.encode(None)
        table = read_table(validation, table_format)
        held_out = _validation(table, dataset.target, columns, False, np.unique(y), roles)
        notes += _shared_ids(dataset.table, table, structure.ids, roles)
    kept = _without_copies(X, y)
    if len(kept) < len(y):
        notes.append(f"The forest was trained without {len(y) - len(kept):,} copies of other rows.")
        X = X[kept]
        y = y[kept]
    forest = RandomForestClassifier(n_jobs=joblib_workers(), random_state=seed, warm_start=True)
    sizes = [*range(TREES_A_STEP, n_trees, TREES_A_STEP), n_trees]
    for size in track(sizes, len(sizes), "Training the forest"):
        forest.set_params(n_estimators=size).fit(X, y)
    arguments = {"model": forest, "X": X, "y": y, "columns": columns, "validation": held_out, "rows": "train"}
    return arguments | ({"validation_rows": "held_out"} if validation is None else {}), notes + structure.notes


def _without_copies(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A row whose copy is in a tree's bag is not out of it. But copies that weigh a class are meant, and stay."""
    rows = np.arange(len(y))
    if (copies := duplicate_groups(X, y)) is None:
        return rows
    codes = np.unique(y, return_inverse=True)[1]
    kept = np.sort(np.unique(codes * len(y) + copies, return_index=True)[1])
    kept_shares = np.bincount(codes[kept]) / np.bincount(codes)
    return kept if kept_shares.max() <= MAX_CLASS_SHIFT * kept_shares.min() else rows


def for_model(
    model: Any,
    data: Path,
    target: str,
    validation: Path | None,
    table_format: TableFormat,
    roles: Roles,
    needs_file: bool,
) -> Arguments:
    """`needs_file` refuses, before any work, a model that the model file cannot hold."""
    pool = as_pool(model)
    columns, encodes_itself = columns_of(model), bool(pool.transformers) or not pool.has_plain_trees
    if encodes_itself and needs_file:
        raise InputError(
            "A model file holds trees only, not a Pipeline's preprocessing or other kinds of member. "
            "To pickle the result instead, end --out in .joblib or .pkl."
        )
    whole = read_table(data, table_format)
    roles = roles.find_in(whole, whole.find(target))
    if used := [name for name in roles.ignore if name in (columns.names or ())]:
        raise InputError(f"The model was fitted on {used[0]!r}, so --ignore cannot leave it out.")
    table = _inputs(whole, columns, roles)
    sources = source_names(columns, table, table.find(target))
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
    arguments = {"model": model, "X": X, "y": y, "columns": columns}
    if validation is None:
        return arguments, []
    new = read_table(validation, table_format)
    notes = _shared_ids(whole, new, [] if roles.groups is None else [roles.groups], roles)
    return arguments | {"validation": _validation(new, target, columns, encodes_itself, pool.classes, roles)}, notes


def _inputs(table: Table, columns: Columns, roles: Roles) -> Table:
    """A model that takes its columns by position must not be given the others."""
    return table if columns.names else without(table, [*roles.ignore, *filter(None, [roles.groups])])


def _validation(
    table: Table, target: str, columns: Columns, encodes_itself: bool, classes: np.ndarray, roles: Roles
) -> tuple[Any, np.ndarray, None, np.ndarray | None]:
    X, y = _labelled(_inputs(table, columns, roles), target, columns, encodes_itself, classes)
    groups = None if roles.groups is None else table.find(roles.groups)
    return X, y, None, structure_of_table(table, table.find(target), y, groups, None, roles.ignore).groups


def _shared_ids(table: Table | None, validation: Table, ids: list[str], roles: Roles) -> list[str]:
    """Groups that the user named may not be in both files. Ids that we found get a note: each file may count anew."""
    notes = []
    for name in (name for name in ids if name in validation.names):
        if table is not None and (shared := set(table.text(name)) & set(validation.text(name)) - {None}):
            message = f"{len(shared):,} values of {name!r} are in both {table.path} and {validation.path}"
            if roles.groups is not None and name == table.find(roles.groups):
                raise InputError(f"{message}, such as {min(shared)!r}. Put each group's rows in one of the files.")
            notes.append(f"{message}. If they name the same groups, new groups will score lower.")
    return notes


def _labelled(
    table: Table, target: str, columns: Columns, encodes_itself: bool, classes: np.ndarray
) -> tuple[Any, np.ndarray]:
    return features_for(columns, encodes_itself, table, table.find(target)), labels_for(classes, table, target)
