"""A labelled table, or bundled data, as arrays."""

import unicodedata
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn import datasets

from fewvote.errors import InputError
from fewvote.io.tables import TableFormat, read_table
from fewvote.models.columns import Columns
from fewvote.models.table_input import features_for
from fewvote.profile.labels import MAX_CLASSES
from fewvote.runtime.checks import look_up, preview

EXAMPLES = {
    "digits": datasets.load_digits,
    "wine": datasets.load_wine,
    "iris": datasets.load_iris,
    "breast_cancer": datasets.load_breast_cancer,
}


@dataclass
class Dataset:
    X: np.ndarray
    y: np.ndarray
    columns: Columns
    target: str
    notes: list[str]


def read_dataset(path: Path | None, target: str | None, example: str | None, table_format: TableFormat) -> Dataset:
    if (path is None) == (example is None):
        raise InputError("Give either a DATA file with --target COLUMN, or --example digits.")
    if path is None:
        bundle = look_up(example, EXAMPLES, "example")()
        names = [str(name) for name in bundle.feature_names]
        return Dataset(bundle.data.astype(np.float32), bundle.target, Columns(len(names), names), "target", [])
    table = read_table(path, table_format)
    if target is None:
        raise InputError(f"Name the column of labels with --target. {path} has {preview(table.names, 12)}.")
    target = table.find(target)
    y = table.labels(target)
    _check_classes(y, f"Column {target!r} of {path}")
    _warn_of_lookalikes(np.unique(y).astype(str).tolist(), f"Column {target!r} of {path}")
    columns, notes = Columns.of_table(table, target)
    return Dataset(features_for(columns, False, table), y, columns, target, notes)


def _check_classes(y: np.ndarray, title: str) -> None:
    classes = np.unique(y)
    if len(classes) < 2:
        raise InputError(f"{title} holds only one class, {preview(classes)}.")
    if len(classes) > max(20, len(y) / 2) or len(classes) > MAX_CLASSES:
        raise InputError(
            f"{title} holds {len(classes):,} values in {len(y):,} rows, too many for classes. Check --target."
        )


def _warn_of_lookalikes(labels: list[str], title: str) -> None:
    first_spelling: dict[str, str] = {}
    for label in labels:
        other = first_spelling.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        # Single letters, such as a and A, are often meant as two classes.
        if other != label and len(label) > 1:
            warnings.warn(f"{title} holds {other!a} and {label!a}, which count as two classes.", stacklevel=2)
