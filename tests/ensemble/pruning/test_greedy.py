"""Greedy pruning against its plain twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fewvote as fv
from fewvote import GreedyPruningClassifier as Greedy
from fewvote.ensemble.pruning.greedy_metrics import GreedyMetric
from fewvote.profile import labelled, sources
from tests.helpers import naive_pruners as naive
from tests.helpers.naive_pruners import given, make_pool, prune

every_metric = pytest.mark.parametrize("metric", list(GreedyMetric.known))


def one_row(*true_class):
    """Members that give these probabilities to the true class of the only row."""
    return np.array([[[1 - p, p]] for p in true_class]), [1]


@every_metric
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("masked", [False, True])
def test_scores_and_picks_match_the_twin(metric, n_classes, masked, weighted):
    pool = make_pool(6, 40, n_classes, masked, weighted)
    twin = getattr(naive, metric)
    indices, weights = prune(Greedy(3, metric), pool)
    assert indices.tolist() == naive.greedy(pool, twin, 3)
    assert_allclose(weights, 1 / 3)
    for chosen in [], [4, 1]:
        scores = [getattr(fv, metric)(i, pool.proba, chosen, pool.target, **given(pool)) for i in (0, 2, 3, 5)]
        assert_allclose(scores, [twin(pool, chosen, i) for i in (0, 2, 3, 5)])


@every_metric
@pytest.mark.parametrize("masked", [False, True])
def test_ties_between_labels_go_to_the_first_class(metric, masked):
    pool = make_pool(6, 41, masked=masked, hard=True)
    profile = fv.DecisionProfile.from_labels(np.where(pool.mask, pool.label, None))
    expected = naive.greedy(pool, getattr(naive, metric), 4)
    assert prune(Greedy(4, metric), pool)[0].tolist() == expected
    assert Greedy(4, metric).prune_(profile, pool.target)[0].tolist() == expected


@every_metric
@pytest.mark.parametrize("masked", [False, True])
def test_a_profile_too_large_for_memory_gives_the_same_picks(metric, masked, monkeypatch):
    pool = make_pool(8, 200, masked=masked)
    expected = prune(Greedy(4, metric), pool)[0]
    monkeypatch.setattr(labelled, "MAX_CELLS_IN_MEMORY", 1)
    monkeypatch.setattr(sources, "CACHE_CELLS", 1)
    assert prune(Greedy(4, metric), pool)[0].tolist() == expected.tolist()


@pytest.mark.parametrize(("metric", "options"), [("drep", {"rho": 0.6}), ("margin_distance", {"p": 0.4})])
def test_options_reach_the_metric(metric, options):
    pool = make_pool(12)
    indices, _ = prune(Greedy(4, metric, metric_options=options), pool)
    assert indices.tolist() == naive.greedy(pool, getattr(naive, metric), 4, **options)


@pytest.mark.parametrize("metric", ["reduced_error", "log_loss", "brier"])
@pytest.mark.parametrize("masked", [False, True])
def test_with_replacement_a_weight_is_a_share_of_the_picks(metric, masked):
    pool = make_pool(4, masked=masked)
    picks = naive.greedy(pool, getattr(naive, metric), 7, replace=True)
    indices, weights = prune(Greedy(7, metric, replace=True), pool)
    assert dict(zip(indices, weights, strict=True)) == {i: picks.count(i) / 7 for i in picks}


def test_the_best_step_is_returned():
    # Each of the last three members knows one row; the others only dilute them.
    true_class = np.vstack([np.full((8, 3), 0.1), 0.1 + 0.8 * np.eye(3)])
    proba = np.stack([1 - true_class, true_class], axis=2)
    pruner = Greedy(10, "log_loss", best_step=True)
    indices, weights = pruner.prune_(proba, [1, 1, 1])
    assert sorted(indices) == [8, 9, 10]
    assert_allclose(weights, 1 / 3)
    assert (len(pruner.scores_), pruner.scores_.argmin()) == (10, 2)


@pytest.mark.parametrize("metric", ["complementariness", "margin_distance", "drep"])
def test_a_metric_that_is_no_loss_records_the_error(metric):
    pool = make_pool(weighted=True)
    pruner = Greedy(4, metric)
    indices, _ = prune(pruner, pool)
    assert_allclose(pruner.scores_, [naive.error(pool, indices[:step]) for step in range(1, 5)])


def test_a_member_beyond_the_budget_is_left_out():
    problem = one_row(0.8, 0.8, 0.8, 0.81)
    assert Greedy(4, "brier").prune_(*problem)[0][0] == 3
    assert Greedy(4, "brier", costs=[1, 1, 1, 100], budget=5).prune_(*problem)[0].tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="least possible, which is 1"):
        Greedy(4, costs=[1, 1, 1, 100], budget=0.5).prune_(*problem)


def test_a_recurring_member_is_paid_for_once():
    pruner = Greedy(3, "brier", replace=True, costs=[1, 1], budget=1)
    assert pruner.prune_(*one_row(0.6, 0.9))[0].tolist() == [1]
    assert len(pruner.scores_) == 3


def test_costs_may_be_a_function_of_the_member(forest, split):
    pruner = Greedy(30, costs=fv.node_regularizer, budget=600).prune(split.X, split.y, forest)
    assert 400 < sum(tree.tree_.node_count for tree in pruner.estimators_) <= 600


def test_a_users_metric_sees_the_members_chosen_so_far():
    def true_support(i, ensemble_proba, selected_models, target, power):
        mean = ensemble_proba[[*selected_models, i]].mean(axis=0)
        return np.sum((mean - np.eye(3)[target]) ** power)

    pool = make_pool()
    pruner = Greedy(4, true_support, metric_options={"power": 2})
    assert prune(pruner, pool)[0].tolist() == naive.greedy(pool, naive.brier, 4)
    with pytest.raises(ValueError, match="does not take mask"):
        prune(pruner, make_pool(masked=True))


def test_a_users_metric_opts_in_to_the_mask_and_weights():
    def wrapped(i, ensemble_proba, selected_models, target, mask, sample_weight):
        return fv.brier(i, ensemble_proba, selected_models, target, mask, sample_weight)

    pool = make_pool(masked=True, weighted=True)
    assert prune(Greedy(3, wrapped), pool)[0].tolist() == naive.greedy(pool, naive.brier, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "logloss"}, "Did you mean log_loss"),
        ({"metric": fv.individual_error}, "a greedy metric is needed"),
        ({"metric": lambda *_: np.nan}, "returned NaN"),
        ({"metric": "drep", "metric_options": {"rho": 0}}, "rho must"),
        ({"metric": "margin_distance", "metric_options": {"p": np.nan}}, "p must"),
        ({"metric": "neg_auc"}, "one class only"),
        ({"budget": 3}, "go together"),
        ({"costs": [1], "budget": 3}, "must match the 2 members"),
        ({"costs": [1, -1], "budget": 3}, "negative"),
        ({"costs": fv.node_regularizer, "budget": 3}, "need the members"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Greedy(2, **options).prune_(*one_row(0.6, 0.9))
