"""How the columns of a table or data frame become features."""

import json
import os
import pickle
import subprocess
import sys
import unicodedata
from datetime import UTC, datetime, timedelta, timezone
from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fewvote as fv
from fewvote.data.features import infer_columns
from fewvote.data.features.frames import encode_rows
from fewvote.data.features.table_input import features_for
from fewvote.data.files.tables import read_table
from fewvote.data.roles import Roles, columns_of_rows, find_structure
from fewvote.data.roles.counters import is_counter
from fewvote.errors import InputError
from fewvote.model.columns import Columns
from fewvote.model.dates import to_days
from fewvote.model.derived import Derived
from fewvote.model.file_format import columns_from_json, columns_to_json
from tests.helpers.commands import run

N = 400
COUNT = np.arange(N)
QUICK = "--target y --trees 16 --out m.fewvote"


pytestmark = pytest.mark.usefixtures("empty_folder")


def table_of(data):
    pd.DataFrame(data).assign(y=0).to_csv("data.csv", index=False)
    return read_table("data.csv")


def infer_from_table(table, target, rows=None, y=None):
    names = [name for name in table.names if name != target]
    return infer_columns.infer_from_table(table, names, np.zeros(table.n_rows, int) if y is None else y, rows)


def infer_from_frame(X, rows=None, y=None):
    return infer_columns.infer_from_frame(X, np.zeros(len(X), int) if y is None else y, rows)


def structure_of(data, **roles):
    frame = pd.DataFrame(data)
    y = np.random.default_rng(1).integers(2, size=len(frame))
    return find_structure(columns_of_rows(frame, Roles(**roles)), y, Roles(**roles))


@pytest.fixture(params=["file", "pandas", "polars"])
def infer(request):
    """From columns by name to their `Columns` and notes."""
    if request.param == "file":
        return lambda data, **options: infer_from_table(table_of(data), "y", **options)
    frame = pd.DataFrame if request.param == "pandas" else pl.DataFrame
    return lambda data, **options: infer_from_frame(frame(data), **options)


COUNTERS = {
    "plain": lambda rng: COUNT,
    "repeats": lambda rng: np.where(COUNT % 40 == 1, COUNT - 1, COUNT),
    "gaps": lambda rng: np.sort(rng.choice(2 * N, N, replace=False)),
    "descending by ten": lambda rng: -10 * COUNT,
    "shuffled": lambda rng: rng.permutation(N) + 4e9,
    "a block for each class": lambda rng: COUNT + 10_000 * (COUNT > 150),
    "missing cells": lambda rng: np.where(COUNT % 50, COUNT, np.nan),
    "text": lambda rng: [f"P{max(k, 3):04}" for k in COUNT],
}
MEASUREMENTS = {
    "age": lambda rng: np.sort(rng.integers(18, 90, N)),
    "grams": lambda rng: np.sort(rng.integers(0, 3 * N, N)),
    "income": lambda rng: np.sort(rng.lognormal(10, 1, N).round()),
    "hour": lambda rng: COUNT % 24,
}


@pytest.mark.parametrize("kind", COUNTERS)
def test_a_row_counter_that_predicts_nothing_is_left_out_whatever_its_name(kind, rng):
    (note,) = structure_of({"nr": COUNTERS[kind](rng), "x": rng.normal(size=N)}).notes
    assert note.startswith("Left out")
    assert note.endswith(": 'nr'.")


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_a_measurement_that_sorts_the_file_stays(kind, rng):
    assert not structure_of({"x": MEASUREMENTS[kind](rng)}).left_out


@given(st.integers(40, 3000), st.floats(0.1, 30), st.integers(0, 99))
def test_random_whole_numbers_are_no_counter(n_rows, spread, seed):
    values = np.random.default_rng(seed).uniform(0, spread * n_rows, n_rows).round()
    assert not is_counter(np.sort(values))


def test_a_named_id_may_be_sparse_and_repeat_a_little(rng):
    ids = np.sort(rng.integers(0, 10**6, N))
    ids[1] = ids[0]
    assert list(structure_of({"Person ID": ids, "store_id": COUNT % 7}).left_out) == ["Person ID"]


def test_notes_name_every_column_that_is_left_out(rng):
    ignored = [f"x{j}" for j in range(8)]
    data = {name: rng.normal(size=N) for name in ["index", *ignored]} | {"id": rng.integers(10**9, size=N)}
    notes = structure_of(data, ignore=ignored).notes
    assert notes == [f"Left out as asked: {str(ignored)[1:-1]}.", "Left out as ids, not features: 'id'."]


def test_a_key_is_left_out_whatever_it_holds(rng):
    assert list(structure_of({"key": [*map(str, range(99)), "x"], "x": rng.random(100)}).left_out) == ["key"]


def test_numbers_in_any_pandas_dtype_are_numbers():
    frame = pd.DataFrame({"a": pd.array([1, None, 3], "Int64"), "b": np.array([0.5, 2, None], object)})
    columns, _ = infer_from_frame(frame)
    assert_array_equal(encode_rows(columns, frame), [[1, 0.5], [np.nan, 2], [3, np.nan]])


def test_only_the_given_rows_teach(infer):
    data = {"city": ["b", "c"] * 10 + ["a"] * 20, "code": [1.0, 2.0] * 10 + [4e9, 4e9 + 1] * 10}
    assert infer(data, rows=np.arange(20))[0] == Columns(2, ["city", "code"], {"city": ["b", "c"]})


def test_held_out_categories_are_missing_without_a_warning(recwarn):
    table = table_of({"city": ["b", "c", "b", "a"]})
    columns, _ = infer_from_table(table, "y", rows=np.arange(3))
    assert_array_equal(features_for(columns, False, table, warn=False)[:, 0], [0, 1, 0, np.nan])
    assert not recwarn


def test_a_table_of_free_text_is_told_so():
    pd.DataFrame({"text": [f"love product {k}" for k in COUNT], "y": COUNT % 2}).to_csv("data.csv", index=False)
    error = run("shrink data.csv --target y", 2).stderr
    assert "no feature columns besides 'y'. Left out as free text, which fewvote does not read: 'text'" in error


def test_spellings_of_a_category_are_one(infer):
    cells = (
        ["Zürich"] * 8
        + ["ZÜRICH", "\uff3aürich", unicodedata.normalize("NFD", "Zürich")]
        + ["oslo", "Oslo", "Oslo"] * 5
    )
    columns, _ = infer({"city": cells})
    assert columns.categories == {"city": ["Oslo", "Zürich"]}
    assert_array_equal(columns.encode([[cell] for cell in cells])[:, 0], [1] * 11 + [0] * 15)


@pytest.mark.parametrize("spellings", [["A", "a"], ["AABB", "AaBb", "aabb"]])
def test_spellings_are_several_categories_if_their_labels_differ(infer, spellings, rng):
    codes = rng.integers(len(spellings), size=N)
    data = {"code": [*np.array(spellings)[codes].tolist()]}
    columns, (note,) = infer(data, y=(codes == 1) ^ (rng.random(N) < 0.2))
    assert columns.categories == {"code": spellings}
    assert "are several categories in: 'code'" in note
    columns, (note,) = infer(data, y=rng.integers(2, size=N))
    assert len(columns.categories["code"]) == 1
    assert "are one category in: 'code'" in note


def test_a_model_that_knows_both_spellings_keeps_them_apart():
    columns = Columns(1, ["colour"], {"colour": ["Red", "red"]})
    assert_array_equal(columns.encode([["Red"], ["red"], ["RED"]])[:, 0], [0, 1, 1])


def test_a_pipeline_gets_categories_as_its_encoder_spells_them():
    columns = Columns(1, ["city"], {"city": ["Oslo", "Rome "]})
    frame = features_for(columns, True, table_of({"city": ["OSLO", "rome", "Bern"]}))
    assert frame["city"].tolist() == ["Oslo", "Rome ", "Bern"]


@pytest.mark.parametrize("cell", ["{}.5 kg", "{}kg", "-{} °C", "{} km/h"])
def test_numbers_with_units_are_refused(infer, cell):
    with pytest.raises(InputError, match="'weight' holds numbers with units"):
        infer({"weight": [cell.format(k % 50) for k in COUNT]})


def test_a_few_quantities_are_categories_with_a_note_and_seats_without(infer):
    columns, notes = infer(
        {"term": ["36 months", "60 months"] * 200, "seat": [f"{k % 9}{'ABCD'[k % 4]}" for k in COUNT]}
    )
    assert list(columns.categories) == ["term", "seat"]
    assert notes == ["Read as categories, since their few numbers have units: 'term'."]


def labelled_rows(kind, rng):
    if kind == "codes":
        code = rng.integers(0, 12, 600)
        return pd.DataFrame({"x": code + np.where(code < 6, 4_000_000_000, 9_000_000_000), "y": code % 2 == 0})
    times = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700 * 86_400, 600), "s")
    if kind == "hour":
        return pd.DataFrame({"x": times, "y": (times.hour >= 9) & (times.hour < 18)})
    return pd.DataFrame({"x": times.normalize(), "y": times.day_of_week >= 4})


@pytest.mark.parametrize("kind", ["hour", "weekday", "codes"])
def test_what_float32_days_and_codes_would_hide_is_learned(kind, rng):
    labelled_rows(kind, rng).to_csv("data.csv", index=False)
    fresh = labelled_rows(kind, rng)
    fresh.to_csv("fresh.csv", index=False)
    run(f"shrink data.csv {QUICK}")
    predicted = pd.read_csv(StringIO(run("predict m.fewvote fresh.csv").stdout))["prediction"]
    assert (predicted == fresh["y"]).mean() > 0.93
    small = pickle.loads(pickle.dumps(fv.load("m.fewvote")))
    for rows in (fresh, pl.DataFrame({"x": fresh["x"].to_numpy()}), fresh[["x"]].to_numpy()):
        assert_array_equal(small.predict(rows), predicted)


def test_ordinary_numbers_get_no_offset(rng):
    frame = pd.DataFrame({"real": rng.normal(1000, 1, 50_000), "cents": rng.integers(0, 10**12, 50_000)})
    assert infer_from_frame(frame)[0] == Columns(2, ["real", "cents"])


@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)),
    st.integers(-12 * 4, 14 * 4),
    st.sampled_from(["T%H:%M:%S.%f%z", " %H:%M:%S %z", ", %I:%M:%S %p UTC%z"]),
)
def test_a_time_is_its_instant_in_any_zone(moment, quarters, clock):
    moment = moment.replace(microsecond=0, tzinfo=UTC)
    word = moment.astimezone(timezone(timedelta(minutes=15 * quarters))).strftime("%Y-%m-%d" + clock)
    days = np.array([to_days(word, "%Y-%m-%d")])
    assert_allclose(days * 86_400, moment.timestamp(), rtol=0, atol=1e-4)
    assert Derived("t", "weekday").lower()(days) == moment.weekday()
    assert_allclose(
        Derived("t", "hour").lower()(days), moment.hour + moment.minute / 60 + moment.second / 3600, atol=1e-7
    )


@pytest.mark.parametrize("clock", ["25:00", "24:30", "12:60", "12:30:75"])
def test_a_time_that_no_clock_shows_is_refused(infer, clock):
    times = [f"2024-03-{day:02} {valid}" for day in range(1, 29) for valid in ("9:05", "24:00", "23:59:60")]
    assert "t" in infer({"t": times})[0].dates
    with pytest.raises(InputError, match=f"should hold dates .* '2024-03-01 {clock}'"):
        infer({"t": [*times, f"2024-03-01 {clock}"]})


def test_zoned_times_are_the_same_under_any_zone_in_files_and_frames():
    times = pd.to_datetime(["2024-03-01 23:30", "2024-08-01 01:00"], utc=True)
    frame = pl.DataFrame({"t": times.to_pydatetime().tolist(), "y": [0, 1]})
    frame.write_parquet("data.parquet")
    code = (
        "from fewvote.data.files.tables import read_table; from fewvote.data.features.table_input import features_for;"
        "from fewvote.data.features.infer_columns import infer_from_table; t = read_table('data.parquet');"
        "print(t.text('t').tolist(), features_for(infer_from_table(t, ['t'], t.numbers('y'))[0], False, t).tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"TZ": "Asia/Tokyo"}, text=True)
    assert "2024-03-01 23:30:00+00" in printed
    in_lima = frame.select(pl.col("t").dt.convert_time_zone("America/Lima"))
    for zoned in (in_lima, pd.DataFrame({"t": times.tz_convert("Asia/Kolkata")})):
        X = encode_rows(infer_from_frame(zoned)[0], zoned)
        assert_array_equal(X[:, 1:], [[23.5, 4], [1, 3]])
        assert str(X.tolist()) in printed


def test_two_digit_years_keep_their_order(infer):
    columns, _ = infer({"born": ["15/03/55", "21/07/69", "30/01/02"]})
    columns = columns_from_json(json.loads(json.dumps(columns_to_json(columns))))
    short = columns.encode([["15/03/48"], ["15/03/55"], ["21/07/69"], ["30/01/09"]])
    assert_array_equal(short, columns.encode([["1948-03-15"], ["1955-03-15"], ["1969-07-21"], ["2009-01-30"]]))


def test_two_digit_years_follow_a_training_table_that_had_four(infer):
    columns, _ = infer({"born": ["1950-01-01", "1990-01-01"]})
    assert_array_equal(columns.encode([["15/03/55"]]), columns.encode([["1955-03-15"]]))


def test_two_digit_years_all_round_the_century_are_refused(infer):
    with pytest.raises(InputError, match="two-digit years"):
        infer({"born": [f"15/03/{year:02}" for year in range(0, 100, 3)]})


def test_columns_of_the_first_release_read_whole_days_as_written():
    state = {"count": 1, "names": ["t"], "categories": {}, "dates": {"t": "%d/%m/%y"}}
    columns = columns_from_json(state)
    assert_array_equal(columns.encode([["15/01/70 23:00-05:00"], ["15/01/55"]]), [[14], [31_060]])
    assert columns_to_json(columns) == state


@pytest.mark.parametrize(
    "damage",
    [
        {"derived": [{"column": "other", "kind": "hour", "offset": 0}]},
        {"derived": [{"column": "t", "kind": "moon", "offset": 0}]},
        {"derived": [{"column": "t", "kind": "offset", "offset": float("nan")}]},
        {"first_years": {"t": -5}},
    ],
)
def test_impossible_saved_columns_are_refused(damage):
    with pytest.raises(InputError, match="the model"):
        columns_from_json({"count": 1, "names": ["t"], "categories": {}, "dates": {}} | damage)


def test_a_sample_of_a_counter_is_one_but_a_jittery_clock_is_not(rng):
    assert is_counter(np.sort(rng.choice(20_000, 2000, replace=False)).astype(float))
    assert not is_counter(rng.integers(50, 70, 5000).cumsum().astype(float))
