"""Decision profiles, from arrays, labels and models."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv

PROBA = np.array([[[0.2, 0.5, 0.3], [0.4, 0.4, 0.2]], [[0, 0.5, 0.5], [0.1, 0.1, 0.8]]]).repeat(2, axis=1)
MASK = np.array([[True, True, False, True], [True, False, True, True]])


class Constant(ClassifierMixin, BaseEstimator):
    """A fitted member that gives every row the same probabilities, in its own order of classes."""

    def __init__(self, support):
        self.support = support
        self.classes_ = np.array(list(support))

    def fit(self, X, y):
        raise AssertionError("A fitted member must not be fitted again.")

    def predict_proba(self, X):
        return np.tile(list(self.support.values()), (len(X), 1))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def test_a_bare_array_has_codes_for_classes():
    profile = fv.DecisionProfile(PROBA)
    assert profile.shape == (profile.n_members, profile.n_samples, profile.n_classes) == (2, 4, 3)
    assert list(profile.classes) == [0, 1, 2]
    assert len(set(profile.names)) == 2
    assert profile.mask is None
    assert_array_equal(profile.proba, PROBA)


def test_classes_names_and_mask_are_kept():
    profile = fv.DecisionProfile(PROBA, ["cat", "cow", "dog"], ["near", "far"], MASK)
    assert list(profile.classes) == ["cat", "cow", "dog"]
    assert list(profile.names) == ["near", "far"]
    assert_array_equal(profile.mask, MASK)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_array_is_not_copied(dtype):
    proba = PROBA.astype(dtype)
    assert np.shares_memory(fv.DecisionProfile(proba).proba, proba)


def test_a_tied_vote_goes_to_the_first_class():
    votes = fv.DecisionProfile(PROBA).votes
    assert votes.dtype.kind == "i"
    assert votes.tolist() == [[1, 1, 0, 0], [1, 1, 2, 2]]


def test_a_masked_member_casts_no_vote():
    assert fv.DecisionProfile(PROBA, mask=MASK).votes.tolist() == [[1, 1, -1, 0], [1, -1, 2, 2]]


@pytest.mark.parametrize("n_classes", [2, 3, 10, 127, 128, 129, 300])
def test_votes_are_the_arg_max(n_classes):
    proba = np.random.default_rng(0).dirichlet(np.ones(n_classes), (3, 2001))
    assert_array_equal(fv.DecisionProfile(proba).votes, proba.argmax(axis=2))


def test_float64_is_not_rounded_into_a_tie():
    assert fv.DecisionProfile([[[0.5 - 1e-12, 0.5 + 1e-12]]]).votes.tolist() == [[1]]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([["dog", None, "cat"], ["cat", "dog", None]], ["cat", "dog"]),
        ([["dog", np.nan, "cat"], ["cat", "dog", np.nan]], ["cat", "dog"]),
        ([[5, None, 1], [1, 5, None]], [1, 5]),
        (np.array([[5, np.nan, 1], [1, 5, np.nan]]), [1, 5]),
    ],
)
def test_none_and_nan_abstain(labels, classes):
    profile = fv.DecisionProfile.from_labels(labels)
    assert list(profile.classes) == classes
    assert profile.votes.tolist() == [[1, -1, 0], [0, 1, -1]]
    assert_array_equal(profile.mask, profile.votes >= 0)


def test_labels_may_leave_a_class_unused():
    profile = fv.DecisionProfile.from_labels([["dog", "cat"]], classes=["cat", "cow", "dog"], names=["judge"])
    assert profile.proba.tolist() == [[[0, 0, 1], [1, 0, 0]]]
    assert list(profile.names) == ["judge"]


@pytest.mark.parametrize("second", [{"cow": 0.6, "dog": 0.4}, {"dog": 0.4, "cow": 0.6}])
def test_members_with_different_classes_are_aligned(second):
    members = [Constant({"cat": 0.2, "dog": 0.8}), Constant(second)]
    profile = fv.DecisionProfile.from_models(members, np.zeros((1, 2)))
    assert list(profile.classes) == ["cat", "cow", "dog"]
    assert_allclose(fv.rules.Mean().predict_proba(profile), [[0.1, 0.3, 0.6]], atol=1e-7)


def test_a_forest_gives_the_probabilities_of_its_trees(forest, split):
    profile = fv.DecisionProfile.from_models(forest, split.X_new)
    expected = np.array([tree.predict_proba(split.X_new) for tree in forest.estimators_])
    assert profile.shape == (30, 400, 3)
    assert_allclose(profile.proba, expected, atol=1e-7)
    assert_array_equal(profile.votes, expected.argmax(axis=2))


def test_a_weighted_mean_renormalises_over_the_members_present():
    mean = fv.rules.Mean([3, 1]).predict_proba(fv.DecisionProfile(PROBA, mask=MASK))
    assert_allclose(mean, [[0.15, 0.5, 0.35], PROBA[0, 1], PROBA[1, 2], [0.325, 0.325, 0.35]], atol=1e-7)


@pytest.mark.parametrize("rule", ["Mean", "Majority"])
def test_a_row_with_no_voter_still_gets_probabilities(rule):
    profile = fv.DecisionProfile(PROBA, mask=MASK & [False, True, True, True])
    assert_allclose(getattr(fv.rules, rule)().predict_proba(profile).sum(axis=1), 1, atol=1e-7)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_tied_majority_goes_to_the_larger_mean(order):
    proba = np.array([[[0.55, 0.45]], [[0.1, 0.9]]])[order]
    shares = fv.rules.Majority().predict_proba(proba)
    assert_allclose(shares, [[0.5, 0.5]], atol=1e-6)
    assert shares.argmax() == 1
    assert list(fv.rules.Majority().predict(proba)) == [1]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"proba": PROBA[0]}, "n_members"),
        ({"classes": ["cat", "dog"]}, "2.*3|3.*2"),
        ({"classes": ["cat", "dog", "cat"]}, "cat|distinct|repeat"),
        ({"names": ["alone"]}, "names"),
        ({"mask": MASK.T}, "mask"),
        ({"mask": MASK * 0.5}, "mask"),
    ],
)
def test_parts_that_do_not_fit_are_named(changes, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        fv.DecisionProfile(**{"proba": PROBA} | changes)


def test_labels_need_two_axes():
    with pytest.raises(ValueError, match="n_members"):
        fv.DecisionProfile.from_labels(["cat", "dog"])


def test_an_unfitted_member_is_named(forest, split):
    with pytest.raises(ValueError, match=r"1.*fitted"):
        fv.DecisionProfile.from_models([forest, DecisionTreeClassifier()], split.X_new)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_classes", [1, 2, 3, 15, 16, 17, 32, 33, 100])
def test_ties_and_signed_zeros_vote_as_arg_max_does(n_classes, dtype):
    random = np.random.default_rng(0)
    shares = np.array([n_classes, n_classes, 1, 1]) / (2 * n_classes + 2)
    for n_rows in (1, 5, 200):
        proba = random.choice(np.array([-0.0, 0.0, 0.25, 0.5], dtype), (3, n_rows, n_classes), p=shares)
        assert_array_equal(fv.DecisionProfile(proba).votes, proba.argmax(axis=2))


def test_a_frame_of_votes_names_its_members():
    frame = pd.DataFrame({"ann": ["a", "b", None], "bob": ["b", "b", "a"]})
    by_id = frame.set_axis(["q1", "q2", "q3"])
    for votes in (frame, frame.T, by_id, by_id.T, pl.from_pandas(frame)):
        profile = fv.DecisionProfile.from_labels(votes)
        assert (profile.names, profile.votes.tolist()) == (["ann", "bob"], [[0, 1, -1], [1, 1, 0]])
