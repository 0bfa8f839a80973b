"""`fewvote blend`, and `fewvote predict` with a blend."""

import json
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fewvote as fv
from tests.helpers.blending import CLASSES, GOOD, HALVES, NAMES, PROBA, PROFILE, VOTES, Y, quick
from tests.helpers.commands import run


def write_members(folder, names, rows):
    Path(folder).mkdir()
    for name in names:
        table = pd.DataFrame(PROBA[NAMES.index(name)], columns=CLASSES).rename_axis("id")
        table.iloc[rows].to_csv(f"{folder}/{name}.csv")


BLEND = "blend oof --truth truth.csv --folds 2"
NEW_ROWS = [7, 250, 3, 41]


@pytest.fixture
def truth(empty_folder):
    """truth.csv, beside the folders oof, of all the members, and new, of the good ones."""
    write_members("oof", NAMES, slice(None))
    write_members("new", GOOD, NEW_ROWS)
    table = pd.DataFrame({"label": Y, "part": HALVES, "site": np.arange(300) // 4 * 2 + HALVES, "w": 0.5 + HALVES})
    table.rename_axis("id")[::-1].to_csv("truth.csv")
    return table.rename_axis("id")


def test_the_commands_apply_save_and_predict_in_the_users_row_order(truth):
    report = json.loads(run(f"{BLEND} --apply new --out new.csv --save blend.fewvote --json").stdout)
    expected = quick()
    written = pd.read_csv("new.csv")
    assert report["estimate"]["score"] == pytest.approx(expected.report_.estimate.score, abs=1e-5)
    assert list(written) == ["id", "prediction", "proba_ant", "proba_bee", "proba_cat"]
    assert written["id"].tolist() == NEW_ROWS
    assert_array_equal(written["prediction"], expected.predict(PROFILE)[NEW_ROWS])
    assert_allclose(written.iloc[:, 2:], expected.predict_proba(PROFILE)[NEW_ROWS], atol=1e-4)
    assert run("predict blend.fewvote new/e.csv new/b.csv new/c.csv").stdout == Path("new.csv").read_text()
    assert "'c'" in run("predict blend.fewvote new/e.csv new/b.csv", 2).stderr


def test_applying_to_stdout_moves_the_report_to_stderr(truth):
    result = run(f"{BLEND} --apply new/b.csv new/c.csv new/e.csv --out blend.fewvote")
    assert pd.read_csv(StringIO(result.stdout))["id"].tolist() == NEW_ROWS
    assert "Keep 3 of 3" in result.stderr
    assert fv.load("blend.fewvote").members_ == GOOD


def test_the_command_takes_folds_groups_and_weights_from_columns(truth):
    report = json.loads(run("blend oof --truth truth.csv --folds part --groups site --weights w --json").stdout)
    expected = quick(cv=truth["part"], groups=truth["site"], sample_weight=truth["w"]).report_.estimate
    assert_allclose(report["estimate"]["interval"], expected.interval, atol=1e-4)


@pytest.mark.parametrize("option", ["--weights", "--groups", "--folds"])
def test_only_a_row_with_no_truth_may_lack_a_weight_group_or_fold(truth, option):
    truth.loc[17, "w"] = np.nan
    truth.to_csv("truth.csv")
    assert f"{option} column 'w' has no value for id 17" in run(f"{BLEND} {option} w", 2).stderr
    truth.drop(17).to_csv("truth.csv")
    assert json.loads(run(f"{BLEND} {option} w --json").stdout)["scored_rows"] == 299


def test_votes_with_no_truth_give_a_label_for_each_item(truth):
    votes = pd.DataFrame(CLASSES[VOTES.votes.T], columns=NAMES).rename_axis("id")
    votes.loc[5] = None
    votes.to_csv("votes.csv")
    assert "nothing was measured" in run("blend votes.csv --out labels.csv --save blend.fewvote").stdout
    assert np.mean(pd.read_csv("labels.csv")["prediction"] == Y) > np.mean(votes["b"] == Y)
    assert "is a guess: 1." in run("predict blend.fewvote votes.csv").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--apply new --json", "both write to stdout"),
        ("--out a.fewvote --save b.fewvote", "--out takes the predictions"),
        ("--save a.csv", "--save takes the blend"),
        ("--out truth.csv", "truth.csv"),
        ("--weights nothing", "no column 'nothing'"),
        ("--max-members 0", "--max-members"),
    ],
)
def test_bad_options(truth, options, message):
    assert message in run(f"{BLEND} {options}", 2).stderr
