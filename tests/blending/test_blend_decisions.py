"""A blend decides for its metric, and keeps to a rule that it is given."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn import metrics

import fewvote as fv
from fewvote.blending.search.tuning import Switch, Tuner, _middle_of_best
from fewvote.measures.scoring import Scorer
from fewvote.rules.decisions import CutPoints, Offsets
from tests.helpers.blending import GOOD, PROFILE, VOTES, Y, quick
from tests.helpers.members import skilled_members


def rare(seed, n_rows=3000):
    """Three fairly calibrated members, and a class of about 7%."""
    random = np.random.default_rng(seed)
    margins = 1.3 * random.standard_normal(n_rows) - 3.2
    y = (random.random(n_rows) < expit(margins)).astype(int)
    return fv.DecisionProfile.from_scores(margins + 0.5 * random.standard_normal((3, n_rows))), y


def graded(seed, n_rows=3000):
    """Grades 1 to 5, from members whose likeliest grade is nearly always the middle one."""
    random = np.random.default_rng(seed)
    skill = 0.6 * random.standard_normal(n_rows)
    y = np.rint(3 + skill + 0.7 * random.standard_normal(n_rows)).clip(1, 5).astype(int)
    guesses = 3 + 0.4 * (skill + 0.4 * random.standard_normal((3, n_rows)))
    return fv.DecisionProfile(softmax(-((guesses[:, :, None] - np.arange(1, 6)) ** 2), axis=2), np.arange(1, 6)), y


def profit(y_true, y_pred):
    return np.mean((y_pred == 1) * np.where(y_true == 1, 9, -1))


def quadratic_kappa(y_true, y_pred):
    return metrics.cohen_kappa_score(y_true, y_pred, weights="quadratic")


@pytest.mark.parametrize(
    ("make", "scoring", "score", "gain"),
    [
        (rare, "f1", metrics.f1_score, 0.1),
        (rare, "balanced_accuracy", metrics.balanced_accuracy_score, 0.1),
        (rare, "mcc", metrics.matthews_corrcoef, 0.04),
        (rare, profit, profit, 0.1),
        (rare, metrics.make_scorer(profit), profit, 0.1),
        (graded, "balanced_accuracy", metrics.balanced_accuracy_score, 0.1),
        (graded, "quadratic_kappa", quadratic_kappa, 0.2),
        (graded, quadratic_kappa, quadratic_kappa, 0.2),
        (graded, "mae", lambda y, labels: -metrics.mean_absolute_error(y, labels), 0.02),
        (graded, "rmse", lambda y, labels: -metrics.root_mean_squared_error(y, labels), 0.03),
    ],
)
def test_the_decision_beats_the_likeliest_class_on_new_rows_and_is_saved(make, scoring, score, gain, tmp_path):
    best = quick(*make(0), scoring=scoring)
    new, y = make(1, 20_000)
    answers = best.predict(new)
    assert score(y, answers) > score(y, fv.rules.Mean().predict(new)) + gain
    low, high = best.report_.estimate.interval
    assert low - 0.02 < score(y, answers) < high + 0.02
    assert best.wants_labels
    assert best.report_.decision in best.report_.headline
    best.save(tmp_path / "blend.fewvote")
    for copy in (fv.load(tmp_path / "blend.fewvote"), pickle.loads(pickle.dumps(best))):
        assert_array_equal(copy.predict(new), answers)
        assert (copy.scoring_, copy.wants_labels) == (best.scoring_, True)


def test_a_threshold_leaves_the_probabilities_alone():
    profile, y = rare(0)
    best = quick(profile, y, scoring="f1", rule="mean")
    proba = best.predict_proba(profile)
    assert_allclose(proba, profile.proba[best.indices_].mean(axis=0))
    assert_array_equal(best.predict(profile), proba[:, 1] > best.decision_.threshold)


@pytest.mark.parametrize("picked", [lambda proba: proba[:, 1] > 0.8, lambda proba: proba.argmax(axis=1)])
def test_a_function_with_its_own_threshold_gets_probabilities_that_suit_it(picked):
    def own_profit(y_true, proba):
        return profit(y_true, picked(proba))

    best = quick(*rare(0), scoring=own_profit)
    new, y = rare(1, 20_000)
    assert own_profit(y, best.predict_proba(new)) > 0.15 > 2 * own_profit(y, new.proba.mean(axis=0))
    assert best.wants_labels is False


@pytest.mark.parametrize(
    "scoring", ["neg_log_loss", "roc_auc", "neg_brier_score", metrics.roc_auc_score, "average_precision"]
)
def test_scores_of_probabilities_get_no_decision(scoring):
    best = quick(*rare(0, 400), scoring=scoring)
    assert (best.decision_, best.wants_labels) == (None, False)


def test_votes_for_a_rare_class_get_a_threshold():
    profile, y = rare(0)
    votes = fv.DecisionProfile.from_labels((profile.proba[:, :, 1] > 0.2).astype(int))
    report = quick(votes, y, scoring="balanced_accuracy").report_
    assert report.estimate.score > metrics.balanced_accuracy_score(y, fv.rules.Majority().predict(votes)) + 0.02
    assert report.plain.score == pytest.approx(report.estimate.score, abs=0.02)  # its rival is tuned too


def test_a_threshold_gains_nothing_on_noise():
    random = np.random.default_rng(0)
    runs = [quick(random.dirichlet([1, 1], (4, 120)), np.arange(120) % 4 // 3, scoring="mcc") for _ in range(40)]
    assert np.mean([best.report_.estimate.score for best in runs]) < 0.05


def test_a_threshold_that_is_already_good_stays():
    y = np.arange(200) % 2
    second = np.where(y, 0.6, 0.01) + 0.3 * np.random.default_rng(0).random(200)
    assert Tuner(Scorer.of("f1", np.arange(2)), np.c_[1 - second, second], y, None).offsets().threshold == 0.5


def test_the_scores_of_all_boundaries_at_once_are_those_of_each():
    random = np.random.default_rng(0)
    y, below, above = random.integers(4, size=(3, 300))
    switch = Switch(random.integers(9, size=300) / 2, below, above, y == 0)
    scorer = Scorer.of("mcc", np.arange(4))
    grid = np.array([-1, 0, 0.7, 0.7, 2, 9])
    weights = random.random(300)
    expected = [
        metrics.matthews_corrcoef(y, np.where(switch.margins > boundary, above, below), sample_weight=weights)
        for boundary in grid
    ]
    for each in (scorer, Scorer("slow", scorer.function)):
        assert_allclose(Tuner(each, np.eye(4)[y], y, weights)._scores(switch, grid), expected, atol=1e-12)


def test_cut_points_follow_the_grades_and_not_their_columns():
    decision = CutPoints(grades=np.array([10.0, 2, 9]), cuts=np.array([5, 9.5]))
    assert decision.answers(np.eye(3), np.array(["10", "2", "9"])).tolist() == ["10", "2", "9"]


def test_a_file_with_an_impossible_decision_is_refused(tmp_path):
    best = quick()
    best.decision_ = Offsets(np.array([0, np.nan, 0]))
    best.save(tmp_path / "blend.fewvote")
    with pytest.raises(ValueError, match="offsets are impossible"):
        fv.load(tmp_path / "blend.fewvote")


def test_ranks_are_averaged_where_members_are_badly_calibrated():
    random = np.random.default_rng(0)
    y = random.integers(2, size=3000)
    margins = y + random.standard_normal((4, 3000))
    second = expit(margins) ** np.c_[[1, 60, 80, 100]]
    assert quick(np.stack([1 - second, second], axis=2), y, scoring="auc").rule_.name == "rank_average"


@pytest.mark.parametrize(
    ("profile", "rule", "name"),
    [(VOTES, "vote", "majority"), (PROFILE, "product", "product"), (PROFILE, fv.rules.Stacking(penalty=2), "stacking")],
)
def test_a_fixed_rule_still_gets_the_best_members(profile, rule, name):
    best = quick(profile, rule=rule)
    assert best.rule_.name == name
    assert set(GOOD) <= set(best.members_)


def test_a_fixed_rule_stays_where_one_member_is_enough():
    proba = PROFILE.proba[[0, 1]]
    assert quick(fv.DecisionProfile(proba, PROFILE.classes), rule="median").rule_.name == "median"


def test_a_fixed_rule_with_no_truth():
    assert_array_equal(fv.blend(VOTES, rule="majority").predict(VOTES), fv.rules.Majority().predict(VOTES))
    with pytest.raises(ValueError, match="stacking rule learns from the truth"):
        fv.blend(VOTES, rule="stacking")


def test_a_fixed_rule_cannot_have_a_weight_for_each_member():
    with pytest.raises(ValueError, match="cannot have weights for each"):
        fv.blend(PROFILE, Y, rule=fv.rules.Mean([1, 2, 3, 4, 5]))


def test_a_score_that_is_best_at_an_extreme_is_not_taken_there():
    profile, y = rare(0)
    assert quick(profile, y, scoring="precision").decision_ is None
    labels = quick(profile, y, scoring="recall").predict(profile)
    assert metrics.recall_score(y, labels) > 0.6
    assert labels.mean() < 0.5


def test_an_ordered_categorical_orders_the_grades():
    profile, y = graded(0, 600)
    words = np.array(["awful", "poor", "fair", "good", "best"])
    truth = pd.Series(pd.Categorical(words[y - 1], words, ordered=True))
    best = quick(profile.proba[:, :, words.argsort()], truth, scoring="qwk")
    assert best.report_.estimate.score == pytest.approx(
        quick(profile, y, scoring="qwk").report_.estimate.score, abs=0.05
    )


def test_a_boundary_stays_if_it_is_near_the_best_and_else_goes_to_the_middle_of_those_that_are():
    grid = np.arange(7.0)
    scores = np.array([0, 0.5, 0.48, 0.47, 0.48, 0.46, 0])
    assert [_middle_of_best(grid, scores, current, near=0.05) for current in (5, 6)] == [5, 3]


def test_noise_seldom_moves_a_threshold_that_is_right():
    def threshold(seed):
        random = np.random.default_rng(seed)
        second = random.random(3000)
        y = (random.random(3000) < second).astype(int)
        return (
            Tuner(Scorer.of("balanced_accuracy", np.arange(2)), np.c_[1 - second, second], y, None).offsets().threshold
        )

    assert sum(threshold(seed) == 0.5 for seed in range(10)) >= 6


def test_cut_points_stay_in_order():
    for seed in range(40):
        random = np.random.default_rng(seed)
        tuner = Tuner(
            Scorer.of("qwk", np.arange(5)), random.dirichlet(np.ones(5), 30), random.integers(5, size=30), None
        )
        assert (np.diff(tuner.cut_points(np.arange(5.0)).cuts) >= 0).all()


def test_the_plain_mean_is_always_a_finalist():
    skills = [3, 2.5, 0, 0, 0, 0]
    report = quick(*skilled_members(skills, 400), scoring="f1").report_
    assert "mean of all" in [tried.title for tried in report.tried]
