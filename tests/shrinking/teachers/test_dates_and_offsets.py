"""A student reads the parts of a date that its teacher reads, and the digits that float32 would lose."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fewvote as fv
from fewvote.data.features.infer_columns import infer_from_frame
from fewvote.model.columns import Columns
from fewvote.model.derived import Derived
from tests.helpers.exports import PREDICT, onnx_session, run_c
from tests.helpers.teachers import original_of

pytestmark = pytest.mark.usefixtures("empty_folder")


class DateRule:
    """A teacher whose log odds are a function of the first column's dates."""

    classes_ = np.array([0, 1])

    def __init__(self, score, format=None):
        self.score = score
        self.format = format

    def predict_proba(self, X):
        cells = X[:, 0] if isinstance(X, np.ndarray) else X["t"].to_list()
        positive = expit(np.asarray(self.score(pd.DatetimeIndex(pd.to_datetime(cells, format=self.format))), float))
        return np.c_[1 - positive, positive]

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def dates(n_days, start="2021-02-01"):
    return pd.DataFrame({"t": pd.date_range(start, periods=n_days)})


def summer(t):
    return np.where(t.month.isin([6, 7, 8]), 3, -3)


def late(t):
    return np.where(t > "2021-06-10", 3, -3)


def only_2021(t):
    if (t.year != 2021).any():
        raise ValueError("unknown year")
    return summer(t)


def parts_read(model, X):
    inputs = original_of(model, X).handover.inputs
    return {feature.kind for feature in inputs.columns.derived} | ({"date"} if inputs.is_read[0] else set())


@pytest.mark.parametrize(
    ("score", "n_days", "expected"),
    [
        (summer, 250, "month"),
        (summer, 1000, "month"),
        (lambda t: t.quarter, 250, "month"),
        (lambda t: t.day_of_week, 10, "weekday"),
        (lambda t: t.is_month_end, 250, "month monthday yearday"),
        (late, 250, "date weekday"),
        (late, 1000, "date weekday"),
        (lambda t: summer(t) + 0.1 * late(t), 250, "month yearday weekday"),
        (lambda t: 0.1 * summer(t) + late(t), 250, "date weekday"),
        (lambda t: summer(t) + late(t), 1000, "date month weekday"),
        (lambda t: (t - pd.Timestamp("2021")).days / 1e4, 250, "date weekday monthday"),
        (only_2021, 250, "date weekday"),
        (lambda t: (t - pd.Timestamp("2021")).days / 1e4, 20, "date weekday"),
        (lambda t: t.isna(), 250, "date"),
    ],
)
def test_the_parts_that_a_teacher_reads_are_found(score, n_days, expected):
    assert parts_read(DateRule(score), dates(n_days)) == set(expected.split())


def test_a_threshold_between_distant_dates_is_found():
    X = pd.concat([dates(100, "1930-01-01"), dates(100)])
    assert "date" in parts_read(DateRule(lambda t: summer(t) + (t.year > 1975)), X)


@pytest.mark.parametrize(
    ("convert", "format"),
    [
        (lambda X: X.assign(t=X.t.dt.date), None),
        (lambda X: X.assign(t=X.t.dt.strftime("%d.%m.%Y")), "%d.%m.%Y"),
        (lambda X: X.assign(t=X.t.dt.strftime("%Y-%m-%d 12:30")), None),
        (lambda X: X.assign(t=(X.t + pd.Timedelta(hours=12)).dt.tz_localize("Europe/Berlin")), None),
        (lambda X: X.assign(t=X.t.where(X.index % 9 > 0)).set_axis(X.index[::-1]), None),
        (lambda X: pl.DataFrame({"t": X.t.to_numpy()}), None),
        (lambda X: pl.DataFrame({"t": X.t.dt.date.tolist()}), None),
        (lambda X: X.astype(object).to_numpy(), None),
        (lambda X: X.t.dt.strftime("%Y-%m-%d").to_numpy(str)[:, None], None),
    ],
    ids=["date", "text", "text with time", "zoned", "gaps", "polars", "polars date", "objects", "text array"],
)
def test_dates_are_shifted_in_any_container(convert, format):
    X = convert(dates(250))
    assert parts_read(DateRule(summer, format), X) - {"hour"} == {"month"}
    assert_array_equal(X, convert(dates(250)))


@pytest.mark.parametrize("score", [summer, late])
def test_a_student_of_under_a_year_holds_in_the_next(score):
    teacher = DateRule(score)
    fv.shrink(teacher, dates(250), method="refit", n_jobs=1).save("m.fewvote")
    later = dates(250, "2022-02-01")
    assert_array_equal(fv.load("m.fewvote").predict(later), teacher.predict(later))


@pytest.mark.parametrize(
    ("n_days", "expected"),
    [(14, ""), (728, "weekday"), (730, "weekday month monthday yearday")],
)
def test_a_table_gets_the_cycles_that_come_round_twice(n_days, expected):
    assert [feature.kind for feature in infer_from_frame(dates(n_days), None)[0].derived] == expected.split()


@pytest.mark.parametrize(
    "container", [np.asarray, lambda X: X.astype(np.int64), lambda X: X.astype(object), pd.DataFrame]
)
def test_columns_without_names_keep_their_last_digits(container):
    numbers = np.round(np.random.default_rng(0).normal(size=(400, 2)) * 30 + [0, 1.7e9])
    X = container(numbers)
    teacher = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, numbers[:, 1] > 1.7e9 + 10)
    fv.shrink(teacher, X, method="refit", n_jobs=1).save("m.fewvote")
    small = fv.load("m.fewvote")
    assert small.input_columns.names is None
    assert (small.predict(X) == teacher.predict(X)).mean() > 0.97
    proba = small.predict_proba(numbers)
    assert_allclose(onnx_session(small).run(["probabilities"], {"X": numbers})[0], proba, atol=1e-6)
    small.to_c("m.h")
    from_c = np.frombuffer(run_c(PREDICT.replace("float", "double"), numbers.tobytes()))
    assert_allclose(from_c.reshape(len(X), -1)[:, 1:], proba, atol=1e-9)


@pytest.mark.parametrize("column", ["2", "-1", "x0"])
def test_a_derived_feature_needs_a_column(column):
    with pytest.raises(ValueError, match="inconsistent"):
        Columns(2, derived=[Derived(column, "offset")])


def test_a_front_end_that_is_kept_for_durations_says_so():
    X = pd.DataFrame({"wait": pd.to_timedelta(np.arange(100), "D")})
    in_days = FunctionTransformer(lambda X: X.assign(wait=X.wait.dt.days))
    teacher = make_pipeline(in_days, LogisticRegression()).fit(X, np.arange(100) > 40)
    small = fv.shrink(teacher, X, method="refit", n_jobs=1)
    assert any("'wait' holds durations" in note for note in small.report_.notes)
    with pytest.raises(ValueError, match="durations"):
        small.save("m.fewvote")
    with pytest.raises(ValueError, match="'wait' holds durations"):
        fv.shrink(teacher, X, exportable=True)
