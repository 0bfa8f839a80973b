"""Speed and accuracy of the pruners that choose members together.

    python benchmarks/pruners.py [steps] [pypruning] [autogluon] [swaps] [accuracy --data FOLDER]

Every time is a ratio of two measurements made side by side, with default threads unless stated.
A peer is timed only where it can be imported. FOLDER holds the tables as NAME.csv.gz, with a column `label`.
"""

import argparse
import importlib
import importlib.util
import time
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn.utils
from rank import KEPT, make_pool
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from timing import best_time, print_table

import fewvote as fv
from fewvote.ensemble.pruning.greedy_metrics import GreedyMetric
from fewvote.ensemble.pruning.pair_metrics import PairMetric
from fewvote.profile import Labelled

TABLES = ["letter", "magic", "optdigits", "phoneme", "satimage", "spambase"]
SIZES = (8, 16, 32)
SEEDS = range(3)
SLOW_IN_PEER = {"neg_auc", "drep"}

Rows = Iterator[list[str]]


def importable(package: str) -> bool:
    found = importlib.util.find_spec(package) is not None
    if not found:
        print(f"\n{package} cannot be imported, so it was not timed.")
    return found


def processor_time(run: Callable[[], object]) -> float:
    return min(timeit.repeat(run, timer=time.process_time, number=1, repeat=3))


def steps() -> None:
    def rows(proba: np.ndarray, target: np.ndarray) -> Rows:
        for metric in (name for name in GreedyMetric.known if name != "neg_auc"):
            prune = partial(fv.GreedyPruningClassifier(KEPT, metric, n_jobs=1).prune_, proba, target)
            ratio = processor_time(prune) / KEPT / processor_time(proba.sum)
            yield [metric, f"{ratio:.2f}x"]

    for shape in [(256, 20_000, 10), (256, 100_000, 2)]:
        title = "A greedy step, with its share of the set-up, against proba.sum(), {} x {:,} x {}".format(*shape)
        print_table(title, ["Metric", "Processor time, one thread"], rows(*make_pool(*shape)))


def pypruning() -> None:
    def rows(proba: np.ndarray, target: np.ndarray) -> Rows:
        vars(sklearn.utils).setdefault("axis0_safe_slice", None)  # PyPruning imports this bygone name, unused
        module = importlib.import_module("PyPruning.GreedyPruningClassifier")
        for metric in (name for name in GreedyMetric.known if hasattr(module, name)):
            ours = partial(fv.GreedyPruningClassifier(KEPT, metric).prune_, proba, target)
            theirs = partial(module.GreedyPruningClassifier, KEPT, getattr(module, metric))
            our_time = best_time(ours, 2 if metric == "neg_auc" else 20)
            repeats = 1 if metric in SLOW_IN_PEER else 3
            ratios = [
                best_time(partial(pruner.prune_, proba, target), repeats, False) / our_time
                for pruner in (theirs(), theirs(n_jobs=1))
            ]
            speed_ups = [f"{ratio:,.0f}x" for ratio in ratios]
            yield [metric, f"{our_time * 1000:,.1f} ms", *speed_ups]

    if importable("PyPruning"):
        header = ["Metric", "fewvote", "Over PyPruning's 8 threads", "Over its one thread"]
        print_table("Keeping 16 of 128 x 2,000 x 6", header, rows(*make_pool(128, 2_000, 6)))


def autogluon() -> None:
    if not importable("autogluon"):
        return
    from autogluon.core.metrics import get_metric
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    proba, target = make_pool(100, 20_000, 10)
    ours = partial(fv.GreedyPruningClassifier(25, "log_loss", replace=True, best_step=True).prune_, proba, target)
    theirs = EnsembleSelection(25, "multiclass", get_metric("log_loss", "multiclass"))
    our_time = best_time(ours)
    their_time = best_time(partial(theirs.fit, list(proba), target), 1, False)
    our_loss, their_loss = (
        log_loss(target, np.tensordot(weights, proba, 1).astype(np.float32))
        for weights in (np.bincount(*ours(), len(proba)), theirs.weights_)
    )
    print_table(
        "Greedy log loss with replacement, 25 steps on 100 x 20,000 x 10",
        ["", "fewvote", "AutoGluon"],
        [
            ["Time", f"{our_time:.3f} s", f"{their_time:.1f} s"],
            ["Log loss", f"{our_loss:.6f}", f"{their_loss:.6f}"],
        ],
    )
    print(f"\nfewvote is {their_time / our_time:,.0f} times as fast.")


def finds_optimum(metric: PairMetric, seed: int) -> bool:
    random = np.random.default_rng(seed)
    size = 3 + seed % 6
    target = random.integers(3, size=200)
    proba = random.dirichlet(np.ones(3), (16, 200)) + random.random((16, 1, 1)) * np.eye(3)[target]
    proba /= proba.sum(axis=2, keepdims=True)
    pruner = fv.MIQPPruningClassifier(size, pairwise_metric=metric)
    pruner.prune_(proba, target)
    matrix = metric.score_all(Labelled.of(proba, target))
    subsets = np.array(list(combinations(range(16), size)))
    return pruner.objective_ <= matrix[subsets[:, :, None], subsets[:, None]].sum(axis=(1, 2)).min() + 1e-9


def swaps() -> None:
    def rows(proba: np.ndarray, target: np.ndarray) -> Rows:
        for name, metric in PairMetric.known.items():
            found = np.mean([finds_optimum(metric, seed) for seed in range(200)])
            prune = partial(fv.MIQPPruningClassifier(KEPT, pairwise_metric=metric).prune_, proba, target)
            ratio = best_time(prune, 2) / best_time(proba.sum)
            yield [name, f"{found:.1%}", f"{ratio:.1f}x"]

    print_table(
        "The swap search: 200 problems with 16 members, and 1,000 x 10,000 x 10 against proba.sum()",
        ["Metric", "Optimum found", "Time"],
        rows(*make_pool(1_000, 10_000, 10)),
    )


def compare(table: pd.DataFrame, seed: int) -> object:
    X = table.drop(columns="label").to_numpy()
    y = table["label"].to_numpy()
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=seed)
    X, X_prune, y, y_prune = train_test_split(X, y, test_size=1_000, stratify=y, random_state=seed)
    forest = RandomForestClassifier(128, max_leaf_nodes=64, random_state=seed).fit(X, y)
    return fv.compare_pruners(forest, X_prune, y_prune, validation=(X_test, y_test), sizes=SIZES, random_state=seed)


def accuracy(folder: Path) -> None:
    gains = defaultdict(list)
    for name, seed in product(TABLES, SEEDS):
        report = compare(pd.read_csv(folder / f"{name}.csv.gz"), seed)
        for method, scores in (report.scores | {"all 128 trees": report.full}).items():
            gains[method].append(100 * (np.array(scores) - report.random))

    def row(method: str) -> list[str]:
        runs = np.reshape(gains[method], (len(TABLES), len(SEEDS), len(SIZES)))
        errors = np.sqrt(runs.var(axis=1, ddof=1).mean(axis=0) / (len(TABLES) * len(SEEDS)))
        means = [f"{mean:+.2f} ± {error:.2f}" for mean, error in zip(runs.mean(axis=(0, 1)), errors, strict=True)]
        losses = [
            f"{name} {gain:+.1f}" for name, gain in zip(TABLES, runs.mean(axis=(1, 2)), strict=True) if gain < -0.25
        ]
        return [method, *means, ", ".join(losses)]

    print_table(
        "Points of test accuracy over a random choice, ± the standard error over seeds",
        ["Method", *(f"Keep {size}" for size in SIZES), "Loses over 0.25 on"],
        map(row, sorted(gains, key=lambda method: -np.mean(gains[method]))),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help="the sections to run; all by default")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the tables, for the accuracy section")
    arguments = parser.parse_args()
    sections = {section.__name__: section for section in (steps, pypruning, autogluon, swaps)}
    if arguments.data:
        sections["accuracy"] = partial(accuracy, arguments.data)
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"cannot run {sorted(unknown)}; choose from {list(sections)}, and give --data for accuracy")
    for name in arguments.sections or sections:
        sections[name]()


if __name__ == "__main__":
    main()
