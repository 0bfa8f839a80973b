"""The size of ONNX exports, and their speed in ONNX Runtime on one thread, for models of scikit-learn's digits."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from timeit import repeat

import numpy as np
import onnxruntime
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from timing import print_table

import fewvote as fv

BATCH_ROWS = 10_000
SETTINGS = {
    "trees": {"method": "refit", "max_bytes": 5000},
    "net": {"method": "net", "max_bytes": 5000},
    "whole trees": {"method": "first", "max_members": 20},
}


def microseconds_a_row(path: Path, rows: np.ndarray) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    calls = max(200 // len(rows), 1)
    seconds = repeat(lambda: session.run(None, {"X": rows}), timer=process_time, number=calls)
    return 1e6 * min(seconds) / calls / len(rows)


def main(path: Path) -> None:
    X, digits = load_digits(return_X_y=True)
    batch = np.resize(X, (BATCH_ROWS, X.shape[1])).astype(np.float32)
    table = []
    for y in (digits % 2, digits):
        forest = RandomForestClassifier(random_state=0).fit(X, y)
        for name, settings in SETTINGS.items():
            small = fv.shrink(forest, X, y, random_state=0, **settings)
            small.to_onnx(path)
            sizes = [f"{n_bytes / 1000:.1f}" for n_bytes in (small.n_bytes_, path.stat().st_size)]
            times = [f"{microseconds_a_row(path, rows):.2f}" for rows in (batch, batch[:1])]
            table.append([name, len(small.classes_), *sizes, *times])
    header = ["model", "classes", "model file, kB", "ONNX, kB", "µs a row in a batch", "µs for one row"]
    print_table("ONNX exports", header, table)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder, "small.onnx"))
