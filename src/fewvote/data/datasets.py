"""A labelled table, or bundled data, as arrays."""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn import datasets

from fewvote.data.features.infer_columns import infer_from_table
from fewvote.data.features.table_input import features_for
from fewvote.data.files.spelling import are_dressed_numbers
from fewvote.data.files.tables import Table, TableFormat, read_table
from fewvote.data.find_task import task_of
from fewvote.data.roles import Roles, columns_of_table, find_structure, guess_target
from fewvote.data.splits.structure import Structure
from fewvote.data.task import CLASSIFICATION, REGRESSION, Task
from fewvote.errors import InputError
from fewvote.model.classes import MAX_CLASSES
from fewvote.model.columns import Columns
from fewvote.questions import Options, settle
from fewvote.runtime.checks import look_up
from fewvote.text import folded, preview

MAX_STRAY_SHARE = 0.1
EXAMPLES = {
    "digits": datasets.load_digits,
    "wine": datasets.load_wine,
    "iris": datasets.load_iris,
    "breast_cancer": datasets.load_breast_cancer,
    "diabetes": datasets.load_diabetes,
}


@dataclass
class Dataset:
    """`encode` learns the columns from the rows at some positions, and gives every row's features, and notes."""

    y: np.ndarray
    target: str
    structure: Structure
    encode: Callable[[np.ndarray | None], tuple[np.ndarray, Columns, list[str]]]
    table: Table | None = None
    task: Task = CLASSIFICATION
    options: Options = field(default_factory=dict)  # that repeat this reading

    @property
    def strata(self) -> np.ndarray:
        return self.task.strata(self.y)


def read_dataset(
    path: Path | None,
    target: str | None,
    example: str | None,
    table_format: TableFormat,
    roles: Roles,
    task: str | None = None,
    check: Callable[[Dataset], None] = lambda dataset: None,
) -> Dataset:
    """A reading that fails the job's `check` is offered in no question."""
    if (path is None) == (example is None):
        raise InputError("Give either a DATA file with --target COLUMN, or --example digits.")
    if path is None:
        if roles.group_column or roles.time_column or roles.ignore or roles.keep:
            raise InputError(
                "--groups, --time, --ignore and --keep name columns of DATA, so they cannot go with --example."
            )
        bundle = look_up(example, EXAMPLES, "example")()
        names = [str(name) for name in bundle.feature_names]
        encoded = bundle.data.astype(np.float32), Columns(len(names), names), list[str]()
        own_task = task or (REGRESSION if example == "diabetes" else CLASSIFICATION)
        dataset = Dataset(bundle.target, "target", Structure(), lambda rows: encoded, task=Task.named(own_task))
        check(dataset)
        return dataset
    tables = cache(partial(read_table, path))

    def read(options: Options) -> Dataset:
        own_format = replace(table_format, **{name: options[name] for name in options.keys() & vars(table_format)})
        dataset = _of_table(tables(own_format), target, roles.adding(options), options.get("task", task))
        check(dataset)
        return dataset

    dataset = settle(read)
    dataset.options |= table_format.options
    if dataset.task == CLASSIFICATION:
        _warn_of_lookalikes(np.unique(dataset.y).astype(str).tolist(), f"Column {dataset.target!r} of {path}")
    return dataset


def _of_table(table: Table, target: str | None, roles: Roles, task: str | None) -> Dataset:
    if target is None:
        raise InputError(f"Name the column of labels with --target. {table.path} has {preview(table.names, 12)}.")
    target = table.find(target)
    roles = roles.find_in(table, target)
    columns = columns_of_table(table, target, roles)
    values = target_values(table, target)
    task = task_of(values, task, lambda: guess_target(columns, table.finite_numbers(target), roles))
    if task == REGRESSION:
        y = table.finite_numbers(target)
        if not np.ptp(y):
            raise InputError(f"Column {target!r} of {table.path} holds only one number, {y[0]:g}.")
    else:
        y = table.labels(target)
        _check_classes(y, f"Column {target!r} of {table.path}")
    strata = np.unique(task.strata(y), return_inverse=True)[1]
    structure = find_structure(columns, strata, roles, task)
    names = [name for name in table.names if name != target and name not in structure.left_out]
    if not names:
        advice = " ".join(structure.notes) or "Check its --separator."
        raise InputError(f"{table.path} has no feature columns besides {target!r}. {advice}")

    def encode(rows: np.ndarray | None) -> tuple[np.ndarray, Columns, list[str]]:
        features, notes = infer_from_table(table, names, strata, rows)
        return features_for(features, False, table, warn=False), features, notes

    options = {"target": target, "task": task.value} | structure.options
    return Dataset(y, target, structure, encode, table, task, options)


def target_values(table: Table, name: str) -> np.ndarray:
    """What shows the task: its numbers, if most cells hold one, so that a slip among them does not make classes."""
    values, strays = table.parse(name)
    if strays.mean() < MAX_STRAY_SHARE:
        return values
    if are_dressed_numbers(table.words(name)[0]):
        return table.numbers(name)  # which names the fault
    return table.text(name).astype(str)


def without(table: Table, names: Sequence[str]) -> Table:
    narrowed = copy(table)
    narrowed.names = [name for name in table.names if name not in names]
    return narrowed


def _check_classes(y: np.ndarray, title: str) -> None:
    classes = np.unique(y)
    if len(classes) < 2:
        raise InputError(f"{title} holds only one class, {preview(classes)}.")
    if len(classes) > max(20, len(y) / 2) or len(classes) > MAX_CLASSES:
        raise InputError(
            f"{title} holds {len(classes):,} values in {len(y):,} rows, too many for classes. Check --target, "
            "or for numbers pass --task regression."
        )


def _warn_of_lookalikes(labels: list[str], title: str) -> None:
    first_spelling: dict[str, str] = {}
    for label in labels:
        other = first_spelling.setdefault(folded(label).rstrip("."), label)
        # Single letters, such as a and A, are often meant as two classes.
        if other != label and len(label) > 1:
            warnings.warn(f"{title} holds {other!a} and {label!a}, which count as two classes.", stacklevel=2)
