"""Find the truth: in a file of its own, or in a column beside the predictions."""

from pathlib import Path

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions import headings
from fewvote.io.predictions.arrays import is_array, read_array_truth
from fewvote.io.predictions.columns import Columns
from fewvote.io.predictions.format import Hints
from fewvote.io.predictions.sheet import Sheet
from fewvote.io.predictions.words import Words, count_distinct
from fewvote.io.tables import read_table
from fewvote.text import preview


def read_truth(path: Path, hints: Hints) -> Sheet:
    if is_array(path):
        return read_array_truth(path)
    columns = Columns(read_table(path, hints.format.table), hints)
    sheet, target = columns.sheet(), hints.format.target
    named = [columns.table.find(target)] if target else _candidates(columns)
    if len(named) == 1:  # the key is told from the labels by comparing it with the last column
        columns.take(named)
        columns.free += named
    sheet.key = columns.take_key(spared=named)
    named = named or columns.free
    if len(named) != 1:
        raise InputError(
            f"Cannot tell which column of {path} holds the truth: {preview(named or columns.table.names)}. "
            "Name it with --target, and the id columns with --key."
        )
    if columns.is_score(named[0]) and not target:
        raise InputError(f"{path}: column {named[0]!r} holds fractions, not classes. Name the truth with --target.")
    sheet.truth_column, sheet.truth = named[0], columns.words(named[0])
    return sheet


def find_truth_column(columns: Columns) -> str | None:
    """The column of a prediction file that holds the truth, provided that another is left for the prediction."""
    given = columns.find(columns.hints.format.target)
    named = _candidates(columns) if given is None else [given]
    if not named and (shared := columns.find(columns.hints.truth_column)) and columns.table.has_header:
        named = [shared]
    named = [name for name in named if name in columns.free and not columns.is_score(name)]
    if not named or len(columns.free) == 1:
        return None
    if len(named) > 1:
        raise InputError(f"{columns.table.path}: the truth could be any of {preview(named)}. Name it with --target.")
    return named[0]


def follows_scores(labels: Words, scores: np.ndarray) -> bool:
    """Whether the labels are just the classes that the scores favour."""
    favoured = scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0.5).astype(int)
    return count_distinct([labels.codes, favoured]) == count_distinct([favoured]) == len(labels.meanings)


def _candidates(columns: Columns) -> list[str]:
    # Columns named true and false are the probabilities of those classes.
    tests = lambda name: headings.is_truth(name) and name.lower() != "y", headings.is_label, headings.is_truth
    return next(
        filter(None, ([name for name in columns.named(test) if not columns.is_score(name)] for test in tests)), []
    )
