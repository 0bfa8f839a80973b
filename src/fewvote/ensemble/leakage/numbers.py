"""Target leakage among members that predict numbers, or the probability of one of two classes."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from fewvote.data.find_task import FEW_VALUES
from fewvote.profile import Labelled
from fewvote.questions import Answer, Question
from fewvote.rules.regression import filled

MIN_ROWS = 20  # on fewer, a member follows the truth by luck
SAMPLED_ROWS = 500
ROUNDING = 0.002  # of a column's typical size, by which a file's rounding may hide what it was made from
MAX_ROUNDED_SHARE = 0.02  # of that size, however few digits the column has
MAX_DIGITS = 10
MAX_ROUNDING_STEPS = 0.35  # rounding alone puts a value a quarter of a step from its neighbours' line
MIN_BEND_RATIO = 2.5  # a smooth curve is 4 times as far from a chord of twice the length, and noise no farther


def leaking_numbers(data: Labelled, is_kept: np.ndarray) -> np.ndarray:
    """Members that are the truth in any unit, or another member's residual, absolute or squared error."""
    data = data.take(np.sort(np.random.default_rng(0).permutation(len(data.y))[:SAMPLED_ROWS]))
    numbers = filled(data.profile.as_block())
    is_known = ~np.isnan(numbers[0])
    numbers = numbers[:, is_known]
    y = data.y[is_known]
    if len(y) < MIN_ROWS or np.ptp(y) == 0:
        return np.zeros(len(numbers), bool)
    copies = _copies_truth(numbers, y)
    residuals = y - numbers
    errors = [residuals, -residuals, np.abs(residuals), residuals**2]
    return copies | _errors_of_others(numbers, errors, data.profile.names, is_kept, copies)


def leaking_probabilities(data: Labelled, is_kept: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Of two classes, members that are another's error on each row, which gives a rare class away."""
    profile = data.profile
    rows = np.concatenate([np.flatnonzero(data.y == code)[:MIN_ROWS] for code in (0, 1)])
    if profile.n_classes != 2 or profile.source.hard or len(rows) < MIN_ROWS:
        return np.zeros(profile.n_members, bool)
    data = data.take(np.sort(rows))
    proba = data.profile.proba[:, :, 1].astype(np.float64)
    sizes = np.abs(data.y - proba)
    errors = [sizes, sizes**2, 1 - sizes, -np.log(np.maximum(1 - sizes, np.finfo(float).eps))]
    is_graded = ((proba > 0) & (proba < 1)).any(axis=1)
    return is_graded & _errors_of_others(proba, errors, profile.names, is_kept, copies | ~is_graded)


def _copies_truth(numbers: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A member that is a rising or falling function of the truth. One that is merely very close has an easy problem."""
    order = np.argsort(y)
    steps = np.diff(numbers[:, order], axis=1)
    is_tie = np.diff(y[order]) == 0
    follows = ((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)) & ~steps[:, is_tie].any(axis=1)
    distinct = order[np.r_[True, ~is_tie]]
    # A few bands of a quantity give it away too, but a good model may well merge a few grades without a fault.
    is_varied = np.count_nonzero(steps, axis=1) > (1 if len(distinct) > FEW_VALUES else (len(distinct) - 1) / 2)
    is_close = np.abs(numbers - y).max(axis=1) < ROUNDING * np.std(y)
    with np.errstate(over="ignore"):
        roundings = [y, y.astype(np.float32), *(y.round(digits) for digits in range(MAX_DIGITS))]
    is_rounded = np.any([(numbers == rounded).all(axis=1) for rounded in roundings], axis=0)
    copies = follows & is_varied & (is_rounded | ~is_close)
    if not is_tie.any() or len(distinct) > FEW_VALUES:
        copies[copies] = [_has_no_noise(own[distinct], y[distinct]) for own in numbers[copies]]
    return copies


def _has_no_noise(values: np.ndarray, y: np.ndarray) -> bool:
    """A forecast of a rising series keeps the truth's order too, but errs. y is sorted."""

    def distance_from_chords(reach: int) -> float:
        before, own, after = (slice(None, -2 * reach), slice(reach, -reach), slice(2 * reach, None))
        chords = values[before] + (values[after] - values[before]) * (y[own] - y[before]) / (y[after] - y[before])
        return float(np.median(np.abs(values[own] - chords)))

    # The truth itself may have been rounded after the member was made from it.
    step = max(_rounding_step(values), _rounding_step(y) * np.ptp(values) / np.ptp(y))
    near = distance_from_chords(1)
    return near <= MAX_ROUNDING_STEPS * step or distance_from_chords(2) > MIN_BEND_RATIO * near


def _rounding_step(values: np.ndarray) -> float:
    steps = (10.0**-digits for digits in range(MAX_DIGITS) if (values == values.round(digits)).all())
    return max(next(steps, 0.0), float(np.finfo(np.float32).eps * np.abs(values).max()))


def _errors_of_others(
    numbers: np.ndarray, errors: Sequence[np.ndarray], names: list[str], is_kept: np.ndarray, copies: np.ndarray
) -> np.ndarray:
    """A residual's residual is the member itself. Of such a pair, the real one is nearer to the other members."""
    spreads = np.abs(numbers - np.median(numbers, axis=1, keepdims=True)).sum(axis=1)
    tolerances = np.maximum(ROUNDING * spreads, numbers.shape[1] * np.array(list(map(_rounding_step, numbers))) / 2)
    tolerances = np.minimum(tolerances, MAX_ROUNDED_SHARE * spreads)
    is_error_of = np.any([cdist(numbers, form, "cityblock") < tolerances[:, None] for form in errors], axis=0)
    is_error_of[:, copies] = False
    np.fill_diagonal(is_error_of, False)
    is_mutual = is_error_of & is_error_of.T
    others = numbers[~(is_error_of.any(axis=1) | copies)]
    if len(others):
        strangeness = np.abs(numbers - np.median(others, axis=0)).sum(axis=1)
    else:
        strangeness = np.abs(errors[0]).sum(axis=1)
        _ask_which_is_real(is_mutual, strangeness, names, is_kept)
    suspicion = np.lexsort((strangeness, ~is_kept)).argsort()
    return (is_error_of & ~(is_mutual & (suspicion[:, None] < suspicion))).any(axis=1)


def _ask_which_is_real(is_mutual: np.ndarray, errors: np.ndarray, names: list[str], is_kept: np.ndarray) -> None:
    """With no other member to compare with, a column that errs less may be the one that knows the truth."""
    for pair in np.argwhere(is_mutual):
        if not is_kept[pair].any():
            first, second = (names[i] for i in sorted(pair, key=lambda i: errors[i]))
            raise Question(
                f"One of {first!r} and {second!r} is the other's error on each row.",
                [Answer(f"{name!r} is the member", {"keep": [name]}) for name in (first, second)],
            )
