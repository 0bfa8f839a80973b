"""`shrink` with whole members."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.ensemble import (
    AdaBoostClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.ensemble.pruning.methods import methods


@pytest.fixture
def shrink(forest, split):
    def run(measured=True, **options):
        validation = (split.X_new, split.y_new) if measured else None
        return fv.shrink(
            forest, split.X, split.y, **{"validation": validation, "method": "individual_contribution"} | options
        )

    return run


@pytest.mark.parametrize("method", [*methods(), fv.individual_error], ids=str)
def test_keeps_what_the_pruner_keeps(method, shrink, forest, split):
    pruner = fv.create_pruner(str(method), n_estimators=4, random_state=0).prune(split.X, split.y, forest)
    small = shrink(False, method=method, max_members=4)
    assert_allclose(small.predict_proba(split.X_new), pruner.predict_proba(split.X_new), atol=1e-6)


def test_report_measures_on_the_validation_rows(shrink, forest, split):
    small = shrink(max_members=4)
    report = json.loads(json.dumps(small.report_.to_dict(), allow_nan=False))
    before = report["before"]
    after = report["after"]
    assert (before["members"], after["members"]) == (30, 4)
    assert before["nodes"] == sum(tree.tree_.node_count for tree in forest)
    assert before["quality"]["accuracy"] == pytest.approx(forest.score(split.X_new, split.y_new))
    low, high = after["quality"]["accuracy_interval"]
    assert low < after["quality"]["accuracy"] == pytest.approx(small.score(split.X_new, split.y_new))
    assert after["quality"]["accuracy"] < high
    assert 0.4 < report["random_accuracy"] < 0.9


def test_no_validation_rows_no_accuracy(shrink):
    report = shrink(False).report_
    assert report.after.quality is None
    assert "accuracy was not measured" in repr(report)


@pytest.mark.parametrize(("unit", "limit"), [("nodes", 700), ("bytes", 3000)])
def test_limits_are_met_and_used(shrink, unit, limit):
    small = shrink(False, **{f"max_{unit}": limit})
    larger = shrink(False, max_members=small.n_members_ + 1)
    assert getattr(small, f"n_{unit}_") <= limit < getattr(larger, f"n_{unit}_")


def test_max_drop_finds_a_smaller_model_within_it(shrink, forest, split):
    small = shrink(max_drop=0.05)
    new = (split.X_new, split.y_new)
    assert small.n_members_ < 30
    assert small.score(*new) >= forest.score(*new) - 0.05


@pytest.mark.parametrize("limit", [2, 30])
def test_unreachable_drop_gives_the_most_that_the_limit_allows(shrink, limit):
    small = shrink(scoring="neg_log_loss", max_drop=0, max_members=limit)
    assert small.n_members_ == limit
    assert small.report_.notes[0].startswith("Nothing")


def test_noise_is_reported_near_chance():
    scores = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.normal(size=(200, 5))
        y = random.integers(2, size=200)
        model = RandomForestClassifier(15, random_state=seed).fit(X[:100], y[:100])
        small = fv.shrink(model, X[:100], y[:100], validation=(X[100:], y[100:]), method="individual_error")
        scores.append(small.report_.after.quality.accuracy)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)


def test_rare_class_has_its_recall_shown_first(split):
    y, y_new = (np.where(X[:, 0] > np.quantile(X[:, 0], 0.98), "rare", "common") for X in (split.X, split.X_new))
    model = RandomForestClassifier(10, random_state=0).fit(split.X, y)
    small = fv.shrink(model, split.X, y, validation=(split.X_new, y_new), method="individual_error", max_members=1)
    recalls = [f"{recall_score(y_new, m.predict(split.X_new), pos_label='rare'):.1%}" for m in (model, small)]
    assert list(small.report_.sections())[-1].rows[0][:4] == ["rare", "8", *recalls]


def test_boosting_keeps_its_first_rounds(split):
    model = AdaBoostClassifier(n_estimators=12, random_state=0).fit(split.X, split.y)
    small = fv.shrink(model, split.X, split.y, max_members=5)
    assert_allclose(small.predict_proba(split.X_new), list(model.staged_predict_proba(split.X_new))[4])


@pytest.mark.parametrize("as_list", [True, False])
def test_members_of_any_kind(as_list, split):
    members = [("linear", LogisticRegression()), ("bayes", GaussianNB()), ("near", KNeighborsClassifier())]
    model = VotingClassifier(members, voting="soft").fit(split.X, split.y)
    X = split.X_new
    y = split.y_new
    small = fv.shrink(model.estimators_ if as_list else model, X, y, method="individual_error", max_members=1)
    best = max(model.estimators_, key=lambda member: member.score(X, y))
    assert_allclose(pickle.loads(pickle.dumps(small)).predict_proba(X), best.predict_proba(X), atol=1e-6)
    assert "taken as held out" in small.report_.notes[0]


def test_seen_rows_neither_choose_nor_measure(shrink, split):
    with pytest.raises(ValueError, match="cannot measure accuracy"):
        shrink(validation=(split.X[::-1], split.y[::-1]))
    model = ExtraTreesClassifier(5, random_state=0).fit(split.X, split.y)
    with pytest.raises(ValueError, match=r'held-out rows.*method="first"'):
        fv.shrink(model, split.X, split.y, method="individual_error", max_members=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "individual_eror"}, "Did you mean individual_error"),
        ({"max_members": 0}, "max_members"),
        ({"max_nodes": 3}, r"least possible.*\d+ nodes"),
        ({"max_drop": 5}, "fraction"),
        ({"max_drop": 0.1, "validation": None}, "validation="),
        ({"validation": (np.zeros((2, 8)), [0, 7])}, "unknown labels"),
        ({"validation": (np.zeros((2, 8)), [0])}, "lengths differ"),
    ],
)
def test_bad_options(shrink, options, cause):
    with pytest.raises(ValueError, match=cause):
        shrink(**options)


def test_score_does_not_broadcast_labels(shrink, split):
    with pytest.raises(ValueError, match="inconsistent numbers"):
        shrink(False, max_members=2).score(split.X_new, split.y_new[:1])


@pytest.mark.parametrize("limit", ["nodes", "bytes"])
def test_a_member_too_large_on_its_own_is_left_out(split, limit):
    stumps = [DecisionTreeClassifier(max_depth=1, max_features=2, random_state=seed) for seed in range(3)]
    models = [model.fit(split.X, split.y) for model in [DecisionTreeClassifier(random_state=0), *stumps]]
    options = {"method": "individual_error", "rows": "held_out"}
    most = getattr(fv.shrink(stumps, split.X_new, split.y_new, max_members=3, **options), f"n_{limit}_")
    small = fv.shrink(models, split.X_new, split.y_new, **{f"max_{limit}": most + 5}, **options)
    assert (small.n_members_, small.n_nodes_) == (3, 9)
    with pytest.raises(ValueError, match="which is 3 nodes"):
        fv.shrink(models, split.X_new, split.y_new, max_nodes=2, **options)


def test_a_stack_that_ends_in_a_model_without_probabilities(split):
    members = [("bayes", GaussianNB()), ("linear", LogisticRegression())]
    stack = StackingClassifier(members, LinearSVC()).fit(split.X, split.y)
    validation = split.X_new[200:], split.y_new[200:]
    small = fv.shrink(stack, split.X_new[:200], split.y_new[:200], validation=validation, max_members=1)
    assert small.report_.before.quality.accuracy == pytest.approx(stack.score(*validation))


def test_a_list_of_trees_goes_in_a_model_file(split, make_frame, tmp_path):
    X = make_frame(split.X)
    X_new = make_frame(split.X_new)
    labels = np.array(["a", "b", "c"])
    lacks_a = DecisionTreeClassifier().fit(make_frame(split.X[split.y > 0]), labels[split.y[split.y > 0]])
    trees = [lacks_a, DecisionTreeClassifier(max_depth=3).fit(X, labels[split.y])]
    fv.shrink(trees, X_new, labels[split.y_new], max_members=2).save(tmp_path / "trees.fewvote")
    expected = fv.FusionClassifier(trees).predict_proba(X_new)
    assert_allclose(fv.load(tmp_path / "trees.fewvote").predict_proba(X_new), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["f1", "precision", "recall", "average_precision"])
def test_a_score_of_one_class_needs_to_know_which(split, name):
    y, y_new = (np.where(labels == 0, "churn", "stay") for labels in (split.y, split.y_new))
    forest = RandomForestClassifier(8, random_state=0).fit(split.X, y)
    options = {"validation": (split.X_new, y_new), "method": "first", "max_members": 2}
    with pytest.raises(ValueError, match=f"{name}:churn"):
        fv.shrink(forest, split.X, y, scoring=name, **options)
    report = fv.shrink(forest, split.X, y, scoring=f"{name}:churn", **options).report_
    said = forest.predict_proba(split.X_new)[:, 0] if "average" in name else forest.predict(split.X_new) == "churn"
    assert report.before.quality.score == pytest.approx(getattr(metrics, f"{name}_score")(y_new == "churn", said))


def test_a_model_file_is_not_named_as_a_pickle(shrink, tmp_path):
    with pytest.raises(ValueError, match="names another format"):
        shrink(False, max_members=1).save(tmp_path / "small.joblib")
