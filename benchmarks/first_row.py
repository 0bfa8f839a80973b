"""A new process loads a model and predicts one row, with fewvote and with ONNX Runtime on the model's export.

python benchmarks/first_row.py [--python PATH]

Give the Python of an environment where pip installed both, so that both start from compiled bytecode. Linux only.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from timing import print_table

import fewvote as fv

TURNS = 21
PROGRAMS = {
    "NumPy alone": "import numpy",
    "fewvote": "import fewvote as fv; fv.load('m.fewvote').predict({record})",
    "ONNX Runtime": (
        "import numpy, onnxruntime; onnxruntime.InferenceSession('m.onnx').run(None, dict(X=numpy.float32([{row}])))"
    ),
}
# The child reads its own peak: the one that its parent is told includes the parent's memory.
USAGE = "; import time; print(time.process_time(), open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def usage(python: str, program: str, folder: str) -> tuple[float, float, float]:
    """Milliseconds by the clock and of CPU, and the peak of resident megabytes."""
    start = perf_counter()
    output = subprocess.check_output([python, "-E", "-c", program + USAGE], cwd=folder)
    elapsed = perf_counter() - start
    cpu_seconds, kibibytes = map(float, output.split())
    return 1000 * elapsed, 1000 * cpu_seconds, kibibytes * 1024 / 1e6


def measure(python: str, small: fv.SmallModel, record: dict[str, float]) -> list[str]:
    programs = [program.format(record=record, row=list(record.values())) for program in PROGRAMS.values()]
    with tempfile.TemporaryDirectory() as folder:
        small.save(Path(folder) / "m.fewvote")
        small.to_onnx(Path(folder) / "m.onnx")
        turns = [[usage(python, program, folder) for program in programs] for _ in range(TURNS)]
    return [f"{clock:.0f} ms ({cpu:.0f} CPU), {memory:.0f} MB" for clock, cpu, memory in np.median(turns, axis=0)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--python", default=sys.executable)
    python = parser.parse_args().python
    X, y = load_digits(return_X_y=True, as_frame=True)
    forest = RandomForestClassifier(100, random_state=0).fit(X, y)
    models = {
        "A net of 3 kB": {"method": "net", "max_bytes": 3000},
        "Trees of 1,000 nodes": {"method": "refit", "max_nodes": 1000},
        "100 whole trees": {"method": "first", "max_members": 100},
    }
    record = X.iloc[0].to_dict()
    rows = ([name, *measure(python, fv.shrink(forest, X, y, **limits), record)] for name, limits in models.items())
    print_table("The first row", ["Model", *PROGRAMS], rows)
