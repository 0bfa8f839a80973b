"""The cache of compiled kernels, on a tiny package of its own."""

import errno
import importlib
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from numba.core.caching import IndexDataCacheFile

import fewvote as fv

KERNEL = """
from fewvote.runtime.jit import kernel
from tiny.constants import SHIFT
from tiny.helper import scale

@kernel
def run(x):
    return scale(x) + SHIFT
"""
INLINED = "from fewvote.runtime.jit import inline\n@inline\ndef scale(x):\n    return x * {}\n"
INTRINSIC = """
from numba.extending import intrinsic
@intrinsic
def scale(_, x):
    return x(x), lambda context, builder, signature, args: builder.mul(args[0], args[0].type({}))
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "tiny"
    folder.mkdir()
    files = {"__init__": "", "main": KERNEL, "constants": "SHIFT = 1", "helper": INLINED.format(2), "other": ""}
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    return folder


def run_afresh():
    """The kernel's answer for 10, and whether it came from the cache."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "tiny"]:
        del sys.modules[name]
    run = importlib.import_module("tiny.main").run
    return run(10), bool(run.stats.cache_hits)


@pytest.mark.parametrize("helper", [INLINED, INTRINSIC], ids=["inlined", "intrinsic"])
def test_a_change_in_a_called_function_is_noticed(package, helper):
    (package / "helper.py").write_text(helper.format(2))
    assert [run_afresh(), run_afresh()] == [(21, False), (21, True)]
    (package / "helper.py").write_text(helper.format(3))
    assert run_afresh() == (31, False)


def test_a_change_in_an_imported_constant_is_noticed(package):
    run_afresh()
    (package / "constants.py").write_text("SHIFT = 5")
    assert run_afresh() == (25, False)


def test_an_unrelated_change_keeps_the_cache(package):
    run_afresh()
    (package / "other.py").write_text("NEW = 1")
    (package / "constants.py").write_text("SHIFT = 1\nNEW = 2")
    assert run_afresh() == (21, True)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("content", [b"", b"not a pickle"])
def test_a_damaged_file_is_replaced(package, suffix, content):
    run_afresh()
    [path] = package.rglob(f"*.{suffix}")
    path.write_bytes(content)
    assert [run_afresh(), run_afresh()] == [(21, False), (21, True)]


def test_with_the_compiler_off_everything_imports_and_kernels_say_why_they_do_not_run():
    code = "import fewvote as fv; fv.shrink, fv.study; print('imported'); fv.blend(fv.DecisionProfile([[[0.2, 0.8]]]))"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert result.stdout == "imported\n"
    assert "Unset NUMBA_DISABLE_JIT" in result.stderr.splitlines()[-1]


def test_code_that_another_process_saved_under_the_same_name_is_not_run(package):
    """Two processes that compile at once may each take the first free name for their own version."""
    run_afresh()
    [data] = package.rglob("*.nbc")
    first_version = data.read_bytes()
    (package / "constants.py").write_text("SHIFT = 5")
    run_afresh()
    for data in package.rglob("*.nbc"):
        data.write_bytes(first_version)
    assert run_afresh() == (25, False)


def fail_with(code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    return fail


def test_a_kernel_runs_with_no_folder_to_write_in(package, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", fail_with(errno.EROFS))  # permissions would not stop root
    assert [run_afresh(), run_afresh()] == [(21, False), (21, False)]


def test_a_kernel_runs_on_a_full_disk(package, monkeypatch):
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", fail_with(errno.ENOSPC))
    assert [run_afresh(), run_afresh()] == [(21, False), (21, False)]


@pytest.mark.parametrize("content", [b"", b"not a pickle"])
def test_a_kernel_runs_when_a_damaged_index_cannot_be_replaced(package, content, monkeypatch):
    run_afresh()
    [index] = package.rglob("*.nbi")
    index.write_bytes(content)
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", fail_with(errno.ENOSPC))
    assert run_afresh() == (21, False)


@pytest.mark.parametrize("name", ["app.zip", "app.pyz", "app.zip.pyz"])
def test_fewvote_runs_its_kernels_from_an_archive(name, tmp_path):
    folder = Path(fv.__file__).parent
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        for path in folder.rglob("*"):
            if "__pycache__" not in path.parts:
                archive.write(path, path.relative_to(folder.parent))
    code = (
        "import numpy as np; from fewvote.backends import walk; "
        "shares = np.array([[1.0, 3.0]]); walk.normalize(shares); print(walk.__file__, *shares[0])"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / name), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert result.stdout == f"{tmp_path / name / 'fewvote/backends/walk.py'} 0.25 0.75\n", result.stderr
