"""Pruning fitted models: every kind of ensemble, label and table."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv

ANIMALS = np.array(["cat", "cow", "dog"])
TREE = DecisionTreeClassifier(max_depth=4, random_state=0)
FOREST = RandomForestClassifier(12, min_samples_leaf=3, random_state=0)
MIXED = [("tree", TREE), ("bayes", GaussianNB()), ("linear", LogisticRegression())]
ENSEMBLES = {
    "random forest": FOREST,
    "extra trees": ExtraTreesClassifier(12, min_samples_leaf=3, random_state=0),
    "bagging": BaggingClassifier(TREE, 8, random_state=0),
    "bagging half the features": BaggingClassifier(TREE, 8, max_features=0.5, random_state=0),
    "bagging repeated features": BaggingClassifier(TREE, 8, bootstrap_features=True, random_state=0),
    "bagging that misses classes": BaggingClassifier(KNeighborsClassifier(2), 8, max_samples=4, random_state=0),
    "bagging of votes": BaggingClassifier(RidgeClassifier(), 7, max_features=0.5, random_state=0),
    "adaboost": AdaBoostClassifier(n_estimators=12, random_state=0),
    "soft voting": VotingClassifier(MIXED, voting="soft", weights=[1, 2, 4]),
    "hard voting": VotingClassifier(MIXED, weights=[2, 3, 4]),
    "voting with a dropped member": VotingClassifier([("gone", "drop"), *MIXED], voting="soft", weights=[9, 1, 2, 4]),
    "pipeline": make_pipeline(StandardScaler(), FOREST),
    "nested pipeline": make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), FOREST)),
}


@pytest.fixture(scope="module", params=ENSEMBLES)
def ensemble(request, split):
    return clone(ENSEMBLES[request.param]).fit(split.X, ANIMALS[split.y])


def keep(n_members, model, X, y, **arguments):
    pruner = fv.RankPruningClassifier(n_members)
    pruner.prune(X, y, model, **arguments)
    return pruner


def assert_same_answers(found, expected, X):
    """Exact ties aside, which each model breaks in its own way."""
    clear = slice(None)
    if hasattr(expected, "predict_proba") and hasattr(found, "predict_proba"):
        proba = expected.predict_proba(X)
        assert_allclose(found.predict_proba(X), proba, atol=1e-6)
        clear = np.diff(np.sort(proba)[:, -2:]).ravel() > 1e-6
    assert_array_equal(found.predict(X)[clear], expected.predict(X)[clear])


def assert_keeping_all_changes_nothing(model, X, y):
    pruner = keep(1000, model, X, y)
    assert_same_answers(pruner, model, X)
    assert_same_answers(pruner.to_sklearn(), model, X)


def test_keeping_every_member_reproduces_the_ensemble(ensemble, split):
    assert_keeping_all_changes_nothing(ensemble, split.X_new, ANIMALS[split.y_new])


def test_the_export_is_the_same_kind_of_model_and_the_original_is_untouched(ensemble, split):
    before = pickle.loads(pickle.dumps(ensemble))
    pruner = keep(2, ensemble, split.X_new, ANIMALS[split.y_new])
    exported = pruner.to_sklearn()
    assert len(pruner.estimators_) == len(pruner.weights_) == len(pruner.indices_) == 2
    assert type(exported) is type(ensemble)
    assert b"fewvote" not in pickle.dumps(exported)
    assert_same_answers(pruner, exported, split.X_new)
    assert_same_answers(ensemble, before, split.X_new)
    assert repr(ensemble) == repr(before)


def test_a_pruner_survives_pickling_and_predicts_its_arg_max(ensemble, split):
    pruner = keep(2, ensemble, split.X_new, ANIMALS[split.y_new])
    proba = pickle.loads(pickle.dumps(pruner)).predict_proba(split.X)
    assert_allclose(proba.sum(axis=1), 1, atol=1e-6)
    assert_array_equal(pruner.predict(split.X), ANIMALS[proba.argmax(axis=1)])


@pytest.mark.parametrize(
    "labels", [np.array([1, 2, 5], np.int16), np.array([-1.0, 0.0, 7.0]), ANIMALS, ANIMALS.astype(object)]
)
def test_labels_do_not_change_the_choice(labels, split):
    def prune(names):
        return keep(4, clone(FOREST).fit(split.X, names[split.y]), split.X_new, names[split.y_new])

    coded = prune(np.arange(3))
    named = prune(labels)
    assert_array_equal(named.indices_, coded.indices_)
    assert_array_equal(named.predict(split.X), labels[coded.predict(split.X)])
    assert named.predict(split.X).dtype == labels.dtype


@pytest.mark.parametrize("labels", [np.array([1, 2, 5]), ANIMALS])
def test_bare_trees_need_their_classes(labels, split):
    model = clone(FOREST).fit(split.X, labels[split.y])
    y = labels[split.y_new]
    with pytest.raises(ValueError, match="classes="):
        keep(4, model.estimators_, split.X_new, y)
    told = keep(4, model.estimators_, split.X_new, y, classes=labels)
    assert_same_answers(told, keep(4, model, split.X_new, y), split.X)


def test_pruning_rows_may_lack_a_class(forest, split):
    rows = split.y_new != 1
    pruner = keep(30, forest, split.X_new[rows], split.y_new[rows])
    assert_same_answers(pruner, forest, split.X_new)


def test_members_may_know_different_classes(split):
    members = [GaussianNB().fit(split.X[split.y != k], ANIMALS[split.y[split.y != k]]) for k in range(3)]
    aligned = [np.insert(member.predict_proba(split.X), k, 0, axis=1) for k, member in enumerate(members)]
    pruner = keep(3, members, split.X_new, ANIMALS[split.y_new])
    assert_allclose(pruner.predict_proba(split.X), np.mean(aligned, axis=0), atol=1e-6)


@pytest.mark.parametrize("metric", ["individual_error", "individual_neg_auc", "error_ambiguity"])
def test_scores_are_those_of_the_members_outputs(metric, forest, split):
    weight = np.random.default_rng(0).integers(4, size=400)
    proba = np.array([tree.predict_proba(split.X_new) for tree in forest.estimators_])
    pruner = fv.RankPruningClassifier(3, metric)
    pruner.prune(split.X_new, split.y_new, forest, sample_weight=weight)
    assert_allclose(pruner.scores_, getattr(fv, metric).scores(proba, split.y_new, sample_weight=weight), 1e-6)
    assert_allclose(pruner.predict_proba(split.X_new), proba[pruner.indices_].mean(axis=0), atol=1e-6)


def test_a_kept_member_keeps_its_weight_in_the_parent(split):
    model = clone(ENSEMBLES["soft voting"]).fit(split.X, split.y)
    pruner = keep(2, model, split.X_new, split.y_new)
    weights = np.array([1, 2, 4])[pruner.indices_]
    proba = [model.estimators_[i].predict_proba(split.X) for i in pruner.indices_]
    assert_allclose(pruner.weights_ / np.sum(pruner.weights_), weights / weights.sum())
    assert_allclose(pruner.predict_proba(split.X), np.average(proba, axis=0, weights=weights), atol=1e-6)


def test_adaboost_that_stopped_after_one_round():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X[:, 0] > 0
    model = AdaBoostClassifier(n_estimators=10, random_state=0).fit(X[:100], y[:100])
    assert len(model.estimators_) == 1
    assert_keeping_all_changes_nothing(model, X[100:], y[100:])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_stacking_refits_its_final_estimator_on_the_pruning_rows(n_classes, split):
    y = ANIMALS[split.y % n_classes]
    y_new = ANIMALS[split.y_new % n_classes]
    model = StackingClassifier(MIXED, cv=2).fit(split.X, y)
    before = model.predict_proba(split.X)
    pruner = keep(2, model, split.X_new, y_new)
    exported = pruner.to_sklearn()
    final = LogisticRegression().fit(exported.transform(split.X_new), y_new)
    assert len(exported.estimators_) == 2
    assert_allclose(pruner.predict_proba(split.X), final.predict_proba(exported.transform(split.X)), atol=1e-3)
    assert_same_answers(pruner, exported, split.X)
    assert_array_equal(model.predict_proba(split.X), before)


def test_gradient_boosting_is_a_member_but_not_a_pool(forest, split):
    boosted = GradientBoostingClassifier(n_estimators=3, random_state=0).fit(split.X, split.y)
    with pytest.raises((TypeError, ValueError), match=r"(?i)gradient ?boosting"):
        keep(2, boosted, split.X_new, split.y_new)
    mean = (boosted.predict_proba(split.X) + forest.predict_proba(split.X)) / 2
    assert_allclose(keep(2, [boosted, forest], split.X_new, split.y_new).predict_proba(split.X), mean, atol=1e-6)


def test_soft_votes_decide_unless_hard_ones_are_asked_for():
    X = np.zeros((20, 1))
    y = np.arange(20)
    trees = [DecisionTreeClassifier().fit(X, (y < ones).astype(int)) for ones in (9, 9, 18)]
    soft = keep(3, trees, X, y % 2, rows="held_out")
    assert_allclose(soft.predict_proba(X[:1]), [[0.4, 0.6]], atol=1e-6)
    assert list(soft.predict(X[:1])) == [1]
    hard = fv.RankPruningClassifier(3, rule="majority")
    hard.prune(X, y % 2, trees, rows="held_out")
    assert list(hard.predict(X[:1])) == [0]


def test_a_series_is_read_by_position_not_by_index(split):
    X = pd.DataFrame(split.X).add_prefix("x")
    y = pd.Series(ANIMALS[split.y])
    model = clone(FOREST).fit(X[:300], y[:300])
    expected = keep(3, model, X[300:], y[300:].to_numpy())
    assert_array_equal(keep(3, model, X[300:], y[300:]).scores_, expected.scores_)


@pytest.mark.parametrize("kind", ["random forest", "bagging half the features", "adaboost", "soft voting"])
def test_frames_work_and_reordered_columns_are_never_misread(kind, make_frame, split):
    model = clone(ENSEMBLES[kind]).fit(make_frame(split.X), split.y)
    X = make_frame(split.X_new)
    assert_keeping_all_changes_nothing(model, X, split.y_new)
    pruner = keep(2, model, X, split.y_new)
    assert list(pruner.feature_names_in_) == list(X.columns)
    reversed_columns = X[list(X.columns)[::-1]]
    with pytest.raises(ValueError, match="order"):
        pruner.predict(reversed_columns)
    with pytest.raises(ValueError, match="order"):
        keep(2, model, reversed_columns, split.y_new)
    with pytest.raises(ValueError, match="x7"):
        pruner.predict(X[list(X.columns)[:-1]])


def by_name(model, *numbers):
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), list(numbers)))
    return make_pipeline(columns, clone(model))


@pytest.fixture
def coloured(make_frame, split):
    """The training and the new rows as frames with a column of text."""
    return [make_frame(X, colour=np.where(X[:, 0] > 0, "red", "blue")) for X in (split.X, split.X_new)]


def test_members_that_pick_columns_by_name_get_the_frame(coloured, split):
    X, X_new = coloured
    members = [by_name(TREE, "x1", "x2"), by_name(GaussianNB(), "x5"), by_name(LogisticRegression(), "x3")]
    voting = VotingClassifier(list(zip("abc", members, strict=True)), voting="soft").fit(X, split.y)
    assert_keeping_all_changes_nothing(voting, X_new, split.y_new)
    listed = keep(3, voting.estimators_, X_new, split.y_new)
    assert_same_answers(listed, voting, X_new)
    assert_same_answers(listed.to_sklearn(), voting, X_new)


def test_a_pipeline_keeps_its_preprocessing(coloured, split):
    X, X_new = coloured
    model = by_name(FOREST, "x1", "x2", "x3").fit(X, split.y)
    assert_keeping_all_changes_nothing(model, X_new, split.y_new)
    exported = keep(3, model, X_new, split.y_new).to_sklearn()
    assert isinstance(exported, Pipeline)
    assert (len(exported[-1].estimators_), len(model[-1].estimators_)) == (3, 12)


@pytest.mark.parametrize("kind", ["random forest", "extra trees", "bagging repeated features"])
def test_missing_values_follow_the_trees(kind, split):
    holes = np.random.default_rng(0).random((2, *split.X.shape)) < 0.1
    X, X_new = np.where(holes, np.nan, [split.X, split.X_new])
    model = clone(ENSEMBLES[kind]).fit(X, split.y)
    assert_keeping_all_changes_nothing(model, X_new, split.y_new)


@pytest.mark.parametrize("kind", ["random forest", "bagging half the features", "adaboost"])
@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_rows(kind, container, split):
    X = split.X.clip(0)
    X_new = split.X_new.clip(0)
    model = clone(ENSEMBLES[kind]).fit(container(X), split.y)
    assert_keeping_all_changes_nothing(model, container(X_new), split.y_new)
    dense = keep(3, model, X_new, split.y_new)
    assert_allclose(keep(3, model, container(X_new), split.y_new).scores_, dense.scores_)


def test_values_at_a_threshold_go_the_way_the_tree_sends_them(forest, split):
    roots = np.array([tree.tree_.threshold[0] for tree in forest.estimators_])
    edges = np.concatenate([roots, np.nextafter(roots, 9), np.nextafter(roots.astype(np.float32), 9)])
    assert_same_answers(keep(30, forest, split.X_new, split.y_new), forest, np.tile(edges[:, None], 8))


needs_categorical_splits = pytest.mark.skipif(
    "categorical_features" not in FOREST.get_params(), reason="needs scikit-learn 1.10"
)


@pytest.fixture
def categorical():
    """Rows whose label depends on a first column of categories in no order."""
    rng = np.random.default_rng(0)
    codes = rng.integers(12, size=600)
    return np.column_stack([codes * 10 + 5, rng.normal(size=600)]), (codes % 3 == 0) ^ (rng.random(600) < 0.1)


@needs_categorical_splits
@pytest.mark.parametrize("kind", ["random forest", "extra trees"])
def test_forests_with_categorical_splits_are_refused_by_name(kind, categorical):
    X, y = categorical
    model = clone(ENSEMBLES[kind]).set_params(categorical_features=[0]).fit(X[:300], y[:300])
    with pytest.raises(ValueError, match="categorical_features"):
        keep(3, model, X[300:], y[300:])


@needs_categorical_splits
@pytest.mark.parametrize("ensemble_class", [BaggingClassifier, AdaBoostClassifier])
def test_members_with_their_own_categorical_splits_are_followed(ensemble_class, categorical):
    X, y = categorical
    tree = clone(TREE).set_params(categorical_features=[0])
    model = ensemble_class(tree, n_estimators=5, random_state=0).fit(X[:300], y[:300])
    assert_keeping_all_changes_nothing(model, X[300:], y[300:])


def test_an_exported_forest_is_plain_and_has_nothing_stale(forest, split):
    pruner = keep(3, forest, split.X, split.y)
    exported = pruner.to_sklearn()
    assert type(exported) is RandomForestClassifier
    assert exported.n_estimators == len(exported.estimators_) == 3
    assert not {"oob_score_", "oob_decision_function_"} & set(vars(exported))
    assert forest.n_estimators == len(forest.estimators_) == 30
    assert forest.oob_decision_function_.shape == (400, 3)
    assert_same_answers(pruner, exported, split.X_new)


def test_hard_votes_are_not_lost_in_an_export(split):
    y = split.y % 2
    y_new = split.y_new % 2
    pruner = fv.RankPruningClassifier(3, rule="majority")
    pruner.prune(split.X_new, y_new, clone(FOREST).fit(split.X, y))
    assert_array_equal(pruner.to_sklearn().predict(split.X_new), pruner.predict(split.X_new))


def test_a_rule_that_scikit_learn_cannot_express_is_refused_by_name(forest, split):
    class Homemade(fv.rules.Mean):
        def predict_proba(self, profile):
            return super().predict_proba(profile)[:, ::-1]

    pruner = fv.RankPruningClassifier(3, rule=Homemade())
    pruner.prune(split.X_new, split.y_new, forest)
    with pytest.raises(ValueError, match="Homemade"):
        pruner.to_sklearn()


class Counting(GaussianNB):
    """A member that counts its predictions and copies."""

    calls = copies = 0

    def predict_proba(self, X):
        self.calls += 1
        return super().predict_proba(X)

    def __getstate__(self):
        self.copies += 1
        return super().__getstate__()


def test_dropped_members_are_not_copied_called_or_stored(split):
    members = [Counting().fit(split.X[i::20], split.y[i::20]) for i in range(20)]
    pruner = keep(3, members, split.X_new, split.y_new)
    dropped = [member for i, member in enumerate(members) if i not in pruner.indices_]
    for member in [*members, *pruner.estimators_]:
        member.calls = 0
    pruner.predict(split.X)
    assert [member.calls for member in pruner.estimators_] == [1, 1, 1]
    for model in (pruner, pruner.to_sklearn()):
        stored = pickle.dumps(model)
        assert sum(member.theta_.tobytes() in stored for member in members) == 3
        assert len(stored) < split.X_new.nbytes / 4
    assert {(member.calls, member.copies) for member in dropped} == {(0, 0)}


def test_a_pruned_forest_stores_only_its_share(forest, split):
    pruner = keep(3, forest, split.X, split.y)
    for model in (pruner, pruner.to_sklearn()):
        assert len(pickle.dumps(model)) < len(pickle.dumps(forest)) / 6


class Fixed(fv.PruningClassifier):
    """A user's pruner that notes what its hook was given and returns a set answer."""

    def __init__(self, indices=(4, 1), weights=(0.75, 0.25)):
        super().__init__()
        self.indices = indices
        self.weights = weights

    def prune_(self, proba, target, data=None):
        self.given_ = proba, target, data
        return self.indices, self.weights


def test_a_hook_gets_arrays_and_its_weights_are_used(split):
    model = clone(FOREST).fit(split.X, ANIMALS[split.y])
    trees = np.array([tree.predict_proba(split.X_new) for tree in model.estimators_])
    pruner = Fixed()
    pruner.prune(split.X_new, ANIMALS[split.y_new], model)
    proba, target, data = pruner.given_
    assert isinstance(proba, np.ndarray)
    assert_allclose(proba, trees, atol=1e-6)
    assert_array_equal(target, split.y_new)
    assert_allclose(data, split.X_new, rtol=1e-6)
    assert_allclose(pruner.predict_proba(split.X_new), 0.75 * trees[4] + 0.25 * trees[1], atol=1e-6)


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_unequal_weights_are_not_lost_in_an_export(kind, split):
    pruner = Fixed([2, 0], [0.9, 0.1])
    pruner.prune(split.X_new, split.y_new, clone(ENSEMBLES[kind]).fit(split.X, split.y))
    assert_same_answers(pruner, pruner.to_sklearn(), split.X_new)


def test_a_hook_may_edit_its_members_without_touching_the_originals(forest, split):
    class Overwriting(fv.PruningClassifier):
        def prune_(self, proba, target, data=None):
            for tree in self.estimators_:
                tree.tree_.value[:] = [0, 0, 1]
            return [0, 1], [0.5, 0.5]

    before = forest.predict_proba(split.X)
    pruner = Overwriting()
    pruner.prune(split.X_new, split.y_new, forest)
    assert set(pruner.predict(split.X)) == set(pruner.to_sklearn().predict(split.X)) == {2}
    assert_array_equal(forest.predict_proba(split.X), before)


def test_a_subclass_of_a_built_in_pruner_may_call_its_hook(forest, split):
    class WorstOfTheBest(fv.RankPruningClassifier):
        def prune_(self, proba, target, data=None):
            indices, _ = super().prune_(proba[:, ::2], target[::2])
            return indices[-1:], [1]

    pruner = WorstOfTheBest(3)
    pruner.prune(split.X_new, split.y_new, forest)
    assert list(pruner.indices_) == [keep(3, forest, split.X_new[::2], split.y_new[::2]).indices_[-1]]


def test_a_hook_is_not_silently_denied_the_weights(forest, split):
    with pytest.raises(ValueError, match="sample_weight"):
        Fixed().prune(split.X_new, split.y_new, forest, sample_weight=np.arange(400))


@pytest.mark.parametrize(
    ("indices", "weights"),
    [([30], [1]), ([-1], [1]), ([0.5], [1]), ([], []), ([0, 1], [1]), ([0], [np.nan]), ([0, 1], [0, 0])],
)
def test_a_bad_answer_from_a_hook_is_refused(indices, weights, forest, split):
    with pytest.raises(ValueError, match="prune_"):
        Fixed(indices, weights).prune(split.X_new, split.y_new, forest)


def test_fit_trains_a_copy_of_the_estimator(split):
    pruner = fv.RankPruningClassifier(4, estimator=FOREST).fit(split.X, split.y)
    assert not hasattr(FOREST, "estimators_")
    assert len(pruner.scores_) == 12
    assert pruner.score(split.X_new, split.y_new) > 0.55


def test_a_frozen_forest_is_searched_over_without_a_refit(forest, split):
    pruner = fv.RankPruningClassifier(estimator=FrozenEstimator(forest))
    search = GridSearchCV(pruner, {"n_estimators": [1, 15]}, cv=2, error_score="raise")
    search.fit(split.X_new, split.y_new)
    assert_same_answers(search.best_estimator_, keep(15, forest, split.X_new, split.y_new), split.X)


def test_an_unknown_label_is_named(forest, split):
    with pytest.raises(ValueError, match="77"):
        keep(3, forest, split.X_new, np.where(split.y_new == 2, 77, split.y_new))


def test_sizes_that_differ_are_both_named(forest, split):
    with pytest.raises(ValueError, match=r"400.*399|399.*400"):
        keep(3, forest, split.X_new, split.y_new[1:])
    with pytest.raises(ValueError, match=r"7.*8|8.*7"):
        keep(3, forest, split.X_new[:, 1:], split.y_new)
    with pytest.raises(ValueError, match=r"7.*8|8.*7"):
        keep(3, forest, split.X_new, split.y_new).predict(split.X[:, 1:])


@pytest.mark.parametrize(
    ("make_pool", "cause"),
    [
        (lambda X, y: FOREST, "fitted"),
        (lambda X, y: [DummyClassifier().fit(X, y), TREE], "fitted"),
        (lambda X, y: [], "empty|no member|at least one"),
        (lambda X, y: ["forest.pkl"], "str"),
        (lambda X, y: GaussianNB().fit(X, y), "GaussianNB"),
        (lambda X, y: RandomForestRegressor(2, random_state=0).fit(X, y), "RandomForestRegressor"),
        (lambda X, y: clone(FOREST).fit(X, np.column_stack([y, y])), "output"),
    ],
)
def test_what_is_no_pool_is_refused(make_pool, cause, split):
    pool = make_pool(split.X, split.y)
    with pytest.raises((TypeError, ValueError), match=cause):
        keep(3, pool, split.X_new, split.y_new)


def test_stacking_that_also_reads_the_features_is_refused_by_name():
    X = np.random.default_rng(0).random((120, 3))
    y = np.arange(120) % 2
    members = [(f"c{c}", LogisticRegression(tol=c)) for c in (1e-2, 1e-3)]
    stack = StackingClassifier(members, passthrough=True).fit(X[:60], y[:60])
    with pytest.raises(ValueError, match="passthrough"):
        fv.RankPruningClassifier(1).prune(X[60:], y[60:], stack)
    assert len(fv.RankPruningClassifier(1, rule="stacking").prune(X[60:], y[60:], stack).estimators_) == 1
