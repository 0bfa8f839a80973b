"""Sparse weights, against SciPy."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, minimize
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote import ProxPruningClassifier as Proximal
from fewvote.ensemble.pruning.mixture import _loss_and_gradient
from fewvote.ensemble.pruning.proximal import LOSSES
from fewvote.profile import Labelled
from tests.helpers.naive_pruners import given, make_pool, mixture_loss, prune
from tests.helpers.naive_rank import Pool

every_loss = pytest.mark.parametrize("loss", ["squared", "log", "squared_hinge"])


def least_on_simplex(function, n):
    constraint = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    return minimize(function, np.full(n, 1 / n), bounds=[(0, 1)] * n, constraints=constraint, tol=1e-9).fun


@every_loss
@pytest.mark.parametrize("hard", [False, True])
@pytest.mark.parametrize("l_reg", [0, 0.02])
def test_the_weights_reach_the_least_loss(loss, hard, l_reg):
    def objective(weights):
        return mixture_loss(pool, weights, loss) + l_reg * costs @ weights

    pool = make_pool(4, 24, weighted=True, hard=hard)
    costs = np.arange(4.0)
    pruner = Proximal(loss, ensemble_regularizer=None, regularizer=costs, l_reg=l_reg)
    weights = np.bincount(*prune(pruner, pool), 4)
    assert objective(weights) == pytest.approx(least_on_simplex(objective, 4), abs=1e-5)
    assert pruner.loss_ == pytest.approx(objective(weights))


@every_loss
@pytest.mark.parametrize("masked", [False, True])
def test_gradients_match_finite_differences(loss, masked):
    def evaluate(weights):
        return data.sum(partial(_loss_and_gradient, LOSSES[loss], weights, np.full(3, 1 / 3)))

    pool = make_pool(4, masked=masked, weighted=True)
    weights = np.array([0.1, 0.2, 0.3, 0.4])
    data = Labelled.of(pool.proba, pool.target, **given(pool))
    assert_allclose(evaluate(weights)[1], approx_fprime(weights, lambda w: evaluate(w)[0]), atol=1e-4)


@pytest.mark.parametrize("options", [{"n_estimators": 3}, {"l_ensemble_reg": 3}, {"l_ensemble_reg": 3.0}])
def test_a_hard_limit_keeps_that_many_with_their_best_weights(options):
    pool = make_pool(12, hard=True)
    indices, weights = prune(Proximal(**options), pool)
    kept = partial(mixture_loss, Pool(pool.proba[indices], pool.target), loss="squared")
    assert len(indices) == 3
    assert kept(weights) == pytest.approx(least_on_simplex(kept, 3), abs=1e-5)


@pytest.mark.parametrize("kind", ["L0", "L1"])
def test_a_stronger_penalty_keeps_fewer(kind):
    pool = make_pool(12, 100, hard=True)
    pruners = [Proximal(ensemble_regularizer=kind, l_ensemble_reg=strength) for strength in (0, 0.05, 100)]
    free, some, one = (len(prune(pruner, pool)[0]) for pruner in pruners)
    assert free > some >= one == 1


def test_a_cost_for_each_node_keeps_smaller_trees(forest, split):
    free, charged = (Proximal(l_reg=l_reg).prune(split.X, split.y, forest).estimators_ for l_reg in (0, 0.01))
    assert np.mean([tree.tree_.node_count for tree in charged]) < np.mean([tree.tree_.node_count for tree in free])


def test_the_path_length_is_the_mean_number_of_splits_passed(split):
    tree = DecisionTreeClassifier(random_state=0).fit(split.X, split.y)
    assert fv.avg_path_len_regularizer(tree) == pytest.approx(tree.decision_path(split.X).sum(axis=1).mean() - 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "square"}, "Did you mean squared"),
        ({"ensemble_regularizer": "hard_L0"}, "Did you mean hard-L0"),
        ({"l_reg": -1}, "negative"),
        ({"l_reg": np.inf}, "finite"),
        ({"l_ensemble_reg": 2.5}, "whole number"),
        ({"l_reg": 1}, "need the members"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        prune(Proximal(**options), make_pool())
