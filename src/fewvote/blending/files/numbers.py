"""Tell numbers from classes, and pivot joined files of numbers into a profile and a truth."""

import numpy as np

from fewvote.blending.files.assemble import Grid, count_truth, in_column, scatter
from fewvote.blending.files.column import Column
from fewvote.blending.files.contents import Contents, MemberOutput, all_scores
from fewvote.blending.files.evidence import Evidence
from fewvote.data.find_task import task_of_members
from fewvote.data.task import CLASSIFICATION, REGRESSION, Task
from fewvote.errors import InputError
from fewvote.profile.profile import DecisionProfile

TRUTH_TOLERANCE = 1e-3  # in standard deviations, since files round their copies of the truth differently
SINGLE_PRECISION = 1e-6


def task_of_files(files: list[Contents], evidence: Evidence) -> Task:
    if evidence.format.task is not None:
        return Task.named(evidence.format.task)
    members = [(file, member) for file in files for member in file.members]
    if not evidence.may_be_numbers or any(len(member.columns) != 1 for _, member in members):
        return CLASSIFICATION
    if evidence.is_quantity:
        return REGRESSION
    if evidence.truth and evidence.truth.truth and np.isnan(evidence.truth.truth.numbers).all():
        return REGRESSION  # whose thousands marks are then reported
    n_rows = evidence.n_rows
    columns = [own for file, member in members for own in _on_rows(file, member.columns[0], n_rows)]
    truth = evidence.truth
    return task_of_members(columns, truth.by_row(truth.truth.numbers, n_rows) if truth and truth.truth else None)


def _on_rows(file: Contents, column: Column, n_rows: int) -> list[np.ndarray]:
    """Its numbers. Of a line for each vote, each item's first and last."""
    numbers = column.numbers if column.is_numeric else np.full(file.n_lines, np.nan)
    if file.voter is None:
        return [file.by_row(numbers, n_rows)]
    first = np.full(n_rows, np.nan)
    first[file.rows[::-1]] = numbers[::-1]
    return [first, file.by_row(numbers, n_rows)]


def assemble_numbers(
    files: list[Contents], members: list[str], n_rows: int, may_skip_rows: bool, notes: list[str]
) -> DecisionProfile:
    """With `may_skip_rows`, rows that are NaN for every member are masked: a split in time never predicts the first."""
    outputs = [(file, output, _one_column(file, scores)) for file, output, scores in all_scores(files)]
    is_predicted = np.zeros(n_rows, bool)
    for file, _, values in outputs:
        is_predicted[file.rows[~np.isnan(values)]] = True
    is_skipped = ~is_predicted if may_skip_rows and is_predicted.any() else np.zeros(n_rows, bool)

    numbers = np.zeros(len(members) * n_rows)
    grid = Grid(members, n_rows)
    for file, output, values in outputs:
        cells = np.where(is_skipped[file.rows], -1, grid.cells(file, output))
        _check_finite(file, output, values, cells >= 0)
        grid.put_scores(file, cells, values, numbers)
    grid.note_repeats(notes)
    if is_skipped.any():
        notes.append(
            f"Rows that no member predicts, as in a split by time, which are not scored: {is_skipped.sum():,}."
        )
    mask = None if grid.has_scores.all() else grid.has_scores
    return DecisionProfile.from_numbers(numbers.reshape(-1, n_rows), members, mask)


def _one_column(file: Contents, scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] > 1:
        raise InputError(
            f"{file.path} has {scores.shape[1]} numbers a row for one member, but a blend takes one output at a time. "
            "Save one column, or pass --layout wide if each column is a member."
        )
    return scores[:, 0].astype(np.float64, copy=False)


def _check_finite(file: Contents, output: MemberOutput, values: np.ndarray, is_used: np.ndarray) -> None:
    is_bad = ~np.isfinite(values) & is_used
    if is_bad.any():
        line = int(is_bad.argmax())
        column = f" in column {(output.headings or [output.name])[0]!r}" if file.names else f" of {output.name!r}"
        fault = "empty or NaN" if np.isnan(values[line]) else "infinite"
        remedy = "remove the line" if output.voters else "leave the member out with --ignore"
        raise InputError(
            f"{file.cite(line)}: the prediction{column} is {fault} ({is_bad.sum():,} of {file.n_lines:,} rows). "
            f"Fill it in, or {remedy}."
        )


def assemble_true_numbers(files: list[Contents], profile: DecisionProfile, notes: list[str]) -> np.ndarray:
    """Each row's truth, or NaN if it is not scored. All the files that know a row's truth must agree on it."""
    y = np.full(profile.n_samples, np.nan)
    for file in files:
        assert file.truth is not None
        own = file.truth.checked_numbers().astype(np.float64)
        column = in_column(file)
        for line in np.flatnonzero(np.isinf(own))[:1]:
            raise InputError(f"{file.cite(line)}: the truth{column} is infinite. Correct it or leave it empty.")
        rows = np.where(np.isnan(own), -1, file.rows)
        is_new = np.isnan(y[rows])
        if (again := np.flatnonzero((rows >= 0) & ~is_new)).size:
            is_same = np.isclose(own[again], y[rows[again]], SINGLE_PRECISION, TRUTH_TOLERANCE * np.nanstd(y))
            for line in again[~is_same][:1]:
                raise InputError(
                    f"{file.cite(line)}: the truth{column} is {own[line]}, but {files[0].path} has {y[rows[line]]}. "
                    "If the rows do not line up, name their ids with --key. "
                    "If this column is not the truth, leave it out with --ignore, or name it with --vote."
                )
        scatter(file, np.where(is_new, rows, -1), own, y, "truth")
    count_truth(files[0], np.isnan(y), notes)
    return y if profile.mask is None else np.where(profile.mask.any(axis=0), y, np.nan)
