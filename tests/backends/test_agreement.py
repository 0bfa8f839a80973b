"""Every back end, and every way of keeping a model, gives the plain predictor's answers on random models."""

import pickle

import pytest
from numpy.testing import assert_array_equal

import fewvote as fv
from fewvote.backends import fast
from fewvote.results.small import StandaloneModel
from fewvote.runtime.threads import use_threads
from tests.helpers.exports import assert_c_agrees, assert_onnx_agrees
from tests.helpers.random_models import random_model, random_rows

pytestmark = pytest.mark.usefixtures("empty_folder")


@pytest.mark.parametrize("seed", range(60))
def test_fast_saved_and_pickled_models_match_to_the_last_bit(seed, monkeypatch):
    monkeypatch.setattr(fast.PlainBudget, "seconds", 0)
    monkeypatch.setattr(fast, "TASK_STEPS", 1)
    monkeypatch.setattr(fast, "MIN_TASK_ROWS", 130)
    model = random_model(seed)
    X = random_rows(model)
    scores = model.scores(model.columns.encode(X))
    small = StandaloneModel(model)
    small.save("m.fewvote")
    for twin in (small, fv.load("m.fewvote"), pickle.loads(pickle.dumps(small))):
        with use_threads(2):
            assert_array_equal(twin.predict_proba(X), model.link(scores))
        assert_array_equal(twin.predict_proba(X[:1]), model.link(scores)[:1])
        assert_array_equal(twin.predict(X), model.decide(scores))
        assert twin.predict(X[:0]).shape == (0,)
        assert twin.to_bytes() == small.to_bytes()
        assert twin.n_flash_ == small.n_flash_


@pytest.mark.parametrize("seed", range(40))
def test_c_matches(seed):
    model = random_model(seed)
    flags = ["-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    assert_c_agrees(StandaloneModel(model), random_rows(model), flags=flags, language="c" if seed % 7 else "c++")


@pytest.mark.parametrize("seed", range(60))
def test_onnx_matches(seed):
    model = random_model(seed)
    assert_onnx_agrees(StandaloneModel(model), random_rows(model))
