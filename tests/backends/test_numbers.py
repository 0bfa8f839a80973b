"""Every back end and file gives a regressor the plain predictor's numbers."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fewvote as fv
from fewvote.backends.fast import PlainBudget
from fewvote.errors import InputError
from fewvote.model.link import IDENTITY, LOG, SOFTMAX, Link
from fewvote.shrinking.result import standalone_model
from tests.helpers.exports import assert_exports_agree, assert_onnx_columns_agree, assert_same_numbers, run_c
from tests.helpers.firmware import CORTEX_M0, UNO, build, chain_bytes, library_calls, needs, object_size, run_on
from tests.helpers.random_models import (
    as_regressor,
    random_model,
    random_rows,
    typical_student,
    with_categories,
    with_text,
    with_trees,
)
from tests.saved.test_light import run_with_numpy_alone

pytestmark = pytest.mark.usefixtures("empty_folder")
SEND = "double number = m_predict(row); send(&number, sizeof number);"


def student(seed, **link):
    model = as_regressor(typical_student(seed), seed)
    return standalone_model(replace(model, link=replace(model.link, **link)))


def test_the_links_hold_the_score_between_their_bounds():
    scores = np.array([-5.0, 0, 3, 10, 99])
    assert Link(IDENTITY, 0.5, 1e9, 10)(scores).tolist() == [1e9, 1e9, 1e9 + 1.5, 1e9 + 5, 1e9 + 5]
    assert_allclose(Link(LOG, np.log(2), 0, 10)(scores), [1, 1, 8, 1024, 1024])
    assert_allclose(Link(LOG, np.log(2), 0, 10, -3)(scores), [-2, -2, 5, 1021, 1021])


@pytest.mark.parametrize("seed", range(10))
def test_exports_and_files_agree(seed):
    small = standalone_model(as_regressor(random_model(seed), seed))
    assert_exports_agree(small)
    X = random_rows(small.model, 50)
    small.save("m.fewvote")
    for copy in fv.load("m.fewvote"), pickle.loads(pickle.dumps(small)):
        assert_array_equal(copy.predict(X), small.predict(X))


@pytest.mark.parametrize("offset", [0, -300.1, 1e9, -1e12])
def test_exports_keep_the_digits_of_numbers_far_from_zero(offset):
    assert_exports_agree(student(2, offset=offset))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("block_seconds", [0, np.inf], ids=["blocks", "walk"])
def test_the_kernels_agree_to_the_last_bit(seed, block_seconds, monkeypatch):
    monkeypatch.setattr(PlainBudget, "seconds", 0)
    monkeypatch.setattr(PlainBudget, "block_seconds", block_seconds)
    small = student(seed)
    X = random_rows(small.model, 300)
    assert_array_equal(small.predict(X), small.model.predict(small.model.columns.encode(X)))


def test_onnx_takes_raw_columns():
    model = with_categories(student(2).model, 3)
    X, raw = with_text(model, random_rows(model, 100))
    assert_onnx_columns_agree(standalone_model(model), raw, model.columns.encode(X))


def test_c_takes_integers_and_compiles_as_cpp():
    small = student(1)
    small.to_c("m.h")
    printed = run_c('int32_t row[m_n_features] = {3, 1, 4}; printf("%.17g", m_predict_int(row));', language="c++")
    row = np.pad([[3, 1, 4]], [(0, 0), (0, small.input_columns.count - 3)])
    assert float(printed) == pytest.approx(small.predict(row)[0], rel=1e-8)


def test_a_saved_regressor_predicts_with_numpy_alone(empty_folder):
    small = student(2)
    small.save("m.fewvote")
    program = "import fewvote as fv; m = fv.load('m.fewvote'); print(m.predict([[1] * m.input_columns.count])[0])"
    expected = small.predict(np.ones((1, small.input_columns.count)))[0]
    assert float(run_with_numpy_alone(empty_folder, "-c", program)) == expected


@needs("arm-none-eabi-gcc", "qemu-arm")
@pytest.mark.parametrize("seed", range(8))
def test_on_arm_it_stays_within_its_bounds_and_links_no_arithmetic(seed):
    small = student(seed)
    assert 0 <= small.n_flash_ - object_size(small) < 200
    assert not library_calls()
    assert chain_bytes(CORTEX_M0) <= small.n_stack_
    X = random_rows(small.model, 12)
    assert_same_numbers(np.frombuffer(run_on(CORTEX_M0, X, SEND)), small.model, small.model.columns.encode(X))


@needs("avr-gcc", "simavr")
def test_a_short_double_gives_six_digits_or_is_refused():
    for small in student(0, offset=5.0), student(1):
        small.to_c("m.h")
        X = random_rows(small.model, 8)
        assert_allclose(np.frombuffer(run_on(UNO, X, SEND), np.float32), small.predict(X), rtol=1e-5)
    student(0, offset=1e9).to_c("m.h")
    assert "need a 64-bit double" in build(UNO, "", "-c").stderr


@pytest.mark.parametrize(
    "link",
    [
        {"offset": np.nan},
        {"scale": 0},
        {"origin": np.inf},
        {"max_score": -1},
        {"max_score": 2.5},
        {"kind": LOG, "offset": 1e3},
        {"kind": SOFTMAX},
    ],
    ids=str,
)
def test_an_impossible_link_is_refused(link):
    with pytest.raises(InputError, match="link"):
        student(0, **link)


def test_leaves_must_be_whole_numbers():
    model = student(1).model
    with pytest.raises(InputError, match="impossible scores"):
        with_trees(model, values=model.parts[0].values + 0.5)
