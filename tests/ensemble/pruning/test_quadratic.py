"""Pairwise metrics and the searches over subsets, against brute force."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fewvote as fv
from fewvote import MIQPPruningClassifier as Quadratic
from fewvote.ensemble.pruning.pair_metrics import PairMetric
from fewvote.ensemble.pruning.subsets import exact_search
from fewvote.profile import Labelled
from tests.helpers import naive_pruners as naive
from tests.helpers import naive_rank
from tests.helpers.naive_pruners import given, make_pool, prune

every_metric = pytest.mark.parametrize("metric", list(PairMetric.known))


def twin_matrix(pool, metric):
    members = range(pool.n_members)
    return np.array([[getattr(naive, metric)(pool, i, j) for j in members] for i in members])


def brute_force(matrix, size):
    subsets = np.array(list(combinations(range(len(matrix)), size)))
    values = matrix[subsets[:, :, None], subsets[:, None]].sum(axis=(1, 2))
    return subsets[values.argmin()].tolist(), values.min()


def random_matrix(n, seed):
    matrix = np.random.default_rng(seed).normal(size=(n, n))
    return matrix + matrix.T


@every_metric
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("masked", [False, True])
def test_pair_scores_match_the_twin(metric, masked, weighted):
    pool = make_pool(5, masked=masked, weighted=weighted)
    pool.proba[0] = np.eye(3)[pool.target]
    pool.label[0] = pool.target  # a perfect member gives 0/0
    ours = getattr(fv, metric)
    expected = twin_matrix(pool, metric)
    assert_allclose(ours.score_all(Labelled.of(pool.proba, pool.target, **given(pool))), expected, atol=1e-12)
    for i, j in (3, 1), (2, 2):
        assert ours(i, j, pool.proba, pool.target, **given(pool)) == pytest.approx(expected[i, j])


@every_metric
def test_the_swap_search_nearly_always_finds_the_optimum(metric):
    def found(seed):
        pool = make_pool(16, 100, seed=seed)
        pruner = Quadratic(3 + seed % 6, pairwise_metric=metric)
        indices, _ = prune(pruner, pool)
        matrix = getattr(fv, metric).score_all(Labelled.of(pool.proba, pool.target))
        return matrix[np.ix_(indices, indices)].sum() <= brute_force(matrix, 3 + seed % 6)[1] + 1e-9

    assert np.mean([found(seed) for seed in range(40)]) >= 0.95


@pytest.mark.parametrize("solver", ["swap", "exact"])
@pytest.mark.parametrize("alpha", [0, 0.05, 1])
def test_alpha_mixes_single_and_pair_scores(solver, alpha):
    pool = make_pool(8, weighted=True)
    single = np.diag([naive_rank.individual_error(pool, i) for i in range(8)])
    pruner = Quadratic(3, "individual_error", alpha=alpha, solver=solver)
    prune(pruner, pool)
    mixed = (1 - alpha) * single + alpha * twin_matrix(pool, "combined_error")
    assert pruner.objective_ == pytest.approx(brute_force(mixed, 3)[1])
    assert pruner.gap_ == 0 if solver == "exact" else np.isnan(pruner.gap_)


@pytest.mark.parametrize("size", [1, 4, 8])
def test_the_exact_search_improves_on_a_poor_start(size):
    matrix = random_matrix(9, size)
    chosen, gap = exact_search(matrix, np.arange(size), 60, False)
    assert (chosen.tolist(), gap) == (brute_force(matrix, size)[0], 0)


def test_a_search_that_runs_out_of_time_bounds_the_optimum():
    matrix = random_matrix(16, 0)
    chosen, gap = exact_search(matrix, np.arange(5), 1e-9, False)
    value = matrix[np.ix_(chosen, chosen)].sum()
    assert 0 < gap < np.inf
    assert value - gap * abs(value) <= brute_force(matrix, 5)[1] <= value


def test_a_users_pair_metric_need_not_be_symmetric():
    def looked_up(i, j, ensemble_proba, target, table):
        return table[i, j]

    table = np.random.default_rng(0).random((7, 7))
    pruner = Quadratic(3, pairwise_metric=looked_up, pairwise_metric_options={"table": table})
    assert prune(pruner, make_pool())[0].tolist() == brute_force(table, 3)[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 2}, "alpha must"),
        ({"solver": "exakt"}, "Did you mean exact"),
        ({"time_limit": 0}, "time_limit must"),
        ({"pairwise_metric": None}, "or both"),
        ({"pairwise_metric": lambda *_: np.inf}, "infinity"),
        ({"single_metric": "individual_eror", "alpha": 0.5}, "Did you mean individual_error"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        prune(Quadratic(2, **options), make_pool())
