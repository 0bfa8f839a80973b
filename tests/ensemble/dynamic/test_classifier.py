"""DynamicSelectionClassifier against its plain twin, on every kind of pool and of rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info, threadpool_limits

import fewvote as fv
from fewvote import DynamicSelectionClassifier as Dynamic
from fewvote.ensemble.dynamic.classifier import METHODS
from fewvote.ensemble.dynamic.region import Regions
from fewvote.profile.block import ProbaBlock, VoteBlock
from fewvote.runtime.threads import one_blas_thread
from tests.helpers import naive_dynamic

X, y = make_classification(700, 5, n_informative=4, n_redundant=0, n_classes=3, random_state=0)
X = X * [1, 3, 1, 0.2, 1]
TRAIN = X[:300], y[:300]
KNOWN = X[300:600], y[300:600]
NEW = X[600:], y[600:]
TREE = DecisionTreeClassifier(max_depth=4, random_state=0)
every_method = pytest.mark.parametrize("method", METHODS)


def outputs(members, X):
    return np.array([member.predict_proba(X) for member in members])


@every_method
@pytest.mark.parametrize("k", [3, 7])
@pytest.mark.parametrize("rows", ["held_out", "train"])
def test_weights_and_probabilities_are_the_plain_twins(method, k, rows, monkeypatch):
    monkeypatch.setattr("fewvote.ensemble.dynamic.meta_des.RIDGE", 1e-12)
    monkeypatch.setattr("fewvote.ensemble.dynamic.methods.MAX_BATCH_ROWS", 16)
    forest = BaggingClassifier(GaussianNB(), 6, max_samples=30 if rows == "held_out" else 200, random_state=0)
    members = forest.fit(*TRAIN).estimators_
    known = TRAIN if rows == "train" else KNOWN
    mask = np.array([~np.isin(np.arange(300), bag) | (rows != "train") for bag in forest.estimators_samples_])
    proba = outputs(members, NEW[0])
    expected = naive_dynamic.weights(method, k, *known, outputs(members, known[0]), mask, NEW[0], proba)
    for rule, said in {"mean": proba, "majority": np.eye(3)[proba.argmax(axis=2)]}.items():
        model = Dynamic(forest, method, k, rule).fit(*known)
        assert model.rows_ == rows
        assert_allclose(model.member_weights(NEW[0]), expected)
        assert_allclose(model.predict_proba(NEW[0]), np.einsum("nm,mnc->nc", expected, said))


@every_method
def test_each_side_goes_to_the_members_that_know_it(method):
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    y = X[:, 0] * X[:, 1] > 0
    sides = [np.flatnonzero(sign * X[:200, 0] > 0) for sign in (1, -1)]
    members = [LogisticRegression().fit(X[side], y[side]) for side in sides]
    score = Dynamic(members, method, k=15).fit(X[200:800], y[200:800]).score(X[800:], y[800:])
    assert score > (0.6 if method == "lca" else 0.88)


def test_searches_use_one_blas_thread_and_callers_that_overlap_give_the_others_back(monkeypatch):
    def blas_threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    model = Dynamic([TREE, GaussianNB()], random_state=0).fit(*TRAIN)
    seen = set()
    around = Regions.around
    monkeypatch.setattr(Regions, "around", lambda *arguments: seen.update(blas_threads()) or around(*arguments))
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        model.predict(X)
        callers = [one_blas_thread(), one_blas_thread()]
        for caller in callers:
            caller.__enter__()
        for caller in callers:
            caller.__exit__(None, None, None)
        assert seen == {1}
        assert blas_threads() == before


def test_weights_by_row_generalise_the_mask():
    random = np.random.default_rng(0)
    proba = random.dirichlet(np.ones(3), (4, 20))
    mask = random.random((4, 20)) < 0.6
    weights = random.random((4, 20))
    for block in (ProbaBlock(proba, mask), VoteBlock(proba.argmax(axis=2).astype(np.int16), 3, mask)):
        votes = np.eye(3)[proba.argmax(axis=2)]
        shares = (weights * mask)[:, :, None]
        assert_allclose(block.counts_by_row(weights), (shares * votes).sum(axis=0))
        assert_allclose(block.total_by_row(weights), (shares * (votes if block.hard else proba)).sum(axis=0))


POOLS = {
    "forest": (RandomForestClassifier(10, random_state=0), "train"),
    "bagging": (BaggingClassifier(TREE, max_features=4, random_state=0), "train"),
    "pipeline": (make_pipeline(StandardScaler(), RandomForestClassifier(10, random_state=0)), "train"),
    "extra trees": (ExtraTreesClassifier(10, random_state=0), "held_out"),
    "adaboost": (AdaBoostClassifier(TREE, n_estimators=8, random_state=0), "held_out"),
    "voting": (VotingClassifier([("tree", TREE), ("bayes", GaussianNB()), ("svm", LinearSVC())]), "held_out"),
}


@pytest.mark.parametrize("name", POOLS)
@pytest.mark.parametrize("method", ["knora_e", "ola", "meta_des"])
def test_an_ensemble_may_be_unfitted_fitted_or_frozen(name, method):
    pool, rows = POOLS[name]
    labels = np.array(["cat", "cow", "dog"])[y]
    model = Dynamic(pool, method, random_state=0).fit(X[:600], labels[:600])
    assert model.rows_ == rows
    assert model.score(X[600:], labels[600:]) > 0.55
    fitted = clone(pool).fit(X[:300], labels[:300])
    proba = Dynamic(fitted, method).fit(X[300:600], labels[300:600]).predict_proba(X[600:])
    frozen = clone(Dynamic(FrozenEstimator(fitted), method)).fit(X[300:600], labels[300:600])
    assert_array_equal(pickle.loads(pickle.dumps(frozen)).predict_proba(X[600:]), proba)
    assert_array_equal(np.vstack([frozen.predict_proba(row[None]) for row in X[600:610]]), proba[:10])


def test_steps_before_a_frozen_forest_are_fitted_only_if_they_are_not():
    scaler = StandardScaler().fit(TRAIN[0])
    forest = RandomForestClassifier(5, random_state=0).fit(scaler.transform(TRAIN[0]), TRAIN[1])
    pipeline = make_pipeline(scaler, FrozenEstimator(forest))
    expected = Dynamic(forest).fit(scaler.transform(KNOWN[0]), KNOWN[1]).predict_proba(scaler.transform(NEW[0]))
    assert_array_equal(Dynamic(pipeline).fit(*KNOWN).predict_proba(NEW[0]), expected)
    assert clone(Dynamic(pipeline)).fit(*KNOWN).score(*NEW) > 0.55


def test_a_member_that_memorises_is_not_judged_on_its_own_rows():
    noise = np.random.default_rng(0).integers(2, size=600)
    model = Dynamic([KNeighborsClassifier(1), GaussianNB()], "knora_e", random_state=0).fit(X[:600], noise)
    assert model.member_weights(NEW[0])[:, 0].mean() < 0.6


def test_groups_stay_on_one_side_even_of_a_forest():
    groups = np.arange(300) // 30
    model = Dynamic([KNeighborsClassifier(1)], random_state=0).fit(*TRAIN, groups=groups)
    is_trained = model.estimators_[0].kneighbors(TRAIN[0])[0][:, 0] == 0
    assert set(np.bincount(groups, is_trained)) == {0, 30}
    assert Dynamic(RandomForestClassifier(3)).fit(*TRAIN, groups=groups).rows_ == "held_out"


@pytest.mark.parametrize("kind", ["no bootstrap", "shuffled", "list", "partly fitted"])
def test_training_rows_that_cannot_be_masked_are_refused(kind):
    neighbours = KNeighborsClassifier().fit(*TRAIN)
    pool = {
        "no bootstrap": ExtraTreesClassifier(10, random_state=0).fit(*TRAIN),
        "shuffled": RandomForestClassifier(20, random_state=0).fit(TRAIN[0][::-1], TRAIN[1][::-1]),
        "list": [neighbours, GaussianNB().fit(*TRAIN)],
        "partly fitted": [neighbours, GaussianNB()],
    }[kind]
    with pytest.raises(fv.InputError, match="held-out rows"):
        Dynamic(pool, random_state=0).fit(*TRAIN)
    assert not Dynamic(pool).fit(*TRAIN, rows="held_out").rows_checked_


def test_a_lone_member_gives_its_probabilities_unless_it_has_a_threshold():
    binary = y > 0
    bayes = GaussianNB().fit(X[:300], binary[:300])
    model = Dynamic([bayes], "ola").fit(X[300:], binary[300:])
    assert_allclose(model.predict_proba(X), bayes.predict_proba(X))
    strict = FixedThresholdClassifier(GaussianNB(), threshold=0.9).fit(X[:300], binary[:300])
    assert_array_equal(Dynamic([strict], "ola").fit(X[300:], binary[300:]).predict(X), strict.predict(X))


def test_a_mixed_frame_is_scaled_so_that_its_text_counts():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.standard_normal(900), "shop": random.choice(["a", "b"], 900)})
    frame["pay"] = np.where(random.random(900) < 0.1, np.nan, random.normal(5e4, 2e4, 900))
    y = (frame["x"] > 0) == (frame["shop"] == "a")
    reader = make_pipeline(make_column_transformer(("passthrough", ["x"])), LogisticRegression())
    shops = [frame[:200].query(f"shop == '{shop}'") for shop in "ab"]
    members = [clone(reader).fit(rows, y[rows.index]) for rows in shops]
    for scale, is_good in {None: True, False: False}.items():
        model = Dynamic(members, scale=scale).fit(frame[200:700], y[200:700])
        assert (model.score(frame[700:], y[700:]) > 0.9) == is_good
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[frame.columns[::-1]])
    for sparse_threshold in (0, 1):
        encoder = make_column_transformer(
            (OneHotEncoder(), ["shop"]), ("passthrough", ["x"]), sparse_threshold=sparse_threshold
        )
        pipeline = make_pipeline(encoder, RandomForestClassifier(10, random_state=0))
        assert Dynamic(pipeline, "meta_des").fit(frame[:700], y[:700]).score(frame[700:], y[700:]) > 0.9


def test_a_numeric_frame_gives_what_its_array_gives():
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = Dynamic(RandomForestClassifier(8), "knora_e", random_state=0)
    assert_array_equal(clone(model).fit(frame[:600], y[:600]).predict(frame), model.fit(X[:600], y[:600]).predict(X))


def test_free_text_is_near_where_the_members_outputs_are():
    texts = [" ".join(f"c{i}v{round(value)}" for i, value in enumerate(row)) for row in X]
    members = [make_pipeline(TfidfVectorizer(), model) for model in (MultinomialNB(), TREE, LogisticRegression())]
    assert Dynamic(members, random_state=0).fit(texts[:600], y[:600]).score(texts[600:], y[600:]) > 0.55


def test_boosters_are_members_with_labels_of_any_kind():
    xgboost = pytest.importorskip("xgboost")
    members = [xgboost.XGBClassifier(n_estimators=5), HistGradientBoostingClassifier(max_iter=5), TREE]
    assert Dynamic(members, random_state=0).fit(X[:600], y[:600] + 5).score(NEW[0], NEW[1] + 5) > 0.55


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 301}, r"k=301 is above the number of rows .*n_samples=300"),
        ({"k": 299, "estimators": [TREE]}, r"k=299 is above the number of rows .*n_samples=297"),
        ({"k": 0}, "k must be a whole number"),
        ({"method": "knorae"}, "Unknown method 'knorae'. Did you mean knora_e"),
        ({"rule": "median"}, "Unknown rule for dynamic selection 'median'"),
        ({"scale": "yes"}, "scale must be True, False or None"),
        ({"estimators": []}, "no members"),
        ({"estimators": None}, "estimators must be an ensemble or a list"),
        ({"estimators": HistGradientBoostingClassifier(max_iter=1)}, "can be one member in a list"),
        ({"estimators": [TREE], "validation_fraction": 2}, "validation_fraction must lie between"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(fv.InputError, match=message):
        Dynamic(**{"estimators": RandomForestClassifier(2)} | options).fit(*TRAIN)


def test_labels_that_no_member_knows_are_refused():
    with pytest.raises(fv.InputError, match="unknown labels"):
        Dynamic([GaussianNB().fit(*TRAIN)]).fit(KNOWN[0], KNOWN[1] + 1)


def test_dask_rows_are_refused_at_prediction():
    dask_array = pytest.importorskip("dask.array")
    with pytest.raises(fv.InputError, match="takes rows in memory"):
        Dynamic([GaussianNB()]).fit(*TRAIN).predict(dask_array.from_array(X))
