"""Flat trees predict what scikit-learn's do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.backends import fast
from fewvote.runtime.threads import use_threads


def flattened(model, X, y):
    return fv.shrink(model, X, y, method="first", max_members=1000)


def with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(5, min_samples_leaf=3, class_weight="balanced"),
        ExtraTreesClassifier(5),
        BaggingClassifier(n_estimators=5, max_features=0.5),
        BaggingClassifier(n_estimators=5, bootstrap_features=True),
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=5),
    ],
    ids=["forest", "extra", "subspaces", "repeated_features", "boosted"],
)
def test_whole_ensemble_keeps_its_probabilities(model, n_classes, split):
    y = split.y % n_classes
    model.set_params(random_state=0).fit(split.X, y)
    assert_allclose(flattened(model, split.X, y).predict_proba(split.X_new), model.predict_proba(split.X_new))


@pytest.mark.parametrize("gaps_in_training", [True, False])
@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
def test_missing_values_go_the_same_way(kind, gaps_in_training, split):
    X = with_gaps(split.X) if gaps_in_training else split.X
    model = kind(8, random_state=0).fit(X, split.y)
    rows = np.r_[with_gaps(split.X_new), np.full((1, 8), np.nan)]
    assert_allclose(flattened(model, X, split.y).predict_proba(rows), model.predict_proba(rows))


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
def test_values_at_and_beside_every_threshold(kind, split):
    X = split.X[:, :1]  # with one column, a row at a threshold reaches that threshold's split
    model = kind(3, random_state=0).fit(X, split.y)
    cuts = np.concatenate([tree.tree_.threshold[tree.tree_.feature >= 0] for tree in model])
    near = cuts.astype(np.float32)
    rows = np.r_[cuts, near, np.nextafter(near, -np.inf), np.nextafter(near, np.inf)][:, None]
    assert_allclose(flattened(model, X, split.y).predict_proba(rows), model.predict_proba(rows))


def test_trees_of_one_leaf():
    X = np.zeros((20, 2))
    y = np.arange(20) % 2
    model = RandomForestClassifier(3, random_state=0).fit(X, y)
    assert_allclose(flattened(model, X, y).predict_proba(X), model.predict_proba(X))


def test_answer_does_not_depend_on_batch_layout_or_threads(forest, split, monkeypatch):
    small = flattened(forest, split.X, split.y)
    X = split.X_new
    expected = small.predict_proba(X)
    for same in (np.asfortranarray(X), X.tolist(), sparse.csc_array(X)):
        assert_array_equal(small.predict_proba(same), expected)
    assert_array_equal(small.predict_proba(X[7:8]), expected[7:8])
    assert small.predict_proba(X[:0]).shape == (0, 3)
    monkeypatch.setattr(fast, "TASK_STEPS", 1)
    with use_threads(2):
        assert_array_equal(small.predict_proba(np.tile(X, (25, 1))), np.tile(expected, (25, 1)))


def test_bad_rows_are_refused(forest, split):
    small = flattened(forest, split.X, split.y)
    X = split.X_new.copy()
    with pytest.raises(ValueError, match="rows of 8 columns"):
        small.predict(X[:, :7])
    X[5, 2] = 1e300
    with pytest.raises(ValueError, match="row 5, column 2"):
        small.predict(X)
