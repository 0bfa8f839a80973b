"""The arguments of `shrink`, from table files."""

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewvote.data.datasets import Dataset, target_values, without
from fewvote.data.features.table_input import features_for, holds_text, labels_for, source_names
from fewvote.data.files.tables import Table, TableFormat, read_table
from fewvote.data.find_task import has_fractions
from fewvote.data.roles import NONE, Roles, columns_of_table, evident_groups
from fewvote.data.splits.groups import duplicate_groups
from fewvote.data.splits.structure import REPEATED_IDS
from fewvote.data.task import REGRESSION, Task
from fewvote.ensemble.pool.models import is_fitted
from fewvote.errors import InputError
from fewvote.model.columns import Columns
from fewvote.questions import Answer, Question
from fewvote.shrinking.search.original import fits_model_file, pool_of
from fewvote.shrinking.teachers.adapter import adapted
from fewvote.shrinking.teachers.classifier import Classifier
from fewvote.shrinking.teachers.encoders import columns_of
from fewvote.shrinking.teachers.new_forest import train_teacher
from fewvote.shrinking.teachers.table_rows import rows_for

HELD_OUT = 0.25
MAX_CLASS_SHIFT = 1.1


Arguments = tuple[dict[str, Any], list[str]]  # with notes for the report


def for_new_forest(
    dataset: Dataset, validation: Path | None, table_format: TableFormat, roles: Roles, n_trees: int, seed: int
) -> Arguments:
    """Train a forest, holding rows out first unless there is a validation file."""
    y = dataset.y
    structure = dataset.structure
    if validation is None:
        train, test = structure.hold_out(dataset.strata, HELD_OUT, seed)
        X, columns, notes = dataset.encode(train)
        held_out: Any = X[test], y[test], None, structure.dependent_groups(test)
        how = "rows at random" if structure.times is None else f"of the latest rows by {structure.time_name}"
        notes = [f"Held out {len(test):,} {how}, out of {len(y):,}{structure.grouping}.", *notes]
        X = X[train]
        y = y[train]
    else:
        X, columns, notes = dataset.encode(None)
        table = read_table(validation, table_format)
        X_new = features_for(columns, False, table, table.find(dataset.target))
        y_new = labels_for(dataset.task.classes(y), table, dataset.target)
        if roles.group_column is not None and not table.has(roles.group_column):
            roles = replace(roles, groups=None)
        held_out = _with_groups(X_new, y_new, table, dataset.target, roles, dataset.task)
    arguments, remarks = _teacher_of(X, y, columns, dataset.task, n_trees, seed)
    arguments |= {"validation": held_out} | ({"validation_rows": "held_out"} if validation is None else {})
    return arguments, notes + remarks + structure.notes


def for_all_rows(dataset: Dataset, n_trees: int, seed: int) -> dict[str, Any]:
    X, columns, _ = dataset.encode(None)
    return _teacher_of(X, dataset.y, columns, dataset.task, n_trees, seed)[0]


def _teacher_of(X: np.ndarray, y: np.ndarray, columns: Columns, task: Task, n_trees: int, seed: int) -> Arguments:
    kept = _without_copies(X, y, task)
    notes = [f"The forest was trained without {len(y) - len(kept):,} copies of other rows."] * (len(kept) < len(y))
    X = X[kept]
    y = y[kept]
    return {
        "model": train_teacher(X, y, task, n_trees, seed),
        "X": X,
        "y": y,
        "columns": columns,
        "rows": "train",
    }, notes


def _without_copies(X: np.ndarray, y: np.ndarray, task: Task) -> np.ndarray:
    """A row whose copy is in a tree's bag is not out of it. But copies that weigh a class are meant, and stay."""
    rows = np.arange(len(y))
    if (copies := duplicate_groups(X, y)) is None:
        return rows
    codes = np.unique(y, return_inverse=True)[1]
    kept = np.sort(np.unique(codes * len(y) + copies, return_index=True)[1])
    if task == REGRESSION:
        return kept
    kept_shares = np.bincount(codes[kept]) / np.bincount(codes)
    return kept if kept_shares.max() <= MAX_CLASS_SHIFT * kept_shares.min() else rows


def for_model(
    model: Any,
    data: Path,
    target: str | None,
    validation: Path | None,
    table_format: TableFormat,
    roles: Roles,
    task: str | None = None,
) -> Arguments:
    whole = read_table(data, table_format)
    target = target and whole.find(target)
    roles = roles.find_in(whole, target)
    columns = columns_of(model)
    if used := [name for name in roles.ignore if name in (columns.names or ())]:
        raise InputError(f"The model was fitted on {used[0]!r}, so --ignore cannot leave it out.")
    pool = pool_of(model, None)[0]
    is_bare = pool is not None and pool.parent is not None and fits_model_file(pool)

    def read(table: Table) -> Any:
        label_column = table.find(target) if target and table.has(target) else None
        if not columns.names:  # a model that takes its columns by position must not be given the others
            table = without(table, [*roles.ignore, *filter(None, [roles.group_column])])
        if not is_bare:
            return rows_for(model, columns, table, label_column)
        _refuse_text(table, columns, label_column)
        return features_for(columns, False, table, label_column)

    X = read(whole)
    values = None if target is None else target_values(whole, target)
    is_plain = values is not None and values.dtype.kind == "f" and (has_fractions(values) or np.isnan(values).any())
    labels = None if target is None else values if is_plain else whole.labels(target)
    asked = adapted(model, X, labels, task)
    task = asked.task
    classes = (
        None if task == REGRESSION else Classifier(asked.model, None if is_fitted(asked.model) else labels).classes
    )

    def labels_of(table: Table) -> np.ndarray | None:
        return labels_for(classes, table, table.find(target)) if target and table.has(target) else None

    y = labels_of(whole)
    arguments = {"model": model, "X": X, "y": y, "task": task}
    if pool is not None and is_bare:
        arguments["model"] = copy(pool.parent)  # `columns` matches the names, so the forest can take a plain array
        vars(arguments["model"]).pop("feature_names_in_", None)
        arguments["columns"] = columns
    if validation is None:
        return arguments, []
    new = read_table(validation, table_format)
    _check_apart(whole, new, list(filter(None, [roles.group_column])))
    notes = [f"If a column of {validation} holds the labels, name it with --target."] * (target is None)
    return arguments | {"validation": _with_groups(read(new), labels_of(new), new, target, roles, task)}, notes


def _refuse_text(table: Table, columns: Columns, target: str | None) -> None:
    for name in source_names(columns, table, target):
        if holds_text(table, name):
            raise InputError(
                f"{table.path}: column {name!r} holds text, but the model takes numbers, and there is no telling how "
                "it was encoded. Encode it as for training, or pass a Pipeline that includes the encoder."
            )


def _with_groups(
    X: Any, y: np.ndarray | None, table: Table, target: str | None, roles: Roles, task: Task
) -> tuple[Any, ...]:
    """The `validation` of `shrink`."""
    groups = None if roles.group_column is None else table.find(roles.group_column)
    if y is None or target is None:
        return X, None, None, None if groups is None else table.text(groups)
    columns = columns_of_table(table, table.find(target), replace(roles, groups=groups, time=None))
    own = replace(roles, groups=columns[groups].codes if groups else roles.groups, time=None)
    return X, y, None, evident_groups(columns, task.strata(y), own)


def check_groups_apart(validation: Path | None, table_format: TableFormat, dataset: Dataset) -> None:
    if validation is not None and dataset.table is not None:
        ids = dataset.structure.left_out_as(REPEATED_IDS)
        _check_apart(dataset.table, read_table(validation, table_format), ids)


def _check_apart(table: Table, validation: Table, ids: list[str]) -> None:
    """A group that is in both files would flatter the score."""
    for name in filter(validation.has, ids):
        if shared := set(table.text(name)) & set(validation.text(validation.find(name))) - {None}:
            raise Question(
                f"{len(shared):,} values of {name!r} are in both {table.path} and {validation.path}, such as "
                f"{min(shared)!r}. Put each group's rows in one of the files.",
                [Answer("new rows will have old values, or each file counts anew", {"groups": NONE, "ignore": [name]})],
            )
