"""Whether a target holds classes or numbers, and numbers as the checks and the splits take them."""

from collections.abc import Sequence
from typing import Any, Final, Literal

import numpy as np

from fewvote.errors import Argument, InputError
from fewvote.model.classes import MAX_CLASSES
from fewvote.profile.kernels import MAX_PROBABILITY
from fewvote.profile.labels import as_labels, is_missing

Task = Literal["classification", "regression"]
CLASSIFICATION: Final = "classification"
REGRESSION: Final = "regression"

FEW_VALUES = 20
MIN_ROWS_A_CODE = 10
N_STRATA = 10
MIN_ROWS_A_STRATUM = 10
MAX_FAULTY_SHARE = 0.05
MAX_ROUGHNESS = 0.6  # the squared step between neighbouring counts over their variance, which is 2 in a random order
MAX_COMPARED_ROWS = 5000
MIN_MISSES = 20
MIN_HITS_A_NEAR_MISS = 3  # of votes; rounded numbers are off by one about as often as they are right
MIN_NEAR_SHARE = 0.5  # of the misses, for numbers that are seldom wrong
MIN_MISS_CORRELATION = 0.3


def task_of(y: np.ndarray, task: str | None = None) -> Task:
    """`task`, if it is given. Otherwise text, a few whole numbers and codes are classes, and the rest are numbers."""
    if task is not None:
        return check_task(task)
    if y.dtype.kind == "O":
        y = np.array(y[~is_missing(y)].tolist())
    if y.dtype.kind not in "iuf":
        return CLASSIFICATION
    values, counts = np.unique(y[np.isfinite(y)], return_counts=True)
    is_whole = (values == np.floor(values)).all()
    is_classes = len(values) <= 2 or (is_whole and (len(values) <= FEW_VALUES or _are_codes(values, counts)))
    return CLASSIFICATION if is_classes else REGRESSION


def _are_codes(values: np.ndarray, counts: np.ndarray) -> bool:
    """Many classes are numbered from 0 or 1, or else are all common. A quantity thins out toward its ends."""
    if len(values) > min(MAX_CLASSES, counts.sum() / 2) or _is_hill(counts):
        return False
    has_gaps = (np.diff(values) > 1).any()
    return bool(counts.min() >= MIN_ROWS_A_CODE if has_gaps else values[0] in (0, 1))


def _is_hill(counts: np.ndarray) -> bool:
    """Whether neighbours are about as common, and the commonest is not the first, as it is in codes by frequency."""
    heights = np.sqrt(counts)
    is_smooth = np.mean(np.diff(heights) ** 2) < MAX_ROUGHNESS * heights.var()
    return bool(is_smooth and counts[:2].max() < counts.max() / 2)


def check_task(task: Any) -> Task:
    if task not in (CLASSIFICATION, REGRESSION):
        raise InputError(Argument("task"), f" must be {CLASSIFICATION} or {REGRESSION}, not {task!r}.")
    return task


def as_numbers(values: Any, name: str) -> np.ndarray:
    """One finite float64 for each row. `name` begins a sentence."""
    values = as_labels(values)
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise InputError(f"{name} must hold one number a row, but has shape {values.shape}. Take one output at a time.")
    values = values.reshape(-1)
    numbers = values.astype(np.float64) if values.dtype.kind in "biuf" else np.array(list(map(number_or_nan, values)))
    is_bad = ~np.isfinite(numbers)
    if is_bad.any():
        row = int(is_bad.argmax())
        raise InputError(
            f"{name} must hold finite numbers, but has {values.tolist()[row]!r} in row {row} "
            f"({is_bad.sum():,} of {len(values):,} rows)."
        )
    return numbers


def number_or_nan(value: Any) -> float:
    try:
        return float(str(value))
    except ValueError:
        return np.nan


def strata_for(y: np.ndarray, task: Task) -> np.ndarray:
    return strata_of(y) if task == REGRESSION else y


def strata_of(numbers: np.ndarray) -> np.ndarray:
    """Codes for ranges with about as many rows each, which splits take in place of classes."""
    n_strata = int(np.clip(len(numbers) // MIN_ROWS_A_STRATUM, 2, N_STRATA))
    lower_rows = np.searchsorted(np.sort(numbers), numbers)
    codes = lower_rows * n_strata // len(numbers)
    return np.unique(codes if codes.any() else lower_rows > 0, return_inverse=True)[1]


def task_of_members(columns: Sequence[np.ndarray], y: np.ndarray | None, task: str | None = None) -> Task:
    """The task of a blend, from each member's outputs. Fractions that cannot be probabilities are numbers."""
    if task is not None:
        return check_task(task)
    if any(column.ndim != 1 for column in columns):
        return CLASSIFICATION
    if y is not None and task_of(y) == REGRESSION:
        return CLASSIFICATION if _are_votes(columns, y) else REGRESSION
    if any(column.dtype.kind not in "biuf" for column in columns):
        return CLASSIFICATION
    fractions = filter(has_fractions, columns)
    if y is None:
        first = next(fractions, None)
        are_numbers = first is not None and not are_bounded(first) and not any(map(are_bounded, fractions))
        return REGRESSION if are_numbers else CLASSIFICATION
    grades = y[~is_missing(y)]
    grades = np.unique(np.array(grades.tolist()) if grades.dtype.kind == "O" else grades)
    if grades.dtype.kind not in "iuf" or len(grades) <= 2:
        return CLASSIFICATION
    # Counts that are mostly 0 may be predicted between 0 and 1, but grades from 1 up are not.
    return REGRESSION if any(grades[0] < 1 or not are_bounded(column) for column in fractions) else CLASSIFICATION


def has_fractions(column: np.ndarray) -> bool:
    return column.dtype.kind == "f" and bool((np.floor(column) < column).any())


def are_bounded(column: np.ndarray) -> bool:
    """Whether these could be probabilities. A few faulty ones are reported later."""
    return bool(np.mean((column < 0) | (column > MAX_PROBABILITY)) < MAX_FAULTY_SHARE)


def _are_votes(columns: Sequence[np.ndarray], y: np.ndarray) -> bool:
    """Classes may have scattered numbers. Votes keep to those, where rounded predictions fall in the gaps."""
    if not columns or any(column.dtype.kind not in "iuf" or has_fractions(column) for column in columns):
        return False
    values = np.unique(y[~is_missing(y)].astype(np.float64))
    if has_fractions(values) or len(values) > MAX_CLASSES or np.median(np.diff(values)) == 1:
        return False
    return all(
        np.isin(column[np.isfinite(column)], values, invert=True).mean() < MAX_FAULTY_SHARE for column in columns
    )


def task_of_misses(columns: Sequence[np.ndarray], y: np.ndarray) -> Task | None:
    """Among many whole numbers, a wrong vote lands anywhere, and a wrong number lands near. None if neither shows.

    The rows must line up, and a member that skips one has NaN there.
    """
    if y.dtype.kind == "O":
        y = np.array(np.where(is_missing(y), np.nan, y).tolist())
    are_whole = (
        column.dtype.kind in "iuf" and column.shape == y.shape and not has_fractions(column) for column in columns
    )
    if not columns or y.dtype.kind not in "iuf" or not all(are_whole):
        return None
    values, counts = np.unique(y[np.isfinite(y)], return_counts=True)
    if not FEW_VALUES < len(values) <= MAX_CLASSES or has_fractions(values):
        return None
    if _are_votes(columns, y):
        return CLASSIFICATION
    # The commonest value is left out, since counts that are mostly 0 are mostly right.
    rows = np.flatnonzero(np.isfinite(y) & (y != values[counts.argmax()]))[:MAX_COMPARED_ROWS]
    said = np.array([column[rows] for column in columns], np.float64)
    is_said = np.isfinite(said)
    true = np.broadcast_to(y[rows], said.shape)[is_said]
    said = said[is_said]
    is_miss = said != true
    if is_miss.sum() < MIN_MISSES:
        return None
    said_places, true_places = np.searchsorted(values, [said[is_miss], true[is_miss]])
    n_near = np.count_nonzero(np.abs(said_places - true_places) <= 1)
    if n_near >= MIN_NEAR_SHARE * is_miss.sum():
        return REGRESSION
    if np.count_nonzero(~is_miss) > MIN_HITS_A_NEAR_MISS * n_near + MIN_MISSES:
        return CLASSIFICATION if np.isin(said, values, invert=True).mean() < MAX_FAULTY_SHARE else None
    covariance = np.cov(said_places, true_places)
    return REGRESSION if covariance[0, 1] > MIN_MISS_CORRELATION * np.sqrt(covariance.diagonal().prod()) else None
