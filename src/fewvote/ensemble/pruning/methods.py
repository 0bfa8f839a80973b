"""Every pruning method, by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fewvote.ensemble.pruning.base import BuiltInPruner
from fewvote.ensemble.pruning.cluster import (
    ClusterPruningClassifier,
    agglomerative,
    centroid_selector,
    largest_mean_distance,
    random_selector,
)
from fewvote.ensemble.pruning.greedy import GreedyPruningClassifier
from fewvote.ensemble.pruning.greedy_metrics import GreedyMetric
from fewvote.ensemble.pruning.pair_metrics import PairMetric
from fewvote.ensemble.pruning.proximal import ProxPruningClassifier
from fewvote.ensemble.pruning.quadratic import MIQPPruningClassifier
from fewvote.ensemble.pruning.random import RandomPruningClassifier
from fewvote.ensemble.pruning.rank import RankPruningClassifier
from fewvote.ensemble.pruning.rank_metrics import RankMetric
from fewvote.runtime.checks import look_up


def methods() -> dict[str, Callable[..., BuiltInPruner]]:
    return {
        **{name: partial(RankPruningClassifier, metric=metric) for name, metric in RankMetric.known.items()},
        **{name: partial(GreedyPruningClassifier, metric=metric) for name, metric in GreedyMetric.known.items()},
        **{name: partial(MIQPPruningClassifier, pairwise_metric=metric) for name, metric in PairMetric.known.items()},
        "cluster_accuracy": ClusterPruningClassifier,
        "cluster_centroids": partial(ClusterPruningClassifier, select_estimators=centroid_selector),
        "cluster_random": partial(ClusterPruningClassifier, select_estimators=random_selector),
        "largest_mean_distance": partial(
            ClusterPruningClassifier,
            cluster_estimators=agglomerative,
            select_estimators=largest_mean_distance,
            cluster_mode="accuracy",
        ),
        "proximal": ProxPruningClassifier,
        "random": RandomPruningClassifier,
    }


def create_pruner(method: str = "reduced_error", **options: Any) -> BuiltInPruner:
    """The pruner for a method's name, built with `options`."""
    return look_up(method, methods(), "method")(**options)
