"""Row counters of every spelling are no features, but measurements that look like them stay."""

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
from fewvote.jobs.structure import structure_of_rows
from tests.helpers.commands import run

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
    "dose": (ROWS / 10, ROWS / 100 + NOISE > 2),
    "shuffled_dose": (NOISE.argsort() / 10, NOISE.argsort() >= 200),
    "sorted_weight": (np.sort(NOISE), SORTED_LABELS),
    "sorted_age": (np.sort(np.random.default_rng(0).integers(18, 90, 400)), SORTED_LABELS),
    "few_levels": (ROWS // 20, SORTED_LABELS),
    "products": ([f"P{code}" for code in CODES % 50 + 100 * SORTED_LABELS], SORTED_LABELS),
    "postcodes": ([f"P{code}" for code in CODES], SORTED_LABELS),
}


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize("kind", COUNTERS)
def test_the_command_learns_nothing_from_a_counter(empty_folder, kind, times):
    pd.concat([pd.DataFrame({"n": COUNTERS[kind], "a": NOISE, "y": SORTED_LABELS})] * times).to_csv(
        "d.csv", index=False
    )
    report = json.loads(run("shrink d.csv --target y --trees 8 --method first --max-members 8 --json").stdout)
    assert report["before"]["quality"]["accuracy"] < 0.65
    assert any(note.startswith("Left out") and "'n'" in note for note in report["notes"])


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_a_measurement_stays(kind):
    values, y = MEASUREMENTS[kind]
    assert structure_of_rows(pd.DataFrame({"n": values, "a": NOISE}), y, None, None).left_out == []


@pytest.mark.parametrize("members", [None, TREES], ids=["default", "own"])
@pytest.mark.parametrize("counter", [ROWS, ROWS / 10], ids=["whole", "tenths"])
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_a_study_learns_nothing_from_a_counter(members, counter, form):
    X = np.c_[NOISE, counter]
    report = fv.study(members, form(X), SORTED_LABELS, **QUICK).report_
    assert report.verdict.best_member < 0.65
    assert any("row counters" in note for note in report.notes)
    np.testing.assert_array_equal(X[:, 1], counter)


@pytest.mark.parametrize("frame", [lambda data: pd.DataFrame(data, index=ROWS[::-1]), pl.DataFrame])
def test_own_members_learn_nothing_from_a_counter_in_text(frame):
    X = frame({"n": COUNTERS["text_pairs"], "a": NOISE})
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    members = [
        make_pipeline(make_column_transformer((encoder, ["n"]), remainder="passthrough"), tree) for tree in TREES
    ]
    assert fv.study(members, X, SORTED_LABELS, **QUICK).report_.verdict.best_member < 0.65


@pytest.mark.parametrize("counter", [ROWS, ROWS / 10], ids=["whole", "tenths"])
def test_an_arrays_counter_can_be_kept_by_position(counter):
    assert fv.study(TREES, counter[:, None], SORTED_LABELS, keep=[0], **QUICK).report_.verdict.best_member > 0.95
    with pytest.raises(fv.InputError, match="name them in keep"):
        fv.study(TREES, counter[:, None], SORTED_LABELS, **QUICK)


def test_the_column_of_times_stays():
    X = pd.DataFrame({"n": COUNTERS["tenths"], "a": NOISE})
    assert structure_of_rows(X, SORTED_LABELS, None, "n").left_out == []
