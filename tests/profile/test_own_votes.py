"""A member with a decision threshold votes as it predicts, and keeps its probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewvote as fv
from fewvote.ensemble.pool.fitting import out_of_fold
from fewvote.measures.scoring import Scorer

CLASSES = np.array(["no", "yes"])
ROWS, CODES = make_classification(400, 6, weights=[0.7], flip_y=0.2, random_state=0)
X, X_NEW = np.split(ROWS, 2)
Y, Y_NEW = np.split(CLASSES[CODES], 2)


def eager(model=None, threshold=0.1):
    return FixedThresholdClassifier(model or LogisticRegression(), threshold=threshold)


@pytest.fixture(scope="module")
def models():
    tuned = TunedThresholdClassifierCV(GaussianNB(), cv=2, thresholds=np.array([0.15, 0.2]))
    searched = GridSearchCV(eager(), {"threshold": [0.05, 0.9]}, cv=2)
    unfitted = [eager(), make_pipeline(StandardScaler(), tuned), searched, GaussianNB()]
    return [model.fit(X, Y) for model in unfitted]


@pytest.fixture(scope="module")
def labels(models):
    labels = np.array([model.predict(X_NEW) for model in models])
    likeliest = CLASSES[[model.predict_proba(X_NEW).argmax(axis=1) for model in models]]
    assert (labels != likeliest).any(axis=1).tolist() == [True, True, True, False]
    return labels


@pytest.mark.parametrize("on_dask", [False, True])
def test_votes_and_probabilities_survive_every_view(models, labels, on_dask):
    rows = pytest.importorskip("dask.array").from_array(X_NEW, (70, -1)) if on_dask else X_NEW
    whole = fv.DecisionProfile.from_models(models, rows)
    proba = np.array([model.predict_proba(X_NEW) for model in models])
    random = np.random.default_rng(0)
    mask = random.random(labels.shape) < 0.8
    masked = fv.DecisionProfile(whole.source, whole.classes, mask=mask, block_rows=64)
    taken = random.integers(200, size=50)
    members = [3, 1, 0]
    views = [
        masked.select(members).take(taken),
        masked.take(taken).select(members),
        masked.with_classes(CLASSES[::-1]).take(taken).select(members).with_classes(CLASSES),
    ]
    present = mask[members][:, taken]
    for view in views:
        assert_array_equal(view.votes, np.where(present, labels[members][:, taken] == "yes", -1))
        assert_allclose(view.proba, proba[members][:, taken] * present[:, :, None])
    assert_array_equal(CLASSES[whole.votes], labels)
    assert_array_equal(CLASSES[np.array(whole.blocks.each_member(lambda block: block.votes[0]))], labels)


@pytest.mark.parametrize("rule", ["majority", "samme", "weighted_majority", "naive_bayes", "dawid_skene"])
def test_label_rules_read_the_votes(models, labels, rule):
    fusion = fv.FusionClassifier([FrozenEstimator(model) for model in models[:3]], rule)
    fusion.fit(X_NEW, Y_NEW, rows="held_out")
    votes = fv.DecisionProfile.from_labels(labels[:3])
    expected = type(fusion.rule_)().fit(votes, Y_NEW).predict_proba(votes)
    assert_allclose(fusion.predict_proba(X_NEW), expected)


def test_pruners_and_measures_read_the_votes(models, labels):
    pruner = fv.RankPruningClassifier(2).prune(X_NEW, Y_NEW, models, rows="held_out")
    assert_allclose(pruner.scores_, (labels != Y_NEW).mean(axis=1))
    profile = fv.DecisionProfile.from_models(models, X_NEW)
    assert fv.measures.diversity(profile, Y_NEW) == fv.measures.diversity(fv.DecisionProfile.from_labels(labels), Y_NEW)
    report = fv.blend(profile, Y_NEW, scoring="accuracy", max_members=1, cv=2).report_
    assert_allclose([member.score for member in report.members], (labels == Y_NEW).mean(axis=1))


@pytest.mark.parametrize("library", ["sklearn", "xgboost"])
def test_out_of_fold_outputs_keep_the_votes(library):
    inner = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, n_jobs=1) if library == "xgboost" else None
    splits = list(KFold(2).split(X))
    profile = out_of_fold({"eager": eager(inner, 0.3), "plain": GaussianNB()}, X, Y, None, splits, CLASSES, 0)
    assert_array_equal(profile.votes, profile.proba[:, :, 1] >= [[0.3], [0.5]])
    assert (profile.votes[0] != profile.proba[0].argmax(axis=1)).any()


@pytest.mark.parametrize("scoring", ["accuracy", "f1_macro", "matthews_corrcoef", "neg_log_loss", "roc_auc"])
def test_a_score_takes_votes_or_probabilities_as_scikit_learn_does(models, scoring):
    votes = np.searchsorted(CLASSES, models[0].predict(X_NEW))
    score = Scorer.of(scoring, CLASSES)(models[0].predict_proba(X_NEW), CODES[200:], votes=votes)
    assert score == pytest.approx(get_scorer(scoring)(models[0], X_NEW, Y_NEW))


def test_a_study_scores_a_member_by_its_votes():
    members = {"always": eager(threshold=0.0), "plain": LogisticRegression()}
    always, plain = fv.study(members, X, Y, rules=["majority"], n_folds=2, n_repeats=1).report_.members
    assert always.mean["accuracy"] == pytest.approx(np.mean(Y == "yes"))
    assert always.mean["neg_log_loss"] == pytest.approx(plain.mean["neg_log_loss"])


def test_ordinary_members_are_asked_once(models, monkeypatch):
    calls = []
    ordinary = GaussianNB().fit(X, Y)
    predict_proba = ordinary.predict_proba
    monkeypatch.setattr(ordinary, "predict", lambda X: calls.append("predict"))
    monkeypatch.setattr(ordinary, "predict_proba", lambda X: calls.append("predict_proba") or predict_proba(X))
    fv.FusionClassifier([models[0], ordinary], "majority").predict(X_NEW)
    assert calls == ["predict_proba"]


def test_to_sklearn_keeps_the_thresholds_or_refuses():
    pruner = fv.RankPruningClassifier(3, rule="majority")
    members = [eager(threshold=threshold).fit(X, CODES[:200]) for threshold in (0.1, 0.2, 0.8)]
    pruner.prune(X_NEW, CODES[200:], members, rows="held_out")
    assert_array_equal(pruner.to_sklearn().predict(X_NEW), pruner.predict(X_NEW))
    pruner.prune(X_NEW, Y_NEW, BaggingClassifier(eager(), 3, random_state=0).fit(X, Y), rows="held_out")
    with pytest.raises(ValueError, match="thresholds"):
        pruner.to_sklearn()
