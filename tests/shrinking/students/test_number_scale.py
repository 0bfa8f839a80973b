"""Which numbers are learned as logarithms, and what a student may say."""

import numpy as np
import pytest

from fewvote.shrinking.students.number_scale import NumberScale


@pytest.fixture
def prices(rng):
    return rng.lognormal(size=5000)


def test_even_numbers_take_no_logarithms(rng):
    assert NumberScale.logarithmic(rng.random(5000) ** 1.5) is None


def test_a_mild_tail_takes_logarithms_only_if_it_starts_at_zero(rng):
    waits = rng.gamma(2, size=5000)
    assert NumberScale.logarithmic(waits).origin == 0
    assert NumberScale.logarithmic(waits - 10) is None


@pytest.mark.parametrize("zero", [0, 1e-30])
def test_a_few_zeros_neither_move_the_origin_nor_stretch_the_scale(prices, zero):
    scale = NumberScale.logarithmic(np.r_[prices, [zero] * 20])
    assert scale.origin == 0
    assert scale.spread == pytest.approx(1, abs=0.05)


def test_new_rows_may_lie_beyond_a_long_tail(prices):
    scale = NumberScale.logarithmic(prices)
    assert np.exp(scale.low) < prices.min() / 2
    assert np.exp(scale.high) > 1.5 * prices.max()


def test_a_trend_may_go_on_beyond_the_farthest_values_asked(rng):
    usual = rng.uniform(-1, 1, 100)
    assert NumberScale.linear(usual, with_far=np.array([-5, 5])).high > 50


@pytest.mark.parametrize("seed", range(20))
def test_a_long_tail_from_zero_never_rounds_below_it(seed):
    counts = np.expm1(np.random.default_rng(seed).normal(0, 2, 500)).clip(min=0)
    link, _ = NumberScale.logarithmic(counts).link(unit=1 / 1024)
    assert link(np.array([-(2**20)]))[0] >= 0
