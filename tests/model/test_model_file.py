"""Saving and loading."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewvote as fv
from fewvote.model.archive import unpack
from fewvote.model.zipped import pack
from tests.helpers import FIXTURES


@pytest.fixture(scope="module")
def small(forest, split):
    return fv.shrink(forest, split.X, split.y, method="individual_error", max_members=3)


@pytest.fixture
def path(small, tmp_path):
    small.save(tmp_path / "small.fewvote")
    return tmp_path / "small.fewvote"


def test_round_trip_keeps_the_answers_and_the_bytes(small, path, split):
    loaded = fv.load(path)
    assert_array_equal(loaded.predict_proba(split.X_new), small.predict_proba(split.X_new))
    assert loaded.to_bytes() == path.read_bytes()
    assert small.report_.after.bytes == path.stat().st_size


@pytest.mark.parametrize(
    "labels",
    [
        np.array([5, 1], np.int8),
        np.array([True, False]),
        np.array([2.0, -1.0]),
        np.array(["01", "1é"]),
        np.array(["b", "a"], object),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_labels_and_missing_values_survive(labels, split, tmp_path):
    X = np.where(split.X > 2, np.nan, split.X)
    y = labels[split.y % 2]
    model = RandomForestClassifier(3, random_state=0).fit(X, y)
    fv.shrink(model, X, y, method="first", max_members=3).save(tmp_path / "m")
    loaded = fv.load(tmp_path / "m")
    rows = np.where(split.X_new > 2, np.nan, split.X_new)
    assert loaded.predict(rows).dtype == labels.dtype
    assert_array_equal(loaded.predict(rows), model.predict(rows))


def test_columns_are_matched_by_name(split, make_frame, tmp_path):
    X = make_frame(split.X)
    model = RandomForestClassifier(3, random_state=0).fit(X, split.y)
    fv.shrink(model, X, split.y, method="first", max_members=3).save(tmp_path / "m")
    loaded = fv.load(tmp_path / "m")
    names = list(X.columns)
    assert_allclose(loaded.predict_proba(X[names[::-1]]), model.predict_proba(X))
    with pytest.raises(ValueError, match=r"missing columns.*x0"):
        loaded.predict(X[names[1:]])


@pytest.mark.parametrize("length", [0, 10, 500, -1])
def test_cut_off_file(path, length):
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match=r"small\.fewvote.*cut off"):
        fv.load(path)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("features", 8, "column index"),
        ("features", -1, "tree shape"),
        ("leaf_rows", 100, "leaf index"),
        ("tree_sizes", 1, "tree size"),
        ("thresholds", np.nan, "threshold"),
        ("values", np.inf, "leaf value"),
    ],
)
def test_impossible_arrays_are_refused(path, name, value, cause):
    with unpack(FIXTURES / "whole.fewvote") as (manifest, arrays):
        arrays[name].flat[0] = value
    path.write_bytes(pack(manifest, arrays))
    with pytest.raises(ValueError, match=cause):
        fv.load(path)


def test_newer_format_is_refused(path):
    path.write_bytes(pack({"fewvote": 99}, {}))
    with pytest.raises(ValueError, match="newer fewvote"):
        fv.load(path)


def test_preprocessing_is_not_dropped_and_the_old_file_stays(path, split):
    model = make_pipeline(StandardScaler(), RandomForestClassifier(4, random_state=0)).fit(split.X, split.y)
    old = path.read_bytes()
    with pytest.raises(ValueError, match="StandardScaler"):
        fv.shrink(model, split.X, split.y, method="first", max_members=2).save(path)
    assert path.read_bytes() == old
