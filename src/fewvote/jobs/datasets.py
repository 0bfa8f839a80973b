"""A labelled table, or bundled data, as arrays."""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn import datasets

from fewvote.errors import InputError
from fewvote.io.infer_columns import infer_from_table
from fewvote.io.table_input import features_for
from fewvote.io.tables import Table, TableFormat, read_table
from fewvote.jobs.structure import structure_of_table
from fewvote.model.classes import MAX_CLASSES
from fewvote.model.columns import Columns
from fewvote.runtime.checks import look_up
from fewvote.text import folded, preview
from fewvote.validation.structure import Structure
from fewvote.validation.task import CLASSIFICATION, REGRESSION, Task, strata_for, task_of

MAX_STRAY_SHARE = 0.1
EXAMPLES = {
    "digits": datasets.load_digits,
    "wine": datasets.load_wine,
    "iris": datasets.load_iris,
    "breast_cancer": datasets.load_breast_cancer,
    "diabetes": datasets.load_diabetes,
}


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named for a role. Those to `keep` are features, even if they look like ids."""

    groups: str | None = None
    time: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()

    def find_in(self, table: Table, target: str | None) -> "Roles":
        """As the table spells them."""

        def find(name: str, option: str) -> str:
            if table.find(name) == target:
                raise InputError(f"{target!r} is the column of labels, so it cannot also go with {option}.")
            return table.find(name)

        roles = Roles(
            groups=None if self.groups is None else find(self.groups, "--groups"),
            time=None if self.time is None else find(self.time, "--time"),
            ignore=[find(name, "--ignore") for given in self.ignore for name in table.find_all(given)],
            keep=[find(name, "--keep") for name in self.keep],
        )
        if both := [name for name in roles.keep if name in (roles.groups, *roles.ignore)]:
            raise InputError(f"--keep makes {both[0]!r} a feature, so it cannot also go with --ignore or --groups.")
        return roles


@dataclass
class Dataset:
    """`encode` learns the columns from the rows at some positions, and gives every row's features, and notes."""

    y: np.ndarray
    target: str
    structure: Structure
    encode: Callable[[np.ndarray | None], tuple[np.ndarray, Columns, list[str]]]
    table: Table | None = None
    task: Task = CLASSIFICATION

    @property
    def strata(self) -> np.ndarray:
        return strata_for(self.y, self.task)


def read_dataset(
    path: Path | None,
    target: str | None,
    example: str | None,
    table_format: TableFormat,
    roles: Roles,
    task: str | None = None,
) -> Dataset:
    if (path is None) == (example is None):
        raise InputError("Give either a DATA file with --target COLUMN, or --example digits.")
    if path is None:
        if roles != Roles():
            raise InputError(
                "--groups, --time, --ignore and --keep name columns of DATA, so they cannot go with --example."
            )
        bundle = look_up(example, EXAMPLES, "example")()
        names = [str(name) for name in bundle.feature_names]
        encoded = bundle.data.astype(np.float32), Columns(len(names), names), list[str]()
        return Dataset(bundle.target, "target", Structure(), lambda rows: encoded, task=task_of(bundle.target, task))
    table = read_table(path, table_format)
    if target is None:
        raise InputError(f"Name the column of labels with --target. {path} has {preview(table.names, 12)}.")
    target = table.find(target)
    task = task_of(target_values(table, target), task)
    if task == REGRESSION:
        y = table.finite_numbers(target)
        if not np.ptp(y):
            raise InputError(f"Column {target!r} of {path} holds only one number, {y[0]:g}.")
    else:
        y = table.labels(target)
        _check_classes(y, f"Column {target!r} of {path}")
        _warn_of_lookalikes(np.unique(y).astype(str).tolist(), f"Column {target!r} of {path}")
    roles = roles.find_in(table, target)
    structure = structure_of_table(table, target, strata_for(y, task), roles.groups, roles.time, roles.ignore)
    keep = [*roles.keep, *filter(None, [roles.time])]
    structure = structure.keeping(roles.keep)

    def encode(rows: np.ndarray | None) -> tuple[np.ndarray, Columns, list[str]]:
        ignore = set(roles.ignore).difference(structure.ids)
        columns, notes = infer_from_table(without(table, structure.left_out), target, rows, ignore, keep)
        return features_for(columns, False, table, warn=False), columns, notes

    return Dataset(y, target, structure, encode, table, task)


def target_values(table: Table, name: str) -> np.ndarray:
    """What shows the task: its numbers, if most cells hold one, so that a slip among them does not make classes."""
    values, strays = table.parse(name)
    return values if strays.mean() < MAX_STRAY_SHARE else table.text(name).astype(str)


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
