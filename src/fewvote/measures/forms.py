"""Which form of the outputs a user's function `(y_true, outputs)` takes. Its parameters' names cannot be trusted."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

TRIAL_ROWS = 60
MAX_TRIAL_ROWS = 10_000  # on few rows, a score of the top 100 is the same for any answers
LEVELS = np.arange(0.047, 1, 0.1)  # probabilities that are nobody's threshold
ROWS_PER_LEVEL = 20

Form = Literal["probabilities", "column", "labels"]  # "column" is the second class's probability


def form_taken(function: Callable[..., float], classes: np.ndarray) -> Form:
    """The first form in which it prefers right answers, or else wrong ones, for which it is refused later."""
    for n_rows in TRIAL_ROWS, MAX_TRIAL_ROWS:
        verdicts = _verdicts(function, classes, max(n_rows, 2 * len(classes)))
        for sign in 1, -1:
            forms = [form for form, verdict in verdicts.items() if verdict == sign]
            if forms == ["column", "labels"] and _rewards_certainty(function, classes):
                return "labels"
            if forms:
                return forms[0]
    return "probabilities"


def right_and_wrong(y: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Confident probabilities that are right on every row, and wrong on every row."""
    right = np.full((len(y), n_classes), 0.001 / n_classes)
    right[np.arange(len(y)), y] += 0.999
    return right, np.roll(right, 1, axis=1)


def _verdicts(function: Callable[..., float], classes: np.ndarray, n_rows: int) -> dict[Form, int]:
    """For each form, 1 if the function prefers right answers, -1 if it prefers others, and 0 if it cannot tell."""
    codes = np.arange(n_rows) % len(classes)
    score = partial(_score_or_nan, function, classes[codes])
    right, wrong = right_and_wrong(codes, len(classes))
    chance = np.random.default_rng(0).permutation(right)  # the KS statistic likes wrong answers as well as right ones
    forms: dict[Form, Callable[[np.ndarray], np.ndarray]] = {
        "probabilities": lambda proba: proba,
        "column": lambda proba: proba[:, 1],
        "labels": lambda proba: classes[proba.argmax(axis=1)],
    }
    if len(classes) != 2:
        del forms["column"]
    verdicts = {}
    for form, outputs in forms.items():
        on_right = score(outputs(right))
        verdicts[form] = _compare(on_right, score(outputs(wrong))) or _compare(on_right, score(outputs(chance)))
    return verdicts


def _rewards_certainty(function: Callable[..., float], classes: np.ndarray) -> bool:
    """An F1 or a profit that is written as sums over labels of 0 and 1 runs on probabilities too.

    But it scores calibrated ones below some threshold's labels, which a true score of probabilities does not.
    """
    proba = np.repeat(LEVELS, ROWS_PER_LEVEL)
    quantiles = np.tile(np.arange(0.5, ROWS_PER_LEVEL) / ROWS_PER_LEVEL, len(LEVELS))
    score = partial(_score_or_nan, function, classes[(quantiles < proba).astype(int)])
    on_proba = score(proba)
    if score(proba * (1 - 1e-6)) == on_proba:  # it ranks them, or has a threshold of its own
        return False
    return any(_compare(score((proba > cut).astype(float)), on_proba) > 0 for cut in (0, *LEVELS))


def _score_or_nan(function: Callable[..., float], y: np.ndarray, outputs: Any) -> float:
    try:
        with warnings.catch_warnings(action="ignore"):
            return float(function(y, outputs))
    except Exception:  # if no form works, the first real call raises it again
        return np.nan


def _compare(first: float, second: float) -> int:
    if np.isnan(first) or np.isnan(second) or np.isclose(first, second):
        return 0
    return 1 if first > second else -1
