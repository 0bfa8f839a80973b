import numpy as np
import pytest
from sklearn import metrics

from fewvote.errors import InputError
from fewvote.measures.numbers import number_scorer


def draw(seed, n_rows=400):
    random = np.random.default_rng(seed)
    y = random.lognormal(2, 0.5, n_rows)
    return y * random.lognormal(0, 0.2, n_rows), y, random.random(n_rows)


@pytest.mark.parametrize(
    ("scoring", "twin", "sign"),
    [
        ("rmse", metrics.root_mean_squared_error, -1),
        ("mae", metrics.mean_absolute_error, -1),
        ("rmsle", metrics.root_mean_squared_log_error, -1),
        ("r2", metrics.r2_score, 1),
        ("explained_variance", metrics.explained_variance_score, 1),
        (metrics.get_scorer("neg_mean_poisson_deviance"), metrics.mean_poisson_deviance, -1),
        (metrics.r2_score, metrics.r2_score, 1),
        (metrics.mean_pinball_loss, metrics.mean_pinball_loss, -1),
    ],
)
def test_scores_match_scikit_learn_and_greater_is_better(scoring, twin, sign):
    predicted, y, weights = draw(0)
    expected = sign * twin(y, predicted, sample_weight=weights)
    assert number_scorer(scoring)(predicted, y, weights) == pytest.approx(expected)
    assert number_scorer(scoring)(predicted[:, None], y, weights) == pytest.approx(expected)


@pytest.mark.parametrize("scoring", ["rmse", "mae", "r2"])
def test_the_standard_error_is_the_spread_over_samples(scoring):
    scorer = number_scorer(scoring)
    samples = [draw(seed)[:2] for seed in range(100)]
    errors = [np.linalg.norm(scorer.errors(*sample)) for sample in samples]
    assert np.mean(errors) == pytest.approx(np.std([scorer(*sample) for sample in samples]), rel=0.15)


def test_scores_that_do_not_apply_say_why():
    with pytest.raises(InputError, match="scores classes, not numbers"):
        number_scorer("accuracy")
    with pytest.raises(InputError, match="no truth below zero"):
        number_scorer("rmsle")(np.ones(2), np.array([-2.0, 1]))
    with pytest.raises(InputError, match="may not vary"):
        number_scorer("r2")(np.ones(3), np.full(3, 0.1))
