"""FusionClassifier, and pruners under every rule."""

import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.rules.base import RULES

BUILT_IN = [name for name, kind in RULES.items() if kind.__name__ in fv.rules.__all__]
MEMBERS = [("linear", LogisticRegression()), ("bayes", GaussianNB()), ("tree", DecisionTreeClassifier(random_state=0))]
ROW = np.zeros((1, 2))


class Fixed(ClassifierMixin, BaseEstimator):
    """Already fitted, and always says the same."""

    def __init__(self, says):
        self.says = says
        self.classes_ = np.array(list(says))

    def fit(self, X, y):
        raise AssertionError("A fitted member was fitted again.")

    def predict_proba(self, X):
        return np.tile(list(self.says.values()), (len(X), 1))


@pytest.fixture(scope="module")
def fitted(split):
    return [(name, clone(model).fit(split.X, split.y)) for name, model in MEMBERS]


@pytest.mark.parametrize("second", [{"cow": 0.6, "dog": 0.4}, {"dog": 0.4, "cow": 0.6}])
def test_members_that_know_other_classes_are_fused_with_no_data(second):
    fusion = fv.FusionClassifier([Fixed({"cat": 0.2, "dog": 0.8}), Fixed(second)])
    assert fusion.classes_.tolist() == ["cat", "cow", "dog"]
    assert_allclose(fusion.predict_proba(ROW), [[0.1, 0.3, 0.6]])
    assert fusion.fit(ROW, ["cat"]).predict(ROW) == ["dog"]


def test_voting_is_hard_only_on_request():
    members = [Fixed({0: 1 - p, 1: p}) for p in (0.45, 0.45, 0.9)]
    assert fv.FusionClassifier(members).predict(ROW) == 1
    assert fv.FusionClassifier(members, "majority").predict(ROW) == 0


def test_frozen_members_survive_a_grid_search(fitted, split):
    fusion = fv.FusionClassifier([(name, FrozenEstimator(model)) for name, model in fitted])
    search = GridSearchCV(fusion, {"rule": ["median", "naive_bayes"]}, cv=2, error_score="raise")
    assert search.fit(split.X_new, split.y_new).best_estimator_.estimators_ == [model for _, model in fitted]


def test_a_search_reaches_members_and_rules_inside_a_pipeline(split):
    pipeline = make_pipeline(StandardScaler(), fv.FusionClassifier(MEMBERS, fv.rules.PowerMean()))
    grid = {"fusionclassifier__tree__max_depth": [2], "fusionclassifier__rule__a": [2, 3]}
    best = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(split.X, split.y).best_estimator_[-1]
    assert best.estimators_[2].get_depth() == 2
    assert best.rule_.a in (2, 3)
    assert MEMBERS[2][1].max_depth is None


def test_margins_are_scaled_before_they_meet_probabilities(fitted, split):
    models = [LinearSVC().fit(split.X, split.y), fitted[0][1], fitted[1][1]]
    profile = fv.FusionClassifier(models).decision_profile(split.X_new)
    assert_allclose(profile.proba.sum(axis=2), 1)
    assert profile.proba.min() >= 0
    assert_array_equal(profile.votes, [model.predict(split.X_new) for model in models])


def test_it_agrees_with_scikit_learns_voting(split):
    weights = [1, 2, 4]
    rows = (split.X, np.array(["a", "b", "c"])[split.y], 1 + split.y)
    for voting, kind in (("soft", fv.rules.Mean), ("hard", fv.rules.Majority)):
        theirs = VotingClassifier(MEMBERS, voting=voting, weights=weights).fit(*rows[:2], sample_weight=rows[2])
        ours = fv.FusionClassifier(MEMBERS, kind(weights)).fit(*rows)
        assert_array_equal(ours.predict(split.X_new), theirs.predict(split.X_new))


def test_a_trained_rule_learns_from_out_of_fold_outputs(split):
    cv = KFold(3, shuffle=True, random_state=0)
    outputs = [cross_val_predict(model, split.X, split.y, cv=cv, method="predict_proba") for _, model in MEMBERS]
    fusion = fv.FusionClassifier(MEMBERS, "weighted_majority", cv=cv).fit(split.X, split.y)
    assert_allclose(fusion.rule_.weights_, fv.rules.WeightedMajority().fit(outputs, split.y).weights_)


def test_a_trained_rule_refuses_rows_that_members_have_seen(forest, fitted, split):
    with pytest.raises(ValueError, match="rows"):
        fv.FusionClassifier([fitted[0], fitted[2]], "naive_bayes").fit(split.X, split.y)
    with pytest.raises(ValueError, match="rows"):
        fv.FusionClassifier([fitted[0], ("forest", forest)], "naive_bayes").fit(split.X, split.y)


@pytest.mark.parametrize("rule", BUILT_IN)
def test_every_rule_fuses(rule, split):
    fusion = pickle.loads(pickle.dumps(fv.FusionClassifier(MEMBERS, rule, cv=2).fit(split.X, split.y)))
    assert_array_equal(fusion.predict(split.X_new), fusion.predict_proba(split.X_new).argmax(axis=1))
    assert fusion.score(split.X_new, split.y_new) > 0.5


@pytest.mark.parametrize("rule", BUILT_IN)
def test_pruners_take_every_rule(rule, forest, split):
    pruned = fv.RankPruningClassifier(5, rule=rule).prune(split.X_new, split.y_new, forest)
    grown = fv.RandomPruningClassifier(5, estimator=RandomForestClassifier(8), rule=rule, random_state=0)
    assert pruned.rule_.name == rule
    assert pruned.score(split.X, split.y) > 0.45
    assert grown.fit(split.X, split.y).score(split.X_new, split.y_new) > 0.4


@pytest.mark.parametrize("rule", ["stacking", "behavior_knowledge_space"])
def test_some_rules_refuse_out_of_bag_outputs(rule, forest, split):
    with pytest.raises(ValueError, match="out-of-bag"):
        fv.RankPruningClassifier(5, rule=rule).prune(split.X, split.y, forest)


def test_one_row_starts_no_thread_and_equals_its_batch(split, monkeypatch):
    fusion = fv.FusionClassifier(MEMBERS, "median", n_jobs=-1).fit(split.X, split.y)
    batch = fusion.predict_proba(split.X_new)
    monkeypatch.delattr(threading.Thread, "start")
    assert_allclose(fusion.predict_proba(split.X_new[7:8]), batch[7:8])


def test_the_seed_decides_and_the_threads_do_not(split):
    members = [DecisionTreeClassifier(max_features=1)] * 3
    first, second = (fv.FusionClassifier(members, "log_pool", 2, n, 0).fit(split.X, split.y) for n in (1, 2))
    assert_array_equal(first.predict_proba(split.X_new), second.predict_proba(split.X_new))
    assert len({tree.random_state for tree in first.estimators_}) == 3


def test_frames_reach_fitted_members_with_no_warning(make_frame, split):
    frame = make_frame(split.X)
    member = GaussianNB().fit(frame, split.y)
    for fusion in (fv.FusionClassifier([member]), fv.FusionClassifier([member]).fit()):
        assert_allclose(fusion.predict_proba(frame), member.predict_proba(frame))
        with pytest.raises(ValueError, match="feature names"):
            fusion.predict(frame[list(frame.columns)[::-1]])


def test_a_list_of_trees_reads_rows_as_each_tree_does(split):
    X = np.where(split.X > 2, np.nan, split.X)
    trees = [DecisionTreeClassifier(max_depth=4, random_state=0).fit(X[i::3], split.y[i::3]) for i in range(3)]
    fusion = fv.FusionClassifier(trees)
    for rows in (X, X.tolist(), csr_array(split.X)):
        assert_allclose(fusion.predict_proba(rows), np.mean([tree.predict_proba(rows) for tree in trees], axis=0))
    narrow = DecisionTreeClassifier().fit(X[:, :3], split.y)
    for members in (trees, [narrow, *trees]):
        with pytest.raises(ValueError, match="expecting 8 features"):
            fv.FusionClassifier(members).predict(X[:, :3])


def test_what_needs_data_says_so(fitted, split):
    for fusion in (fv.FusionClassifier(MEMBERS), fv.FusionClassifier(fitted, "naive_bayes")):
        with pytest.raises(NotFittedError, match="fit"):
            fusion.predict(split.X)


@pytest.mark.parametrize(
    ("fusion", "cause"),
    [
        (fv.FusionClassifier([]), "no members"),
        (fv.FusionClassifier([LinearRegression()]), "regressor"),
        (fv.FusionClassifier(MEMBERS, "poll"), "Unknown rule"),
        (fv.FusionClassifier(MEMBERS, "stacking", cv=1), "cv"),
        (fv.FusionClassifier(MEMBERS, fv.rules.Mean([1, 2])), "3 members"),
        (fv.FusionClassifier(MEMBERS, fv.rules.TrimmedMean(0.5)), "trim everything"),
        (fv.FusionClassifier([KNeighborsClassifier()]), "KNeighborsClassifier takes no sample_weight"),
    ],
)
def test_fit_reports_bad_input(fusion, cause, split):
    with pytest.raises(ValueError, match=cause):
        fusion.fit(split.X, split.y, np.ones(len(split.y)))


def test_a_rule_that_learns_without_truth_takes_row_weights(split):
    models = [clone(model).fit(split.X, split.y) for _, model in MEMBERS]
    kept = np.arange(400) < 100
    weighted = fv.FusionClassifier(models, "dawid_skene").fit(split.X_new, sample_weight=kept)
    subset = fv.FusionClassifier(models, "dawid_skene").fit(split.X_new[kept])
    assert_allclose(weighted.predict_proba(split.X), subset.predict_proba(split.X), atol=1e-6)


def test_a_member_votes_by_its_own_threshold(split):
    member = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    fusion = fv.FusionClassifier([member], "majority").fit(split.X, split.y == 0)
    assert_array_equal(fusion.predict(split.X_new), clone(member).fit(split.X, split.y == 0).predict(split.X_new))
