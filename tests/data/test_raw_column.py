"""Every job takes a column for the same kind, whatever holds it."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyClassifier

from fewvote.data.features.frames import encode_rows
from fewvote.data.features.infer_columns import infer_from_frame
from fewvote.data.roles import Roles, columns_of_rows
from fewvote.shrinking.teachers.inputs import inputs_of

NUMBERS = {
    "decimals": [Decimal("1.5"), Decimal(2), None, Decimal(4)],
    "NumPy's floats": [np.float64(1.5), np.float32(2), np.nan, np.float64(4)],
    "pandas' NA": [1.5, 2, pd.NA, 4],
    "pandas' NaT": [1.5, 2, pd.NaT, 4],
}
KINDS = {
    **dict.fromkeys(NUMBERS, "numbers"),
    "flags": "numbers",
    "days": "dates",
    "timestamps": "dates",
    "words": "text",
}
CELLS = NUMBERS | {
    "flags": [True, False, None, True],
    "days": ["31.01.2024", "01.02.2024", None, "02.02.2024"],
    "timestamps": [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01"), pd.NaT, pd.Timestamp("2024-02-02")],
    "words": ["a", "b", None, 4],
}


def frame_of(name):
    return pd.DataFrame({"x": pd.Series(CELLS[name], dtype=object)})


def kind_in(columns):
    return "dates" if columns.dates else "text" if columns.categories else "numbers"


@pytest.mark.parametrize("name", CELLS)
def test_features_roles_and_students_agree_on_a_columns_kind(name):
    frame = frame_of(name)
    model = DummyClassifier().fit(frame, [0, 1, 0, 1])
    assert kind_in(infer_from_frame(frame, np.zeros(4, int))[0]) == KINDS[name]
    for X in frame, frame.to_numpy():
        (role,) = columns_of_rows(X, Roles()).values()
        assert ("dates" if role.is_date else "text" if role.is_text else "numbers") == KINDS[name]
        assert kind_in(inputs_of(model, X).columns) == KINDS[name]


@pytest.mark.parametrize("name", NUMBERS)
def test_numbers_held_as_objects_keep_their_values(name):
    frame = frame_of(name)
    columns = infer_from_frame(frame, np.zeros(4, int))[0]
    assert_array_equal(encode_rows(columns, frame)[:, 0], [1.5, 2, np.nan, 4])


def test_durations_in_an_array_are_numbers():
    X = np.array([[3], ["NaT"], [5]], "m8[s]")
    assert kind_in(inputs_of(DummyClassifier().fit(X, [0, 1, 0]), X).columns) == "numbers"
    (role,) = columns_of_rows(X, Roles()).values()
    assert_array_equal(role.values, [3, np.nan, 5])


@pytest.mark.parametrize("spell", [Decimal, int, np.int64])
def test_ids_too_long_for_a_float_stay_apart(spell):
    frame = pd.DataFrame({"user_id": [spell(2**62 + row // 4) for row in range(200)]})
    assert columns_of_rows(frame, Roles())["user_id"].n_levels == 50


def test_a_column_with_no_date_in_it_is_all_gaps():
    frame = pd.DataFrame({"when": pd.NaT, "x": [1.0, 2.0]})
    assert_array_equal(encode_rows(infer_from_frame(frame, np.zeros(2, int))[0], frame), [[np.nan, 1], [np.nan, 2]])


@pytest.mark.parametrize("dtype", ["M8[D]", "U", "S"])
def test_dates_in_an_array_keep_their_gaps(dtype):
    cells = np.array([["1970-01-03"], ["NaT"], ["1970-01-05"]], "M8[D]").astype(dtype)
    (role,) = columns_of_rows(cells, Roles()).values()
    assert role.is_date
    assert_array_equal(role.values, [2, np.nan, 4])
