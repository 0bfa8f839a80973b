"""`shrink` keeps to a device's limits, or says at once what the least possible is."""

import pickle
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import fewvote as fv
from fewvote.backends.c.costs import Costs
from fewvote.model.firmware import AVR, CORTEX_M0, DIRECT, Firmware
from fewvote.shrinking.result import StandaloneModel
from tests.backends.test_bounds import DEVICES
from tests.helpers.device_models import searched_rows, slow_rows
from tests.helpers.random_models import typical_student
from tests.helpers.simulators import measure_model

pytestmark = pytest.mark.usefixtures("empty_folder")
LIMITS = {"max_flash": 1500, "max_cycles": 900, "max_stack": 120}


@pytest.fixture(scope="module")
def problem():
    """A forest, and the readings of four sensors with their labels."""
    X = np.random.default_rng(0).integers(0, 1024, (400, 4))
    y = (X[:, 0] + X[:, 1] > 1000).astype(int) + (X[:, 2] > 700)
    return RandomForestClassifier(12, random_state=0).fit(X, y), X, y


def assert_within(small, X, max_flash=np.inf, max_cycles=np.inf, max_stack=np.inf):
    """Return the cycles of the slowest row."""
    floats, integers = slow_rows(small.model, 4)
    searched = searched_rows(small.model, starts=X.astype(np.float32))[:2]
    measured = measure_model(small.model, small.device_, np.r_[floats, searched], np.r_[integers, searched])
    assert measured.flash <= small.n_flash_ <= max_flash
    assert measured.stack <= small.n_stack_ <= max_stack
    assert measured.cycles.max() <= small.n_cycles_ <= max_cycles
    return measured.cycles.max()


@pytest.mark.parametrize("device", DEVICES)
def test_a_student_keeps_to_all_three_limits_and_its_time_is_stated_closely(device, problem):
    forest, X, y = problem
    small = fv.shrink(forest, X, y, device=device, **LIMITS)
    assert small.device_ == device
    assert small.score(X, y) > 0.9
    assert small.mean_cycles_ <= small.n_cycles_ <= 1.25 * assert_within(small, X, **LIMITS)
    small.to_c("m.h")
    assert f"{small.n_cycles_} cycles, or about {small.mean_cycles_} on real rows" in Path("m.h").read_text()


@pytest.mark.parametrize("device", DEVICES)
def test_the_cycles_limit_whole_trees_too(device, problem):
    forest, X, y = problem
    small = fv.shrink(forest, X, y, method="first", device=device, max_cycles=2500)
    assert 1 <= small.n_members_ < len(forest)
    assert_within(small, X, max_cycles=2500)


def test_files_and_pickles_remember_the_device():
    small = StandaloneModel(replace(typical_student(1), firmware=Firmware(AVR, DIRECT, mean_cycles=1234)))
    assert small.n_cycles_ != Costs.of(small.model, CORTEX_M0).cycles
    small.save("m.fewvote")
    for copy in fv.load("m.fewvote"), pickle.loads(pickle.dumps(small)):
        assert (copy.device_, copy.mean_cycles_, copy.model.firmware.layout) == (AVR, 1234, DIRECT)
        assert (copy.n_flash_, copy.n_stack_, copy.n_cycles_) == (small.n_flash_, small.n_stack_, small.n_cycles_)


@pytest.fixture
def no_training(monkeypatch):
    """An error must come before any student is trained."""
    for name in ("choose_plan", "make_student"):
        monkeypatch.setattr(f"fewvote.shrinking.search.students.{name}", lambda *_: pytest.fail("it began to train"))


@pytest.mark.usefixtures("no_training")
def test_an_unknown_device_is_refused_with_the_known_ones(problem):
    with pytest.raises(fv.InputError, match="device takes 'cortex-m0' or 'avr', not 'esp32'"):
        fv.shrink(*problem, device="esp32")


@pytest.mark.usefixtures("no_training")
@pytest.mark.parametrize("method", ["auto", "first"])
@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_that_no_model_meets_is_refused_with_the_least_possible(name, method, problem):
    with pytest.raises(fv.InputError, match=rf"{name}=5 is below the least possible.* \d+ (bytes|cycles)"):
        fv.shrink(*problem, method=method, device=AVR, **{name: 5})


@pytest.mark.parametrize("method", ["auto", "first"])
@pytest.mark.parametrize("names", [["max_cycles"], ["max_flash"], list(LIMITS)], ids=" ".join)
def test_the_least_possible_is_possible_and_one_less_is_not(names, method, problem):
    with pytest.raises(fv.InputError) as refusal:
        fv.shrink(*problem, method=method, device=AVR, **dict.fromkeys(names, 5))
    least = {name: int(figure) for name, figure in re.findall(r"(max_\w+)=5 \D+(\d+)", str(refusal.value))}
    assert list(least) == names
    small = fv.shrink(*problem, method=method, device=AVR, **least)
    assert all(getattr(small, f"n_{name[4:]}_") <= figure for name, figure in least.items())
    with pytest.raises(fv.InputError, match="least possible"):
        fv.shrink(*problem, method=method, device=AVR, **{name: figure - 1 for name, figure in least.items()})
