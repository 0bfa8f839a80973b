"""Target leakage among members that predict numbers."""

import re

import numpy as np
from scipy.spatial.distance import cdist

from fewvote.profile import Labelled
from fewvote.rules.regression import filled
from fewvote.validation.task import FEW_VALUES

MIN_ROWS = 20  # on fewer, a member follows the truth by luck
SAMPLED_ROWS = 500
ROUNDING = 0.002  # of a column's typical size, by which a file's rounding may hide what it was made from
ERROR_NAME = re.compile(r"resid|err|diff|loss", re.IGNORECASE)


def leaking_numbers(data: Labelled) -> np.ndarray:
    """Members that are the truth in any unit, or another member's residual, absolute or squared error."""
    rows = np.random.default_rng(0).permutation(len(data.y))[:SAMPLED_ROWS]
    data = data.take(np.sort(rows))
    numbers = filled(data.profile.as_block())
    is_known = ~np.isnan(numbers[0])
    numbers = numbers[:, is_known]
    y = data.y[is_known]
    if len(y) < MIN_ROWS or np.ptp(y) == 0:
        return np.zeros(len(numbers), bool)
    copies = _copies_truth(numbers, y)
    return copies | _errors_of_others(numbers, y, data.profile.names, copies)


def _copies_truth(numbers: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A member that only ever rises or falls with the truth. One that is merely very close has an easy problem."""
    order = np.argsort(y)
    steps = np.diff(numbers[:, order], axis=1)
    is_tie = np.diff(y[order]) == 0
    follows = ((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)) & ~steps[:, is_tie].any(axis=1)
    n_values = np.count_nonzero(~is_tie) + 1
    # A few bands of a quantity give it away too, but a good model may well merge a few grades without a fault.
    is_varied = np.count_nonzero(steps, axis=1) > (1 if n_values > FEW_VALUES else (n_values - 1) / 2)
    is_close = np.abs(numbers - y).max(axis=1) < ROUNDING * np.std(y)
    with np.errstate(over="ignore"):
        roundings = [y, y.astype(np.float32), *(y.round(digits) for digits in range(10))]
    is_rounded = np.any([(numbers == rounded).all(axis=1) for rounded in roundings], axis=0)
    return follows & is_varied & (is_rounded | ~is_close)


def _errors_of_others(numbers: np.ndarray, y: np.ndarray, names: list[str], copies: np.ndarray) -> np.ndarray:
    residuals = y - numbers
    forms = (residuals, -residuals, np.abs(residuals), residuals**2)
    spreads = np.abs(numbers - np.median(numbers, axis=1, keepdims=True)).sum(axis=1)
    is_error_of = np.any([cdist(numbers, form, "cityblock") < ROUNDING * spreads[:, None] for form in forms], axis=0)
    # A residual's residual is the member itself. Of such a pair, the real one is not named so and is nearer the rest.
    strangeness = np.abs(numbers - np.median(numbers[~copies] if not copies.all() else numbers, axis=0)).sum(axis=1)
    by_name = [ERROR_NAME.search(name) is not None for name in names]
    suspicion = np.lexsort((np.abs(residuals).sum(axis=1), strangeness.round(9), by_name)).argsort()
    is_real = is_error_of.T & (suspicion[:, None] < suspicion)
    np.fill_diagonal(is_real, True)
    return (is_error_of & ~is_real).any(axis=1)
