"""`blend` finds good members, and its estimate holds on new rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, ShuffleSplit

import fewvote as fv
from fewvote.data.splits.given import make_folds
from fewvote.measures.external_scorers import StoredOutputs
from tests.helpers.blending import CLASSES, CODES, GOOD, HALVES, PROBA, PROFILE, SKILLS, VOTES, Y, quick
from tests.helpers.members import skilled_members


def assert_same(one, other):
    assert one.members_ == other.members_
    assert one.report_.estimate.score == pytest.approx(other.report_.estimate.score, abs=1e-6)
    assert_allclose(one.predict_proba(PROFILE), other.predict_proba(PROFILE), atol=1e-6)


@pytest.fixture(scope="module")
def best():
    return fv.blend(PROFILE, Y)


def test_noise_is_reported_as_chance():
    reported = []
    optimistic = []
    widening = []
    for seed in range(8):
        proba, y = skilled_members([0] * 15, 100, 2, seed)
        found = fv.blend(proba, y, scoring="accuracy", cv=3, max_members=4)
        reported.append(found.report_.estimate.score)
        widening.append(np.ptp(found.report_.estimate.interval) / np.ptp(found.report_.plain.interval))
        optimistic.append(np.mean(found.predict(proba) == y))
    assert np.mean(reported) == pytest.approx(0.5, abs=0.04)
    assert np.mean(optimistic) > 0.57
    assert np.mean(widening) > 1.2  # a choice that changes with the rows is less certain than a fixed rule


def test_finds_the_good_members_and_its_estimate_holds_on_new_rows(best):
    report = best.report_
    (proba, y) = skilled_members(SKILLS, 20_000, 3, seed=1)
    assert best.members_ == GOOD
    assert report.estimate.interval[0] < -log_loss(y, best.predict_proba(proba)) < report.estimate.interval[1]
    assert report.estimate.score > max(report.best_member.score, report.plain.score)
    assert report.plain.score == pytest.approx(-log_loss(Y, PROBA.mean(axis=0)))
    assert sum(member.weight for member in report.members) == pytest.approx(1)
    assert "Keep 3 of 5 members" in report.headline
    assert "better than the best single" in report.headline


def test_finds_the_good_voters():
    found = quick(VOTES)
    assert set(GOOD) <= set(found.members_)
    assert found.report_.scoring == "accuracy"
    assert_array_equal(found.predict(PROFILE), found.predict(VOTES))


def test_prefers_one_member_when_the_others_add_nothing():
    proba, y = skilled_members([0, 0, 5, 0], 300, 3)
    found = quick(proba, y, scoring="accuracy")
    assert (found.members_, found.rule_.name) == ([2], "mean")


@pytest.mark.parametrize("profile", [PROFILE, VOTES], ids=["probabilities", "votes"])
@pytest.mark.parametrize("most", [1, 2])
@pytest.mark.parametrize("y", [Y, None], ids=["truth", "none"])
def test_max_members(profile, most, y):
    kept = quick(profile, y, max_members=most).members_
    assert 1 <= len(kept) <= most
    assert y is None or set(kept) <= set(GOOD)


@pytest.mark.parametrize(
    "scoring", ["neg_log_loss", "accuracy", "roc_auc", "balanced_accuracy", "f1", "f1_macro", "neg_brier_score"]
)
def test_scores_are_those_of_scikit_learn(scoring):
    proba, y = skilled_members([1, 0, 1], 120, 2)
    report = quick(proba, y, scoring=scoring, max_members=2).report_
    replay = StoredOutputs()
    replay.classes_ = np.arange(2)
    assert report.scoring == scoring
    assert report.members[0].score == pytest.approx(get_scorer(scoring)(replay, proba[0], y))
    if report.decision is None:
        assert report.plain.score == pytest.approx(get_scorer(scoring)(replay, proba.mean(axis=0), y))
    assert report.estimate.interval[0] < report.estimate.score < report.estimate.interval[1]


def test_a_users_function_gets_labels_and_steers_the_choice():
    def bees_found(y_true, proba):
        return proba[y_true == "bee", 1].mean()

    always_bee = np.broadcast_to([0.0, 1, 0], (1, *PROBA.shape[1:]))
    found = quick(fv.DecisionProfile(np.r_[PROBA, always_bee], CLASSES), scoring=bees_found)
    assert (found.members_, found.report_.scoring, found.report_.estimate.score) == ([5], "bees_found", 1)


def test_folds_may_be_given_in_any_form():
    y = np.where(np.arange(len(Y)) % 7, Y, None)
    by_row = quick(y=y, cv=HALVES)
    for cv in (np.array(["x", "y"])[HALVES], PredefinedSplit(HALVES), PredefinedSplit(HALVES).split()):
        assert_same(quick(y=y, cv=cv), by_row)
    assert_same(quick(cv=KFold(2)), quick(cv=np.arange(len(Y)) >= len(Y) / 2))


@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
def test_groups_stay_whole_in_folds_of_like_size(cv):
    groups = np.arange(len(Y)) // 5
    folds = make_folds(cv, CODES, groups, np.ones(len(Y), bool), 0)
    assert (folds.reshape(-1, 5) == folds[::5, None]).all()
    assert np.bincount(folds).tolist() == [75] * 4


def test_copies_of_a_row_in_one_group_do_not_narrow_the_interval():
    rows = np.arange(60).repeat(9)
    apart, grouped = (quick(PROFILE.take(rows), Y[rows], groups=groups).report_.plain for groups in (None, rows))
    assert np.ptp(grouped.interval) == pytest.approx(3 * np.ptp(apart.interval))


def test_weights_decide_whatever_their_unit():
    right = PROBA[1]
    wrong = PROBA[0]
    specialists = np.array([np.where(HALVES[:, None] == half, right, wrong) for half in (0, 1)])
    for half in (0, 1):
        weights = np.where(half == HALVES, 50, 1)
        assert quick(specialists, CODES, sample_weight=weights, max_members=1).members_ == [half]
    assert_same(quick(sample_weight=weights), quick(sample_weight=weights / 1e6))


def test_rows_with_no_truth_or_no_weight_are_left_out_and_counted():
    known = np.arange(len(Y)) % 3 > 0
    expected = quick(PROFILE.take(np.flatnonzero(known)), Y[known])
    for found in (quick(y=np.where(known, Y, None)), quick(sample_weight=known)):
        assert_same(found, expected)
        assert "100 of 300 rows were left unscored." in found.report_.notes
    assert quick(PROBA, np.where(known, CODES, np.nan)).report_.scored_rows == 200


def test_with_no_truth_nothing_is_measured():
    mean = fv.blend(PROFILE)
    votes = fv.blend(VOTES)
    assert_allclose(mean.predict_proba(PROFILE), PROBA.mean(axis=0))
    assert_allclose(votes.predict_proba(VOTES), fv.rules.DawidSkene(tol=1e-3).fit(VOTES).predict_proba(VOTES))
    for report in (mean.report_, votes.report_):
        assert report.estimate is None
        assert "nothing was measured" in str(report)


def test_duplicates_and_useless_members_are_named():
    found = quick(fv.DecisionProfile(PROBA[[0, 1, 1, 2]], CLASSES, ["noise", "first", "copy", "other"]))
    assert [member.remark for member in found.report_.members] == [
        "no better than chance",
        "",
        "duplicate of first",
        "",
    ]
    assert found.members_ == ["first", "other"]


@pytest.mark.parametrize("scoring", [None, "balanced_accuracy", "roc_auc"])
@pytest.mark.parametrize("votes", [False, True])
def test_a_class_with_one_row_and_a_class_with_none(scoring, votes):
    proba, y = skilled_members([2, 2, 2], 120, 4)
    y = np.r_[2, y[1:] % 2]
    profile = fv.DecisionProfile.from_labels(proba.argmax(axis=2)) if votes else proba
    found = quick(profile, y, scoring=scoring, groups=np.arange(120) // 2)
    assert np.isfinite(found.report_.estimate.interval).all()
    assert_allclose(found.predict_proba(profile).sum(axis=1), 1)


def test_voters_who_mostly_abstain():
    proba, y = skilled_members([2] * 12, 300, 3)
    labels = np.where(np.random.default_rng(0).random((12, len(y))) < 0.25, proba.argmax(axis=2), np.nan)
    report = quick(fv.DecisionProfile.from_labels(labels), y).report_
    assert report.estimate.score > report.best_member.score + 0.2
    assert f"No member votes on {np.isnan(labels).all(axis=0).sum()} rows." in report.notes


@pytest.mark.parametrize("profile", [PROFILE, VOTES], ids=["probabilities", "votes"])
def test_one_member(profile):
    found = quick(profile.select([1]))
    assert found.members_ == ["b"]
    assert np.mean(found.predict(profile) == CLASSES[PROBA[1].argmax(axis=1)]) > 0.9


def test_threads_do_not_change_the_result(best):
    for n_jobs in (1, 3):
        assert fv.blend(PROFILE, Y, n_jobs=n_jobs).report_.to_dict() == best.report_.to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": Y[1:]}, "lengths differ"),
        ({"y": np.r_[["dog"], Y[1:]]}, "unknown labels .*dog"),
        ({"y": ["ant"] * 300}, "two classes"),
        ({"y": [*Y[:5], *[None] * 295]}, "at least 10 rows"),
        ({"profile": np.where(PROBA > 0.9, np.nan, PROBA), "y": CODES}, "NaN"),
        ({"max_members": 0}, "max_members"),
        ({"scoring": "acuracy"}, "Did you mean accuracy"),
        ({"scoring": log_loss}, "negate it"),
        ({"cv": 1}, "at least 2"),
        ({"cv": []}, "a fold for each"),
        ({"cv": np.where(HALVES, 1, np.nan)}, "a fold for each"),
        ({"cv": ShuffleSplit(random_state=0)}, "exactly one test fold"),
        ({"cv": HALVES, "groups": np.arange(300) // 2}, "split a group"),
        ({"groups": np.zeros(300)}, "2 to 50 folds"),
        ({"groups": HALVES[1:]}, "a group for each"),
        ({"sample_weight": -HALVES}, "negative"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        quick(**options)
