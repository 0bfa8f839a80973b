"""The block kernels give the plain predictor's scores exactly, and are loaded only when they pay."""

import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import fewvote as fv
from fewvote.backends import fast
from fewvote.model.columns import Columns
from fewvote.model.link import SOFTMAX, Link
from fewvote.model.model import Model
from fewvote.model.trees import LEAF, Trees
from fewvote.runtime.threads import use_threads
from tests.helpers.random_models import random_model, random_rows, typical_student, with_trees


@pytest.fixture(autouse=True)
def kernels_at_once(monkeypatch):
    monkeypatch.setattr(fast.PlainBudget, "seconds", 0)
    monkeypatch.setattr(fast.PlainBudget, "block_seconds", 0)


def uses_blocks(predictor):
    return "_blocks" in vars(predictor)


def assert_agrees(model):
    predictor = fast.FastPredictor(model)
    features = model.columns.encode(random_rows(model, 600))
    scores = model.scores(features)
    for n_rows in (0, 1, 7, 8, 33, 256, 257, 600):
        assert_array_equal(predictor.scores(features[:n_rows]), scores[:n_rows])
    assert_array_equal(predictor.predict_proba(features), model.link(scores))
    assert_array_equal(predictor.predict(features), model.decide(scores))
    return predictor


def staircases(values, n_trees=1):
    """Each tree cuts one column into as many ranges as there are values."""
    n_splits = len(values) - 1
    features = [0, *[LEAF, 0] * (n_splits - 1), LEAF, LEAF] if n_splits else [LEAF]
    trees = Trees(
        tree_sizes=np.full(n_trees, len(features)),
        features=np.tile(features, n_trees),
        thresholds=np.tile(np.arange(n_splits, dtype=np.float32), n_trees),
        missing_left=np.zeros(n_splits * n_trees, bool),
        leaf_rows=np.tile(np.arange(len(values)), n_trees),
        values=np.column_stack([np.zeros_like(values), values]),
        n_features=1,
    )
    return Model(Columns(1), (trees,), Link(SOFTMAX, 0.01), np.arange(2))


@pytest.mark.parametrize("seed", range(100))
def test_random_models(seed):
    assert_agrees(random_model(seed))


@pytest.mark.parametrize("seed", range(12))
def test_typical_students_on_threads(seed, monkeypatch):
    monkeypatch.setattr(fast, "TASK_STEPS", 1)
    monkeypatch.setattr(fast, "MIN_TASK_ROWS", 35)
    with use_threads(2):
        assert uses_blocks(assert_agrees(typical_student(seed)))


@pytest.mark.parametrize("n_leaves", [1, 2, 128, 129, 256, 257])
def test_leaves_and_thresholds_up_to_what_a_byte_holds_and_beyond(n_leaves):
    assert uses_blocks(assert_agrees(staircases(np.arange(1, n_leaves + 1)))) == (n_leaves <= 256)


@pytest.mark.parametrize("value", [2**23 + 1, -(2**23) - 1, 0.1])
def test_sums_that_float32_would_round(value):
    assert_agrees(staircases(np.array([value, 1]), n_trees=3))


@pytest.mark.parametrize("threshold", [np.inf, -np.inf])
def test_nan_goes_right_of_an_infinite_threshold(threshold):
    model = staircases(np.array([3, 5]))
    assert_agrees(with_trees(model, thresholds=np.float32([threshold])))


@pytest.mark.parametrize("seed", range(3))
def test_infinity_is_refused(seed):
    model = typical_student(seed)
    features = np.zeros((200, model.columns.n_features), np.float32)
    column = model.read_features[1]
    features[7, column] = -np.inf
    with pytest.raises(ValueError, match=f"row 7, column {column}"):
        fast.FastPredictor(model).predict(features)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n_rows", "n_calls"), [(1, 5000), (200_000, 1)])
def test_the_kernels_wait_for_many_calls_or_many_rows(seed, n_rows, n_calls, monkeypatch):
    monkeypatch.setattr(fast.PlainBudget, "seconds", 0.01)
    monkeypatch.setattr(fast.PlainBudget, "block_seconds", 0.01)
    model = typical_student(seed)
    predictor = fast.FastPredictor(model)
    features = np.zeros((n_rows, model.columns.n_features), np.float32)
    predictor.predict(features[:1])
    assert not uses_blocks(predictor)
    for _ in range(n_calls):
        predictor.predict(features)
    assert uses_blocks(predictor)
    assert predictor._n_trees == 0 or "_compiled" not in vars(predictor)


def test_compiling_one_kernel_does_not_earn_the_others(monkeypatch):
    monkeypatch.setattr(fast.PlainBudget, "block_seconds", 0.01)
    predictor = fast.FastPredictor(staircases(np.array([3, 5])))
    monkeypatch.setattr(predictor._compiled, "fill", lambda *_: time.sleep(0.02) or True)
    for _ in range(2):
        predictor.scores(np.zeros((1, 1), np.float32))
    assert not uses_blocks(predictor)


@pytest.mark.parametrize("n_classes", [2, 7, 26])
def test_a_forests_whole_trees(n_classes):
    X, y = make_classification(1200, 20, n_informative=12, n_classes=n_classes, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    X = X.astype(np.float32)
    forest = RandomForestClassifier(100, max_leaf_nodes=31, random_state=0).fit(X[:600], y[:600])
    model = fv.shrink(forest, X[:600], y[:600], method="first", max_members=100).model
    assert not model.has_whole_scores
    predictor = assert_agrees(model)
    assert uses_blocks(predictor)
    assert_array_equal(predictor.predict_proba(X), model.predict_proba(X))
    assert_array_equal(predictor.predict(X), forest.predict(X))


def test_a_probability_may_underflow_where_numpy_calls_that_an_error():
    predictor = fast.FastPredictor(staircases(np.array([100_000, 1])))
    with np.errstate(under="raise"):
        assert_array_equal(predictor.predict_proba(np.zeros((1, 1), np.float32)), [[0, 1]])
