"""OWA weights: their measures, and the ways to make them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fewvote import owa, rules

PROBA = np.random.default_rng(0).dirichlet(np.ones(3), (5, 300))


def test_a_worked_average():
    values = np.reshape([0.6, 1, 0.3, 0.5], (4, 1, 1))
    assert_allclose(rules.OWA([0.2, 0.3, 0.1, 0.4]).support(values), 0.55)


@pytest.mark.parametrize(
    ("orness", "expected"),
    [
        (0.6, [0.288408726, 0.2352882093, 0.1919516867, 0.1565970949, 0.1277542831]),
        (0.7, [0.3961937238, 0.2573888631, 0.1672137211, 0.1086310736, 0.0705726185]),
        (0.8, [0.5306731101, 0.2564866605, 0.1239659703, 0.0599156375, 0.0289586216]),
        (0.9, [0.7104727573, 0.2067547192, 0.0601677031, 0.0175094068, 0.0050954135]),
    ],
)
def test_the_most_dispersed_weights(orness, expected):
    assert_allclose(owa.from_orness(5, orness), expected, atol=1e-9)
    assert_allclose(owa.from_orness(5, 1 - orness), expected[::-1], atol=1e-9)
    assert_allclose(rules.OWA(orness=orness).support(PROBA), rules.OWA(expected).support(PROBA))


def test_dispersion_and_gini():
    assert owa.dispersion(owa.from_orness(5, 0.6)) == pytest.approx(1.5690845797)
    assert owa.dispersion(owa.mean(4)) == pytest.approx(np.log(4))
    assert owa.dispersion(owa.maximum(4)) == owa.gini(owa.maximum(4)) == 0
    assert owa.gini([30, 10]) == 0.375


@given(st.integers(2, 3000), st.floats(0, 1))
def test_any_orness_is_reached(n, orness):
    weights = owa.from_orness(n, orness)
    assert (weights.sum(), owa.orness(weights), owa.andness(weights)) == pytest.approx(
        (1, orness, 1 - orness), abs=1e-9
    )


@pytest.mark.parametrize(
    ("make", "orness", "rule"),
    [
        (owa.maximum, 1, rules.Maximum()),
        (owa.minimum, 0, rules.Minimum()),
        (owa.mean, 0.5, rules.Mean()),
        (owa.jury, 0.5, rules.TrimmedMean(0.2)),
    ],
)
def test_named_vectors_are_the_named_rules(make, orness, rule):
    assert owa.orness(make(5)) == pytest.approx(orness)
    assert_allclose(rules.OWA(make(5)).support(PROBA), rule.support(PROBA))


@given(st.floats(0, 1))
def test_orness_is_linear(share):
    mixed = owa.mix(owa.from_orness(6, 0.9), owa.from_orness(6, 0.2), share)
    assert owa.orness(mixed) == pytest.approx(0.9 * share + 0.2 * (1 - share))


def test_weights_from_a_quantifier():
    assert_allclose(owa.from_quantifier(4, lambda share: share**2), np.array([1, 3, 5, 7]) / 16)


def test_fitting_recovers_the_weights_behind_the_labels():
    weights = [0.4, 0.1, 0, 0.1, 0.4]
    proba = np.random.default_rng(0).dirichlet([1, 1], (5, 200))
    # Each row comes once with each label, weighted by that label's chance.
    chances = rules.OWA(weights).support(proba).T.ravel()
    rule = rules.OWA().fit(np.tile(proba, (1, 2, 1)), np.repeat([0, 1], 200), chances)
    assert_allclose(rule.weights_, weights, atol=1e-5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: owa.from_orness(5, -0.1), "between 0 and 1"),
        (lambda: owa.from_orness(5, np.nan), "between 0 and 1"),
        (lambda: owa.from_orness(0, 0.5), "at least 1"),
        (lambda: owa.jury(2), "at least 3"),
        (lambda: owa.mix([1, 0], [1, 0, 0]), "length"),
        (lambda: owa.mix([1, 0], [0, 1], 2), "share"),
        (lambda: owa.orness([1, -1]), "negative"),
        (lambda: owa.gini([0, 0]), "zero"),
        (lambda: owa.from_quantifier(3, lambda share: 1 - share), "must rise"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
