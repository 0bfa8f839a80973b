"""The weighted sum, and the usual names of the rules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import fewvote as fv
from fewvote.rules import WeightedSum


@pytest.mark.parametrize("seed", range(6))
def test_the_weights_are_those_that_a_general_solver_finds(seed):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=40)
    truth = np.eye(3)[y]
    skill = random.uniform(0, 0.4, (4, 1, 1))
    proba = skill * truth + (1 - skill) * random.dirichlet(np.ones(3), (4, 40))
    row_weights = random.uniform(0, 2, 40)
    penalty = seed % 3

    def loss(weights):
        return row_weights @ ((np.tensordot(weights, proba, 1) - truth) ** 2).sum(axis=1) + penalty * weights @ weights

    sums_to_one = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    expected = minimize(loss, np.full(4, 0.25), bounds=[(0, 1)] * 4, constraints=sums_to_one, tol=1e-11).x
    rule = WeightedSum(penalty).fit(proba, y, row_weights)
    assert_allclose(rule.weights_, expected, atol=1e-5)
    assert_allclose(rule.predict_proba(proba), np.tensordot(expected, proba, 1), atol=1e-5)


def test_a_member_is_not_blamed_for_the_rows_that_it_skips():
    y = np.arange(200) % 2
    expert = [label if row < 40 else None for row, label in enumerate(y)]
    guesser = np.where(np.arange(200) % 5 == 0, 1 - y, y).tolist()
    votes = fv.DecisionProfile.from_labels([expert, guesser])
    assert WeightedSum().fit(votes, y).weights_[0] > 0.8


def test_a_member_that_memorises_noise_does_not_get_the_weight():
    random = np.random.default_rng(0)
    members = [("memory", KNeighborsClassifier(1)), ("line", LogisticRegression())]
    fusion = fv.FusionClassifier(members, "weighted_sum", random_state=0)
    fusion.fit(random.normal(size=(300, 3)), random.integers(2, size=300))
    assert fusion.rule_.weights_[0] < 0.2


@pytest.mark.parametrize("penalty", [-1, np.nan, np.inf])
def test_an_impossible_penalty_is_refused(penalty):
    with pytest.raises(ValueError, match="penalty must"):
        WeightedSum(penalty).fit(np.full((2, 2, 2), 0.5), [0, 1])


@pytest.mark.parametrize(
    ("usual", "name"),
    [("sum", "mean"), ("min", "minimum"), ("max", "maximum"), ("vote", "majority"), ("weighted_sum", "weighted_sum")],
)
def test_the_usual_names_work_in_fusion_and_pruning(usual, name):
    X, y = load_iris(return_X_y=True)
    forest = RandomForestClassifier(4, max_depth=2, random_state=0).fit(X[::2], y[::2])
    assert fv.FusionClassifier(forest.estimators_, usual).fit(X[1::2], y[1::2]).rule_.name == name
    pruner = fv.GreedyPruningClassifier(n_estimators=2, rule=usual)
    pruner.prune(X[1::2], y[1::2], forest)
    assert pruner.rule_.name == name
