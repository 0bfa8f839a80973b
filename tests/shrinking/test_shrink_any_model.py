"""`shrink` from end to end, with models that are not forests and rows that have no labels."""

import pickle

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from numpy.testing import assert_array_equal
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from xgboost import XGBClassifier

import fewvote as fv
from fewvote.measures.scoring import Scorer
from fewvote.shrinking.search.evaluator import ClassEvaluator
from fewvote.shrinking.search.fidelity import ClassComparison
from fewvote.shrinking.search.outputs import Outputs
from tests.helpers.teachers import TREES, encoded, original_of, trips


@pytest.fixture(scope="module")
def booster(split):
    return XGBClassifier(**TREES).fit(split.X, split.y)


@pytest.fixture(scope="module")
def thresholded(split):
    return FixedThresholdClassifier(LogisticRegression(), threshold=0.2).fit(split.X, split.y % 2)


@pytest.mark.parametrize("final", [XGBClassifier(**TREES), RandomForestClassifier(10)], ids=["booster", "forest"])
@pytest.mark.parametrize("encoder", [OneHotEncoder(sparse_output=False), OrdinalEncoder(), TargetEncoder()], ids=repr)
def test_a_pipeline_becomes_a_model_file(encoder, final, tmp_path):
    X, y = trips()
    X_new, y_new = trips(seed=1)
    model = encoded(final, encoder).fit(X, y)
    fv.shrink(model, X[::-1], y[::-1], max_nodes=200).save(tmp_path / "small.fewvote")
    small = fv.load(tmp_path / "small.fewvote")
    assert small.score(X_new.drop(columns="note"), y_new) > model.score(X_new, y_new) - 0.04


def test_a_smote_pipeline_learns_from_its_own_training_rows(split):
    model = make_sampling_pipeline(SMOTE(random_state=0), XGBClassifier(**TREES)).fit(split.X, split.y)
    small = fv.shrink(model, split.X, split.y, max_nodes=300)
    assert small.score(split.X_new, split.y_new) > model.score(split.X_new, split.y_new) - 0.06


@pytest.mark.parametrize("kind", [VotingClassifier, StackingClassifier])
def test_training_rows_in_another_order_will_do(kind, split):
    members = [("forest", RandomForestClassifier(10, random_state=0)), ("linear", LogisticRegression())]
    model = kind(members).fit(split.X, split.y)
    small = fv.shrink(model, split.X[::-1], split.y[::-1], max_bytes=2000)
    assert small.score(split.X_new, split.y_new) > model.score(split.X_new, split.y_new) - 0.06


def test_new_categories_in_the_validation_rows_give_no_warning():
    X, y = trips()
    X_new, y_new = trips(seed=1)
    X_new.loc[0, "city"] = "Paris"
    fv.shrink(encoded(LogisticRegression()).fit(X, y), X, y, validation=(X_new, y_new), max_nodes=30)


@pytest.mark.parametrize("scoring", ["accuracy", "f1", "matthews_corrcoef", "roc_auc"])
def test_each_model_is_scored_by_its_own_labels(scoring, thresholded, split):
    validation = split.X_new, split.y_new % 2
    small = fv.shrink(thresholded, split.X, split.y % 2, validation=validation, max_nodes=200, scoring=scoring)
    assert np.mean(small.predict(split.X_new) == thresholded.predict(split.X_new)) > 0.9
    for model, side in ((thresholded, small.report_.before), (small, small.report_.after)):
        said = model.predict(split.X_new)
        assert np.mean(said != model.predict_proba(split.X_new).argmax(axis=1)) > 0.1
        assert side.quality.score == pytest.approx(metrics.get_scorer(scoring)(model, *validation))
        assert np.mean(side.quality.score_interval) == pytest.approx(side.quality.score, abs=0.01)
        assert_array_equal(side.quality.confusion, metrics.confusion_matrix(validation[1], said))
        assert side.quality.log_loss == pytest.approx(metrics.log_loss(validation[1], model.predict_proba(split.X_new)))


def test_a_size_that_loses_the_threshold_fails(thresholded, split):
    original = original_of(thresholded, split.X, split.y % 2)
    rows = original.validation_rows((split.X_new, split.y_new % 2), known_new=True)
    standard = ClassEvaluator(original, rows, Scorer.of("recall:1", original.classes), 0).standard(0.01, False)
    everything = np.ones(len(rows), bool)
    assert ClassComparison(standard, standard.outputs, True).failure(everything) is None
    assert ClassComparison(standard, Outputs.likeliest(standard.outputs.values), True).failure(everything) == "recall:1"


@pytest.mark.parametrize("wrap", [lambda X: X, lambda X: (X, None), np.ndarray.tolist], ids=["X", "pair", "list"])
def test_without_labels_the_score_is_agreement(wrap, booster, split):
    small = fv.shrink(booster, split.X, validation=wrap(split.X_new), max_nodes=100)
    agreement = np.mean(small.predict(split.X_new) == booster.predict(split.X_new))
    report = pickle.loads(pickle.dumps(small)).report_
    assert f"agrees with the original on {agreement:.1%} of 400 validation rows" in report.headline
    assert report.after.quality.accuracy is report.after.quality.auc is None
    assert "accuracy" not in {row[0] for section in report.sections() for row in section.rows}


def test_without_labels_the_search_keeps_agreement(booster, split, tmp_path):
    report = fv.shrink(booster, split.X, validation=split.X_new, max_drop=0.2).report_
    assert report.after.quality.agreement >= 0.8
    assert "in agreement with the original on 80.0%" in report.notes[0]
    assert not {"random members", "AUC"} & {title for section in report.sections() for title in section.header}
    report.to_html(tmp_path / "report.html")


def test_without_labels_only_the_first_members_can_be_kept(forest, split):
    small = fv.shrink(forest, split.X, method="first", max_members=3)
    assert small.n_members_ == 3
    assert "agreement is" in " ".join(small.report_.notes)
    with pytest.raises(ValueError, match="so it needs y"):
        fv.shrink(forest, split.X, method="brier", max_members=3)
    with pytest.raises(ValueError, match="needs labels for the validation rows"):
        fv.shrink(forest, split.X, split.y, validation=split.X_new, scoring="roc_auc")


def test_rows_that_cannot_be_checked_are_not_called_unseen(booster, split):
    options = {"validation": (split.X_new, split.y_new), "max_nodes": 30}
    assert not fv.shrink(booster, split.X, split.y, **options).report_.unseen
    assert fv.shrink(booster, split.X, split.y, **options, validation_rows="held_out").report_.unseen
    with pytest.raises(ValueError, match="cannot measure accuracy"):
        fv.shrink(booster, split.X, split.y, validation=(split.X[::-1], split.y[::-1]))


def test_a_booster_has_no_members_to_keep(booster, split):
    with pytest.raises(ValueError, match="cannot be pruned"):
        fv.shrink(booster, split.X, split.y, method="first")


def test_max_flash_holds_for_whole_members(forest, split):
    limit = fv.shrink(forest, split.X, split.y, method="first", max_members=3).n_flash_
    assert fv.shrink(forest, split.X, split.y, method="first", max_flash=limit).n_members_ == 3
    with pytest.raises(ValueError, match=r"max_flash=10 is below the least possible.* bytes"):
        fv.shrink(forest, split.X, split.y, method="first", max_flash=10)
