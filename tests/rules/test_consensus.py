"""Votes with no truth: never clearly worse than their majority, and far better where that can be learned."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fewvote as fv
from fewvote.rules.crowd import Crowd, Evidence

N_ROWS = 1500


def noisy(random, y, accuracies, n_classes=2):
    wrong = (y + random.integers(1, n_classes, (len(accuracies), len(y)))) % n_classes
    return np.where(random.random(wrong.shape) < np.c_[accuracies], y, wrong)


def sparse(random, votes, per_row):
    return np.where(random.random(votes.shape).argsort(axis=0) < per_row, votes, -1)


def labelling_functions(random, y, named):
    return np.array([np.where(random.random(len(y)) < np.where(y == k, 0.45, 0.06), k, -1) for k in named])


def leaning(random, y, n_voters):
    found = random.uniform(0.3, 0.65, (n_voters, 1))
    return (random.random((n_voters, len(y))) < np.where(y == 1, found, 0.05)).astype(int)


def profile_of(votes):
    return fv.DecisionProfile.from_labels(votes, classes=np.arange(votes.max() + 1))


def gain(votes, y):
    """In accuracy over the majority, on the rows that have a vote."""
    profile = profile_of(votes)
    heard = (votes >= 0).any(axis=0)
    ours = fv.blend(profile).predict(profile) == y
    return np.mean(ours[heard]) - np.mean((fv.rules.Majority().predict(profile) == y)[heard])


@pytest.fixture(params=[11, 12])
def random(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize("named", [[0, 1] * 4, [0] * 6 + [1] * 2, [0, 1, 2] * 3])
def test_voters_who_name_one_class_or_abstain(random, named):
    y = random.integers(max(named) + 1, size=N_ROWS)
    votes = labelling_functions(random, y, named)
    assert gain(votes, y) > -0.02
    top = votes.max(axis=0)
    unanimous = (top >= 0) & ((votes == top) | (votes < 0)).all(axis=0)
    assert_array_equal(fv.blend(profile_of(votes)).predict(profile_of(votes))[unanimous], top[unanimous])


def test_voters_who_name_some_classes_or_abstain(random):
    y = random.integers(4, size=N_ROWS)
    pairs = labelling_functions(random, y, [0, 1, 2, 3] * 8).reshape(16, 2, -1)
    assert gain(np.where(pairs.min(axis=1) < 0, pairs.max(axis=1), -1), y) > -0.02


def test_one_class_voters_still_count_among_ordinary_ones(random):
    y = random.integers(2, size=N_ROWS)
    assert gain(np.r_[labelling_functions(random, y, [0, 1] * 4), noisy(random, y, [0.65] * 3)], y) > -0.02


def test_given_the_truth_one_class_voters_are_not_useless_unless_they_fire_at_random(random):
    y = random.integers(2, size=400)
    votes = np.r_[labelling_functions(random, y, [0, 1] * 4), [np.where(np.arange(400) % 3, -1, 1)]]
    report = fv.blend(profile_of(votes), y, cv=2).report_
    assert [member.useless for member in report.members] == [False] * 8 + [True]


@pytest.mark.parametrize("copies", [0, 1])
def test_voters_who_lean_toward_a_class_are_corrected(random, copies):
    y = random.integers(2, size=N_ROWS)
    votes = leaning(random, y, 11)
    assert gain(np.r_[votes, votes[:copies]], y) > 0.15


def test_a_sparse_crowd_that_leans(random):
    y = random.integers(2, size=N_ROWS)
    assert gain(sparse(random, leaning(random, y, 40), 6), y) > 0.15


@pytest.mark.parametrize("likeness", [1, 0.95])
def test_copies_of_a_poor_judge_count_about_once(random, likeness):
    y = random.integers(3, size=N_ROWS)
    poor = noisy(random, y, [0.55], 3)[0]
    assert gain(np.r_[noisy(random, poor, [likeness] * 3, 3), noisy(random, y, [0.75] * 5, 3)], y) > 0.05


def test_judges_who_grade_one_shared_impression(random):
    quality = random.normal(size=N_ROWS)
    impression = quality + 0.5 * random.normal(size=N_ROWS)
    votes = (impression + 0.5 * random.normal(size=(15, N_ROWS)) > 1.3).astype(int)
    assert gain(votes, quality > 1.3) > -0.02


def test_spammers_are_ignored(random):
    y = random.integers(3, size=N_ROWS)
    assert gain(np.r_[noisy(random, y, [0.8] * 3 + [1 / 3] * 6, 3), np.zeros((2, N_ROWS), int)], y) > 0.2


def test_a_rare_class_in_a_sparse_crowd(random):
    y = (random.random(N_ROWS) < 0.04).astype(int)
    assert gain(sparse(random, noisy(random, y, random.uniform(0.7, 0.95, 100)), 3), y) > 0.02


def test_voters_with_a_handful_of_votes_each(random):
    y = random.integers(3, size=600)
    assert gain(sparse(random, noisy(random, y, random.uniform(0.5, 0.9, 240), 3), 3), y) > -0.04


def test_few_votes_are_not_overfitted():
    def trial(seed):
        random = np.random.default_rng(seed)
        y = random.integers(2, size=40)
        return gain(noisy(random, y, [0.75] * 3), y)

    assert np.mean([trial(seed) for seed in range(20)]) > -0.01


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_two_weak_votes_a_row_do_no_worse_than_their_majority(random, share):
    y = (random.random(N_ROWS) < share).astype(int)
    votes = sparse(random, noisy(random, y, [0.6] * 20), 2)
    swapped = np.where(votes < 0, -1, 1 - votes)  # the majority gives its many ties to the first class
    assert (gain(votes, y) + gain(swapped, 1 - y)) / 2 > -0.03


def test_no_class_swallows_a_neighbouring_grade():
    def trial(seed):
        random = np.random.default_rng(seed)
        y = random.integers(5, size=1000)
        errors = random.normal(0.3, 0.5, (60, 1)) + random.uniform(0.3, 2, (60, 1)) * random.normal(size=(60, 1000))
        return gain(sparse(random, (y + errors).round().clip(0, 4).astype(int), 3), y)

    assert np.mean([trial(seed) for seed in range(3)]) > 0.02


@pytest.mark.parametrize(("accuracy", "shares"), [(0.55, [0.9, 0.05, 0.05]), (0.6, [0.6, 0.2, 0.2])])
def test_weak_voters_do_not_split_a_common_class(random, accuracy, shares):
    y = random.choice(3, N_ROWS, p=shares)
    assert gain(noisy(random, y, [accuracy] * 5, 3), y) > -0.02


@pytest.mark.parametrize("alone", [False, True])
def test_a_typo_is_no_rows_label(random, alone):
    votes = noisy(random, random.integers(3, size=100), [0.6] * 9, 3)
    votes[:, 0] = -1 if alone else votes[:, 0]
    votes[0, 0] = 10
    profile = fv.DecisionProfile.from_labels(np.where(votes < 0, np.nan, votes))
    assert 10 not in fv.blend(profile).predict(profile)


def test_a_class_that_was_never_named_can_still_win_new_rows(random, tmp_path):
    votes = noisy(random, random.integers(2, size=100), [0.8] * 3)
    fv.blend(fv.DecisionProfile.from_labels(votes, classes=[0, 1, 2])).save(tmp_path / "votes.fewvote")
    new = fv.DecisionProfile.from_labels([[2, 2, 1], [2, 0, 1], [2, 0, 1]])
    assert fv.load(tmp_path / "votes.fewvote").predict(new).tolist() == [2, 0, 1]


@pytest.mark.parametrize("votes", [[[0, 0]] * 3, [[0, 1, 2]], [[0, 1], [0, 1]], [[0, -1], [-1, 1], [-1, -1]]])
def test_tiny_unanimous_crowds_are_believed(votes):
    profile = profile_of(np.array(votes))
    assert_array_equal(fv.blend(profile).predict(profile), np.max(votes, axis=0))


def test_sums_over_votes_match_plain_loops(random):
    votes = random.integers(-1, 3, size=(4, 50))
    weights, shares = random.random(50), random.random((50, 3))
    evidence = Evidence(random.normal(size=(4, 3, 3)), random.normal(size=3))
    dissenting, counts, logits = np.zeros((4, 4)), np.zeros((4, 3, 3)), np.tile(evidence.log_priors, (50, 1))
    for at, row in enumerate(votes.T):
        winner = np.bincount(row[row >= 0], minlength=3).argmax()
        for i in np.flatnonzero(row >= 0):
            counts[i, row[i]] += weights[at] * shares[at]
            logits[at] += evidence.tables[i, row[i]]
            dissenting[i] += weights[at] * (row == row[i]) * (row[i] != winner)
    crowd = Crowd.of(profile_of(votes), weights, every_row=True)
    assert_allclose(crowd.counts(shares), counts)
    assert_allclose(crowd.logits(evidence), logits)
    assert_allclose(crowd.shared_dissent(np.arange(4)), dissenting)


def test_lenient_judges_do_not_capture_good_ones(random):
    y = random.integers(2, size=400)
    votes = np.r_[noisy(random, y, [0.9] * 4), 1 * (random.random((5, 400)) < 0.97), np.ones((2, 400), int)]
    best = fv.blend(profile_of(votes))
    assert np.mean(best.predict(profile_of(votes)) == y) > 0.94
    estimates = [member.estimated_accuracy for member in best.report_.members]
    assert_allclose(estimates, (votes == y).mean(axis=1), atol=0.05)
    assert "estimated accuracy" in str(best.report_)


def test_judges_who_err_together_are_not_too_sure(random):
    y = random.integers(3, size=N_ROWS)
    profile = profile_of(noisy(random, noisy(random, y, [0.7], 3)[0], [0.8] * 25, 3))
    assert fv.blend(profile).predict_proba(profile).max() < 0.99


TALL = np.arange(18).reshape(6, 3) % 4


@pytest.mark.parametrize(
    ("frame", "names", "expected"),
    [
        (pd.DataFrame(TALL), None, ["0", "1", "2"]),
        (pd.DataFrame(TALL, columns=[7, 12, 30]), None, ["7", "12", "30"]),
        (pd.DataFrame(TALL, index=list("abcdef"), columns=[7, 12, 30]), None, ["7", "12", "30"]),
        (pd.DataFrame(TALL.T), None, ["0", "1", "2"]),
        (pd.DataFrame(TALL.T, index=list("abc")), None, list("abc")),
        (pd.DataFrame(TALL.T, index=[7, 12, 30]).rename_axis("worker"), None, ["7", "12", "30"]),
        (pd.DataFrame(TALL.T, columns=range(1, 7)), list("abc"), list("abc")),
    ],
)
def test_the_members_of_a_frame(frame, names, expected):
    profile = fv.DecisionProfile.from_labels(frame, names=names)
    assert profile.names == expected
    assert_array_equal(profile.votes, TALL.T)


def test_more_numbered_workers_than_rows_must_be_pointed_out():
    frame = pd.DataFrame(TALL.T, columns=range(1, 7))
    with pytest.raises(ValueError, match="either could be the members"):
        fv.DecisionProfile.from_labels(frame)
    assert fv.DecisionProfile.from_labels(frame, names=frame.columns).n_members == 6
    assert fv.DecisionProfile.from_labels(frame.rename_axis(columns="worker_id")).n_members == 6


def test_minus_one_abstains_unless_it_is_a_class():
    labels = [[-1, 1], [1, 1]]
    assert fv.DecisionProfile.from_labels(labels, classes=[0, 1]).votes.tolist() == [[-1, 1], [1, 1]]
    for classes in (None, [-1, 1]):
        assert fv.DecisionProfile.from_labels(labels, classes).votes.tolist() == [[0, 1], [1, 1]]
