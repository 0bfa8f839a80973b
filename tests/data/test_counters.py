"""A row counter that predicts the target is a question, since a swept measurement looks the same."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.data.roles import Roles, columns_of_rows, find_structure
from fewvote.questions import Question
from tests.helpers.commands import offered, run

ROWS = np.arange(400)
SORTED_LABELS = ROWS // 200
NOISE = np.random.default_rng(0).normal(size=400)
CODES = np.random.default_rng(1).integers(1600, size=400)
QUICK = {"rules": "mean", "scoring": "accuracy", "n_repeats": 1, "max_combinations": 1, "n_jobs": 1}
TREES = [DecisionTreeClassifier(), DecisionTreeClassifier(max_depth=1)]
COUNTERS = {
    "tenths": ROWS / 10,
    "rounded_thirds": (1000 - ROWS / 3).round(2),
    "pairs": ROWS // 2,
    "text_pairs": np.array([f"A{row // 2:04}" for row in ROWS]),
    "scattered_text_pairs": np.array([f"A{row // 2:04}" for row in np.lexsort((CODES, SORTED_LABELS))]),
    "text_with_few_repeats": np.array([f"A{row * 9 // 10:04}" for row in ROWS]),
    "uneven_text": np.array([f"A{code}" for code in np.cumsum(NOISE > 0)]),
}
MEASUREMENTS = {
    "shuffled_dose": (NOISE.argsort() / 10, NOISE.argsort() >= 200),
    "sorted_weight": (np.sort(NOISE), SORTED_LABELS),
    "sorted_age": (np.sort(np.random.default_rng(0).integers(18, 90, 400)), SORTED_LABELS),
    "few_levels": (ROWS // 20, SORTED_LABELS),
    "products": ([f"P{code}" for code in CODES % 50 + 100 * SORTED_LABELS], SORTED_LABELS),
    "postcodes": ([f"P{code}" for code in CODES], SORTED_LABELS),
}


def structure_of(X, y, **roles):
    return find_structure(columns_of_rows(X, Roles(**roles)), y, Roles(**roles))


def answered(members, X):
    """The report after the first answer, which is that the column is no feature."""
    with pytest.raises(Question, match="looks like a row counter") as question:
        fv.study(members, X, SORTED_LABELS, **QUICK)
    return fv.study(members, X, SORTED_LABELS, **QUICK, **question.value.answers[0].options).report_


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize("kind", COUNTERS)
def test_the_command_learns_nothing_from_a_counter(empty_folder, kind, times):
    pd.concat([pd.DataFrame({"n": COUNTERS[kind], "a": NOISE, "y": SORTED_LABELS})] * times).to_csv(
        "d.csv", index=False
    )
    first, *_ = offered("shrink d.csv --target y --trees 8 --method first --max-members 8 --json")
    report = json.loads(run(first).stdout)
    assert report["before"]["quality"]["accuracy"] < 0.65
    assert any(note.startswith("Left out") and "'n'" in note for note in report["notes"])


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_a_measurement_stays(kind):
    values, y = MEASUREMENTS[kind]
    assert not structure_of(pd.DataFrame({"n": values, "a": NOISE}), y).left_out


@pytest.mark.parametrize("members", [None, TREES], ids=["default", "own"])
@pytest.mark.parametrize("counter", [ROWS, ROWS / 10], ids=["whole", "tenths"])
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_a_study_learns_nothing_from_a_counter(members, counter, form):
    X = np.c_[NOISE, counter]
    report = answered(members, form(X))
    assert report.verdict.best_member < 0.65
    assert any("as asked: '1'" in note for note in report.notes)
    np.testing.assert_array_equal(X[:, 1], counter)


@pytest.mark.parametrize("frame", [lambda data: pd.DataFrame(data, index=ROWS[::-1]), pl.DataFrame])
def test_own_members_learn_nothing_from_a_counter_in_text(frame):
    X = frame({"n": COUNTERS["text_pairs"], "a": NOISE})
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    members = [
        make_pipeline(make_column_transformer((encoder, ["n"]), remainder="passthrough"), tree) for tree in TREES
    ]
    report = fv.study(members, X, SORTED_LABELS, ignore="n", **QUICK).report_
    assert report.verdict.best_member < 0.65


@pytest.mark.parametrize("counter", [ROWS, ROWS / 10], ids=["whole", "tenths"])
def test_an_arrays_counter_can_be_kept_by_position(counter):
    assert fv.study(TREES, counter[:, None], SORTED_LABELS, keep=[0], **QUICK).report_.verdict.best_member > 0.95
    with pytest.raises(fv.InputError, match=r"keep=\['0'\]"):
        fv.study(TREES, counter[:, None], SORTED_LABELS, **QUICK)


def test_the_column_of_times_stays():
    X = pd.DataFrame({"n": COUNTERS["tenths"], "a": NOISE})
    assert not structure_of(X, SORTED_LABELS, time="n").left_out


@pytest.mark.parametrize("name", ["rpm", "index"])
@pytest.mark.parametrize("label", ["threshold", "cycle", "interaction"])
def test_a_swept_measurement_is_never_dropped_in_silence(name, label):
    sweep = ROWS / 8
    y = {"threshold": sweep > 30, "cycle": sweep // 6 % 2 == 0, "interaction": (sweep > 25) ^ (NOISE > 0)}[label]
    with pytest.raises(Question) as question:
        structure_of(pd.DataFrame({name: sweep, "a": NOISE}), y)
    assert {"keep": [name]} in [answer.options for answer in question.value.answers]
