"""Pickles that version 0.1 wrote, from generated data and under scikit-learn 1.9. Never make them again."""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

FOLDER = Path(__file__).with_name("fixtures") / "pickles"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.mark.parametrize("name", EXPECTED)
def test_predictions_are_unchanged(name):
    model, expected = joblib.load(FOLDER / name), EXPECTED[name]
    rows = pd.DataFrame(expected["input"]) if isinstance(expected["input"], dict) else np.array(expected["input"])
    assert model.predict(rows).tolist() == expected["labels"]
    assert_allclose(model.predict_proba(rows), expected["proba"], atol=1e-6)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "accuracy" in EXPECTED[name]])
def test_the_report_still_shows_itself(name):
    report, accuracy = joblib.load(FOLDER / name).report_, EXPECTED[name]["accuracy"]
    assert report.to_dict()["after"]["quality"]["accuracy"] == accuracy
    assert f"{accuracy:.1%}" in repr(report)
    assert f"{accuracy:.1%}" in report.to_html()
