"""Whole commands by the clock, first run included, against importing scikit-learn's ensembles.

python benchmarks/startup.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from sklearn.datasets import load_digits
from timing import print_table

COMMANDS = (
    "--help",
    "shrink --example digits --out small.fewvote",
    "predict small.fewvote rows.csv",
    "export small.fewvote small.h",
    "blend members --truth truth.npy --out blend.fewvote",
    "predict blend.fewvote members",
    "study --example wine",
)


def seconds(arguments: list[str], folder: Path, cache: Path) -> float:
    start = perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return perf_counter() - start


def write_inputs(folder: Path) -> None:
    digits = load_digits()
    random = np.random.default_rng(0)
    np.savetxt(folder / "rows.csv", digits.data[:100], "%d", ",", header=",".join(digits.feature_names), comments="")
    np.save(folder / "truth.npy", digits.target)
    (folder / "members").mkdir()
    for i in range(8):
        odds = np.exp(2 * np.eye(10)[digits.target] + random.normal(size=(len(digits.target), 10)))
        np.save(folder / "members" / f"{i}.npy", odds / odds.sum(axis=1, keepdims=True))


def measure(command: str, folder: Path) -> list[str]:
    """Each command starts with no compiled kernels."""
    arguments = ["-m", "fewvote", *command.split()]
    cache = Path(tempfile.mkdtemp(dir=folder))
    first = seconds(arguments, folder, cache)
    turns = [[seconds(run, folder, cache) for run in (arguments, ["-c", "import sklearn.ensemble"])] for _ in range(3)]
    later, importing = np.min(turns, axis=0)
    return [f"`{command}`", f"{first:.1f}", f"{later:.1f}", f"{later / importing:.2f}"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name))
        header = ["fewvote", "First run, s", "Later, s", "Later, over `import sklearn.ensemble`"]
        print_table("Commands", header, (measure(command, Path(name)) for command in COMMANDS))
