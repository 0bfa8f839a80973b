"""`fewvote study`."""

import json

import pandas as pd

from tests.helpers.commands import run


def test_the_command(tmp_path, split):
    pd.DataFrame({"size": split.X[:60, 0], "city": ["Oslo", "?"] * 30, "y": split.y[:60]}).to_csv(
        tmp_path / "data.csv", index=False
    )
    command = ["study", str(tmp_path / "data.csv"), "--target", "y", "--folds", "2", "--repeats", "1"]
    report = json.loads(run([*command, "--json"]).stdout)
    assert (len(report["members"]), len(report["combinations"])) == (5, 26 * 8)
    assert "if independent" in run([*command, "--rule", "mean"]).stdout
    refused = run([*command, "--rule", "medain"], exit_code=2)
    assert refused.stdout == ""
    assert "Did you mean median" in refused.stderr
