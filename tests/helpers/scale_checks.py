"""What the tests of memory maps and of Dask share: one small profile, and its results in memory to compare with."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import fewvote as fv
from fewvote import measures
from fewvote.measures.diversity_measures import PAIRWISE
from fewvote.rules.base import RULES

_random = np.random.default_rng(0)
Y = _random.integers(3, size=240)
PROBA = 0.9 * _random.dirichlet(np.ones(3), (7, 240)) + 0.1 * np.eye(3)[Y]
MASK = _random.random((7, 240)) < 0.7
WEIGHTS = _random.uniform(0.5, 2, 240)


def assert_same_members(method, large, plain, weights):
    pruners = [fv.create_pruner(method, n_estimators=3, random_state=0) for _ in range(2)]
    ours, expected = (
        pruner.prune_(profile, Y, sample_weight=weights)
        for pruner, profile in zip(pruners, (large, plain), strict=True)
    )
    assert_array_equal(ours[0], expected[0])
    assert_allclose(ours[1], expected[1], atol=1e-6)
    if hasattr(pruners[0], "scores_"):
        assert_allclose(pruners[0].scores_, pruners[1].scores_, rtol=1e-5, atol=1e-7)


def assert_same_probabilities(name, large, plain, weights):
    ours, expected = (RULES[name]().fit(profile, Y, weights) for profile in (large, plain))
    assert_allclose(np.asarray(ours.predict_proba(large)), expected.predict_proba(plain), atol=1e-5)
    assert_array_equal(np.asarray(ours.predict(large)), expected.predict(plain))


def assert_same_measures(large, plain, weights):
    def all_of(profile):
        return [
            measures.confusion_matrices(profile, Y, weights),
            list(measures.diversity(profile, Y, weights).values()),
            *vars(measures.vote_variance(profile, Y, weights)).values(),
            *(measures.pairwise(profile, Y, measure, weights) for measure in [*PAIRWISE, "kappa"]),
        ]

    for ours, expected in zip(all_of(large), all_of(plain), strict=True):
        assert_allclose(ours, expected, atol=1e-6)
