"""Confusion matrices, diversity and the variance of the vote."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics

from fewvote import DecisionProfile, measures
from tests.helpers import naive_rules as naive

RANDOM = np.random.default_rng(0)
PROBA = RANDOM.dirichlet(np.ones(3), (4, 60))
Y = RANDOM.integers(3, size=60)
VOTES = PROBA.argmax(axis=2)
MASK = RANDOM.random((4, 60)) < 0.8
WEIGHTS = RANDOM.integers(4, size=60)


def diversity_of(correct):
    return measures.diversity(DecisionProfile.from_labels(correct, [0, 1]), np.ones(len(correct[0]), int))


def test_a_worked_example_of_diversity():
    members = [
        "101111100001011",
        "010011000100101",
        "001001101001011",
        "001111000001111",
        "010110010100110",
        "001111001010010",
        "110000101000011",
        "001000000000100",
        "001100100010110",
        "000110111011001",
    ]
    expected = {
        "Q": 0.0231075136,
        "correlation": 0.0155791755,
        "disagreement": 0.4888888889,
        "double_fault": 0.3155555556,
        "kohavi_wolpert": 0.22,
        "interrater_kappa": 0.0079365079,
        "entropy": 0.72,
        "difficulty": 0.0264,
        "generalized_diversity": 0.4365079365,
        "coincident_failure": 0.4888888889,
    }
    assert diversity_of([list(map(int, member)) for member in members]) == pytest.approx(expected, abs=1e-9)


@given(st.integers(2, 9), st.integers(0, 99))
def test_diversity_matches_its_twin(n_members, seed):
    correct = np.random.default_rng(seed).integers(2, size=(n_members, 70))
    assert diversity_of(correct) == pytest.approx(naive.diversity(correct), abs=1e-12)


def test_members_that_never_err_give_no_nan():
    found = diversity_of(np.ones((3, 5), int))
    assert found == dict.fromkeys(found, 0) | {"interrater_kappa": 1}


@pytest.mark.parametrize("measure", ["Q", "correlation", "disagreement", "double_fault", "kappa"])
def test_pairs_are_compared_on_the_rows_they_share(measure):
    matrix = measures.pairwise(DecisionProfile(PROBA, mask=MASK), Y, measure)
    for i, j in np.ndindex(4, 4):
        both = MASK[i] & MASK[j]
        first = VOTES[i, both]
        second = VOTES[j, both]
        y = Y[both]
        expected = naive.pair(first == y, second == y) | {"kappa": metrics.cohen_kappa_score(first, second)}
        assert matrix[i, j] == pytest.approx(expected[measure])


def test_a_pair_with_no_shared_rows_is_nan():
    profile = DecisionProfile.from_labels([[0, None], [None, 1], [0, 0]])
    assert np.isnan(measures.pairwise(profile, [0, 1])[0, 1])
    assert measures.diversity(profile, [0, 1])["disagreement"] == 0.5


def test_confusion_and_its_scores_agree_with_scikit_learn():
    matrices = measures.confusion_matrices(DecisionProfile(PROBA, mask=MASK), Y, WEIGHTS)
    scores = np.stack([score(matrices) for score in (measures.precision, measures.recall, measures.f1)], axis=1)
    for i, own in enumerate(MASK):
        rows = {"y_true": Y[own], "y_pred": VOTES[i, own], "sample_weight": WEIGHTS[own]}
        assert_allclose(matrices[i], metrics.confusion_matrix(**rows))
        assert_allclose(measures.accuracy(matrices)[i], metrics.accuracy_score(**rows))
        assert_allclose(scores[i], metrics.precision_recall_fscore_support(**rows, average=None)[:3])


def test_a_class_that_never_occurs_scores_zero():
    assert measures.f1([[3, 0], [0, 0]]).tolist() == [1, 0]


@pytest.mark.parametrize("mask", [None, MASK])
def test_a_weight_of_three_is_three_copies(mask):
    profile = DecisionProfile(PROBA, mask=mask)
    copies = np.arange(60).repeat(WEIGHTS)
    weighted = (profile, Y, WEIGHTS)
    copied = (profile.take(copies), Y[copies])
    assert measures.diversity(*weighted) == pytest.approx(measures.diversity(*copied))
    assert_allclose(measures.vote_variance(*weighted).variance, measures.vote_variance(*copied).variance)


def test_variance_over_rows():
    spread = measures.vote_variance(PROBA, Y)
    errors = PROBA - np.eye(3)[Y]
    assert_allclose(spread.variance[[0, -1]], [errors.var(axis=1).sum() / 4, errors.mean(axis=0).var(axis=0).sum()])
    assert_allclose(spread.squared_bias + spread.variance[-1], (errors.mean(axis=0) ** 2).sum() / 60)


def test_variance_over_fits_falls_only_for_independent_members():
    fits = np.random.default_rng(0).dirichlet(np.ones(3), (30, 4, 60))
    independent, identical = (measures.vote_variance(one, Y) for one in (fits, fits[:, [0, 0, 0, 0]]))
    assert_allclose(independent.variance, independent.member_variance / np.arange(1, 5), rtol=0.1)
    assert_allclose(independent.squared_bias, 2 / 3, rtol=0.05)
    assert_allclose(identical.variance, identical.member_variance)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: measures.diversity(PROBA[:1], Y), "two members"),
        (lambda: measures.pairwise(PROBA, Y, "entropy"), "Unknown pairwise measure"),
        (lambda: measures.confusion_matrices(PROBA, Y[:5]), "lengths differ"),
        (lambda: measures.confusion_matrices(PROBA, Y + 1), "unknown labels"),
        (lambda: measures.vote_variance([PROBA, PROBA[:2]], Y), "differ in shape"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
