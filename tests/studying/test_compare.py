"""`compare_pruners`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

import fewvote as fv
from fewvote.ensemble.pruning.methods import methods
from tests.helpers.naive_pruners import make_pool


def test_a_comparison_scores_what_each_pruner_would_give(forest, split):
    voting = fv.GreedyPruningClassifier(metric="brier", rule="majority")
    pruners = {
        name: fv.create_pruner(name, random_state=0) for name in ("drep", "combined", "cluster_accuracy", "proximal")
    }
    new = split.X_new, split.y_new
    report = fv.compare_pruners(forest, split.X, split.y, validation=new, methods=[*pruners, voting], sizes=[5, 2])
    for scores, pruner in zip(report.scores.values(), [*pruners.values(), voting], strict=True):
        alone = [clone(pruner).set_params(n_estimators=size).prune(split.X, split.y, forest) for size in (5, 2)]
        assert_allclose(scores, [model.score(*new) for model in alone])
    assert report.full == pytest.approx(forest.score(*new))
    assert report.random[1] < report.random[0] < report.full
    assert "random choice" in str(report)
    assert not hasattr(voting, "scores_")


def test_members_predict_each_row_once(split):
    class Counting(GaussianNB):
        def predict_proba(self, X):
            counts.append(len(X))
            return super().predict_proba(X)

    counts = []
    members = [Counting().fit(split.X[start::5], split.y[start::5]) for start in range(5)]
    report = fv.compare_pruners(members, split.X_new, split.y_new, sizes=[2, 3])
    assert set(report.scores) == set(methods()) - {"random"}
    assert sum(counts) == 5 * 400
    assert report.n_rows == pytest.approx(200, abs=2)


def test_a_comparison_takes_profiles():
    pool = make_pool()
    new = make_pool(seed=1)
    seed = np.random.RandomState(0)
    options = {"validation": (new.proba, new.target), "methods": ["brier"], "sizes": [7], "random_state": seed}
    report = fv.compare_pruners(None, pool.proba, pool.target, **options)
    accuracy = np.mean(new.proba.mean(axis=0).argmax(axis=1) == new.target)
    assert_allclose([*report.scores["brier"], *report.random, report.full], accuracy)


def test_a_comparison_is_never_scored_on_training_rows(forest, split):
    with pytest.raises(ValueError, match="pass validation"):
        fv.compare_pruners(forest, split.X, split.y)
    with pytest.raises(ValueError, match="trained on"):
        fv.compare_pruners(forest, split.X_new, split.y_new, validation=(split.X, split.y))


class OwnHook(fv.RankPruningClassifier):
    def prune_(self, proba, target, data=None):
        return [0], [1]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"sizes": []}, ValueError, "at least one"),
        ({"sizes": [0]}, ValueError, "Each size"),
        ({"methods": []}, ValueError, "at least one"),
        ({"methods": "brier"}, TypeError, "list"),
        ({"methods": [OwnHook()]}, TypeError, "built-in"),
        ({"methods": ["brier", "brier"]}, ValueError, "same name"),
        ({"validation_rows": "heldout"}, ValueError, "Did you mean held_out"),
        ({"validation": (np.full((2, 2, 3), 1 / 3), [0, 1])}, ValueError, "members and classes"),
    ],
)
def test_bad_comparisons_are_refused(options, error, message):
    pool = make_pool()
    with pytest.raises(error, match=message):
        fv.compare_pruners(None, pool.proba, pool.target, **options)


def test_comparison_matches_members_and_classes_by_name():
    pool = make_pool(6, 60)
    names = list("abcdef")
    y = np.array(["x", "y", "z"])[pool.target]
    profile = fv.DecisionProfile(pool.proba, ["x", "y", "z"], names)
    turned = fv.DecisionProfile(pool.proba[::-1, :, ::-1], ["z", "y", "x"], names[::-1])
    options = {"methods": ["individual_error"], "sizes": [1, 2], "scoring": "neg_log_loss"}
    same, other = (fv.compare_pruners(None, profile, y, validation=(one, y), **options) for one in (profile, turned))
    assert_allclose(other.scores["individual_error"], same.scores["individual_error"])
