"""Prediction speed against scikit-learn, ONNX Runtime and TL2cgen, on the same trees and generated data.

    python benchmarks/predict.py [--trees N] [--train-rows N] [--rows N]

Every ratio is of measurements made side by side, with one thread each. TL2cgen runs only where it can be imported;
the time that it takes to compile grows with --trees and --train-rows.

Where YDF can be imported, a second table times a forest of 100 trees of 31 leaves against a booster of that size.
With more than two classes each of its trees scores one class, where each of ours scores them all.
"""

import argparse
import importlib.util
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import onnxruntime
from onnx import TensorProto, helper
from onnx_regressor import IR_VERSION, OPSETS, sum_of_leaves
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from timing import print_table

import fewvote as fv
from fewvote.backends.fast import PlainBudget
from fewvote.model.trees import Trees
from fewvote.runtime.threads import thread_count, use_threads

DEPTHS = (4, 8, None)
CLASS_COUNTS = (2, 7, 26)
ONE_ROW_CALLS = 1000
N_TREES = 100
N_LEAVES = 31
N_COLUMNS = 20
TRAIN_ROWS = 3000
NAMES = [f"x{column}" for column in range(N_COLUMNS)]

Predictor = Callable[[np.ndarray], np.ndarray]


def with_onnx_runtime(forest: Trees) -> Predictor:
    """The tree operator alone, in float32, which is less work than the graph that `to_onnx` writes."""
    node = sum_of_leaves(forest, np.float32, "X", "proba")
    node.attribute.append(helper.make_attribute("aggregate_function", "AVERAGE"))
    X, proba = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None]) for name in ("X", "proba"))
    opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
    graph = helper.make_graph([node], "forest", [X], [proba])
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda rows: session.run(["proba"], {"X": rows})[0]


def with_tl2cgen(forest: RandomForestClassifier, library: Path) -> Predictor:
    import tl2cgen
    import treelite

    tl2cgen.export_lib(treelite.sklearn.import_model(forest), "gcc", library, {"parallel_comp": forest.n_estimators})
    predictor = tl2cgen.Predictor(library, nthread=1)
    return lambda rows: predictor.predict(tl2cgen.DMatrix(rows.astype(predictor.threshold_type)))[:, 0]


def with_ydf(X: np.ndarray, y: np.ndarray, X_new: np.ndarray, n_threads: int) -> Predictor:
    """It predicts a data frame, or `X_new`, which is put in the layout that it likes before the clock starts."""
    import ydf

    learner = ydf.GradientBoostedTreesLearner(
        label="y",
        num_trees=N_TREES if y.max() == 1 else round(N_TREES / (y.max() + 1)),
        growing_strategy="BEST_FIRST_GLOBAL",
        max_num_nodes=N_LEAVES,
        max_depth=-1,
        validation_ratio=0.0,
        early_stopping="NONE",
        num_threads=1,
    )
    model = learner.train(dict(zip(NAMES, X.T.copy(), strict=True), y=y), verbose=0)
    columns = dict(zip(NAMES, X_new.T.copy(), strict=True))
    return lambda rows: model.predict(columns if rows is X_new else rows, num_threads=n_threads)


def best_times(predictors: dict[str, Predictor], X: np.ndarray, calls: int = 1) -> dict[str, float]:
    """Seconds a call. The predictors take turns, so that a busy spell slows them alike. One thread counts CPU time."""
    clock = time.process_time if thread_count() == 1 else time.perf_counter
    timers = [timeit.Timer(partial(predict, X), timer=clock) for predict in predictors.values()]
    rounds = [[timer.timeit(calls) for timer in timers] for _ in range(9)]
    return dict(zip(predictors, np.min(rounds, axis=0) / calls, strict=True))


def measure(depth: int | None, n_classes: int, sizes: argparse.Namespace, folder: Path) -> tuple[int, dict, dict]:
    """The forest's nodes, and each predictor's time for a batch and for one row."""
    X, y = make_classification(sizes.train_rows + sizes.rows, 20, n_informative=12, n_classes=n_classes, random_state=0)
    X, X_new = np.split(X.astype(np.float32), [sizes.train_rows])
    forest = RandomForestClassifier(sizes.trees, max_depth=depth, random_state=0).fit(X, y[: len(X)])
    small = fv.shrink(forest, X, y[: len(X)], method="first", max_members=sizes.trees)
    one_row = {"fewvote": small.predict_proba, "ONNX Runtime": with_onnx_runtime(small.model.parts[0])}
    batch = one_row | {"scikit-learn": forest.predict_proba}
    if importlib.util.find_spec("tl2cgen"):
        batch["TL2cgen"] = with_tl2cgen(forest, folder / f"forest-{depth}-{n_classes}.so")
    for name, predict in batch.items():
        np.testing.assert_allclose(predict(X_new), forest.predict_proba(X_new), atol=1e-5, err_msg=name)
    return small.n_nodes_, best_times(batch, X_new), best_times(one_row, X_new[:1], ONE_ROW_CALLS)


def against_ydf(n_classes: int, n_rows: int) -> list[object]:
    X, y = make_classification(TRAIN_ROWS + n_rows, N_COLUMNS, n_informative=12, n_classes=n_classes, random_state=0)
    X, X_new = np.split(X.astype(np.float32), [TRAIN_ROWS])
    y = y[:TRAIN_ROWS]
    forest = RandomForestClassifier(N_TREES, max_leaf_nodes=N_LEAVES, random_state=0).fit(X, y)
    small = fv.shrink(forest, X, y, method="first", max_members=N_TREES)
    np.testing.assert_array_equal(small.predict_proba(X_new), small.model.predict_proba(X_new))
    np.testing.assert_array_equal(small.predict(X_new), small.model.predict(X_new))
    ours, theirs = best_times({"fewvote": small.predict_proba, "YDF": with_ydf(X, y, X_new, 1)}, X_new).values()
    return [n_classes, f"{1e6 * ours / n_rows:.3f}", f"{1e6 * theirs / n_rows:.3f}", f"{theirs / ours:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trees", type=int, default=32)
    parser.add_argument("--train-rows", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=20_000, help="in a batch")
    sizes = parser.parse_args()

    PlainBudget.block_seconds = 0  # as in a process that has been predicting for a while
    table = []
    speed_ups = []
    with tempfile.TemporaryDirectory() as folder, use_threads(1):
        for depth, n_classes in product(DEPTHS, CLASS_COUNTS):
            n_nodes, batch, one_row = measure(depth, n_classes, sizes, Path(folder))
            ours = batch.pop("fewvote")
            speed_ups.append(min(batch.values()) / ours)
            one_row_ratio = one_row["fewvote"] / one_row["ONNX Runtime"]
            ratios = [*(rival / ours for rival in batch.values()), speed_ups[-1], one_row_ratio]
            table.append([depth or "full", n_classes, f"{n_nodes:,}", *(f"{ratio:.2f}" for ratio in ratios)])
    print_table(
        f"Speed-up over each rival: {sizes.trees} trees, {sizes.rows:,} rows",
        ["depth", "classes", "nodes", *batch, "the fastest", "one row: our time over ONNX Runtime's"],
        table,
    )
    print(f"\nThe geometric mean of the speed-ups over the fastest rival is {geometric_mean(speed_ups):.2f}.")
    if importlib.util.find_spec("ydf"):
        with use_threads(1):
            print_table(
                f"Against YDF: {N_TREES} whole trees of {N_LEAVES} leaves, {sizes.rows:,} rows",
                ["classes", "fewvote, µs per row", "YDF, µs per row", "speed-up"],
                (against_ydf(n_classes, sizes.rows) for n_classes in CLASS_COUNTS),
            )


if __name__ == "__main__":
    main()
