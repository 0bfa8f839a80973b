import numpy as np
import pytest
from scipy.stats import chi2_contingency, spearmanr

from fewvote.data.dependence import are_dependent, dependence, trend

UNRELATED = {
    "numbers": lambda rng: (rng.random(120), rng.random(120)),
    "codes and numbers": lambda rng: (rng.integers(2, size=120), rng.random(120)),
    "three rows a group": lambda rng: (np.arange(120) // 3, rng.integers(3, size=120)),
    "rare codes": lambda rng: ((rng.random(500) < 0.01) * 1, (rng.random(500) < 0.05) * 1),
}


@pytest.mark.parametrize("kind", UNRELATED)
def test_unrelated_columns_seldom_seem_dependent(kind, rng):
    assert np.mean([are_dependent(*UNRELATED[kind](rng), 0.05) for _ in range(600)]) < 0.075


def test_a_large_table_has_the_p_value_of_the_textbook_test(rng):
    first, second = rng.integers(3, size=(2, 10_000))
    second[:150] = first[:150]
    counts = np.histogram2d(first, second, 3)[0]
    assert dependence(first, second).p_value == pytest.approx(chi2_contingency(counts).pvalue, rel=0.01)
    assert dependence(first, first).strength == pytest.approx(1)


def test_a_trend_is_spearmans_correlation_over_the_rows_that_have_both(rng):
    first, second = rng.integers(9, size=(2, 200)).astype(float)
    first[:20] = np.nan
    assert trend(first, second).strength == pytest.approx(spearmanr(first, second, nan_policy="omit").statistic)


def test_a_sample_of_many_rows_keeps_small_groups_whole(rng):
    groups = rng.permutation(np.arange(2_000_000) // 2)
    votes = np.where(rng.random(len(groups)) < 0.3, rng.integers(2, size=len(groups) // 2)[groups], 0)
    assert are_dependent(groups, votes)
