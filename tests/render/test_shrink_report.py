"""What the report of `shrink` says in words."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import fewvote as fv
from fewvote.shrinking.report import CurvePoint, ShrinkReport, Summary
from fewvote.text import preview


@pytest.mark.parametrize("is_one_class", [False, True])
def test_another_mix_of_classes_in_the_validation_rows_is_named(is_one_class):
    X, y = make_classification(600, weights=[0.8], random_state=0)
    forest = RandomForestClassifier(8, random_state=0).fit(X[:300], y[:300])
    held = 300 + np.flatnonzero(y[300:] <= (0 if is_one_class else 1))
    report = fv.shrink(forest, X[:300], y[:300], validation=(X[held], y[held]), max_nodes=50).report_
    assert ("Class '1' is 0.0% of the validation rows" in " ".join(report.notes)) == is_one_class
    assert ("mix of classes" in " ".join(report.notes)) == is_one_class


@pytest.mark.parametrize(
    ("before", "headline"),
    [
        (166_800, "Shrank 166.8 kB to 4.7 kB (35x smaller, 5.0 kB of flash);"),
        (4800, "Made a model of 4.7 kB (5.0 kB of flash) from one of 4.8 kB;"),
        (None, "Made a model of 4.7 kB (5.0 kB of flash);"),
    ],
)
def test_the_headline_speaks_in_bytes(before, headline):
    sizes = {"before": Summary(None, None, before, 1.0), "after": Summary(0, 0, 4700, 0.1, flash=5000, weights=900)}
    report = ShrinkReport(notes=[], method="net", scoring="accuracy", classes=np.arange(2), **sizes)
    assert report.headline.startswith(headline)
    assert [row[0] for row in next(report.sections()).rows][:3] == ["bytes", "flash", "weights"]


@pytest.mark.parametrize(("failure", "verdict"), [("AUC", "fails on AUC"), ("AUC, unsure", "not shown to keep AUC")])
def test_a_size_that_is_only_unproven_is_not_said_to_fail(failure, verdict):
    assert CurvePoint(1, 9, 0.9, (0.8, 1.0), 0.7, failure=failure).verdict == verdict


def test_names_from_numpy_are_shown_as_plain_text():
    assert preview(list(np.array(["a", "b"]))) == "'a', 'b'"
