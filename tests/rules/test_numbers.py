"""Rules on members that predict numbers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import trim_mean
from sklearn.linear_model import LinearRegression, QuantileRegressor

import fewvote as fv
from fewvote.rules.base import as_rule

numbers_profile = fv.DecisionProfile.from_numbers
TWINS = {"mean": np.mean, "median": np.median, "trimmed_mean": lambda row: trim_mean(row, 0.2), "min": min, "max": max}
RANDOM = np.random.default_rng(0)
SIGNAL = RANDOM.normal(size=400)
Y = SIGNAL + 0.3 * RANDOM.standard_t(2, size=400)
NUMBERS = SIGNAL * np.c_[[1, 0.7, -1, 0]] + 0.5 * RANDOM.normal(size=(4, 400))


@pytest.mark.parametrize("name", TWINS)
@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 11), st.sampled_from([-1e9, 0, 5]), st.sampled_from([0.6, 1]))
def test_fixed_rules_match_their_twins(name, seed, n_members, offset, presence):
    random = np.random.default_rng(seed)
    numbers = offset + 100 * random.normal(size=(n_members, 20))
    mask = random.random(numbers.shape) < presence
    expected = [TWINS[name](row[own]) if own.any() else np.nan for row, own in zip(numbers.T, mask.T, strict=True)]
    profile = numbers_profile(np.where(mask, numbers, np.nan), mask=mask)
    assert_allclose(as_rule(name).predict(profile), expected, rtol=1e-13, atol=1e-11)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e-12)])
def test_non_negative_least_squares_is_that_of_scikit_learn_at_any_size(offset, scale):
    weights = RANDOM.random(400)
    twin = LinearRegression(positive=True).fit(NUMBERS.T, Y, weights)
    profile = numbers_profile(offset + scale * NUMBERS)
    rule = as_rule("nnls").fit(profile, offset + scale * Y, weights)
    assert_allclose((rule.predict(profile) - offset) / scale, twin.predict(NUMBERS.T), atol=1e-5)


def test_ridge_takes_negative_weights_and_shrinks_noise():
    rule = as_rule("ridge").fit(numbers_profile(NUMBERS), Y)
    assert_allclose(rule.weights_, LinearRegression().fit(NUMBERS.T, Y).coef_, atol=0.03)
    noise = RANDOM.normal(size=(30, 40))
    shrunk = as_rule("ridge").fit(numbers_profile(noise), Y[:40]).weights_
    assert np.abs(shrunk).sum() < np.abs(LinearRegression().fit(noise.T, Y[:40]).coef_).sum() / 3


def test_the_absolute_error_is_nearly_the_least_there_is():
    skewed = SIGNAL + RANDOM.exponential(size=400) ** 2
    profile = numbers_profile(NUMBERS[:2])
    least = np.abs(QuantileRegressor(alpha=0).fit(NUMBERS[:2].T, skewed).predict(NUMBERS[:2].T) - skewed).mean()
    rule = fv.rules.NonNegativeLeastSquares("absolute").fit(profile, skewed)
    assert np.abs(rule.predict(profile) - skewed).mean() < 1.002 * least


def test_a_constant_member_gets_no_weight():
    rule = as_rule("ridge").fit(numbers_profile([SIGNAL, np.full(400, 0.1)]), Y)
    assert rule.weights_[1] == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fv.rules.Majority().predict(numbers_profile(NUMBERS)), "majority rule is for classes.*median"),
        (lambda: fv.rules.LogPool().fit(numbers_profile(NUMBERS), Y), "log_pool rule is for classes"),
        (lambda: fv.rules.Median().support(numbers_profile(NUMBERS)), "Numbers have no classes"),
        (lambda: as_rule("nnls").fit(np.full((2, 4, 2), 0.5), [0, 1, 0, 1]), "is for numbers"),
        (lambda: fv.rules.RidgeStacking("log").fit(numbers_profile(NUMBERS), Y), "no truth below zero"),
        (lambda: fv.individual_error.scores(numbers_profile(NUMBERS), np.zeros(400)), "for classifiers"),
        (lambda: numbers_profile([[1, 2], [3, np.nan]], ["a", "b"]), "'b' predicts nan on row 1"),
    ],
)
def test_what_does_not_suit_numbers_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
