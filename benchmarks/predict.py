"""Prediction speed against scikit-learn, ONNX Runtime and TL2cgen, on the same trees and generated data.

    python benchmarks/predict.py [--trees N] [--train-rows N] [--rows N]

Every ratio is of measurements made side by side, with one thread each. TL2cgen runs only where it can be imported;
the time that it takes to compile grows with --trees and --train-rows.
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
from fewvote.model.trees import Trees
from fewvote.runtime.threads import thread_count, use_threads

DEPTHS = (4, 8, None)
CLASS_COUNTS = (2, 7, 26)
ONE_ROW_CALLS = 1000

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
    one_row = {"fewvote": small.predict_proba, "ONNX Runtime": with_onnx_runtime(small.model.trees)}
    batch = one_row | {"scikit-learn": forest.predict_proba}
    if importlib.util.find_spec("tl2cgen"):
        batch["TL2cgen"] = with_tl2cgen(forest, folder / f"forest-{depth}-{n_classes}.so")
    for name, predict in batch.items():
        np.testing.assert_allclose(predict(X_new), forest.predict_proba(X_new), atol=1e-5, err_msg=name)
    return small.n_nodes_, best_times(batch, X_new), best_times(one_row, X_new[:1], ONE_ROW_CALLS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trees", type=int, default=32)
    parser.add_argument("--train-rows", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=20_000, help="in a batch")
    sizes = parser.parse_args()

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


if __name__ == "__main__":
    main()
