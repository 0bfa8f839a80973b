"""The walk down a tree, against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from fewvote.ensemble.pool.leaves import walk


@pytest.mark.parametrize("features", [None, np.array([3, 0, 3])])
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ExtraTreeClassifier])
@pytest.mark.parametrize("options", [{}, {"max_leaf_nodes": 9}, {"min_samples_split": 999}])
def test_rows_reach_the_same_leaves(kind, options, features):
    random = np.random.default_rng(0)
    X = (random.integers(16, size=(403, 4)) / 2).astype(np.float32)
    X[:200] //= 1  # so that later rows lie exactly on thresholds
    X[random.random(X.shape) < 0.1] = np.nan
    seen = X if features is None else X[:, features]
    tree = kind(random_state=0, **options).fit(seen[:200], random.integers(3, size=200)).tree_
    assert_array_equal(walk(tree, X, features), tree.apply(seen))
