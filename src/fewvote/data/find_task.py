"""Whether a target holds classes or numbers, where nobody has said."""

from collections.abc import Callable, Sequence

import numpy as np

from fewvote.data.dependence import SIGNIFICANCE, trend
from fewvote.data.labels import is_missing
from fewvote.data.task import CLASSIFICATION, REGRESSION, Task
from fewvote.model.classes import MAX_CLASSES, MAX_PROBABILITY
from fewvote.questions import Question
from fewvote.runtime.sampling import seeded_rows

FEW_VALUES = 20
MAX_GRADE_SPAN = 10  # as of marks from 0 to 10
MAX_FAULTY_SHARE = 0.05
MAX_COMPARED_ROWS = 5000
MIN_MISSES = 20
MIN_HITS_OVER_CHANCE = 2
MIN_MISS_CORRELATION = 0.5  # for numbers that are also often hit exactly

Guesses = tuple[np.ndarray, np.ndarray]  # true values, and some model's held-out guesses of them


def task_of(y: np.ndarray, task: str | None = None, guess: Callable[[], Guesses] | None = None) -> Task:
    """`task`, if it is given. Text and grades are classes, and fractions are numbers.

    Other whole numbers may be codes or a quantity. Wrong guesses tell which: they land anywhere, or near.
    """
    if task is not None:
        return Task.named(task)
    y = _as_floats(y)
    values = np.unique(y[np.isfinite(y)])
    if len(values) <= 2 or (not has_fractions(values) and np.ptp(values) <= MAX_GRADE_SPAN):
        return CLASSIFICATION
    if has_fractions(values) or len(values) > max(FEW_VALUES, min(MAX_CLASSES, np.isfinite(y).sum() / 2)):
        return REGRESSION
    fitting = _tasks_that_fit(*guess(), n_values=len(values)) if guess else set()
    if len(fitting) == 1:
        return fitting.pop()
    if not fitting and len(values) <= FEW_VALUES and np.ptp(values) < 2 * len(values):
        return CLASSIFICATION
    raise Question(
        f"The target holds {len(values):,} whole numbers from {values[0]:.0f} to {values[-1]:.0f}, and the data do "
        "not show whether their order matters.",
        [REGRESSION.answer("they are a quantity"), CLASSIFICATION.answer("they are codes")],
    )


def _tasks_that_fit(true: np.ndarray, guessed: np.ndarray, n_values: int) -> set[Task]:
    values, counts = np.unique(true, return_counts=True)
    # Two classes may be confused on many rows, so each kind of miss counts once.
    misses = np.unique(np.column_stack([true, guessed])[true != guessed], axis=0)
    nearness = trend(misses[:, 0], misses[:, 1])
    lands_near = nearness.p_value < SIGNIFICANCE and nearness.strength > 0
    # Counts that are mostly 0 are mostly hit, so the commonest value is left out.
    is_other = true != values[counts.argmax()]
    steps = np.abs(np.searchsorted(values, guessed) - np.searchsorted(values, true))[is_other]
    n_hits = np.count_nonzero((true == guessed)[is_other])
    n_adjacent = np.count_nonzero(steps == 1)
    is_hit_exactly = n_hits > MIN_HITS_OVER_CHANCE * n_adjacent + MIN_MISSES
    if lands_near:
        is_plain = not is_hit_exactly or nearness.strength > MIN_MISS_CORRELATION
        return {REGRESSION} if is_plain else {REGRESSION, CLASSIFICATION}
    could_show_nearness = len(misses) >= min(MIN_MISSES, n_values * (n_values - 1))
    return {CLASSIFICATION} if is_hit_exactly and could_show_nearness and nearness.strength < 0.2 else set()


def _as_floats(y: np.ndarray) -> np.ndarray:
    """NaN for a gap, and throughout if y holds text."""
    if y.dtype.kind == "O":
        y = np.array(np.where(is_missing(y), np.nan, y).tolist())
    return y.astype(np.float64) if y.dtype.kind in "iuf" else np.full(len(y), np.nan)


def task_of_members(columns: Sequence[np.ndarray], y: np.ndarray | None, task: str | None = None) -> Task:
    """The task of a blend, from one value a row for each member. Rows line up, with NaN or None in the gaps."""
    if task is not None:
        return Task.named(task)
    if y is not None and has_fractions(truth := _as_floats(y)):
        return task_of(truth)
    numbers = [_as_floats(column) for column in columns]
    numbers = [column for column in numbers if np.isfinite(column).any()]
    fractions = list(filter(has_fractions, numbers))
    if y is None:
        if fractions:
            return CLASSIFICATION if any(map(are_bounded, fractions)) else REGRESSION
        if len(numbers) < len(columns):
            return CLASSIFICATION
        truth = np.concatenate(numbers)
        return task_of(truth, guess=lambda: _paired(truth, [np.concatenate([*numbers[1:], numbers[0]])]))
    if len(np.unique(truth[np.isfinite(truth)])) <= 2:
        return CLASSIFICATION
    if fractions:
        return REGRESSION
    values = np.unique(truth[np.isfinite(truth)])
    # Votes keep to scattered codes, where rounded numbers would fall in the gaps.
    if np.median(np.diff(values)) > 1 and all(_are_among(column, values) for column in numbers):
        return CLASSIFICATION
    return task_of(truth, guess=lambda: _paired(truth, numbers) if numbers else (truth, truth))


def _are_among(column: np.ndarray, values: np.ndarray) -> bool:
    return bool(np.isin(column[np.isfinite(column)], values, invert=True).mean() < MAX_FAULTY_SHARE)


def _paired(truth: np.ndarray, columns: Sequence[np.ndarray]) -> Guesses:
    """Members of another length are refused later."""
    pairs = np.concatenate([np.column_stack([truth, np.resize(column, len(truth))]) for column in columns])
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    pairs = pairs[seeded_rows(len(pairs), MAX_COMPARED_ROWS)]
    return pairs[:, 0], pairs[:, 1]


def has_fractions(column: np.ndarray) -> bool:
    return column.dtype.kind == "f" and bool((np.floor(column) < column).any())


def are_bounded(column: np.ndarray) -> bool:
    """Whether these could be probabilities. A few faulty ones are reported later."""
    return bool(np.mean((column < 0) | (column > MAX_PROBABILITY)) < MAX_FAULTY_SHARE)
