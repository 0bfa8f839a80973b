"""`study`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.studying.classifiers import known_classifiers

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


@pytest.mark.parametrize("name", [name for name in known_classifiers(np.zeros(1, bool), 100) if name != "tree"])
def test_a_named_classifier_takes_text_gaps_any_scale_and_a_rare_class(name):
    random = np.random.default_rng(0)
    y = np.arange(120) % 2
    size = (4 * y + random.normal(size=120)) / 1e4
    size[::19] = np.nan
    frame = pd.DataFrame({"size": size, "noise": random.normal(0, 1e4, 120), "city": random.choice(["a", "b"], 120)})
    y[: 4 if name == "qda" else 1] = 2
    report = fv.study([name, "tree"], frame, y, rules="sum", **QUICK).report_
    assert report.members[0].title == name
    assert report.members[0].mean["accuracy"] > 0.8


def test_names_do_not_mix_with_models(split):
    with pytest.raises(ValueError, match="either names or your own"):
        fv.study(["knn", GaussianNB()], split.X, split.y)


@dataclass(eq=False, repr=False)
class RefittedSum(fv.rules.WeightedSum, abstract=True):
    """A subclass is fitted split by split, as any trained rule is."""


@pytest.mark.parametrize("structure", ["none", "groups", "time"])
def test_the_weighted_sum_of_a_combination_is_that_of_fitting_the_rule_on_it(structure, split):
    options = {"sample_weight": 1 + np.arange(400) % 3, "n_folds": 3, "n_repeats": 2}
    options |= {} if structure == "none" else {structure: np.arange(400) // 4}
    models = MODELS | {"tree": DecisionTreeClassifier(max_depth=4, random_state=0)}
    report = fv.study(models, split.X, split.y, **options).report_
    sums = {tuple(entry.members): entry for entry in report.combinations if entry.rule == "weighted_sum"}
    assert len(sums) == 4
    pair = {name: models[name] for name in ("linear", "tree")}
    expected = fv.study(pair, split.X, split.y, rules=RefittedSum(), **options).report_.rules[0]
    assert sums["linear", "tree"].mean == pytest.approx(expected.mean)
    assert sums["linear", "tree"].variance == pytest.approx(expected.variance)


def test_the_weighted_sum_gains_nothing_on_noise():
    """With many members and small folds, weights that had seen the scored rows would look far better than chance."""
    random = np.random.default_rng(0)
    models = [KNeighborsClassifier(1)] + [DecisionTreeClassifier(max_features=1)] * 11
    X = random.normal(size=(300, 20))
    options = {"n_folds": 15, "n_repeats": 1, "max_combinations": 8, "scoring": "accuracy"}
    report = fv.study(models, X, np.arange(300) % 2, rules=["sum", "weighted_sum"], **options).report_
    assert max(entry.mean["accuracy"] for entry in report.combinations) < 0.58
    assert "within noise" in report.headline


def test_the_weighted_sum_discounts_a_useless_member(split):
    models = [LogisticRegression(), DummyClassifier(strategy="stratified")]
    report = fv.study(models, split.X, split.y, **QUICK).report_
    assert report.rules[0].rule == "weighted_sum"
    assert report.rules[0].mean["accuracy"] > report.members[0].mean["accuracy"] - 0.02


def test_with_one_group_a_fold_the_weighted_sum_is_the_mean_and_other_trained_rules_are_refused(split):
    options = QUICK | {"groups": np.arange(400) // 200}
    report = fv.study(MODELS, split.X, split.y, **options).report_
    scores = {entry.rule: entry.mean for entry in report.rules}
    assert scores["weighted_sum"] == pytest.approx(scores["mean"])
    assert "so it was the mean" in report.notes[0]
    with pytest.raises(ValueError, match="two groups a fold"):
        fv.study(MODELS, split.X, split.y, rules="log_pool", **options)


def test_eight_members_get_every_combination(split):
    report = fv.study([GaussianNB()] * 8, split.X, split.y, rules="sum", **QUICK).report_
    assert len(report.combinations) == 2**8 - 8 - 1
