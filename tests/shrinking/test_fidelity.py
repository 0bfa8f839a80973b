"""A small model keeps what the original was for. Each safeguard of `shrink` has a test here that needs it."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.ensemble import BalancedRandomForestClassifier
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, precision_score, recall_score, roc_auc_score

import fewvote as fv
from fewvote.measures.auc import expected_auc
from fewvote.measures.scoring import Scorer
from fewvote.shrinking.search.candidate import Candidate
from fewvote.shrinking.search.fidelity import ClassComparison, Standard
from fewvote.shrinking.search.limits import Limits
from fewvote.shrinking.search.outputs import Outputs
from fewvote.shrinking.search.size_search import smallest_within
from fewvote.shrinking.students import tree_student
from fewvote.shrinking.students.calibration import class_offsets


def parts(X, y, n_train, n_validation):
    """Training, validation and fresh rows."""
    cuts = [n_train, n_train + n_validation]
    return list(zip(np.split(X, cuts), np.split(y, cuts), strict=True))


def logistic_rows(n_rows, intercept, slope, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 6))
    return X, (random.random(n_rows) < expit(intercept + slope * X[:, :3].sum(axis=1))).astype(int)


def auc(model, X, y):
    return roc_auc_score(y, model.predict_proba(X)[:, 1])


@pytest.fixture(scope="module")
def rare():
    X, y = make_classification(24_000, 12, n_informative=6, flip_y=0, weights=[0.99], random_state=10)
    train, validation, fresh = parts(X, y, 5000, 2000)
    return RandomForestClassifier(60, random_state=0).fit(*train), train, validation, fresh


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
def test_a_rare_class_keeps_its_ranking_and_base_rate(rare, scoring):
    forest, train, validation, (X, y) = rare
    small = fv.shrink(forest, *train, validation=validation, scoring=scoring)
    assert small.n_bytes_ < small.report_.before.bytes / 100
    assert auc(small, X, y) > auc(forest, X, y) - 0.02
    assert small.predict_proba(X)[:, 1].mean() == pytest.approx(0.01, rel=0.4)
    assert f"; {scoring} on 2,000 unseen rows" in small.report_.headline


def test_even_one_leaf_knows_the_base_rate(rare):
    forest, train, _, (X, _) = rare
    assert fv.shrink(forest, *train, max_nodes=1).predict_proba(X[:1])[0, 1] == pytest.approx(0.01, rel=0.4)


def test_a_tiny_model_starts_from_the_base_rate(rare):
    forest, train, _, (X, y) = rare
    assert auc(fv.shrink(forest, *train, max_nodes=40), X, y) > 0.85


@pytest.mark.parametrize("validated", [True, False])
def test_the_headline_says_when_a_limit_costs_a_rare_class(rare, validated):
    forest, train, _, fresh = rare
    report = fv.shrink(forest, *train, validation=fresh if validated else None, max_nodes=1).report_
    assert "costs the class '1': its recall" in report.headline
    assert report.losses[0].after == 0
    assert "costs" not in fv.shrink(forest, *train, validation=fresh if validated else None).report_.headline


def test_with_no_out_of_bag_rows_only_a_vanished_class_is_a_loss(rare):
    train = rare[1]
    forest = ExtraTreesClassifier(20, random_state=0).fit(*train)
    assert "costs the class" in fv.shrink(forest, *train, max_nodes=1).report_.headline
    assert fv.shrink(forest, *train, max_nodes=300).report_.losses == ()


@pytest.mark.parametrize(
    "forest",
    [
        RandomForestClassifier(50, class_weight="balanced", min_samples_leaf=10, random_state=0),
        BalancedRandomForestClassifier(50, random_state=0),
    ],
    ids=["class weights", "under-sampling"],
)
def test_the_operating_point_carries_over(forest):
    train, validation, (X, y) = parts(*logistic_rows(26_000, -3.5, 0.7), 4000, 2000)
    forest.fit(*train)
    limited = fv.shrink(forest, *train, max_bytes=2000)
    searched = fv.shrink(forest, *train, validation=validation)
    assert searched.n_bytes_ < searched.report_.before.bytes / 200
    for small in (limited, searched):
        assert recall_score(y, small.predict(X)) == pytest.approx(recall_score(y, forest.predict(X)), abs=0.05)
        assert precision_score(y, small.predict(X)) == pytest.approx(precision_score(y, forest.predict(X)), abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_mild_class_weights_on_clean_labels_carry_over(seed):
    train, _, (X, _) = parts(*logistic_rows(10_000, 0, 3), 3000, 0)
    forest = RandomForestClassifier(30, class_weight={0: 1, 1: 2}, min_samples_leaf=10, random_state=0).fit(*train)
    small = fv.shrink(forest, *train, random_state=seed)
    assert small.predict(X).mean() == pytest.approx(forest.predict(X).mean(), abs=0.015)
    assert np.abs(small.predict_proba(X) - forest.predict_proba(X)).mean() < 0.055


def test_rounding_the_leaves_keeps_close_decisions():
    train, _, (X, _) = parts(*logistic_rows(8000, 0, 0.1), 2000, 0)
    forest = RandomForestClassifier(30, min_samples_leaf=200, random_state=0).fit(*train)
    assert fv.shrink(forest, *train, max_nodes=200).score(X, forest.predict(X)) > 0.92


def test_whole_trees_do_not_win_by_luck():
    for seed in range(6):
        X, y = logistic_rows(300, 0, 0.2, seed)
        forest = RandomForestClassifier(20, max_depth=2, random_state=0).fit(X, y)
        assert fv.shrink(forest, X, y, max_nodes=8).report_.method == "refit"


def test_a_tiny_model_names_a_rare_class_as_often_as_the_forest():
    train, _, (X, _) = parts(*logistic_rows(14_000, -4, 1.5), 4000, 0)
    forest = RandomForestClassifier(30, random_state=0).fit(*train)
    assert fv.shrink(forest, *train, max_nodes=16).predict(X).mean() > 0.8 * forest.predict(X).mean()


def test_noisy_labels_are_not_learned_by_heart():
    train, _, (X, y) = parts(*logistic_rows(8000, 0, 0.4), 2000, 0)
    forest = RandomForestClassifier(60, min_samples_leaf=5, random_state=0).fit(*train)
    small = fv.shrink(forest, *train, max_nodes=3000)
    assert small.report_.method == "refit"
    assert auc(small, X, y) > auc(forest, X, y) - 0.005


def test_doubt_between_common_classes_is_not_handed_to_a_rare_one():
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 6))
    y = np.where(X[:, 0] > 0, 0, 1 + (X[:, 1] + random.normal(0, 2, 4000) > 0))
    y[X[:, 2] > 2.5] = 3
    forest = RandomForestClassifier(40, random_state=0).fit(X[:1500], y[:1500])
    small = fv.shrink(forest, X[:1500], y[:1500], max_nodes=2000)
    assert small.predict_proba(X[1500:])[:, 3].mean() < 0.018  # a high temperature gives 0.033


def test_a_large_student_is_no_surer_than_the_forest_is_right():
    train, _, (X, y) = parts(*logistic_rows(8000, 0, 1.6), 2000, 0)
    small = fv.shrink(RandomForestClassifier(60, random_state=0).fit(*train), *train, max_nodes=2000)
    assert small.predict_proba(X).max(axis=1).mean() < small.score(X, y) + 0.025


def test_refitting_the_leaves_lowers_the_loss(forest, split, monkeypatch):
    def loss():
        return log_loss(split.y, fv.shrink(forest, split.X, split.y, max_nodes=60).predict_proba(split.X))

    refitted = loss()
    monkeypatch.setattr(tree_student, "LEAF_REFIT_SWEEPS", 0)
    assert refitted < loss() - 0.005


def test_a_few_validation_rows_give_no_lucky_tiny_model():
    X, y = make_classification(5000, 12, n_informative=10, n_classes=4, random_state=0)
    train, (X_val, y_val), fresh = parts(X, y, 800, 200)
    forest = RandomForestClassifier(40, random_state=0).fit(*train)
    alone = fv.shrink(forest, *train)
    for rows in np.split(np.arange(150), 6):
        small = fv.shrink(forest, *train, validation=(X_val[rows], y_val[rows]))
        assert small.n_nodes_ >= alone.n_nodes_
        assert small.score(*fresh) > alone.score(*fresh) - 0.02


def test_the_report_is_the_returned_models(forest, split):
    new = split.X_new, split.y_new
    small = fv.shrink(forest, split.X, split.y, validation=new, max_drop=0.01)
    report = small.report_
    proba = small.predict_proba(split.X_new)
    assert report.after.quality.accuracy == pytest.approx(small.score(*new))
    assert report.after.quality.auc == pytest.approx(roc_auc_score(split.y_new, proba, multi_class="ovr"))
    assert report.after.quality.precision == pytest.approx(precision_score(new[1], proba.argmax(1), average=None))
    place = [point.chosen for point in report.curve].index(True)
    assert report.curve[place].nodes == small.n_nodes_
    assert place > 0
    assert all(point.failure and point.verdict in repr(report) for point in report.curve[:place])
    report.cross_fitted_score = 0.123
    assert "expect 12.3% on new ones" in report.headline
    report.cross_fitted_score = 0.999
    assert "expect" not in report.headline


def test_the_report_names_the_method_really_used(forest, split):
    assert fv.shrink(forest, split.X, split.y, max_nodes=10**9).report_.method == "all"
    boosted = AdaBoostClassifier(n_estimators=30, random_state=0).fit(split.X, split.y)
    small = fv.shrink(boosted, split.X_new, split.y_new, method="individual_error", max_members=8)
    assert small.report_.method == "first"
    assert small.predict_proba(split.X) == pytest.approx(list(boosted.staged_predict_proba(split.X))[7])


def test_rows_that_cannot_be_checked_are_not_called_unseen(split):
    models = [LogisticRegression(tol=tol).fit(split.X, split.y) for tol in (0.1, 1e-4)]
    report = fv.shrink(models, split.X_new, split.y_new, validation=(split.X, split.y), max_members=1).report_
    assert "400 validation rows" in report.headline
    assert "unseen" not in repr(report)


def binary(p):
    return Outputs.likeliest(np.c_[1 - p, p])


def standard_for(p, y, **changes):
    settings = {"weights": None, "groups": None, "max_drop": 0.005, "forgives_noise": False, "has_probabilities": True}
    classes = np.arange(2)
    return Standard(binary(p), y, classes=classes, scorer=Scorer.of("accuracy", classes), **settings | changes)


def failure(before, after, y, is_ample=True, **changes):
    return ClassComparison(standard_for(before, y, **changes), binary(after), is_ample).failure(np.ones(len(y), bool))


@pytest.fixture
def chances():
    """True probabilities of a class with 2% of the rows, and labels drawn from them."""
    random = np.random.default_rng(0)
    p = expit(random.normal(-7, 3, 20_000))
    return p, (random.random(len(p)) < p * 0.8).astype(int)


def test_a_class_that_vanishes_fails_however_few_its_rows():
    y = (np.arange(1000) < 30).astype(int)
    before = np.where(np.arange(1000) < 3, 0.6, 0.4 * y)
    assert failure(before, 0.4 * y, y) == "recall of 1"


def test_the_original_passes_its_own_standard(chances):
    p, y = chances
    assert failure(p, p, y, is_ample=False) is None


def test_the_same_labels_in_another_order_fail_on_auc(chances):
    p, y = chances
    flat = np.where(p > 0.5, p, p[p <= 0.5].mean())
    assert failure(p, flat, y) == "AUC"
    assert failure(p, flat, y, has_probabilities=False) is None


def test_a_higher_threshold_fails_on_recall_and_a_lower_on_precision(chances):
    p, y = chances
    assert failure(p, np.where((p > 0.5) & (p < 0.65), 0.5 - 1e-3 * (1 - p), p), y) == "recall of 1"
    assert failure(p, np.where((p > 0.3) & (p <= 0.5), 0.5 + 1e-3 * p, p), y) == "precision of 1"


def test_a_mean_probability_far_from_the_base_rate_fails(chances):
    p, y = chances
    assert failure(p, np.where(p < 0.5, 0.03 + 0.94 * p, p), y) == "probabilities"


def test_timid_probabilities_fail():
    random = np.random.default_rng(0)
    p = expit(random.normal(0, 4, 2000))
    y = (random.random(len(p)) < p).astype(int)
    assert failure(p, 0.5 + (p - 0.5) / 10, y) == "probabilities"


def with_mistakes(y, rows):
    """Confident and right, but narrowly wrong on these rows."""
    p = 0.1 + 0.8 * y
    p[rows] = 0.51 - 0.02 * y[rows]
    return p


def test_a_drop_just_inside_the_limit_is_not_trusted():
    y = np.arange(4000) % 2
    before = with_mistakes(y, slice(0, 100))
    after = with_mistakes(y, slice(100, 216))
    assert failure(before, after, y, is_ample=False) == "accuracy, unsure"
    assert failure(before, after, y, is_ample=True) is None


def test_by_default_an_ample_size_is_forgiven_its_noise():
    y = np.arange(1000) % 2
    before = with_mistakes(y, slice(0, 40))
    after = with_mistakes(y, slice(40, 90))
    assert failure(before, after, y, forgives_noise=True) is None
    assert failure(before, after, y, forgives_noise=False) == "accuracy"
    assert failure(before, after, y, forgives_noise=True, is_ample=False) == "accuracy"


@pytest.mark.parametrize("n_mended", [0, 2])
def test_a_few_rows_cannot_vouch_for_a_small_model(n_mended):
    y = np.arange(25) % 2
    before = with_mistakes(y, slice(0, n_mended))
    after = with_mistakes(y, [])
    assert failure(before, after, y, is_ample=False) == "accuracy, unsure"


def test_a_few_positives_cannot_vouch_for_a_ranking(chances):
    p = chances[0][:3000] / 3
    y = (p >= np.sort(p)[-4]).astype(int)
    assert failure(p, np.where(y, p, p.mean()), y, is_ample=False) == "AUC, unsure"


def test_cross_fitting_removes_the_luck_of_the_choice():
    own = []
    cross_fitted = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        y = np.arange(200) % 2
        before, *guesses = np.where(random.random((41, 200)) < np.r_[0.57, [0.5] * 40][:, None], y, 1 - y)
        models = [binary(p * 1.0) for p in guesses]
        evaluator = SimpleNamespace(outputs=lambda model: model, original=SimpleNamespace(pool=[], whole=lambda: None))
        evaluator.comparison = ClassComparison
        evaluator.goal = lambda standard: ("", "")
        standard = standard_for(before * 1.0, y, has_probabilities=False)
        choice = smallest_within(standard, [Candidate(model, "", True) for model in models], Limits(), evaluator)
        if choice.cross_fitted is not None:
            own.append(np.mean(choice.candidate.model.labels == y))
            cross_fitted.append(np.mean(choice.cross_fitted.labels == y))
    assert np.mean(own) > 0.55
    assert np.mean(cross_fitted) < 0.53


@given(st.integers(0, 1000), st.integers(2, 4))
def test_expected_auc_is_the_auc_of_weighted_copies(seed, n_classes):
    random = np.random.default_rng(seed)
    proba, chances = random.dirichlet(np.ones(n_classes), (2, 30))
    weights = random.random(30)
    labels = np.repeat([1, 0], 30)
    areas = [
        roc_auc_score(labels, np.tile(proba[:, k], 2), sample_weight=np.r_[weights * own, weights * (1 - own)])
        for k, own in enumerate(chances.T)
    ]
    assert expected_auc(proba, chances, weights) == pytest.approx(np.mean(areas))


@given(st.integers(0, 1000), st.floats(0.02, 0.3))
def test_an_offset_raises_a_class_to_its_rate_and_never_lowers_it(seed, rate):
    logits = np.random.default_rng(seed).normal([0, 0, -1], 1, (500, 3))
    offsets = class_offsets(logits, np.ones(500), np.array([0, 0, rate]))
    before, after = (np.mean(values.argmax(axis=1) == 2) for values in (logits, logits + offsets))
    assert after == pytest.approx(max(before, rate), abs=0.002)
