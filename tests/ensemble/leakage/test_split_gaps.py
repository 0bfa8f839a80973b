"""The kernel behind the test of shared rows, against plain matrix arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from fewvote.ensemble.leakage.membership_inference import _split_gaps
from fewvote.ensemble.pool.member import Member


@pytest.mark.parametrize("max_leaf_nodes", [None, 40])
def test_gaps_are_those_of_the_decision_paths(max_leaf_nodes):
    X, y = make_classification(700, 6, n_informative=4, n_classes=3, flip_y=0.3, random_state=0)
    X = X.astype(np.float32)
    model = DecisionTreeClassifier(max_leaf_nodes=max_leaf_nodes, random_state=0).fit(X[:500], y[:500])
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (200, 3))
    arrivals = model.decision_path(X[500:]).T @ signs.astype(float)
    trained = model.decision_path(X[:500]).T @ np.eye(3)[y[:500]]
    expected = []
    for node, left in enumerate(model.tree_.children_left):
        size = trained[node].sum()
        share = trained[left].sum() / size
        variance = size * share * (1 - share)
        by_class = ((trained[left] - share * trained[node]) ** 2 / trained[0]).sum()
        if left >= 0 and 2 <= trained[left].sum() <= size - 2 and by_class < 0.15 * variance:
            expected.append((arrivals[left] - share * arrivals[node]) / np.sqrt(0.4 * variance * np.array([1.4, 1, 1])))
    assert len(expected) > 10
    assert_allclose(_split_gaps(Member("tree", model, np.arange(3)), X[500:], signs)[::-1], expected, atol=1e-12)
