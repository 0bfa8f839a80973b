"""Every back end, and every way of keeping a model, gives the plain predictor's answers on random models."""

import pickle
from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fewvote as fv
from fewvote.backends import fast
from fewvote.model.columns import Columns
from fewvote.runtime.threads import use_threads
from fewvote.shrinking.result import StandaloneModel
from tests.helpers.commands import run
from tests.helpers.exports import (
    assert_c_agrees,
    assert_c_codes_agree,
    assert_exports_agree,
    assert_onnx_agrees,
    assert_onnx_columns_agree,
)
from tests.helpers.hand_built import hand_built
from tests.helpers.random_models import (
    random_model,
    random_net,
    random_rows,
    rows_at_each_split,
    typical_student,
    with_categories,
    with_text,
)

pytestmark = pytest.mark.usefixtures("empty_folder")


@pytest.mark.filterwarnings("ignore:Column .* has new categories")
@pytest.mark.parametrize("seed", range(60))
def test_every_back_end_gives_the_plain_predictor_s_answers(seed, monkeypatch):
    """On NaN, unknown categories, odd values, and values on either side of each threshold."""
    monkeypatch.setattr(fast.PlainBudget, "seconds", 0)
    monkeypatch.setattr(fast, "TASK_STEPS", 1)
    monkeypatch.setattr(fast, "MIN_TASK_ROWS", 130)
    model = with_categories(random_model(seed), count=seed % 4)
    X = np.random.default_rng(seed).permutation(np.r_[random_rows(model), rows_at_each_split(model)])
    X, raw = with_text(model, X)
    features = model.columns.encode(X)
    scores = model.scores(features)
    proba = model.link(scores)
    labels = model.decide(scores)

    small = StandaloneModel(model)
    small.save("m.fewvote")
    for twin in (small, fv.load("m.fewvote"), pickle.loads(pickle.dumps(small))):
        with use_threads(2):
            assert_array_equal(twin.predict_proba(X), proba)
        assert_array_equal(twin.predict_proba(X[:1]), proba[:1])
        assert_array_equal(twin.predict(X), labels)
        assert_array_equal(twin.predict(pd.DataFrame(raw)), labels)
        assert twin.predict(X[:0]).shape == (0,)
        assert twin.to_bytes() == small.to_bytes()
        assert twin.n_flash_ == small.n_flash_

    assert_onnx_agrees(small, X)
    assert_onnx_columns_agree(small, raw, features)

    flags = ["-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    assert_c_agrees(small, X, flags=flags, language="c" if seed % 7 else "c++")
    assert_c_codes_agree(small, raw, X)


def test_rows_at_each_split_reach_both_branches():
    model = hand_built([(1, 0.5, True, 0, 1), (0, -2.0, False, 0, 1)], np.eye(2)).model
    X = rows_at_each_split(model)
    assert_array_equal(X[:3, 1], [0.5, np.nextafter(np.float32(0.5), 1), np.nan])
    assert_array_equal(X[3:, 0], [-2, np.nextafter(np.float32(-2), 1), np.nan])


@pytest.mark.parametrize("seed", range(6))
def test_typical_students_export(seed):
    assert_exports_agree(StandaloneModel(typical_student(seed)))


def test_a_lone_output_counts_for_the_second_class_beside_fractional_leaves():
    model = hand_built([(0, 0.5, True, 0, 1)], [[0.25, 0.5], [0.75, 0.0]], softmax=True, scale=0.01).model
    assert_exports_agree(
        StandaloneModel(replace(model, parts=(*model.parts, random_net(np.random.default_rng(1), 2, 2, False))))
    )


def test_a_decision_threshold_moves_labels_and_not_probabilities():
    plain = hand_built([(0, 0.5, True, 0, 1)], np.int8([[0, -3], [0, -9]]), True, columns=Columns(2, ["a", "b"]))
    small = StandaloneModel(replace(plain.model, decision_offsets=np.array([0, 5])))
    X = np.float32([[0, 0], [1, 0]])
    assert_array_equal(small.predict_proba(X), plain.predict_proba(X))
    assert small.predict(X).tolist() == small.predict(da.from_array(X, 1)).compute().tolist() == [1, 0]
    small.save("m.fewvote")
    np.savetxt("rows.csv", X, delimiter=",", header="a,b", comments="")
    for option in ("", "--proba"):
        lines = run(f"predict m.fewvote rows.csv {option}").stdout.splitlines()
        assert [line.split(",")[0] for line in lines] == ["prediction", "1", "0"]


@pytest.mark.parametrize("seed", range(3))
def test_infinity_is_refused_by_every_family(seed, monkeypatch):
    monkeypatch.setattr(fast.PlainBudget, "seconds", 0)
    model = typical_student(seed)
    X = np.zeros((9, model.columns.count))
    column = model.read_features[1]
    X[7, column] = -np.inf
    with pytest.raises(ValueError, match=f"row 7, column {column}"):
        StandaloneModel(model).predict(X)


def test_many_small_jobs_earn_the_kernel(monkeypatch):
    monkeypatch.setattr(fast.PlainBudget, "seconds", 0.01)
    monkeypatch.setattr(fast.PlainBudget, "block_seconds", np.inf)
    model = hand_built([(0, 0.5, True, 0, 1)], np.eye(2)).model
    predictor = fast.FastPredictor(model)
    for _ in range(2000):
        predictor.predict(np.zeros((1, 2), np.float32))
    assert "_compiled" in vars(predictor)
