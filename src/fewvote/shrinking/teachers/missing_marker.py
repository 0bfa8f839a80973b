"""The number that stood for a gap when XGBoost was trained, which its files and its `Booster` forget."""

from typing import Any

import numpy as np

from fewvote.errors import Argument, InputError
from fewvote.questions import Answer, Question
from fewvote.shrinking.teachers.boosters import MISSING_ATTRIBUTE, XGBoost, native_booster
from fewvote.shrinking.teachers.predictor import Predictor

MAX_MARKERS = 3
MIN_SHARE = 0.005  # of a column's cells
MIN_GAIN = 0.1  # of the squared error
STANDARD_ERRORS = 4


def with_marker(model: Any, missing: float) -> Any:
    if not isinstance(native_booster(model), XGBoost):
        raise InputError(Argument("missing"), " is only for XGBoost's own files and Booster. Other models keep theirs.")
    marked = model.copy()
    marked.set_attr(**{MISSING_ATTRIBUTE: repr(float(missing))})
    return marked


def check_marker(model: Any, predictor: Predictor, X: Any, y: np.ndarray, features: np.ndarray) -> None:
    """Try the numbers that fill the ends of columns. y holds class codes or numbers."""

    def errors(predictor: Predictor) -> np.ndarray:
        outputs = predictor.outputs(X)
        truth = y[:, None] if predictor.classes is None else y[:, None] == np.arange(outputs.shape[1])
        return np.square(outputs - truth).sum(axis=1)

    usual = errors(predictor)
    for marker in _possible_markers(features):
        gains = usual - errors(type(predictor)(with_marker(model, marker)))
        if gains.mean() > max(MIN_GAIN * usual.mean(), STANDARD_ERRORS * gains.std() / np.sqrt(len(y))):
            raise Question(
                f"XGBoost's model does not say what marked a gap, and its error is {gains.mean() / usual.mean():.0%} "
                f"lower if {marker:g} does.",
                [Answer(f"{marker:g} marks a gap", {"missing": marker}), Answer("only NaN does", {"missing": np.nan})],
            )


def forgets_marker(model: Any) -> bool:
    return isinstance(native_booster(model), XGBoost) and model.attr(MISSING_ATTRIBUTE) is None


def _possible_markers(features: np.ndarray) -> list[float]:
    ends = np.fmin.reduce(features), np.fmax.reduce(features), np.zeros(features.shape[1])
    found = [(end[j], count) for end in ends for j, count in enumerate((features == end).sum(axis=0))]
    totals: dict[float, int] = {}
    for value, count in found:
        totals[float(value)] = totals.get(float(value), 0) + count * (count > max(MIN_SHARE * len(features), 1))
    return sorted(filter(totals.__getitem__, totals), key=totals.__getitem__, reverse=True)[:MAX_MARKERS]
