"""Pickles that version 0.1 wrote, from generated data and under scikit-learn 1.9. Never make them again."""

import json
import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fewvote as fv
from tests.helpers import FIXTURES
from tests.helpers.commands import run
from tests.saved.pickles import skip_unless_usable

FOLDER = FIXTURES / "pickles"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(autouse=True)
def usable_members(request):
    name = request.node.callspec.params["name"] if hasattr(request.node, "callspec") else None
    if name:
        skip_unless_usable(FOLDER / name)


@pytest.mark.parametrize("name", EXPECTED)
def test_predictions_are_unchanged(name):
    assert_predicts(fv.load(FOLDER / name, trust_pickle=True), EXPECTED[name])


@pytest.mark.parametrize("name", [name for name in EXPECTED if "pruner" not in name and "fusion" not in name])
def test_pickled_again_a_small_model_names_only_its_public_class(name):
    model = fv.load(FOLDER / name, trust_pickle=True)
    pickled = pickle.dumps(model)
    texts = {value for _, value, _ in pickletools.genops(pickled) if isinstance(value, str)}
    assert {text for text in texts if text.startswith("fewvote")} == {"fewvote"}
    assert_predicts(pickle.loads(pickled), EXPECTED[name])
    assert repr(pickle.loads(pickled).report_) == repr(model.report_)


def test_the_command_opens_one_only_on_trust(tmp_path):
    expected = EXPECTED["pipeline.pkl"]
    pd.DataFrame(expected["input"]).to_csv(tmp_path / "rows.csv", index=False)
    command = ["predict", str(FOLDER / "pipeline.pkl"), str(tmp_path / "rows.csv")]
    assert "pass --trust-pickle." in run(command, exit_code=2).stderr
    assert run([*command, "--trust-pickle"]).stdout.split()[1:] == expected["labels"]
    with pytest.raises(ValueError, match="trust_pickle=True"):
        fv.load(FOLDER / "pipeline.pkl")


def assert_predicts(model, expected):
    rows = pd.DataFrame(expected["input"]) if isinstance(expected["input"], dict) else np.array(expected["input"])
    assert model.predict(rows).tolist() == expected["labels"]
    assert_allclose(model.predict_proba(rows), expected["proba"], atol=1e-6)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "accuracy" in EXPECTED[name]])
def test_the_report_still_shows_itself(name):
    report = fv.load(FOLDER / name, trust_pickle=True).report_
    accuracy = EXPECTED[name]["accuracy"]
    assert report.to_dict()["after"]["quality"]["accuracy"] == accuracy
    assert f"{accuracy:.1%}" in repr(report)
    assert f"{accuracy:.1%}" in report.to_html()


def test_a_blend_opens_with_its_report_and_pickles_again_by_its_public_name():
    expected = json.loads((FOLDER / "blend.json").read_text())
    released = fv.load(FOLDER / "blend.pkl", trust_pickle=True)
    pickled = pickle.dumps(released)
    texts = {value for _, value, _ in pickletools.genops(pickled) if isinstance(value, str)}
    assert {text for text in texts if text.startswith("fewvote")} == {"fewvote"}
    for blend in (released, pickle.loads(pickled)):
        assert type(blend) is fv.Blend
        assert_predicts(blend, expected)
        assert blend.members_ == expected["members"]
        assert blend.report_.headline == expected["headline"]
        assert blend.report_.to_dict() == released.report_.to_dict()


def test_a_blend_from_a_newer_version_is_refused():
    restore, (state,) = fv.load(FOLDER / "blend.pkl", trust_pickle=True).__reduce__()
    with pytest.raises(ValueError, match="newer fewvote"):
        restore(state | {"version": state["version"] + 1})
