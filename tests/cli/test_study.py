"""`fewvote study`."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from fewvote.cli.study import CLASSIFIER_HELP
from fewvote.studying.classifiers import known_classifiers
from tests.helpers.commands import run


def test_the_command(tmp_path, split):
    pd.DataFrame({"size": split.X[:60, 0], "city": ["Oslo", "?"] * 30, "y": split.y[:60]}).to_csv(
        tmp_path / "data.csv", index=False
    )
    command = ["study", str(tmp_path / "data.csv"), "--target", "y", "--folds", "2", "--repeats", "1"]
    report = json.loads(run([*command, "--json"]).stdout)
    assert (len(report["members"]), len(report["combinations"])) == (5, 26 * 9)
    assert "if independent" in run([*command, "--rule", "mean"]).stdout
    refused = run([*command, "--rule", "medain"], exit_code=2)
    assert refused.stdout == ""
    assert "Did you mean median" in refused.stderr


def test_classifiers_and_rules_are_chosen_by_name_and_the_table_is_saved(tmp_path):
    choices = ["--classifier", "knn, LDA", "--classifier", "tree", "--rule", "sum,weighted_sum,min,max,vote"]
    options = ["--repeats", "1", "--max-combinations", "3", "--json", "--csv", str(tmp_path / "table.csv")]
    report = json.loads(run(["study", "--example", "iris", *choices, *options]).stdout)
    assert [entry["members"] for entry in report["members"]] == [["knn"], ["LDA"], ["tree"]]
    table = pd.read_csv(tmp_path / "table.csv").set_index(["score", "members"])
    assert len(table) == 3 * (3 + 3)
    assert len(report["combinations"]) == 3 * 5
    for entry in report["combinations"]:
        row = table.loc["f1_macro", " + ".join(entry["members"])]
        assert row[f"{entry['rule']}_mean"] == pytest.approx(entry["mean"]["f1_macro"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--classifier", "knn,smv"], "Unknown classifier 'smv'. Choose from logistic, naive_bayes,"),
        (["--classifier", "knn"], "at least two classifiers. Choose from"),
        (["--classifier", "knn,neighbors,tree"], "the same classifier"),
        (["--csv", "table.doc", "--classifier", "smv"], "End the name in .csv"),  # before any work
        (["--csv", "same.csv", "--report", "same.csv"], "same name"),
    ],
)
def test_bad_choices(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in run(["study", "--example", "iris", *options], exit_code=2).stderr


def test_the_help_names_every_classifier():
    assert set(known_classifiers(np.zeros(1, bool), 100)) <= set(re.findall(r"\w+", CLASSIFIER_HELP))
