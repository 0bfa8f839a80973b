"""Regression on the command line."""

import json
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fewvote as fv
from tests.helpers.commands import run

SHRINK = "shrink train.csv --target price --trees 8 --max-flash 1500"


@pytest.fixture(autouse=True)
def houses(empty_folder, rng):
    frame = pd.DataFrame(
        {"id": np.arange(500), "area": rng.uniform(20, 200, 500), "town": rng.choice(list("abc"), 500)}
    )
    frame["price"] = np.rint(
        frame.area * frame.town.map({"a": 900, "b": 3000, "c": 1500}) * rng.lognormal(0, 0.05, 500)
    )
    frame[:400].to_csv("train.csv", index=False)
    frame[400:].to_csv("test.csv", index=False)
    return frame


def report_of(command):
    return json.loads(run(f"{command} --json").stdout)


def test_shrink_predict_and_export(houses):
    report = report_of(f"{SHRINK} --out m.fewvote")
    assert report["task"] == "regression"
    assert report["after"]["quality"]["r2"] > 0.9
    expected = fv.load("m.fewvote").predict(houses[400:])
    run("predict m.fewvote test.csv --out out.csv")
    assert_allclose(pd.read_csv("out.csv").prediction, expected, rtol=1e-14)
    for filler in 0, np.linspace(1e5, 2e5, 100), np.arange(100):
        pd.DataFrame({"Id": np.arange(499, 399, -1), "SalePrice": filler}).to_csv("sample.csv", index=False)
        run("predict m.fewvote test.csv --like sample.csv --out out.csv")
        assert_allclose(pd.read_csv("out.csv").SalePrice, expected[::-1], rtol=1e-14)
    run("export m.fewvote m.h")
    assert "double m_predict(" in Path("m.h").read_text()
    assert "no probabilities" in run("predict m.fewvote test.csv --proba", 2).stderr
    assert "these are numbers" in run("predict m.fewvote test.csv --like sample.csv --write labels", 2).stderr
    Path("sample.csv").write_text("Id,low,high\n400,0,0\n401,0,0\n")
    assert "several, 'low', 'high'" in run("predict m.fewvote test.csv --like sample.csv", 2).stderr


def test_a_boosters_file_says_its_task(houses):
    X = houses[["area", "town"]].astype({"town": "category"})
    lightgbm.train({"objective": "gamma", "verbose": -1}, lightgbm.Dataset(X[:400], houses.price[:400])).save_model(
        "m.txt"
    )
    report = report_of("shrink train.csv --model m.txt --target price --validation test.csv --scoring rmsle")
    assert report["after"]["quality"]["r2"] > 0.95
    assert "RMSLE on 100" in report["headline"]


def test_a_few_whole_numbers_are_classes_unless_the_task_says_otherwise(houses):
    houses.assign(price=houses.area // 40).to_csv("train.csv", index=False)
    assert report_of(SHRINK)["task"] == "classification"
    assert report_of(f"{SHRINK} --task regression")["task"] == "regression"


def test_time_order_and_groups_split_numbers(houses):
    days = pd.date_range("2020-01-01", periods=500)
    houses.assign(day=days).to_csv("train.csv", index=False)
    assert "Held out 125 of the latest rows by 'day'" in " ".join(report_of(SHRINK)["notes"])
    houses.assign(customer_id=houses.id // 5).to_csv("train.csv", index=False)
    assert "same 'customer_id' (100 groups)" in " ".join(report_of(SHRINK)["notes"])


@pytest.mark.parametrize(("cell", "message"), [("ask", "is not a number"), ("", "missing"), ("inf", "infinite")])
def test_a_bad_target_is_named_with_its_line(houses, cell, message):
    houses.assign(price=houses.price.astype(object).mask(houses.id == 7, cell)).to_csv("train.csv", index=False)
    error = " ".join(run(SHRINK, 2).stderr.split())
    assert "train.csv, line 9" in error
    assert message in error


def test_an_unknown_device_is_refused_before_the_table_is_read():
    assert "cortex-m0" in run("shrink absent.csv --target price --device atmega328p", 2).stderr


def test_study_refuses_numbers():
    assert "--task classification" in " ".join(run("study train.csv --target price", 2).stderr.split())
    assert "only for classifiers" in " ".join(run("study --example iris --task regression", 2).stderr.split())
