"""Stopping early keeps to its limit, and to its estimate of cost, where rows are few or the whole blend is odd."""

import tracemalloc
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import f1_score

import fewvote as fv
from fewvote.blending.search.stopping.choice import Stopping
from fewvote.blending.search.stopping.costs import checked_costs
from fewvote.blending.search.stopping.fitting import Goal, Whole, fit_cascade, rehearse
from fewvote.blending.search.stopping.limit import Trial
from fewvote.blending.search.stopping.thresholds import Results, Stages, common_policies, fitted_policies
from fewvote.profile import Labelled
from fewvote.rules.cascade import NEVER, Walk
from fewvote.rules.decisions import LIKELIEST, Offsets


def outputs(seed, n_rows, share=0.5):
    """Eight calibrated members of two classes, with some of their noise in common."""
    random = np.random.default_rng(seed)
    y = (random.random(n_rows) < share).astype(int)
    noise = np.linspace(0.8, 1.6, 8)[:, None, None]
    seen = 2 * np.eye(2)[y] + random.normal(0, 0.8, (n_rows, 2)) + noise * random.standard_normal((8, n_rows, 2))
    return fv.DecisionProfile(softmax(2 * seen / (0.64 + noise**2) + np.log([1 - share, share]), axis=2)), y


def crowd(seed, n_rows, n_voters):
    random = np.random.default_rng(seed)
    y = random.integers(5, size=n_rows)
    votes = np.full((n_voters, n_rows), None, object)
    for _ in range(8):
        said = np.where(random.random(n_rows) < 0.7, y, random.integers(5, size=n_rows))
        votes[random.integers(n_voters, size=n_rows), np.arange(n_rows)] = said
    return fv.DecisionProfile.from_labels(votes, np.arange(5)), y


def mean_drop(n_rows, share, score, scoring=None, **options):
    new, new_y = outputs(99, 20_000, share)
    drops = []
    for seed in range(6):
        best = fv.blend(*outputs(seed, n_rows, share), scoring=scoring, rule="log_pool", early_stop=True, **options)
        whole = replace(best, cascade_=replace(best.cascade_, thresholds=best.cascade_.thresholds + NEVER))
        drops.append(score(new_y, whole.predict(new)) - score(new_y, best.predict(new)))
    return np.mean(drops)


def test_the_default_loses_little_of_a_rare_class():
    assert mean_drop(2100, 0.02, f1_score, "f1", cv=3) < 0.012


def test_a_stated_limit_holds_with_few_rows():
    assert mean_drop(100, 0.5, lambda y, labels: np.mean(y == labels), max_drop=0.002, cv=2) < 0.003


def trial(drops, error, drops_are_regrets=True):
    """Its regrets are 0.1, 0.03, 0.008, 0.001 and 0."""
    return Trial(
        costs=np.array([1.0, 2, 3, 6, 8]),
        regrets=np.array([0.1, 0.03, 0.008, 0.001, 0]),
        drop=drops.__getitem__,
        error=lambda policy: error,
        n_changed=lambda policy: 10_000,
        drops_are_regrets=drops_are_regrets,
    )


def test_noise_is_not_forgiven():
    assert trial([0.1, 0.03, 0.008, 0.001, 0], error=0.05).cheapest(0.002) == 3


def test_a_drop_that_is_plain_to_see_overrules_the_fitted_one():
    assert trial([0.1, 0.03, 0.03, 0.001, 0], error=0.001).cheapest(0.01) == 3


@pytest.mark.parametrize(
    ("drop", "drops_are_regrets", "slope"),
    [(0.05, True, 0.75), (0.05, False, 0.75), (0.2, False, 2.25), (-0.1, False, 0.25)],
)
def test_a_noisy_slope_is_not_taken_at_its_word(drop, drops_are_regrets, slope):
    assert trial([drop, 0, 0, 0, 0], 0.025, drops_are_regrets).slope() == pytest.approx(slope)


def test_the_picture_spreads_uneven_costs_and_shows_no_subset_that_is_too_large():
    profile, y = outputs(0, 300)
    assert len(fv.blend(profile, y, early_stop=True, max_members=1, cv=2).report_.stopping.fixed) == 1
    best = fv.blend(profile, y, early_stop=True, costs=10.0 ** np.arange(8), rule="log_pool", max_drop=0.05, cv=2)
    assert fv.plot.cost_curve(best.report_, Figure().subplots()).get_xscale() == "log"


def test_no_fold_is_scored_by_a_policy_that_it_helped_to_choose(monkeypatch):
    choose = Stopping.choose
    choosers = []

    def recorded(stopping, rows, max_drop):
        choosers.append(np.unique(stopping.folds[rows]).tolist())
        return choose(stopping, rows, max_drop)

    monkeypatch.setattr(Stopping, "choose", recorded)
    fv.blend(*outputs(0, 200), early_stop=True, rule="mean", cv=3)
    assert sorted(choosers) == [[0, 1], [0, 1, 2], [0, 2], [1, 2]]


def test_a_crowds_cost_is_that_of_new_rows_with_their_abstentions():
    best = fv.blend(*crowd(0, 900, 300), rule="weighted_majority", early_stop=True, max_drop=0.02, cv=5)
    new, _ = crowd(1, 1000, 300)
    n_votes = []

    def get(member, rows):
        votes = new.votes[member, rows]
        n_votes.append(len(rows))
        return votes

    best.ask(get, 1000)
    assert best.report_.stopping.cost == pytest.approx(sum(n_votes) / 1000, rel=0.08)


def choices_for(profile, y, proba, budgets, decision=LIKELIEST, is_sparse=False):
    whole = Whole(np.arange(profile.n_members), decision, proba)
    goal = Goal("labels", np.ones(profile.n_members), profile.n_members)
    return fit_cascade(Labelled.of(profile, y), whole, goal, np.array(budgets), is_sparse)


def test_a_budget_means_the_same_under_a_timid_whole_blend():
    profile, y = crowd(0, 500, 30)
    shares = fv.rules.Majority().predict_proba(profile)
    for boldness in (0.2, 10):
        choices = choices_for(profile, y, softmax(boldness * shares, axis=1), [15, 25], is_sparse=True)
        assert_allclose(choices.own_costs, [15, 25], atol=2.5)


def test_a_budget_between_two_policies_gets_the_more_patient():
    results = Results(None, costs=np.array([1.0, 6, 7, 8, 9]), regrets=np.array([0.4, 0.01, 0.02, 0, 0]))
    assert results.best_within(np.array([0, 1, 2, 7, 8, np.inf])).tolist() == [0, 0, 1, 1, 3, 4]


def test_a_threshold_far_out_in_a_tail_still_lets_rows_stop():
    profile, y = outputs(0, 1000, 0.05)
    votes = profile.as_votes()
    proba = softmax(np.c_[np.zeros(1000), 6.0 * (votes.votes.sum(axis=0) - 5.5)], axis=1)
    decision = Offsets(np.array([0, 24.0]))
    choices = choices_for(votes, y, proba, [4], decision)
    walk = Walk.through(replace(choices.cascade, thresholds=choices.policies[0]), decision, votes.as_block())
    assert walk.is_open.mean() < 0.5
    assert np.mean(decision.codes(walk.proba) == decision.codes(proba), where=~walk.is_open) > 0.99


def test_prices_reach_a_member_that_is_far_dearer_than_the_rest():
    margins = np.tile(np.linspace(0.01, 1, 100), (2, 1))
    costs = np.array([1, 1e6])
    policies = fitted_policies(Stages(margins, 0.1 * (1 - margins), costs[:, None] + 0 * margins), np.ones(100), costs)
    assert policies[:, 0].min() < 0.1
    assert policies[:, 0].max() > 0.9


def test_after_the_last_member_the_whole_blend_answers():
    margins = np.full((2, 3), 0.5)
    assert (common_policies(Stages(margins, margins, margins))[:, -1] == NEVER).all()


def test_guesses_are_those_of_a_plain_log_pool_of_the_members_heard():
    full, y = outputs(0, 60)
    mask = np.random.default_rng(0).random((8, 60)) < 0.7
    profile = fv.DecisionProfile(full.proba, mask=mask)
    whole = Whole(np.arange(8), LIKELIEST, fv.rules.Mean().predict_proba(profile))
    cascade = choices_for(profile, y, whole.proba, [1]).cascade
    _, guesses = rehearse(cascade, profile.as_block(), whole, Goal("labels", np.ones(8), 8))
    logs = (np.log(full.proba.clip(1e-6)) * mask[:, :, None])[cascade.order]
    expected = np.tile(softmax(cascade.intercepts[-1]), (60, 1))
    for stage, member in enumerate(cascade.order):
        logits = np.tensordot(cascade.weights[stage], logs, 1) + cascade.intercepts[stage]
        expected = np.where(mask[member, :, None], softmax(logits, axis=1), expected)
        assert_allclose(guesses.at(stage), expected)
    assert_array_equal(guesses.at(8), whole.proba)


def test_a_crowd_takes_memory_for_its_votes_and_not_for_its_gaps():
    profile, y = crowd(0, 4000, 1000)
    proba = fv.rules.Majority().predict_proba(profile)
    choices_for(profile.take(np.arange(50)), y[:50], proba[:50], [3], is_sparse=True)  # compiles
    tracemalloc.start()
    choices_for(profile, y, proba, [3], is_sparse=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 1000 * 22


@pytest.mark.parametrize(
    ("costs", "names"),
    [
        (pd.Series([3, 2, 1], [2, 1, 0]), ["0", "1", "2"]),
        (pd.Series([1, 2, 3], [7, 8, 9]), ["a", "b", "c"]),
        (pd.Series([3, 2, 1], ["c", "b", "a"]), ["a", "b", "c"]),
        ({"a": 1, "b": 2, "Zoe\u0308": 3}, ["a", "b", "Zo\u00eb"]),
        ([Decimal(1), Decimal(2), Decimal(3)], ["a", "b", "c"]),
    ],
)
def test_costs_reach_their_members(costs, names):
    assert checked_costs(costs, names).tolist() == [1, 2, 3]
