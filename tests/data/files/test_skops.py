"""A .skops forest opens without trust, once its trees' indices are checked."""

import numpy as np
import pytest
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fewvote.data.files.pickles import read_estimator
from fewvote.errors import InputError

skops = pytest.importorskip("skops.io")

X = np.random.default_rng(0).normal(size=(60, 4))
y = X[:, 0] * X[:, 3] > 0


def forest():
    return RandomForestClassifier(2, random_state=0)


@pytest.fixture
def reopen(tmp_path):
    def reopen(model, trusted=False):
        skops.dump(model, tmp_path / "model.skops")
        return read_estimator(tmp_path / "model.skops", trusted)

    return reopen


@pytest.mark.parametrize(
    "model", [forest(), make_pipeline(StandardScaler(), forest()), BaggingClassifier(n_estimators=2, max_features=2)]
)
def test_sound_trees_need_no_trust(reopen, model):
    model.fit(X, y)
    np.testing.assert_array_equal(reopen(model).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("left_child", 10**6),
        ("right_child", -5),
        ("left_child", 0),
        ("right_child", 1),
        ("feature", 4),
        ("feature", -2),
    ],
)
def test_a_damaged_index_is_refused(reopen, field, value):
    model = make_pipeline(StandardScaler(), forest()).fit(X, y)
    model[-1].estimators_[1].tree_.__getstate__()["nodes"][field][0] = value
    with pytest.raises(InputError, match="points outside its nodes or columns"):
        reopen(model)


def test_trees_wider_than_their_forest_are_refused(reopen):
    model = forest().fit(X, y)
    model.n_features_in_ = 2
    with pytest.raises(InputError, match="points outside its nodes or columns"):
        reopen(model)


@pytest.mark.parametrize(
    "model", [make_pipeline(FunctionTransformer(np.nan_to_num), forest()), GradientBoostingClassifier(n_estimators=2)]
)
def test_what_is_not_checked_still_needs_trust(reopen, model):
    model.fit(X, y)
    with pytest.raises(InputError, match="--trust-pickle"):
        reopen(model)
    np.testing.assert_array_equal(reopen(model, trusted=True).predict(X), model.predict(X))
