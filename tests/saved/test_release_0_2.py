"""Files and pickles that version 0.2 wrote, from generated data and under scikit-learn 1.9. Never make them again."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fewvote as fv
from tests.helpers import FIXTURES
from tests.saved.pickles import skip_unless_usable

FOLDER = FIXTURES / "release_0_2"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
WITH_REPORTS = [name for name in EXPECTED if "headline" in EXPECTED[name]]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.iterdir() if path.suffix != ".json"))
def test_predictions_are_unchanged(name):
    skip_unless_usable(FOLDER / name)
    model = fv.load(FOLDER / name, trust_pickle=name.endswith(".pkl"))
    expected = EXPECTED[name.partition(".")[0]]
    assert_predicts(model, expected)
    assert_predicts(pickle.loads(pickle.dumps(model)), expected)
    if "members" in expected:
        assert model.members_ == expected["members"]
        assert model.order_ == expected["order"]


@pytest.mark.parametrize("name", WITH_REPORTS)
def test_a_plain_pickle_opens_with_its_report(name):
    skip_unless_usable(FOLDER / f"{name}.pkl")
    report = pickle.loads((FOLDER / f"{name}.pkl").read_bytes()).report_
    assert report.headline == EXPECTED[name]["headline"]
    assert json.dumps(report.to_dict())
    assert repr(report)


def assert_predicts(model, expected):
    ((kind, rows),) = expected["input"].items()
    rows = {"frame": pd.DataFrame, "members": dict, "array": np.array}[kind](rows)
    predictions = model.predict(rows)
    if predictions.dtype.kind == "f":
        assert_allclose(predictions, expected["predictions"], rtol=1e-9)
    else:
        assert predictions.tolist() == expected["predictions"]
    if "proba" in expected:
        assert_allclose(model.predict_proba(rows), expected["proba"], atol=1e-6)
