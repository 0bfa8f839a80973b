"""Threads, forks, a read-only install, and limits under a memory cap."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fewvote as fv
from fewvote.data.files.tables import read_table
from tests.helpers import FIXTURES


@pytest.fixture(scope="module")
def calls(forest, split, tmp_path_factory):
    """Functions that share their models and their input."""
    X = split.X_new
    y = split.y_new
    profile = fv.DecisionProfile(fv.DecisionProfile.from_models(forest, X).proba[:6], block_rows=128)
    pruner = fv.GreedyPruningClassifier(3, "brier", n_jobs=2).prune(X, y, forest)
    rule = fv.rules.NaiveBayes().fit(profile, y)
    best = fv.blend(profile, y, cv=2, max_members=2)
    small = fv.shrink(forest, split.X, split.y, method="first", max_members=3)
    table = tmp_path_factory.mktemp("table") / "rows.csv"
    np.savetxt(table, X, delimiter=",")
    return [
        lambda: pruner.predict_proba(X),
        lambda: fv.GreedyPruningClassifier(3, "brier", n_jobs=2).prune_(profile, y)[0],
        lambda: rule.predict_proba(profile),
        lambda: fv.rules.LogPool().fit(profile, y).predict_proba(profile),
        lambda: best.predict_proba(profile),
        lambda: fv.blend(profile, y, cv=2, max_members=2, n_jobs=2).predict_proba(profile),
        lambda: small.predict_proba(X),
        lambda: read_table(table).numbers("column2"),
    ]


def test_many_threads(calls):
    expected = [call() for call in calls]
    with ThreadPoolExecutor(8) as threads:
        results = threads.map(lambda call: call(), [call for call in calls for _ in range(4)])
        for place, result in enumerate(results):
            assert_allclose(result, expected[place // 4], atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_after_a_fork(calls):
    expected = [call() for call in calls]

    def repeat():
        for call, result in zip(calls, expected, strict=True):
            assert_allclose(call(), result, atol=1e-6)

    child = multiprocessing.get_context("fork").Process(target=repeat)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


FORK_AND_EXIT = """
import os, signal, sys
from fewvote.data.files.tables import read_table

table = read_table("rows.csv")
if not os.fork():
    signal.alarm(60)
    sys.exit(int(table.numbers("a")[0] + read_table("rows.csv").numbers("b")[0]))
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_inherits_a_table_exits_cleanly(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n3,4\n")
    assert subprocess.run([sys.executable, "-c", FORK_AND_EXIT], cwd=tmp_path).returncode == 7


def test_an_install_with_nowhere_to_keep_a_cache(tmp_path):
    """A file stands where each cache folder would go, which stops even root."""
    package = shutil.copytree(
        Path(fv.__file__).parent, tmp_path / "fewvote", ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(package / "__pycache__" / "home"))
    saved = json.loads((FIXTURES / "whole.json").read_text())
    code = f"import fewvote as fv; print(fv.__file__, *fv.load({str(FIXTURES / 'whole.fewvote')!r})"
    command = [sys.executable, "-c", f"{code}.predict({saved['input']}))"]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | nowhere, capture_output=True, text=True)
    assert result.stdout == f"{package / '__init__.py'} {' '.join(saved['labels'])}\n", result.stderr
    assert not list(tmp_path.rglob("*.nb[ic]"))


BEYOND_THE_LIMITS = """
import os, resource, zipfile
from pathlib import Path
import numpy as np
from fewvote import DecisionProfile, blend, load, measures
from fewvote.data.files.tables import read_table

Path("wide.csv").write_text(("1," * 100_000 + "1\\n") * 2)
for name, size in [("large", 2**31 + 1), ("heavy", 2**28)]:
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", "{}")
        archive.writestr("arrays", bytes(2**28 * (name == "heavy")))
        archive.getinfo("arrays").file_size = size

in_use = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**27,) * 2)
for call in [
    lambda: blend(np.full((100_001, 2, 2), 0.5)),
    lambda: DecisionProfile.from_labels([np.arange(2_001)]),
    lambda: measures.pairwise(np.full((5_001, 2, 2), 0.5), [0, 1], "disagreement"),
    lambda: DecisionProfile.from_labels(np.zeros((20, 100_000), np.int8), np.arange(2_000)).proba,
    lambda: read_table("wide.csv"),
    lambda: load("large"),
    lambda: load("heavy"),
]:
    try:
        call()
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_limits_are_refused_within_a_memory_cap(tmp_path):
    result = subprocess.run([sys.executable, "-c", BEYOND_THE_LIMITS], cwd=tmp_path, capture_output=True, text=True)
    limits = ["1 to 100,000", "1 to 2,000", "at most 5,000", "8 GB", "at most 100,000", "2,147,483,648", "memory"]
    assert result.returncode == 0, result.stderr
    for limit, message in zip(limits, result.stdout.splitlines(), strict=True):
        assert limit in message
