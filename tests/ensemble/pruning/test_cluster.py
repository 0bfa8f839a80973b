"""Clustering members, and picking one of each cluster."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier

import fewvote as fv
from fewvote import ClusterPruningClassifier as Cluster
from fewvote.ensemble.pruning.cluster import CLUSTERINGS, SELECTORS
from fewvote.ensemble.pruning.embedding import MODES, embedded
from fewvote.profile import Labelled
from tests.helpers.naive_pruners import given, make_pool, prune

every_mode = pytest.mark.parametrize("mode", list(MODES))


def outputs(pool, mode):
    return {
        "probabilities": pool.proba,
        "predictions": np.eye(pool.n_classes)[pool.label],
        "accuracy": (pool.label == pool.target)[:, :, None].astype(float),
    }[mode]


def three_families():
    """Member i is a copy of one of three others, i % 3, apart from a few rows."""
    pool = make_pool(12, 120)
    parents = make_pool(3, 120, seed=1)
    inherited = np.random.default_rng(0).random((12, 120, 1)) < 0.9
    return type(pool)(np.where(inherited, np.tile(parents.proba, (4, 1, 1)), pool.proba), parents.target)


@every_mode
@pytest.mark.parametrize(("masked", "weighted"), [(False, False), (False, True), (True, False), (True, True)])
def test_points_are_as_far_apart_as_the_members(mode, masked, weighted):
    pool = make_pool(4, 80, masked=masked, weighted=weighted)
    points = embedded(Labelled.of(pool.proba, pool.target, **given(pool)), mode)
    values = outputs(pool, mode)
    for i, j in product(range(4), repeat=2):
        squares = ((values[i] - values[j]) ** 2).sum(axis=1)
        weights = pool.weight * pool.mask[i] * pool.mask[j]
        assert ((points[i] - points[j]) ** 2).sum() == pytest.approx(np.average(squares, weights=weights))


@every_mode
@pytest.mark.parametrize("clustering", list(CLUSTERINGS))
@pytest.mark.parametrize("selector", list(SELECTORS))
def test_each_family_keeps_the_member_that_the_selector_prefers(mode, clustering, selector):
    pool = three_families()
    family = np.arange(12) % 3
    flat = outputs(pool, mode).reshape(12, -1)
    scores = {
        "cluster_accuracy": lambda i: np.mean(pool.label[i] != pool.target),
        "centroid_selector": lambda i: np.linalg.norm(flat[i] - flat[family == i % 3].mean(axis=0)),
        "largest_mean_distance": lambda i: -cdist(flat[[i]], flat[family != i % 3]).mean(),
        "random_selector": lambda i: 0,
    }[selector]
    indices, _ = prune(Cluster(3, clustering, selector, mode, random_state=0), pool)
    assert sorted(indices % 3) == [0, 1, 2]
    assert_allclose([scores(i) for i in indices], [min(map(scores, range(i % 3, 12, 3))) for i in indices])


@every_mode
def test_the_accuracy_selector_works_on_its_own(mode):
    pool = three_families()
    errors = (pool.label != pool.target).mean(axis=1).reshape(4, 3)
    picked = fv.cluster_accuracy(outputs(pool, mode).reshape(12, -1), np.arange(12) % 3, pool.target)
    assert picked == list(3 * errors.argmin(axis=0) + range(3))


@every_mode
def test_users_functions_get_the_flattened_members(mode):
    def stripes(X, n_estimators, shift):
        assert_array_equal(X, outputs(pool, mode).reshape(7, -1))
        return (np.arange(len(X)) + shift) % n_estimators

    def nth(X, assignments, target, n):
        assert_array_equal(target, pool.target)
        return [np.flatnonzero(assignments == cluster)[n] for cluster in np.unique(assignments)]

    pool = make_pool()
    assert prune(Cluster(3, stripes, nth, mode, {"shift": 1}, {"n": -1}), pool)[0].tolist() == [5, 6, 4]


def test_a_distance_that_needs_whole_members_makes_fit_hold_rows_out(split):
    options = {"cluster_options": {"metric": "cosine", "linkage": "average"}, "random_state": 0}
    pruner = Cluster(3, "agglomerative", estimator=RandomForestClassifier(6), **options).fit(split.X, split.y)
    assert (pruner.rows_, len(pruner.estimators_)) == ("held_out", 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster_mode": "probability"}, "Did you mean probabilities"),
        ({"cluster_estimators": "k-means"}, "Did you mean kmeans"),
        ({"select_estimators": "centroid"}, "Did you mean centroid_selector"),
        ({"cluster_estimators": lambda X, n: [0, 1]}, "each of the 7 members"),
        *(
            ({"select_estimators": lambda *_, picked=picked: picked}, "select_estimators must return")
            for picked in ([0, 7], [0, -1], [0.5, 1], [0, 1, 2], None)
        ),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        prune(Cluster(2, **options), make_pool())
