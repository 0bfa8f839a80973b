"""Stopping early from the command line, with votes collected in rounds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fewvote as fv
from tests.helpers.commands import run

pytestmark = pytest.mark.usefixtures("empty_folder")
RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(2, size=900)
IS_RIGHT = RANDOM.random((5, 900)) < np.c_[[0.85, 0.85, 0.8, 0.8, 0.8]]
VOTES = pd.DataFrame(
    np.array(["fail", "pass"])[np.where(IS_RIGHT, TRUTH, 1 - TRUTH)].T,
    pd.Index([f"q{i}" for i in range(900)], name="id"),
    ["ann", "bob", "cy", "di", "ed"],
)
COSTS = "judge,usd\nann,0.5\nbob,4\ncy,1\ndi,1\ned,2\n"
FIT = "blend votes.csv --early-stop --folds 2 --save blend.fewvote --costs"


@pytest.fixture(autouse=True)
def files(empty_folder):
    VOTES.assign(truth=np.array(["fail", "pass"])[TRUTH]).to_csv("votes.csv")
    Path("costs.csv").write_text(COSTS)


@pytest.mark.parametrize("layout", ["files", "wide", "long"])
def test_rounds_of_votes_end_in_the_blends_labels(layout):
    assert "Stopping early costs" in run(f"{FIT} costs.csv").stdout
    best = fv.load("blend.fewvote")
    Path("new").mkdir()
    needs = pd.Series(best.order_[0], VOTES.index)
    heard = VOTES.where(VOTES.isna())
    while needs.notna().any():
        for member in needs.dropna().unique():
            heard.loc[needs == member, member] = VOTES[member]
        so_far = heard.dropna(axis=1, how="all")
        if layout == "files":
            for member in so_far:
                so_far[member].dropna().rename("verdict").to_csv(f"new/{member}.csv")
        elif layout == "wide":
            so_far.to_csv("new/votes.csv")
        else:
            so_far.rename_axis(columns="judge").stack().dropna().rename("verdict").to_csv("new/votes.csv")
        said = run("predict blend.fewvote new --out labels.csv").stderr
        assert f"Read the votes of {so_far.shape[1]} member" in said
        result = pd.read_csv("labels.csv", index_col="id").loc[VOTES.index]
        needs = result["needs"]
        assert ("Next ask" if needs.notna().any() else "No row needs") in said
    assert_array_equal(result["prediction"], best.predict(VOTES))
    assert heard.notna().sum(axis=1).mean() < 4


def test_a_member_that_was_asked_and_abstained_is_passed_over():
    run(f"{FIT} costs.csv")
    first, second, *_ = fv.load("blend.fewvote").order_
    Path("new.csv").write_text(f"id,{first}\nq1,pass\nq2,\nq3,fail\n")
    for option, expected in (("", first), (f"--asked {first}", second)):
        run(f"predict blend.fewvote new.csv --out labels.csv {option}")
        assert pd.read_csv("labels.csv")["needs"][1] == expected
    assert "--asked names 'zed'" in run("predict blend.fewvote new.csv --asked zed", exit_code=2).stderr


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("costs.json", '{"ann": 0.5, "bob": 4, "cy": 1, "di": 1, "ed": 2}'),
        ("bare.csv", COSTS.partition("\n")[2]),
        ("remarks.csv", "judge,note,usd\nann,fast,0.5\nbob,,4\ncy,,1\ndi,,1\ned,new,2\n"),
        ("swapped.csv", "Preis;Name\n0,5;ann\n4;bob\n1;cy\n1;di\n2;ed\n"),
    ],
)
def test_costs_as_people_save_them(name, text):
    Path(name).write_text(text)
    assert run(f"{FIT} {name} --json").stdout == run(f"{FIT} costs.csv --json").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COSTS + "zed,1\n", "--costs names 'zed'"),
        (COSTS + "ann,1\n", "several lines for 'ann'"),
        (COSTS.replace("4", "-4"), "cost of 'bob' is -4"),
        (COSTS.replace("4", ""), "line 3"),
        ("a,b,c\nann,1,2\n", "two columns"),
        ("a,a\nann,2\n", "do not reach --costs"),
    ],
)
def test_bad_costs(text, message):
    Path("costs.csv").write_text(text)
    assert message in run(f"{FIT} costs.csv", exit_code=2).stderr
