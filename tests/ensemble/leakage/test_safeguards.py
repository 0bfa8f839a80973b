"""For each test of training rows, a case that it alone gets right."""

import numpy as np
import pandas as pd
import pytest
from imblearn.ensemble import (
    BalancedBaggingClassifier,
    BalancedRandomForestClassifier,
    EasyEnsembleClassifier,
    RUSBoostClassifier,
)
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_classification
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.ensemble.leakage import detection, membership_inference
from fewvote.ensemble.leakage.detection import detect_leakage
from fewvote.ensemble.leakage.duplicates import are_duplicates
from fewvote.ensemble.pool import as_pool

X_LARGE, Y_LARGE = make_classification(6000, 6, flip_y=0.3, random_state=0)
X_RARE, Y_RARE = make_classification(2400, 8, n_informative=4, flip_y=0.02, weights=[0.9], random_state=1)
TRAIN = X_RARE[:1200], Y_RARE[:1200]
NEW = X_RARE[1200:], Y_RARE[1200:]
FOREST = RandomForestClassifier(12, random_state=0)
RESAMPLING = {
    "balanced forest": BalancedRandomForestClassifier(12, random_state=0),
    "bootstrapped balanced forest": BalancedRandomForestClassifier(12, bootstrap=True, random_state=0),
    "whole rare class": BalancedRandomForestClassifier(12, replacement=False, random_state=0),
    "balanced bagging": BalancedBaggingClassifier(n_estimators=6, random_state=0),
    "bagging with smote": BalancedBaggingClassifier(n_estimators=4, sampler=SMOTE(), random_state=0),
    "easy ensemble": EasyEnsembleClassifier(4, AdaBoostClassifier(n_estimators=3), random_state=0),
    "rusboost": RUSBoostClassifier(n_estimators=6, learning_rate=0.1, random_state=0),
    "smote": make_sampling_pipeline(SMOTE(random_state=0), FOREST),
    "under-sampling": make_sampling_pipeline(RandomUnderSampler(random_state=0), FOREST),
}
WITHOUT_OUT_OF_BAG_ROWS = ["whole rare class", "easy ensemble", "rusboost", "smote", "under-sampling"]


def look(model, X, y):
    pool = as_pool(model)
    return detect_leakage(pool, pool.prepare(X), y, "auto")


def prune(model, X, y):
    return fv.RankPruningClassifier(3).prune(X, y, model)


@pytest.fixture(scope="module")
def resampling():
    return {kind: clone(model).fit(*TRAIN) for kind, model in RESAMPLING.items()}


def test_rows_that_divide_at_the_splits_as_in_training(split):
    model = RandomForestClassifier(6, min_samples_leaf=5, random_state=0).fit(split.X, split.y)
    assert look(model, split.X[::-1], split.y[::-1]).mixed


def test_a_few_rows_on_which_no_tree_ever_errs():
    model = ExtraTreesClassifier(2, random_state=0).fit(X_LARGE, Y_LARGE)
    assert look(model, X_LARGE[:40], Y_LARGE[:40]).mixed


def test_a_few_rows_on_which_only_trees_that_left_them_out_err():
    model = RandomForestClassifier(64, max_features=1, random_state=0).fit(X_LARGE[:2500], Y_LARGE[:2500])
    assert look(model, X_LARGE[:60], Y_LARGE[:60]).mixed
    assert not look(model, X_LARGE[-60:], Y_LARGE[-60:]).has_training_rows


def test_a_small_shuffled_training_set_that_fills_every_leaf(split):
    X = split.X[:30]
    y = split.y[:30]
    assert look(RandomForestClassifier(8, random_state=0).fit(X, y), X[::-1], y[::-1]).mixed


@pytest.mark.parametrize("batch", range(3))
def test_each_batch_of_a_warm_start(batch):
    model = RandomForestClassifier(min_samples_leaf=3, warm_start=True, random_state=0)
    batches = list(zip(X_LARGE.reshape(15, 400, 6), Y_LARGE.reshape(15, 400), strict=True))
    for i in range(3):
        model.set_params(n_estimators=10 * (i + 1)).fit(*batches[i])
    assert look(model, *batches[batch]).mixed
    assert not any(look(model, *new).has_training_rows for new in batches[3:])
    with pytest.raises(ValueError, match="cannot measure"):
        fv.shrink(model, *batches[batch - 1], validation=batches[batch])


def test_small_batches_of_a_warm_start_never_pass_as_checked():
    model = RandomForestClassifier(warm_start=True, random_state=0)
    batches = list(zip(X_LARGE.reshape(30, 200, 6), Y_LARGE.reshape(30, 200), strict=True))[:8]
    for i, batch in enumerate(batches):
        model.set_params(n_estimators=3 * (i + 1)).fit(*batch)
    assert not any(look(model, *batch).checked for batch in batches)


def test_stumps_know_their_whole_training_set(split):
    found = look(AdaBoostClassifier(n_estimators=3).fit(split.X, split.y), split.X, split.y)
    assert (found.has_training_rows, found.checked) == (True, True)


def test_new_rows_that_fill_the_leaves_alike_do_not_give_the_same_cut():
    X, y = make_blobs(200, centers=[[0], [50]], shuffle=False, random_state=0)
    model = RandomForestClassifier(4, random_state=0).fit(X[::2], y[::2])
    assert not look(model, X[1::2], y[1::2]).has_training_rows


def test_bagging_of_other_models_is_replayed_by_fitting_again(split):
    model = BaggingClassifier(GaussianNB(), 4, random_state=0).fit(split.X, split.y)
    assert prune(model, split.X, split.y).rows_ == "train"
    assert prune(model, split.X_new, split.y_new).rows_ == "held_out"


@pytest.mark.parametrize("model", [FOREST, RESAMPLING["balanced forest"]], ids=["forest", "balanced forest"])
def test_rows_after_the_training_set_are_not_out_of_bag(model):
    X, y = (np.concatenate([part, part[:400]]) for part in TRAIN)
    assert look(clone(model).fit(*TRAIN), X, y).mixed


@pytest.mark.parametrize("model", [FOREST, BaggingClassifier(random_state=0)], ids=["forest", "bagging"])
def test_last_rows_of_weight_zero_are_part_of_the_training_set(model, split):
    model = clone(model).fit(split.X, split.y, sample_weight=1.0 * (np.arange(400) < 300))
    assert prune(model, split.X, split.y).rows_ == "train"


@pytest.mark.parametrize("member", [DecisionTreeClassifier(), GaussianNB()], ids=["trees", "bayes"])
def test_warm_started_bagging_is_pruned_out_of_bag(member, split):
    settings = {"max_features": 0.75, "max_samples": 0.8, "random_state": 0}
    warm = BaggingClassifier(member, 5, warm_start=True, **settings).fit(split.X, split.y)
    warm.set_params(n_estimators=12).fit(split.X, split.y)
    at_once = BaggingClassifier(member, 12, **settings).fit(split.X, split.y)
    assert_array_equal(prune(warm, split.X, split.y).scores_, prune(at_once, split.X, split.y).scores_)
    assert prune(warm, split.X_new, split.y_new).rows_ == "held_out"


def test_warm_started_bagging_whose_first_draws_are_lost_can_be_shrunk_but_not_ranked(split):
    model = BaggingClassifier(n_estimators=20, warm_start=True, random_state=np.random.RandomState(0))
    model.fit(split.X, split.y).set_params(n_estimators=24).fit(split.X, split.y)
    with pytest.raises(ValueError, match="X is training data, and there are no out-of-bag rows"):
        prune(model, split.X, split.y)
    assert not look(model, split.X_new, split.y_new).has_training_rows
    assert fv.shrink(model, split.X, split.y, max_nodes=100).n_nodes_ <= 100


def test_the_last_batchs_bags_are_not_taken_for_every_trees():
    model = BaggingClassifier(n_estimators=30, warm_start=True, random_state=np.random.RandomState(0))
    X = X_LARGE[:400]
    y = Y_LARGE[:400]
    model.fit(X, y).set_params(n_estimators=40).fit(X, y)
    pool = as_pool(model)
    assert not membership_inference._fit_too_well(pool, pool.prepare(X[::-1]), y[::-1])


def test_a_stratified_sample_of_well_parted_classes_is_new():
    X, y = make_blobs(1200, 4, centers=40, cluster_std=0.3, shuffle=False, random_state=0)
    assert not look(clone(FOREST).fit(X[::2], y[::2]), X[1::2], y[1::2]).has_training_rows


@pytest.mark.parametrize("depth", [1, None])
def test_new_rows_do_not_replay_a_bootstrapped_balanced_forest(depth):
    """Any rows cover a stump's leaves, and any rows with the same labels are listed class by class."""
    X = X_LARGE[:1200]
    y = Y_LARGE[:1200]
    if depth is None:
        order = np.argsort(y, kind="stable")
        X = X[order]
        y = y[order]
    model = BalancedRandomForestClassifier(4, max_depth=depth, bootstrap=True, random_state=0).fit(X[::2], y[::2])
    assert not look(model, X[1::2], y[::2] if depth is None else y[1::2]).has_training_rows


def test_a_large_table_is_tested_by_a_sample_whose_bags_are_not_the_tables(forest, split, monkeypatch):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr(detection, "MAX_TESTED_ROWS", 400)
    found = look(forest, da.from_array(np.repeat(split.X, 2, axis=0), (400, 8)), np.repeat(split.y, 2))
    assert found.has_training_rows
    assert found.in_bag is None


@pytest.mark.parametrize("kind", RESAMPLING)
def test_ensembles_that_resample_know_their_training_rows(kind, resampling):
    model = resampling[kind]
    assert look(model, *TRAIN).has_training_rows
    assert not look(model, *NEW).has_training_rows
    with pytest.raises(ValueError, match="cannot measure"):
        fv.shrink(model, *NEW, validation=TRAIN)
    if kind in WITHOUT_OUT_OF_BAG_ROWS:
        with pytest.raises(ValueError, match="no out-of-bag rows"):
            prune(model, *TRAIN)
    else:
        assert prune(model, *TRAIN).rows_ == "train"


@pytest.mark.parametrize("kind", ["balanced forest", "smote", "under-sampling"])
def test_members_that_resample_know_their_training_rows(kind, resampling):
    assert look([resampling[kind]], *TRAIN).has_training_rows
    assert not look([resampling[kind]], *NEW).has_training_rows


@pytest.mark.parametrize("kind", RESAMPLING)
def test_ensembles_that_resample_are_pruned_shrunk_and_exported(kind, resampling):
    model = resampling[kind]
    X = NEW[0]
    whole = fv.RankPruningClassifier(100).prune(*NEW, model)
    assert_allclose(whole.predict_proba(X), model.predict_proba(X), atol=1e-6)
    pruner = fv.RankPruningClassifier(2, estimator=RESAMPLING[kind], random_state=0).fit(*TRAIN)
    exported = pruner.to_sklearn()
    assert_allclose(exported.predict_proba(X), pruner.predict_proba(X), atol=1e-6)
    assert not hasattr(exported, "pipelines_")  # which would hold every tree
    assert fv.shrink(model, *TRAIN, max_members=2).n_members_ <= 2


def test_a_balanced_forest_judges_a_tree_on_no_row_that_it_drew(resampling):
    model = resampling["bootstrapped balanced forest"]
    drawn = [np.isin(np.arange(1200), sampler.sample_indices_) for sampler in model.samplers_]
    assert_array_equal(look(model, *TRAIN).in_bag, drawn)


def test_shuffled_training_rows_are_good_enough_to_learn_from(forest, split):
    assert fv.shrink(forest, split.X[::-1], split.y[::-1], max_nodes=200).score(split.X_new, split.y_new) > 0.5


@pytest.mark.parametrize(
    "model",
    [
        FOREST,
        RandomForestClassifier(24, max_depth=2),
        RandomForestClassifier(24, max_depth=5),
        RandomForestClassifier(24, max_samples=0.2),
        RandomForestClassifier(3),
        AdaBoostClassifier(n_estimators=10),
        *(RESAMPLING[kind] for kind in ("balanced forest", "balanced bagging", "under-sampling")),
    ],
    ids=lambda model: " ".join(repr(model).split())[:60],
)
def test_training_rows_never_pass_as_checked(model):
    model = clone(model)
    model.set_params(**{name: 0 for name in model.get_params() if name.endswith("random_state")}).fit(*TRAIN)
    shuffled = np.random.default_rng(0).permutation(1200)
    for n_rows in (1200, 600, 300, 100, 30):
        found = look(model, *(part[shuffled[:n_rows]] for part in TRAIN))
        assert found.has_training_rows or not found.checked


def test_rows_behind_a_target_encoder_are_not_checked(split):
    model = make_pipeline(TargetEncoder(), clone(FOREST)).fit(split.X.round(), split.y)
    assert not look(model, split.X_new.round(), split.y_new).checked


def test_a_pruner_says_whether_its_rows_could_be_checked(forest, split):
    assert prune(forest, split.X_new, split.y_new).rows_checked_
    assert not prune([forest, GaussianNB().fit(split.X, split.y)], split.X_new, split.y_new).rows_checked_
    assert fv.RankPruningClassifier(2, estimator=AdaBoostClassifier(n_estimators=3)).fit(*TRAIN).rows_checked_


@pytest.mark.parametrize("form", [np.float32, np.asfortranarray, sparse.csr_array, pd.DataFrame, np.ndarray.tolist])
def test_repeats_are_found_in_any_form(form, split):
    assert are_duplicates(form(split.X[:50]), split.X)
    assert are_duplicates(form(split.X_new), split.X) is False


def test_repeats_are_found_with_the_columns_in_another_order(make_frame, split):
    X = make_frame(split.X, colour=["red", "blue"] * 200)
    assert are_duplicates(X[list(X.columns)[::-1]], X)


def test_coarse_rows_may_repeat_as_often_as_among_themselves():
    X = np.random.default_rng(0).integers(2, size=(800, 9))
    assert are_duplicates(X[400:], X[:400]) is False
