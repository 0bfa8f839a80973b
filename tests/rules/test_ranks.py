"""The rank average."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

import fewvote as fv
from fewvote.profile import Labelled
from fewvote.profile.block import ProbaBlock
from fewvote.rules.ranks import quantiles_of, ranked

RANDOM = np.random.default_rng(0)
Y = (RANDOM.random(3000) < 0.1).astype(int)
MARGINS = 1.2 * Y + RANDOM.standard_normal((3, 3000))
PROFILE = fv.DecisionProfile.from_scores(MARGINS * np.c_[[30, 0.01, 1]] - np.c_[[0, 0, 8]])


def test_ranks_are_those_of_scipy_with_ties_shared():
    second = np.array([RANDOM.random(3000) ** 4, RANDOM.integers(4, size=3000) / 3])
    proba = np.stack([1 - second, second], axis=2)
    ranks = ranked(ProbaBlock(proba), quantiles_of(Labelled.of(proba, Y))).proba
    assert_allclose(ranks, rankdata(proba, axis=1) / 3000, atol=0.015)


def test_it_does_not_care_how_members_are_calibrated():
    def auc(rule):
        return roc_auc_score(Y, rule.fit(PROFILE, Y).predict_proba(PROFILE)[:, 1])

    assert auc(fv.rules.RankAverage()) > roc_auc_score(Y, MARGINS.mean(axis=0)) - 0.02 > auc(fv.rules.Mean())


def test_one_new_row_gets_what_it_would_among_others():
    rule = fv.rules.RankAverage().fit(PROFILE, Y)
    assert_allclose(rule.predict_proba(PROFILE.take(np.array([7]))), rule.predict_proba(PROFILE)[[7]])


def test_its_probabilities_follow_the_share_of_the_class():
    assert abs(fv.rules.RankAverage().fit(PROFILE, Y).predict_proba(PROFILE)[:, 1].mean() - Y.mean()) < 0.01


def test_new_extremes_keep_their_order():
    second = np.array([[0.4, 0.45, 0.55, 0.6] * 5])
    rule = fv.rules.RankAverage().fit(np.stack([1 - second, second], axis=2), [0, 0, 1, 1] * 5)
    new = np.array([[0.0, 0.1, 0.5, 0.9, 1.0]])
    assert (np.diff(rule.predict_proba(np.stack([1 - new, new], axis=2))[:, 1]) > 0).all()


def test_members_that_look_useless_still_order_the_rows():
    proba = fv.rules.RankAverage().fit(PROFILE, 1 - Y).predict_proba(PROFILE)[:, 1]
    assert roc_auc_score(Y, proba) > 0.8
