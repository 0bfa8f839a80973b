"""Group members that behave alike, and keep one of each group."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.utils import check_random_state

from fewvote.ensemble.pruning.base import BuiltInPruner, Choice, with_equal_weights
from fewvote.ensemble.pruning.embedding import MODES, embedded, flattened
from fewvote.ensemble.pruning.hooks import best_first, opted_in, takes_mask
from fewvote.ensemble.pruning.rank import rank_scores
from fewvote.ensemble.pruning.rank_metrics import individual_error
from fewvote.errors import InputError
from fewvote.profile import Labelled
from fewvote.runtime.checks import look_up, names_argument


def kmeans(X: np.ndarray, n_estimators: int, random_state: Any = None, **options: Any) -> np.ndarray:
    """Each member's cluster by k-means."""
    return KMeans(n_estimators, random_state=random_state, **({"n_init": 3} | options)).fit_predict(X)


def agglomerative(X: np.ndarray, n_estimators: int, **options: Any) -> np.ndarray:
    """Each member's cluster by agglomerative clustering, with Ward's linkage unless told otherwise."""
    return AgglomerativeClustering(n_estimators, **options).fit_predict(X)


def cluster_accuracy(X: np.ndarray, assignments: Any, target: Any, n_classes: int | None = None) -> list[int]:
    """The most accurate member of each cluster."""
    values = np.reshape(X, (len(X), len(target), n_classes or -1))
    right = values[:, :, 0] if values.shape[2] == 1 else values.argmax(axis=2) == target
    return _argmin_per_cluster(assignments, -right.mean(axis=1))


def centroid_selector(X: np.ndarray, assignments: Any, target: Any) -> list[int]:
    """The member nearest to the centre of each cluster."""
    clusters, places = np.unique(assignments, return_inverse=True)
    centres = np.array([X[places == place].mean(axis=0) for place in range(len(clusters))])
    return _argmin_per_cluster(assignments, ((X - centres[places]) ** 2).sum(axis=1))


def largest_mean_distance(X: np.ndarray, assignments: Any, target: Any, metric: str = "euclidean") -> list[int]:
    """The member of each cluster that is farthest, on average, from the members of the others."""
    outsiders = np.not_equal.outer(assignments, assignments)
    return _argmin_per_cluster(assignments, -(cdist(X, X, metric) * outsiders).sum(axis=1))


def random_selector(X: np.ndarray, assignments: Any, target: Any, random_state: Any = None) -> list[int]:
    """Any one member of each cluster."""
    return _argmin_per_cluster(assignments, check_random_state(random_state).random(len(X)))


CLUSTERINGS: dict[str, Any] = {function.__name__: function for function in (kmeans, agglomerative)}
SELECTORS: dict[str, Any] = {
    function.__name__: function
    for function in (cluster_accuracy, centroid_selector, largest_mean_distance, random_selector)
}


class ClusterPruningClassifier(BuiltInPruner):
    """Make `n_estimators` clusters of members, by their "probabilities", "predictions" or "accuracy" on each row.

    `cluster_estimators` is a name or a function `(X, n_estimators, **cluster_options) -> assignments`, and
    `select_estimators` a name or `(X, assignments, target, **selector_options) -> indices`; X has a row a member.
    If there are too few distinct members for that many clusters, the most accurate others make up the number.
    """

    def __init__(
        self,
        n_estimators: int = 5,
        cluster_estimators: Any = kmeans,
        select_estimators: Any = cluster_accuracy,
        cluster_mode: str = "probabilities",
        cluster_options: dict[str, Any] | None = None,
        selector_options: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        estimator: Any = None,
        rule: Any = None,
        validation_fraction: float = 0.25,
        random_state: Any = None,
    ) -> None:
        super().__init__(estimator, rule, validation_fraction, random_state)
        self.n_estimators = n_estimators
        self.cluster_estimators = cluster_estimators
        self.select_estimators = select_estimators
        self.cluster_mode = cluster_mode
        self.cluster_options = cluster_options
        self.selector_options = selector_options
        self.n_jobs = n_jobs

    def chooser(self, data: Labelled, models: list[Any] | None) -> Callable[[int], Choice]:
        look_up(self.cluster_mode, MODES, "cluster_mode")
        cluster, select = self._functions()
        cluster_options = dict(self.cluster_options or {})
        selector_options = dict(self.selector_options or {})
        data = data.cached()
        self.scores_ = rank_scores(data, individual_error, None)
        if self._needs_only_distances():
            points = embedded(data, self.cluster_mode)
        else:
            data = data.sample()
            points = flattened(data, self.cluster_mode)
            cluster_options |= opted_in(cluster, data)
            selector_options |= {} if select in SELECTORS.values() else opted_in(select, data)
        for function, options in ((cluster, cluster_options), (select, selector_options)):
            if names_argument(function, "random_state"):
                options.setdefault("random_state", self.random_state)
        n_distinct = len({point.tobytes() for point in points})

        def choose(size: int) -> Choice:
            n_clusters = min(size, n_distinct)
            self.labels_ = np.asarray(
                cluster(points, n_clusters, **cluster_options) if n_clusters > 1 else [0] * len(points)
            )
            if self.labels_.shape != (len(points),):
                raise InputError(f"cluster_estimators must return a cluster for each of the {len(points)} members.")
            if select is cluster_accuracy:
                picked = _argmin_per_cluster(self.labels_, self.scores_)
            else:
                picked = select(points, self.labels_, data.y.astype(np.intp), **selector_options)
                picked = _check_picks(picked, size, len(points))
            picked_first = dict.fromkeys([*picked, *best_first(self.scores_).tolist()])
            return with_equal_weights(list(picked_first)[:size])

        return choose

    def _functions(self) -> tuple[Any, Any]:
        cluster = self.cluster_estimators
        select = self.select_estimators
        return (
            cluster if callable(cluster) else look_up(cluster, CLUSTERINGS, "clustering"),
            select if callable(select) else look_up(select, SELECTORS, "selector"),
        )

    def _needs_only_distances(self) -> bool:
        """True of the built-in functions, unless they are given another distance than the Euclidean."""
        cluster, select = self._functions()
        metrics = [(own or {}).get("metric", "euclidean") for own in (self.cluster_options, self.selector_options)]
        return metrics == ["euclidean"] * 2 and cluster in CLUSTERINGS.values() and select in SELECTORS.values()

    def _takes_mask(self) -> bool:
        cluster, select = self._functions()
        opt_in = takes_mask(cluster) and (select in SELECTORS.values() or takes_mask(select))
        return super()._takes_mask() and (opt_in or self._needs_only_distances())


def _check_picks(picked: Any, size: int, n_members: int) -> list[int]:
    picks = np.asarray(picked)
    if picks.ndim != 1 or len(picks) > size or picks.dtype.kind not in "iu" or not set(picks) <= set(range(n_members)):
        raise InputError(
            f"select_estimators must return up to {size} of the indices 0 to {n_members - 1}, not {picked!r}."
        )
    return picks.tolist()


def _argmin_per_cluster(assignments: Any, scores: np.ndarray) -> list[int]:
    order = best_first(scores)
    return order[np.unique(np.asarray(assignments)[order], return_index=True)[1]].tolist()
