"""A saved model predicts with NumPy alone, and a new process loads no more than it needs."""

import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import fewvote as fv
from fewvote.model.columns import Columns
from fewvote.shrinking.result import StandaloneModel
from tests.helpers.hand_built import hand_built, stump
from tests.helpers.random_models import typical_student

HEAVY = {"numba", "llvmlite", "sklearn", "scipy", "matplotlib"}
SLOW = {"joblib", "narwhals", "duckdb", "zipfile", "hashlib", "logging", "numpy.ma", "_strptime", "fewvote.render"}


def run_with_numpy_alone(folder, *arguments):
    numpy = Path(np.__file__).parent
    for package in (Path(fv.__file__).parent, numpy, *numpy.parent.glob("numpy.libs")):
        (folder / package.name).symlink_to(package)
    environment = os.environ | {"PYTHONPATH": str(folder)}
    result = subprocess.run([sys.executable, "-S", *arguments], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def modules_after(program):
    listing = f"import sys, numpy; before = set(sys.modules)\n{program}\nprint(*set(sys.modules) - before)"
    result = subprocess.run([sys.executable, "-c", listing], capture_output=True, text=True, check=True)
    return set(result.stdout.splitlines()[-1].split())


def test_saved_files_predict_with_numpy_alone(tmp_path):
    run_with_numpy_alone(tmp_path, Path(__file__).parents[1] / "helpers" / "light_service.py")


def test_what_the_light_install_lacks_says_how_to_get_it(empty_folder):
    hand_built([(0, 0.5, True, 0, 1)], np.eye(2)).save("m.fewvote")
    fv.blend({"a": [0, 1], "b": [0, 1]}).save("b.fewvote")
    program = """
import fewvote as fv
small = fv.load("m.fewvote")
for use in "fv.shrink", "fv.load('b.fewvote')", "small.to_c('m.h')", "small.score([[0, 1]], [0])", "import fewvote.cli":
    try:
        exec(use)
    except ModuleNotFoundError as error:
        print(error)
"""
    assert run_with_numpy_alone(empty_folder, "-c", program).count("run: pip install .") == 5


@pytest.mark.parametrize("seed", range(3), ids=["net", "trees", "both"])
def test_many_rows_and_calls_need_no_numba(seed, empty_folder):
    small = StandaloneModel(typical_student(seed))
    small.save("m.fewvote")
    X = np.random.default_rng(0).normal(0, 8, (100, small.input_columns.count)).astype(np.float32)
    np.save("X.npy", X)
    program = """
import numpy as np, fewvote as fv
from fewvote.backends.fast import PlainBudget
PlainBudget.seconds -= 1e6  # as after a long service
PlainBudget.block_seconds -= 1e6
np.save("proba.npy", fv.load("m.fewvote").predict_proba(np.tile(np.load("X.npy"), (500, 1))))
"""
    run_with_numpy_alone(empty_folder, "-c", program)
    np.testing.assert_array_equal(np.load("proba.npy"), np.tile(small.predict_proba(X), (500, 1)))


@pytest.mark.parametrize("seed", range(3), ids=["net", "trees", "both"])
def test_the_plain_predictors_memory_does_not_grow_with_the_model(seed):
    model = typical_student(seed)
    X = np.zeros((50_000, model.columns.n_features), np.float32)
    tracemalloc.start()
    scores = model.scores(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (X.nbytes + scores.nbytes) + 10e6


def test_the_plain_predictor_adds_fractions_in_the_trees_order():
    values = np.random.default_rng(0).random((300, 1))
    model = hand_built(range(300), values).model
    assert model.scores(np.zeros((1, 2), np.float32)) == values.cumsum()[-1]


def test_the_first_record_imports_nothing_slow(empty_folder):
    stump(columns=Columns(3, ["a", "b", "c"], {"b": ["x"]}, {"c": "%d/%m/%Y"})).save("m.fewvote")
    modules = modules_after("import fewvote as fv; fv.load('m.fewvote').predict(dict(a=1, b='x', c='2024-05-06'))")
    assert "fewvote.data.features.records" in modules
    assert not modules & (HEAVY | SLOW)


def test_one_row_through_thousands_of_trees_compiles_nothing(empty_folder):
    hand_built([(0, 0.5, True, 0, 1)] * 5000, np.eye(2)).save("m.fewvote")
    assert not modules_after("import fewvote as fv; fv.load('m.fewvote').predict([[0, 1]])") & HEAVY


def test_the_command_compiles_nothing_for_a_small_file(empty_folder):
    hand_built([(0, 0.5, True, 0, 1)] * 300, np.eye(2)).save("m.fewvote")
    Path("rows.csv").write_text("a,b\n" + "0,1\n1,0\n" * 500)
    command = "app('predict m.fewvote rows.csv --proba'.split(), standalone_mode=False)"
    modules = modules_after(f"from fewvote.cli import app; {command}")
    assert "duckdb" in modules
    assert not modules & HEAVY


def test_an_unknown_public_name_is_an_attribute_error():
    assert not hasattr(fv, "lode")
    assert {"load", "rules"} <= set(dir(fv))
