"""A headline has no optimistic bias where the latest rows lack a class."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import fewvote as fv
from fewvote.data.splits.class_shift import find_class_shift
from tests.helpers.commands import run

CLASSES = np.array(["cheap", "dear"])


def bookings(n_late_dear):
    """A fifth of a year's rows are dear, nearly all of them in its first season. Nothing tells which."""
    random = np.random.default_rng(0)
    is_dear = (np.arange(1000) < 280) & (random.random(1000) < 0.7)
    is_dear[990 : 990 + n_late_dear] = True
    return pd.DataFrame({"week": np.arange(1000) // 20, "a": random.normal(size=1000), "y": CLASSES[is_dear * 1]})


@pytest.mark.parametrize(("n_late_dear", "outlook"), [(0, "could be as low as"), (3, "expect an accuracy of about")])
def test_shrink_gives_the_accuracy_at_the_training_mix(empty_folder, n_late_dear, outlook):
    table = bookings(n_late_dear)
    table.to_csv("data.csv", index=False)
    report = json.loads(run("shrink data.csv --target y --trees 8 --max-nodes 50 --time week --json").stdout)
    assert report["after"]["quality"]["accuracy"] > 0.98
    expected = np.mean(table["y"][: -report["validation_rows"]] == "cheap")
    assert f"{outlook} {expected:.1%}." in report["headline"]


def test_a_study_gives_the_accuracy_at_the_whole_tables_mix():
    table = bookings(3)
    report = fv.study(
        [LogisticRegression(), GaussianNB()], table[["week", "a"]], table["y"], rules="mean", time="week"
    ).report_
    assert report.class_shift.training_share == pytest.approx(np.mean(table["y"] == "dear"))
    assert report.headline.endswith(f"about {report.class_shift.accuracy:.1%}.")
    assert report.class_shift.accuracy < report.verdict.best_combination - 0.1


def test_each_class_counts_by_its_training_share():
    tested = np.repeat([0, 1], [96, 4])
    predicted = np.repeat([0, 1], [99, 1])
    shift = find_class_shift(np.repeat([0, 1], [60, 40]), tested, predicted, CLASSES)
    assert shift.accuracy == pytest.approx(0.6 + 0.4 / 4)
    assert (shift.label, shift.training_share, shift.tested_share) == ("dear", 0.4, 0.04)


def test_a_shift_that_does_not_raise_the_score_leaves_the_headline_alone():
    tested = np.repeat([0, 1], [96, 4])
    assert find_class_shift(np.repeat([0, 1], [60, 40]), tested, np.ones(100, int), CLASSES).caveat is None


def test_a_pickled_model_keeps_its_caveat():
    table = bookings(3)
    X = table[["week", "a"]].to_numpy()
    forest = RandomForestClassifier(4, random_state=0).fit(X[:750], table["y"][:750])
    validation = X[750:], table["y"][750:]
    small = fv.shrink(forest, X[:750], table["y"][:750], validation=validation, max_members=2, method="first")
    assert "at that mix" in pickle.loads(pickle.dumps(small)).report_.headline
