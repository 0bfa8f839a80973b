"""Gather the truth and the other named columns in the profile's row order."""

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.classes import Classes
from fewvote.io.predictions.join import scatter
from fewvote.io.predictions.sheet import Sheet
from fewvote.io.predictions.words import Words


def gather_truth(sheets: list[Sheet], n_rows: int, classes: Classes, notes: list[str]) -> np.ndarray:
    """Each row's class, or None. All the sheets that know a row's truth must agree on it."""
    codes, source = np.full(n_rows, -1), np.zeros(n_rows, int)
    for i, (sheet, truth) in enumerate((sheet, sheet.truth) for sheet in sheets if sheet.truth):
        own = classes.encode(truth)
        if (unknown := (own < 0) & ~truth.gaps()).any():
            line = int(unknown.argmax())
            raise InputError(
                f"{sheet.cite(line)}: the truth {truth.spelling(line)!r} matches none of the classes, {classes} "
                f"({unknown.sum():,} such rows). Correct it, or list the classes in column order with --classes."
            )
        is_known = (own >= 0) & (sheet.rows >= 0)
        for line in np.flatnonzero(is_known & (codes[sheet.rows] >= 0) & (codes[sheet.rows] != own))[:1]:
            row = sheet.rows[line]
            raise InputError(
                f"{sheet.cite(line)}: the truth in column {sheet.truth_column!r} is {truth.spelling(line)!r}, but "
                f"{sheets[source[row]].path} has {str(classes.labels[codes[row]])!r}. Check that the rows line up "
                "(--key) and that this column is the truth (--target)."
            )
        scatter(sheet, own, codes, (sheet.rows,), "truth", np.flatnonzero(is_known))
        source[sheet.rows[is_known]] = i
    first = sheets[0]
    if (codes < 0).all():
        raise InputError(f"{first.path} has no truth for any row that has a prediction.")
    joined = first.rows[first.rows >= 0]
    counts = {
        "Repeated lines of truth that agree, and count once": 0
        if first.outputs
        else len(joined) - len(np.unique(joined)),
        "Rows with no truth, which are not scored": np.count_nonzero(codes < 0),
        "Lines of truth with no predictions, which are left out": first.n_rows - len(joined),
    }
    notes += [f"{what}: {count:,}." for what, count in counts.items() if count]
    return np.array([*classes.labels.tolist(), None], dtype=object)[codes]


def gather_extra(name: str, sheets: list[Sheet], n_rows: int) -> np.ndarray:
    """A column as text, from the first sheet that has it for each row."""
    owners: list[tuple[Sheet, Words]] = [(sheet, sheet.extra[name]) for sheet in sheets if name in sheet.extra]
    if not owners:
        raise InputError(f"There is no column {name!r} in {sheets[0].path} or the other files.")
    column, is_open = np.full(n_rows, None, dtype=object), np.ones(n_rows, bool)
    for sheet, words in owners:
        lines = np.flatnonzero((sheet.rows >= 0) & is_open[sheet.rows] & ~words.gaps())
        if len(lines):
            scatter(sheet, words.text(), column, (sheet.rows,), repr(name), lines)
            is_open[sheet.rows[lines]] = False
    return column
