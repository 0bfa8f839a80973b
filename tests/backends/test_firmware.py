"""The C export, built for ARM and AVR and run in simulators, gives Python's answers within its stated memory."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fewvote.backends.c.costs import Costs
from fewvote.model.columns import Columns
from fewvote.model.derived import KINDS, Derived, input_type
from fewvote.model.firmware import AVR, EAGER, Firmware
from fewvote.model.net import Net, NetInputs, no_limits
from fewvote.model.trees import LEAF, Trees
from fewvote.shrinking.result import StandaloneModel
from tests.helpers.exports import run_c
from tests.helpers.firmware import CORTEX_M0, MEGA, UNO, build, chain_bytes, must_build, needs, run_on, section_sizes
from tests.helpers.hand_built import HAND_BUILT, hand_built, stump
from tests.helpers.random_models import random_model, random_rows, typical_student, with_trees
from tests.helpers.simulators import COMPILERS, MISSING, measure_model

pytestmark = pytest.mark.usefixtures("empty_folder")
needs_arm = needs("arm-none-eabi-gcc", "qemu-arm")
needs_avr = needs("avr-gcc", "simavr")
CHIPS = [pytest.param(CORTEX_M0, marks=needs_arm, id="arm"), pytest.param(UNO, marks=needs_avr, id="avr")]
LABEL = "int32_t best = m_predict(row); send(&best, 4);"


def assert_labels_agree(chip, model, X, **options):
    StandaloneModel(model).to_c("m.h")
    is_integer = X.dtype == np.int32
    labels = run_on(chip, X, LABEL.replace("predict", "predict_int") if is_integer else LABEL, **options)
    rows = np.where(X == MISSING, np.nan, X) if is_integer else X
    assert_array_equal(np.frombuffer(labels, np.int32), model.predict(model.columns.encode(rows)))


def integer_rows(model, n_rows):
    return np.nan_to_num(random_rows(model, n_rows).clip(-1e9, 1e9), nan=MISSING).astype(np.int32)


def keys_of(values):
    """As the header handles floats: their bits less the sign, negated for a negative one."""
    return np.sign(values).astype(np.int32) * np.abs(values).astype(np.float32).view(np.int32)


def large_forest(n_trees):
    """Full trees of random splits, at about 5 kB each."""
    rng = np.random.default_rng(0)
    features = np.tile(np.r_[np.zeros(1023, int), np.full(1024, LEAF)], n_trees)
    n_splits = 1023 * n_trees
    features[features != LEAF] = rng.integers(2, size=n_splits)
    trees = Trees(
        tree_sizes=np.full(n_trees, 2047),
        features=features,
        thresholds=rng.normal(0, 8, n_splits).astype(np.float32),
        missing_left=rng.random(n_splits) < 0.5,
        leaf_rows=rng.integers(26, size=1024 * n_trees),
        values=rng.integers(100, size=(26, 26)),
        n_features=2,
    )
    return replace(stump().model, parts=(trees,), classes=np.arange(26))


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("seed", range(6))
def test_students_give_pythons_labels(chip, seed):
    model = typical_student(seed)
    X = random_rows(model, 12) if seed < 3 else integer_rows(model, 12)
    assert_labels_agree(chip, model, X, language="c++" if seed % 2 else "c")


@needs_arm
@pytest.mark.parametrize("seed", range(10))
def test_any_model_gives_pythons_labels_on_arm(seed):
    model = random_model(seed)
    assert_labels_agree(CORTEX_M0, model, random_rows(model, 40).astype(input_type(model.columns.derived)))


@needs_avr
def test_dates_need_no_wide_int():
    derived = [Derived("when", kind) for kind in KINDS if input_type([Derived("when", kind)]) == np.float32]
    columns = Columns(1, ["when"], derived=derived)
    X = np.random.default_rng(0).integers(-200_000, 200_000, (40, 1)).astype(np.float32)
    stump_on_each = [(1 + k, 3, True, 0, 1) for k in range(len(derived))]
    hand_built(stump_on_each, np.eye(2), columns=columns).to_c("m.h")
    keys = run_on(
        UNO, X, f"for (int k = 0; k <= {len(derived)}; k++) {{ int32_t key = m_key(row, false, k); send(&key, 4); }}"
    )
    assert_array_equal(np.frombuffer(keys, np.int32).reshape(len(X), -1), keys_of(columns.encode(X)))


@needs_avr
@pytest.mark.parametrize("seed", range(3))
def test_a_model_larger_than_an_unos_ram_takes_none_of_it(seed):
    students = map(typical_student, range(seed, 300, 3))
    small = next(small for small in map(StandaloneModel, students) if 3000 < small.n_flash_ < 8000)
    small.to_c("m.h")
    must_build(UNO, "int main(void) { return m_label(m_predict((const float *)RAMSTART)); }")
    text, data, bss = section_sizes(UNO)
    assert data == bss == 0
    assert text < small.n_flash_ + 3000


@needs_avr
def test_a_table_beyond_the_reach_of_arrays_and_pointers_runs_on_a_mega():
    model = large_forest(27)
    assert Costs.of(model).program.n_bytes > 2**17
    assert_labels_agree(MEGA, model, random_rows(model, 12), language="c++")


def large_net():
    """Its weights take 42 kB, and its tables an odd number of bytes."""
    rng = np.random.default_rng(0)
    places = np.arange(100)
    inputs = NetInputs(places % 2, places % 5, places, places < 0, stand_ins=places, limits=no_limits(len(places)))
    weights = [rng.integers(-8, 8, shape) for shape in [(100, 240), (240, 240), (240, 1)]]
    net = Net(inputs, weights, [rng.integers(-99, 99, 240)] * 2, [3, 4, 6])
    return replace(HAND_BUILT["all_zero"]().model, parts=(net,))


def large_eager_forest():
    model = large_forest(10)
    return replace(with_trees(model, thresholds=np.rint(model.parts[0].thresholds)), firmware=Firmware(layout=EAGER))


@needs_avr
@pytest.mark.parametrize("make", [large_net, large_eager_forest, lambda: large_forest(27)])
def test_tables_beyond_32_kb_stay_within_the_bounds_on_a_mega(make, monkeypatch):
    monkeypatch.setitem(COMPILERS, AVR, MEGA)
    model = make()
    X = np.float32([[-1, -1], [3, -5]])
    measured = measure_model(model, AVR, X, X)
    costs = Costs.of(model, AVR)
    assert_array_equal(measured.results, np.tile(model.predict(X), 2))
    assert measured.flash <= costs.flash
    assert measured.stack <= costs.stack
    assert measured.cycles.max() <= costs.cycles


@needs_avr
def test_a_large_table_leaves_other_flash_data_within_reach_of_pointers():
    StandaloneModel(large_forest(16)).to_c("m.h")
    Path("library.c").write_text("const char pins[] PROGMEM = {1};")
    must_build(MEGA, "int main(void) { return m_predict((const float *)RAMSTART); }", "library.c")
    (address,) = re.findall(r"(\w+) . pins", subprocess.check_output(["avr-nm", "m.o"], text=True))
    assert int(address, 16) < 2**16


@needs_avr
def test_probabilities_and_text_work_on_avr():
    columns = Columns(2, ["size", "colour"], {"colour": ["Red", "dark red", "red"]})
    plain = hand_built([(0, 0.5, True, 0, 1)], np.int8([[0, -3], [0, 90]]), True, 0.1, np.array(["no", "ok"]), columns)
    small = StandaloneModel(replace(plain.model, decision_offsets=np.array([0, 5])))
    small.to_c("m.h")
    X = np.float32([[0, 0], [1, 0]])
    proba = run_on(UNO, X, "double proba[2]; m_predict_proba(row, proba); send(proba, sizeof proba);")
    assert_allclose(np.frombuffer(proba, np.float32), small.predict_proba(X).ravel(), rtol=1e-5)
    text = "send(m_label(1), 2); send(m_column_name(1), 6); put('A'); put('A' + (int)m_category_code(1, \"red\"));"
    assert run_on(UNO, X[:1], text) == b"okcolour\x02"


def wide_net():
    inputs = NetInputs(*np.zeros((3, 1), int), np.zeros(1, bool), stand_ins=np.zeros(1, int), limits=no_limits(1))
    weights = [np.ones(shape, int) for shape in [(1, 500), (500, 1), (1, 500), (500, 1)]]
    net = Net(inputs, weights, [np.zeros(width, int) for width in (500, 1, 500)], [0] * 4)
    return StandaloneModel(replace(HAND_BUILT["all_zero"]().model, parts=(net,)))


@needs_avr
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: stump(columns=Columns(2, ["a", "b"], derived=[Derived("a", "hour")])), "times or large numbers"),
        (HAND_BUILT["lone_leaves"], "leaves hold fractions"),
        (lambda: stump(np.array([0.0, 2.0**24 + 1])), "labels need a 64-bit double"),
        (lambda: StandaloneModel(large_forest(7)), "do not fit in this chip's flash"),
        (wide_net, "do not fit in this chip's RAM"),
    ],
)
def test_what_cannot_be_right_on_an_uno_does_not_compile(make, message):
    make().to_c("m.h")
    assert message in build(UNO, "", "-c").stderr


@pytest.mark.parametrize("seed", range(10))
def test_integer_rows_give_pythons_labels(seed):
    model = random_model(seed)
    StandaloneModel(model).to_c("m.h")
    X = integer_rows(model, 300)
    body = "int32_t row[m_n_features]; while (fread(row, sizeof row, 1, stdin)) putchar(m_predict_int(row));"
    features = model.columns.encode(np.where(X == MISSING, np.nan, X))
    assert list(run_c(body, X.tobytes())) == model.predict(features).tolist()


def test_integers_are_rounded_as_python_rounds_them():
    stump().to_c("m.h")
    near_powers = (2 ** np.arange(32)[:, None] + np.arange(-400, 400)).ravel().clip(max=2**31 - 1)
    whole = np.r_[near_powers, -near_powers].astype(np.int32)
    body = "int32_t n; while (fread(&n, 4, 1, stdin)) { int32_t key = m_int_key(n); fwrite(&key, 4, 1, stdout); }"
    assert run_c(body, whole.tobytes(), flags=["-fsanitize=undefined"]) == keys_of(whole).tobytes()


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("seed", range(3))
def test_integer_rows_link_no_floating_point(chip, seed):
    StandaloneModel(typical_student(seed)).to_c("m.h")
    must_build(chip, "int f(const int32_t *row) { return m_predict_int(row); }", "-S")
    assert not re.findall(r"__aeabi_\w+|__\w+sf\w*", Path("m.o").read_text())


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("seed", range(8))
def test_the_stack_is_within_its_bound(chip, seed):
    model = random_model(seed) if chip is CORTEX_M0 else typical_student(seed)
    small = StandaloneModel(model)
    small.to_c("m.h")
    bound = small.n_stack_ if chip is CORTEX_M0 else Costs.of(model, AVR).stack
    assert bound - 250 < chain_bytes(chip) <= bound
