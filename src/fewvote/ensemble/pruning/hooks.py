"""Users' own hooks and metrics, beside the built-in ones."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from fewvote.errors import InputError
from fewvote.profile import Labelled
from fewvote.runtime.checks import look_up, names_argument


class Metric:
    """A built-in metric: a function that scores all members at once, known by its name."""

    known: ClassVar[dict[str, Any]]
    kind: ClassVar[str]
    __name__: str

    def __init__(self, score_all: Callable[..., Any]) -> None:
        self.__name__ = score_all.__name__
        self.__doc__ = score_all.__doc__
        self.__module__ = score_all.__module__
        self.score_all = score_all
        self.known[self.__name__] = self

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return self.__name__

    @classmethod
    def resolve(cls, metric: Any, options: Mapping[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        """A built-in metric or the user's function, and its options."""
        if isinstance(metric, partial) and isinstance(metric.func, cls) and not metric.args:
            return metric.func, {**metric.keywords, **(options or {})}
        if isinstance(metric, Metric) and not isinstance(metric, cls):
            raise InputError(f"{metric} is a {metric.kind}, but a {cls.kind} is needed here.")
        return metric if callable(metric) else look_up(metric, cls.known, cls.kind), dict(options or {})


def takes_mask(metric: Any) -> bool:
    return not callable(metric) or names_argument(metric, "mask")


def opted_in(function: Callable[..., Any], data: Labelled) -> dict[str, np.ndarray]:
    """The mask and row weights for a user's function, which must name those that exist."""
    title = getattr(function, "__qualname__", repr(function))
    needed = {"mask": data.profile.mask, "sample_weight": data.sample_weight}
    remedy = {
        "mask": "so it would judge members on rows that they trained on or skipped. Prune on held-out rows",
        "sample_weight": "so it would ignore the weights. Prune on unweighted held-out rows",
    }
    for name, value in needed.items():
        if value is not None and not names_argument(function, name):
            raise InputError(f"{title} does not take {name}, {remedy[name]}, or add the keyword {name}= to it.")
    return {name: value for name, value in needed.items() if value is not None}


def check_scores(scores: Any, metric: Any) -> np.ndarray:
    title = getattr(metric, "__name__", repr(metric))
    if any(np.ndim(score) or score is None for score in scores):
        raise InputError(f"The metric {title} must return one number a call.")
    scores = np.asarray(scores, np.float64)
    if np.isnan(scores).any():
        raise InputError(f"The metric {title} returned NaN for candidate {np.isnan(scores).argmax()}.")
    return scores


def best_first(scores: np.ndarray) -> np.ndarray:
    """Scores that differ only by rounding are tied, and ties go to the lower index."""
    order = np.argsort(scores, kind="stable")
    ranked = scores[order]
    steps_up = ~np.isclose(ranked[1:], ranked[:-1], rtol=1e-12, atol=0)
    return order[np.lexsort((order, np.append(0, steps_up.cumsum())))]
