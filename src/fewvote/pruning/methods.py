"""Every pruning method, by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fewvote.pruning.base import BuiltInPruner
from fewvote.pruning.random import RandomPruningClassifier
from fewvote.pruning.rank import RankPruningClassifier
from fewvote.pruning.rank_metrics import RankMetric
from fewvote.runtime.checks import look_up


def methods() -> dict[str, Callable[..., BuiltInPruner]]:
    return {
        **{name: partial(RankPruningClassifier, metric=metric) for name, metric in RankMetric.known.items()},
        "random": RandomPruningClassifier,
    }


def create_pruner(method: str, **options: Any) -> BuiltInPruner:
    """The pruner for a method's name, built with `options`."""
    return look_up(method, methods(), "method")(**options)
