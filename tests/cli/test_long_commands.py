"""`fewvote predict` streams its rows, and a signal stops it cleanly."""

import os
import signal
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fewvote as fv
from fewvote.data.files.tables import read_batches
from tests.helpers.commands import run


@pytest.fixture
def small_model(split, forest, tmp_path):
    small = fv.shrink(forest, split.X, split.y, method="first", max_members=3)
    small.save(tmp_path / "small.fewvote")
    return small


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_predict_streams_a_file_of_several_batches(suffix, small_model, split, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fewvote.shrinking.predict.read_batches", partial(read_batches, rows=150))
    getattr(pd.DataFrame(split.X_new).add_prefix("x"), f"to_{suffix}")(f"rows.{suffix}", index=False)
    run(f"predict small.fewvote rows.{suffix} --proba --out out.{suffix}")
    written = getattr(pd, f"read_{suffix}")(f"out.{suffix}")
    assert_allclose(written.filter(like="proba"), small_model.predict_proba(split.X_new), atol=1e-6)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_command_and_leaves_the_old_file(number, small_model, tmp_path):
    os.mkfifo(tmp_path / "endless.csv")
    (tmp_path / "out.csv").write_text("old")
    before = set(tmp_path.iterdir())
    command = [sys.executable, "-m", "fewvote", "predict", "small.fewvote", "endless.csv", "--out", "out.csv"]
    with (
        subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process,
        (tmp_path / "endless.csv").open("w") as rows,
    ):
        rows.write("1,2,3,4,5,6,7,8\n" * 20_000)  # more than a pipe holds, so the command is reading
        rows.flush()
        assert set(tmp_path.iterdir()) > before
        process.send_signal(number)
        assert process.communicate(timeout=30)[1].strip() == "Stopped."
    assert process.returncode == 128 + number
    assert set(tmp_path.iterdir()) == before
    assert (tmp_path / "out.csv").read_text() == "old"
