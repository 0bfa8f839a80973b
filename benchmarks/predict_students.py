"""Students' prediction speed against ONNX Runtime on their own exports, and against tree runtimes at the same size.

    python benchmarks/predict_students.py [--rows N] [--threads N]

The models are untrained or briefly trained, since only their size matters. Each has 100 trees of 31 leaves, a net with
two hidden layers, or both. YDF, oneDAL (daal4py) and lleaves run only where they can be imported. With more than two
classes their 100 trees each score one class, which is less work than ours do. A data frame is timed against the fastest
rival on that frame, and one row against ONNX Runtime.
"""

import argparse
import importlib.util
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
from predict import N_COLUMNS, N_LEAVES, N_TREES, NAMES, ONE_ROW_CALLS, TRAIN_ROWS, Predictor, best_times, with_ydf
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from timing import print_table

import fewvote as fv
from fewvote.backends.fast import PlainBudget
from fewvote.model.columns import Columns
from fewvote.model.link import SOFTMAX, Link
from fewvote.model.model import Model
from fewvote.model.net import Net, NetInputs, no_limits
from fewvote.model.trees import Trees
from fewvote.runtime.threads import use_threads
from fewvote.shrinking.result import StandaloneModel

CLASS_COUNTS = (2, 7, 26)
PEERS = {"ydf": "YDF", "daal4py": "oneDAL", "lleaves": "lleaves"}


def small_trees(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Trees:
    """A forest's splits, nearly all with thresholds of their own, and leaves of four bits."""
    forest = RandomForestClassifier(N_TREES, max_leaf_nodes=N_LEAVES, max_samples=0.3, random_state=0).fit(X, y)
    trees = fv.shrink(forest, X, y, method="first", max_members=N_TREES).model.parts[0]
    values = rng.integers(-8, 8, (len(trees.leaf_rows), trees.n_outputs), np.int8)
    values[:, 0] *= trees.n_outputs > 2
    return replace(trees, values=values, leaf_rows=np.arange(len(values)))


def net(width: int, n_classes: int, rng: np.random.Generator) -> Net:
    zeros = np.zeros(N_COLUMNS, int)
    inputs = NetInputs(
        np.arange(N_COLUMNS),
        zeros + 2,
        centres=zeros,
        is_indicator=zeros > 0,
        stand_ins=zeros,
        limits=no_limits(N_COLUMNS),
    )
    shapes = pairwise([N_COLUMNS, width, width, 1 if n_classes == 2 else n_classes])
    weights = [rng.integers(-7, 8, shape, np.int8) for shape in shapes]
    return Net(inputs, weights, biases=list(rng.integers(-20, 20, (2, width), np.int8)), shifts=[3, 4, 7])


def with_onnx_runtime(small: StandaloneModel, folder: Path, n_threads: int) -> Predictor:
    small.to_onnx(folder / "student.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = n_threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or its idle threads slow the next predictor
    session = onnxruntime.InferenceSession(str(folder / "student.onnx"), options)
    return lambda rows: session.run(["probabilities"], {"X": rows})[0]


def tree_runtimes(
    X: np.ndarray, y: np.ndarray, X_new: np.ndarray, folder: Path, n_threads: int
) -> dict[str, Predictor]:
    """Each predicts a data frame, or `X_new`, which is put in the layout that it likes before the clock starts."""
    n_rounds = N_TREES if y.max() == 1 else round(N_TREES / (y.max() + 1))
    settings = {"num_leaves": N_LEAVES, "min_child_samples": 2, "n_jobs": 1, "verbose": -1}
    booster = lightgbm.LGBMClassifier(n_estimators=n_rounds, **settings).fit(X, y).booster_
    runtimes: dict[str, Predictor] = {}
    if importlib.util.find_spec("ydf"):
        runtimes["YDF"] = with_ydf(X, y, X_new, n_threads)
    if importlib.util.find_spec("daal4py"):
        import daal4py

        daal4py.daalinit(n_threads)
        runtimes["oneDAL"] = daal4py.mb.convert_model(booster).predict_proba
    if importlib.util.find_spec("lleaves"):
        import lleaves

        booster.save_model(folder / "booster.txt")
        compiled = lleaves.Model(str(folder / "booster.txt"))
        compiled.compile()
        doubles = X_new.astype(np.float64)
        runtimes["lleaves"] = lambda rows: compiled.predict(
            doubles if rows is X_new else np.asarray(rows), n_jobs=n_threads
        )
    return runtimes


def measure(n_classes: int, sizes: argparse.Namespace, folder: Path) -> Iterator[list[object]]:
    rng = np.random.default_rng(0)
    X, y = make_classification(
        TRAIN_ROWS + sizes.rows, N_COLUMNS, n_informative=12, n_classes=n_classes, random_state=0
    )
    X, X_new = np.split(X.astype(np.float32), [TRAIN_ROWS])
    y = y[:TRAIN_ROWS]
    frame = pd.DataFrame(X_new.astype(np.float64), columns=NAMES)
    trees = small_trees(X, y, rng)
    students = {
        "trees": (trees,),
        "net of 32 units": (net(32, n_classes, rng),),
        "net of 128 units": (net(128, n_classes, rng),),
        "trees and net of 32": (trees, net(32, n_classes, rng)),
    }
    for name, parts in students.items():
        model = Model(Columns(N_COLUMNS, NAMES), parts, Link(SOFTMAX, 1 / 64), np.arange(n_classes))
        small = StandaloneModel(replace(model, intercepts=np.arange(n_classes)))
        both = {"fewvote": small.predict_proba, "ONNX Runtime": with_onnx_runtime(small, folder, sizes.threads)}
        np.testing.assert_allclose(*(predict(X_new) for predict in both.values()), atol=1e-5)
        peers = tree_runtimes(X, y, X_new, folder, sizes.threads) if name == "trees" else {}
        batch = best_times(both | peers, X_new)
        converting = {"ONNX Runtime": lambda rows, run=both["ONNX Runtime"]: run(rows.to_numpy(np.float32))}
        ours = batch["fewvote"]
        ratios = [f"{batch[key] / ours:.1f}" if key in batch else "" for key in ("ONNX Runtime", *PEERS.values())]
        from_frame = over_the_fastest(best_times(both | peers | converting, frame))
        one_row = over_the_fastest(best_times(both, X_new[:1], ONE_ROW_CALLS))
        yield [name, n_classes, f"{1e6 * ours / sizes.rows:.2f}", *ratios, from_frame, one_row]


def over_the_fastest(times: dict[str, float]) -> str:
    ours = times.pop("fewvote")
    return f"{min(times.values()) / ours:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000, help="in a batch")
    parser.add_argument("--threads", type=int, default=1)
    sizes = parser.parse_args()

    PlainBudget.block_seconds = 0  # as in a process that has been predicting for a while
    with tempfile.TemporaryDirectory() as folder, use_threads(sizes.threads):
        print_table(
            f"Speed-up over each rival: {sizes.rows:,} rows, {sizes.threads} thread(s)",
            ["student", "classes", "µs a row", "ONNX Runtime", *PEERS.values(), "data frame", "one row"],
            (row for n_classes in CLASS_COUNTS for row in measure(n_classes, sizes, Path(folder))),
        )
    if absent := [name for module, name in PEERS.items() if not importlib.util.find_spec(module)]:
        print(f"\nNot installed: {', '.join(absent)}.")


if __name__ == "__main__":
    main()
