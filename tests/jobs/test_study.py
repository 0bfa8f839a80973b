"""`study`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv

MODELS = {"linear": LogisticRegression(), "bayes": GaussianNB(), "tree": DecisionTreeClassifier(max_depth=4)}
QUICK = {"n_folds": 2, "n_repeats": 1}


class Counted(GaussianNB):
    fits = 0

    def fit(self, X, y):
        Counted.fits += 1
        return super().fit(X, y)


def test_each_member_is_fitted_once_a_fold(split):
    report = fv.study([Counted()] * 3, split.X, split.y, rules=["mean", "borda", "naive_bayes"], n_jobs=1).report_
    assert Counted.fits == 3 * 5 * 3
    assert len(report.combinations) == 4 + 4 + 1


def test_the_figures_come_from_the_out_of_fold_outputs(split):
    result = fv.study(MODELS, split.X, split.y, rules="median", n_folds=4, n_repeats=2)
    proba = np.array([profile.proba for profile in result.profiles_])
    report = result.report_
    accuracies = (proba.argmax(axis=3) == split.y).mean(axis=(0, 2))
    assert_allclose([entry.mean["accuracy"] for entry in report.members], accuracies)
    assert_allclose(report.rules[0].mean["accuracy"], np.mean(np.median(proba, axis=1).argmax(axis=2) == split.y))
    assert_allclose(report.variance.variance[-1], proba.mean(axis=1).var(axis=0, ddof=1).sum(axis=1).mean())
    assert all(0 < entry.variance["accuracy"] < 0.01 for entry in report.members)


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_called_noise(seed):
    random = np.random.default_rng(seed)
    report = fv.study(MODELS, random.normal(size=(120, 4)), random.integers(2, size=120), scoring="accuracy").report_
    assert "within noise" in report.headline
    assert report.verdict.best_combination < 0.62


def test_a_real_gain_and_a_real_loss_are_named(split):
    def headline(models):
        return fv.study(models, split.X, split.y, rules="mean", scoring="neg_log_loss").report_.headline

    assert "Combining helps" in headline([DecisionTreeClassifier(max_features=1)] * 4)
    assert "Combining hurts" in headline([LogisticRegression(), DummyClassifier(strategy="most_frequent")])


def test_many_members_get_a_seeded_sample(split):
    models = [DecisionTreeClassifier(max_depth=2, max_features=1)] * 9
    options = QUICK | {"max_combinations": 7}
    first, second = (fv.study(models, split.X, split.y, rules="mean", n_jobs=n, **options).report_ for n in (1, 2))
    assert first.to_dict() == second.to_dict()
    assert (len(first.combinations), len(first.rules)) == (7, 1)
    assert "7 of the 502" in first.notes[0]


def test_trained_rules_come_on_request(split):
    report = fv.study(MODELS, split.X[:40], split.y[:40], trained=True, **QUICK).report_
    assert {"mean", "naive_bayes", "stacking", "log_pool", "dawid_skene"} <= {entry.rule for entry in report.rules}


def test_the_default_members_take_text_gaps_weights_and_a_rare_class(make_frame, split):
    X = split.X[:90].copy()
    y = np.array(["a", "b", "c"])[split.y[:90]]
    X[::7, 0] = np.nan
    frame = make_frame(X, hint=[None, *y.tolist()[1:]])
    y[0] = "z"
    for weights in (None, 1 + np.arange(90) % 3):
        report = fv.study(None, frame, y, rules="mean", sample_weight=weights, **QUICK).report_
        assert report.rules[0].mean["accuracy"] > 0.85


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"models": [GaussianNB()]}, "at least two"),
        ({"models": [GaussianNB(), FrozenEstimator(GaussianNB().fit([[0], [1]], [0, 1]))]}, "frozen"),
        ({"y": np.zeros(400, int)}, "two classes"),
        ({"rules": []}, "one rule"),
        ({"scoring": []}, "one score"),
        ({"scoring": "acuracy"}, "Did you mean"),
        ({"n_folds": 1}, "n_folds"),
    ],
)
def test_bad_input(options, cause, split):
    with pytest.raises(ValueError, match=cause):
        fv.study(**{"models": MODELS, "X": split.X, "y": split.y} | options)


def test_a_frame_with_numbered_columns_and_text(split):
    frame = pd.DataFrame({0: split.X[:, 0], 1: np.array(["a", "b", "c"])[split.y]})
    assert fv.study(None, frame, split.y, **QUICK).report_.members[0].mean["accuracy"] == 1
