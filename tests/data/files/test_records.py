"""Dicts, as a web handler has them, are read as a data frame of the same values is."""

import json
import pickle
import warnings
from collections import defaultdict
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewvote as fv
from fewvote.data.features.frames import encode_rows
from fewvote.data.features.infer_columns import infer_from_frame
from fewvote.model.columns import MAX_WARNINGS, Columns
from fewvote.model.derived import Derived
from tests.helpers.hand_built import stump

RECORD = {"age": 30, "city": "Oslo", "joined": "02/01/1970"}
City = Enum("City", {"CAPITAL": "Oslo"}, type=str)


@pytest.fixture
def columns():
    return Columns(3, list(RECORD), {"city": ["1", "Oslo", "true"]}, {"joined": "%d/%m/%Y"})


def test_records_match_the_frame_that_they_came_from(rng):
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200)),
            "code": 4_000_000_000 + rng.integers(9, size=200),
            "paid": rng.random(200) < 0.5,
            "city": rng.choice(["Oslo", "Zürich", None], 200),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**7, size=200), unit="s"),
        }
    )
    columns = infer_from_frame(frame, np.zeros(len(frame), int))[0]
    assert columns.count == 5
    expected = encode_rows(columns, frame)
    as_objects = frame.to_dict("records")
    as_json = json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
    as_form = [{key: "" if cell is None else str(cell) for key, cell in record.items()} for record in as_json]
    for records in (as_objects, as_json, as_form):
        assert_array_equal(encode_rows(columns, records), expected)
        assert_array_equal(np.vstack([encode_rows(columns, record) for record in records]), expected)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("age", [2.5, "2.5", " 2.5 ", "25e-1", Decimal("2.5"), np.float32(2.5)], 2.5),
        ("age", [1, True, "true", "True", np.True_, np.int8(1)], 1),
        ("age", [None, "", "NA", "null", np.nan, pd.NA], np.nan),
        ("city", ["Oslo", " oslo ", City.CAPITAL], 1),
        ("city", [None, "", np.nan, pd.NA], np.nan),
        ("joined", ["02/01/1970", "1970-01-02", "1970-01-02T09:00:00Z", "2 Jan 1970", date(1970, 1, 2)], 1),
        ("joined", [datetime(1970, 1, 2, 9), np.datetime64("1970-01-02"), pd.Timestamp("1970-01-02")], 1),
        ("joined", [None, "", pd.NaT], np.nan),
    ],
)
def test_spellings_of_one_value_may_share_a_batch(name, cells, expected, columns):
    features = encode_rows(columns, [RECORD | {name: cell} for cell in cells])
    assert_array_equal(features[:, columns.names.index(name)], [expected] * len(cells))


def test_true_and_one_stay_apart(columns):
    assert encode_rows(columns, [RECORD | {"city": cell} for cell in (True, 1, 1.0)])[:, 1].tolist() == [2, 0, 0]


def test_a_time_zone_is_applied():
    columns = Columns(1, ["at"], dates={"at": "%Y-%m-%d"}, derived=[Derived("at", "hour")])
    moment = datetime(1970, 1, 1, 8, tzinfo=timezone(timedelta(hours=2)))
    assert encode_rows(columns, {"at": moment}).tolist() == [[0.25, 6]]


def test_a_model_takes_one_record_or_many(columns):
    small = stump(np.array(["young", "old"]), columns)
    baby = {"note": [1], 7: None, "joined": None, "city": None, "age": "0"}
    assert small.predict(RECORD).tolist() == ["old"]
    assert small.predict((baby, MappingProxyType(RECORD))).tolist() == ["young", "old"]
    assert small.predict_proba([]).shape == (0, 2)
    assert pickle.loads(pickle.dumps(columns)) == columns


def test_numbered_columns_may_have_numbers_for_keys():
    assert encode_rows(Columns(2, ["0", "1"]), {1: 5, 0: 4}).tolist() == [[4, 5]]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"age": 1, "city": "Oslo"}, "Record 1 is missing.*'joined'.*None"),
        (defaultdict(int, age=1, city="Oslo"), "missing.*'joined'"),
        ({"AGE": 1, "city": "Oslo", "joined": None}, "Is 'AGE' meant to be 'age'"),
        ({"age": 1, "ctiy": "Oslo", "joined": None}, "Is 'ctiy' meant to be 'city'"),
        *[(RECORD | {"age": text}, f"Record 1: column 'age'.*'{text}'") for text in ("old", "1,5", "1_0", "3 kg")],
        *[(RECORD | {"age": big}, "'age' holds infinity") for big in (-np.inf, "inf", 1e39, 10**400)],
        (RECORD | {"age": date(2024, 1, 1)}, "'age' takes a number"),
        (RECORD | {"age": Decimal("sNaN")}, "'age' holds Decimal"),
        (RECORD | {"age": [1, 2]}, "'age' takes one value, not a list"),
        (RECORD | {"city": {"name": "Oslo"}}, "'city' takes one value, not a dict"),
        *[(RECORD | {"joined": cell}, "'joined' should hold dates") for cell in ("soon", "2024-02-30", 1700000000)],
        (RECORD | {"joined": "12/31/2024"}, "'joined'.*day and month"),
        ([30, "Oslo", None], "Record 1 is a list"),
    ],
)
def test_a_bad_record_names_its_column(record, message, columns):
    with pytest.raises(fv.InputError, match=message):
        stump(columns=columns).predict([RECORD, record])


@pytest.mark.parametrize(("rows", "message"), [([[1, 2], [1]], "differ in length"), ([[1, 10**400]], "hold numbers")])
def test_bad_lists_of_rows_are_input_errors(rows, message):
    with pytest.raises(fv.InputError, match=message):
        stump().predict(rows)


def test_a_model_without_names_refuses_records():
    with pytest.raises(fv.InputError, match="without column names"):
        stump().predict({"a": 1, "b": 2})


@pytest.mark.parametrize(
    "model",
    [make_pipeline(StandardScaler(), RandomForestClassifier(3)), BaggingClassifier(GaussianNB(), 3)],
    ids=["steps", "members"],
)
def test_a_model_that_keeps_the_originals_parts_asks_for_a_frame(model, split):
    X = pd.DataFrame(split.X).add_prefix("x")
    small = fv.shrink(model.fit(X, split.y), X, split.y, method="first", max_members=2)
    with pytest.raises(fv.InputError, match="data frame, not dicts"):
        small.predict(X.to_dict("records"))


def test_new_categories_are_missing_and_their_warnings_are_bounded(columns):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for town in range(2 * MAX_WARNINGS):
            assert np.isnan(encode_rows(columns, RECORD | {"city": f"town {town}"})[0, 1])
    assert len(caught) == MAX_WARNINGS
    assert "'city' has new categories" in str(caught[0].message)


def test_new_categories_never_stop_raising_where_warnings_are_errors(columns):
    for town in range(MAX_WARNINGS + 2):
        with pytest.raises(UserWarning):
            encode_rows(columns, RECORD | {"city": f"town {town}"})
