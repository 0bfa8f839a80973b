"""Which of a model's raw columns a student reads, and as what."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

from fewvote.data.features.frames import encode_rows
from fewvote.model.categories import whole_number_categories
from fewvote.model.columns import Columns
from tests.helpers.teachers import ask, encoded, original_of, trips


def columns_for(model, X, y):
    original = original_of(model.fit(X, y), X, y)
    rows, proba = ask(original, X)
    assert_allclose(proba, model.predict_proba(rows))
    return original.handover.inputs.columns, original.teacher


def test_a_pipelines_raw_columns_are_the_features():
    X, y = trips()
    columns, teacher = columns_for(encoded(LogisticRegression()), X, y)
    assert columns.names == ["city", "gate", "zip", "miles"]
    assert columns.categories == {"city": ["01", "NA", "Oslo", "Zürich"], "zip": ["10115", "1", "75001"]}
    assert teacher.is_code.tolist() == [True, True, True, False]
    assert_array_equal(teacher.features[:, 1], X.gate)  # so an export takes a small whole number as it is
    assert_array_equal(encode_rows(columns, X.drop(columns="note").astype({"zip": float})), teacher.features)


@pytest.mark.parametrize(
    ("steps", "names", "codes"),
    [
        ([make_column_transformer(("drop", ["note", "city", "miles"]), remainder="passthrough")], "gate zip", ""),
        ([make_column_transformer((OneHotEncoder(), slice("city", "gate")))], "city gate", "city gate"),
        ([make_column_transformer((OneHotEncoder(), [-3]), ("passthrough", [3]))], "gate zip", "gate"),
        ([make_column_transformer((StandardScaler(), make_column_selector(dtype_include=int)))], "gate zip", ""),
        ([make_column_transformer((make_pipeline(SimpleImputer(), OneHotEncoder()), ["gate"]))], "gate", "gate"),
        ([make_column_transformer(("passthrough", ["zip", "gate"])), OrdinalEncoder()], "gate zip", "gate zip"),
        ([make_column_transformer((SimpleImputer(), ["gate", "miles"])), SelectKBest(k=1)], "gate|miles", ""),
        (
            [
                make_union(
                    make_column_transformer((OneHotEncoder(), ["gate"])),
                    make_column_transformer((SimpleImputer(), ["miles"])),
                )
            ],
            "gate miles",
            "gate",
        ),
    ],
)
def test_columns_are_followed_through_the_steps(steps, names, codes):
    X, y = trips()
    columns, teacher = columns_for(make_pipeline(*steps, RandomForestClassifier(3, random_state=0)), X, y)
    assert " ".join(columns.names) in names.split("|")
    assert " ".join(np.array(columns.names)[teacher.is_code]) == codes


def test_a_column_that_any_member_reads_stays():
    X, y = trips()
    members = [
        (name, make_pipeline(make_column_transformer((OneHotEncoder(), [name])), LogisticRegression()))
        for name in ("city", "gate")
    ]
    model = CalibratedClassifierCV(VotingClassifier(members, voting="soft"), cv=2)
    assert columns_for(model, X, y)[0].names == ["city", "gate"]


def test_an_array_of_objects_keeps_every_position():
    X, y = trips()
    X = X.to_numpy(object)
    front = make_column_transformer((OneHotEncoder(), [1, 2, 3]), (SimpleImputer(), [4]))
    model = make_pipeline(front, LogisticRegression())
    columns, teacher = columns_for(model, X, y)
    assert teacher.is_code.tolist() == [True, True, True, True, False]
    assert original_of(model, X).handover.inputs.is_read.tolist() == [False, True, True, True, True]
    assert columns.categories["x0"] == []
    assert_array_equal(columns.encode(X), teacher.features)


def test_a_frame_with_numbered_columns_goes_by_position():
    X, y = trips()
    X = X.drop(columns="note").set_axis(range(4), axis=1)
    model = make_pipeline(make_column_transformer((OneHotEncoder(), [0, 1])), LogisticRegression()).fit(X, y)
    original = original_of(model, X, y)
    picks = np.repeat(np.arange(len(X))[:, None], 4, axis=1)
    assert_allclose(original.teacher.predict(original.teacher.features, picks), model.predict_proba(X))


def test_dates_booleans_and_gaps_of_every_type_are_read():
    when = pd.Series(pd.date_range("2024-01-01", periods=200, freq="7h")).mask(lambda dates: dates.index == 3)
    X = pd.DataFrame(
        {
            "when": when,
            "flag": pd.array([True, False, None, True] * 50, "boolean"),
            "count": pd.array([1, None, 3, 4] * 50, "Int64"),
            "band": pd.cut(np.arange(200), 2),
        }
    )

    def numbers(X):
        return np.c_[X.when.dt.hour, X.flag.astype(float), X["count"].astype(float), X.band.cat.codes]

    model = make_pipeline(FunctionTransformer(numbers), RandomForestClassifier(3))
    columns, teacher = columns_for(model, X, when.dt.hour > 11)
    assert [feature.kind for feature in columns.derived] == ["hour"]
    assert teacher.sources.tolist() == [0, 1, 2, 3, 0]
    assert_allclose(teacher.features[:4, 1:5], [[1, 1, 0, 0], [0, np.nan, 0, 7], [np.nan, 3, 0, 14], [1, 4, 0, np.nan]])


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize("final", [LogisticRegression(), RandomForestClassifier(3)], ids=["linear", "forest"])
def test_a_front_end_for_free_text_is_kept(final, as_frame):
    X, y = trips()
    X["note"] = X.city + " calling"  # few distinct texts, yet new ones are read by their words
    front = make_column_transformer((TfidfVectorizer(), "note")) if as_frame else TfidfVectorizer()
    X = X if as_frame else X.note.tolist()
    model = make_pipeline(front, final).fit(X, y)
    original = original_of(model, X, y)
    assert original.handover.front_end == [front]
    assert_allclose(original.teacher.predict(original.teacher.features, None), model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("model", [LogisticRegression(), RandomForestClassifier(3)], ids=["linear", "forest"])
def test_numbers_held_as_text_are_numbers(model, split):
    X = pd.DataFrame(split.X).add_prefix("x")
    columns, teacher = columns_for(model, X.astype(str), split.y)
    assert_allclose(encode_rows(columns, X.astype(str)), X, rtol=1e-6)
    assert not teacher.is_code.any()


@pytest.mark.skipif(not hasattr(RandomForestClassifier(), "categorical_features"), reason="needs scikit-learn 1.10")
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # from its own fit
def test_a_forest_with_categorical_splits_teaches():
    X, y = trips()
    model = RandomForestClassifier(3, categorical_features=["city", "gate"])
    teacher = columns_for(model, X.drop(columns="note"), y)[1]
    assert teacher.is_code.tolist() == [True, True, False, False]


def test_text_that_a_function_reads_is_no_category():
    X, y = trips()
    lengths = FunctionTransformer(lambda X: X.note.str.len().to_frame())
    assert original_of(make_pipeline(lengths, LogisticRegression()).fit(X, y), X, y).handover.front_end == [lengths]


def test_a_pipeline_that_predicts_in_its_own_way_keeps_no_front_end():
    class Contrary(Pipeline):
        def predict_proba(self, X):
            return (super().predict_proba(X) + 0.5) / 2

    X, y = trips()
    model = Contrary([("words", TfidfVectorizer()), ("linear", LogisticRegression())]).fit(X.city, y)
    with pytest.raises(ValueError, match="predicts otherwise than its steps"):
        original_of(model, X.city).teacher  # noqa: B018


def test_free_text_inside_a_wrapper_cannot_be_taught():
    X, y = trips()
    model = CalibratedClassifierCV(make_pipeline(TfidfVectorizer(), LogisticRegression()), cv=2).fit(X.note, y)
    original = original_of(model, X.note, y)
    assert not original.can_teach
    with pytest.raises(ValueError, match="No student can stand in"):
        original.teacher  # noqa: B018


@given(st.sets(st.integers(-5, 12) | st.integers(-(10**6), 10**6), min_size=1, max_size=10))
def test_whole_numbers_get_the_same_codes_from_every_container(levels):
    words = whole_number_categories(sorted(levels))
    columns = Columns(1, ["zip"], {"zip": words})
    values = np.array([[level] for level in levels])
    codes = [[words.index(str(level))] for level in levels]
    for X in (values, values.astype(np.float32), values.astype(object), values.astype(str), np.float32(codes)):
        assert columns.encode(X).tolist() == codes
    assert np.isnan(columns.encode(np.array([[10**7]])))
