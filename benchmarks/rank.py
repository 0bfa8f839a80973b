"""Speed and memory of rank pruning, on generated data.

    python benchmarks/rank.py [arrays] [peer] [forest]

Every time is a ratio of two measurements made side by side, with one thread on each side unless stated.
The peer section runs only where PyPruning can be imported.
"""

import argparse
import importlib
import importlib.util
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits
from timing import best_time, peak_memory, print_table, time_ratio

import fewvote as fv

METRICS = (
    "individual_error",
    "individual_contribution",
    "individual_margin_diversity",
    "reference_vector",
    "error_ambiguity",
    "individual_kappa_statistic",
    "individual_neg_auc",
)
KEPT = 16

Rows = Iterator[list[str]]


def make_pool(n_members: int, n_rows: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Float32 probabilities of members that differ in skill, and the truth."""
    rng = np.random.default_rng(0)
    target = rng.integers(n_classes, size=n_rows)
    proba = rng.random((n_members, n_rows, n_classes), dtype=np.float32)
    for member in proba:
        member[np.arange(n_rows), target] += rng.uniform(0.2, 0.6)
        member /= member.sum(axis=1, keepdims=True)
    return proba, target


def against_a_sum(proba: np.ndarray, target: np.ndarray) -> Rows:
    for metric in METRICS:
        one_thread, all_cores = (
            partial(fv.RankPruningClassifier(KEPT, metric, n_jobs).prune_, proba, target) for n_jobs in (1, None)
        )
        with threadpool_limits(1):
            ratio = time_ratio(one_thread, proba.sum)
        threaded = time_ratio(all_cores, proba.sum)
        memory = peak_memory(all_cores) / proba.nbytes
        yield [metric, f"{ratio:.1f}x", f"{threaded:.1f}x", f"{memory:.0%}"]


def arrays() -> None:
    for shape in [(256, 50_000, 10), (256, 200_000, 2)]:
        print_table(
            "prune_ against proba.sum(), {} x {:,} x {} in float32".format(*shape),
            ["Metric", "One thread", "All cores", "Extra memory"],
            against_a_sum(*make_pool(*shape)),
        )


def against_pypruning(proba: np.ndarray, target: np.ndarray) -> Rows:
    module = importlib.import_module("PyPruning.RankPruningClassifier")
    for metric in METRICS:
        ours = fv.RankPruningClassifier(KEPT, metric, n_jobs=1)
        theirs = module.RankPruningClassifier(KEPT, getattr(module, metric), n_jobs=1)
        run_theirs = partial(theirs.prune_, proba, target)
        our_time = best_time(partial(ours.prune_, proba, target), 20)
        their_time = best_time(run_theirs, 1, warm_up=False)
        if their_time < 1:
            their_time = best_time(run_theirs)
        ratio = their_time / our_time
        times = [f"{seconds * 1000:,.1f} ms" for seconds in (our_time, their_time)]
        yield [metric, *times, f"{ratio:,.1f}x"]


def peer() -> None:
    if importlib.util.find_spec("PyPruning") is None:
        print("\nPyPruning cannot be imported, so it was not timed.")
        return
    with threadpool_limits(1):
        print_table(
            "prune_ against PyPruning, 128 x 2,000 x 6, one thread",
            ["Metric", "fewvote", "PyPruning", "Speed-up"],
            against_pypruning(*make_pool(128, 2_000, 6)),
        )


def against_predicting(model: RandomForestClassifier, X: np.ndarray, y: np.ndarray) -> Rows:
    dense_bytes = len(model) * len(y) * model.n_classes_ * 4
    for metric in METRICS:
        prune = partial(fv.RankPruningClassifier(KEPT, metric, n_jobs=1).prune, X, y, model)
        ratio = time_ratio(prune, partial(model.predict_proba, X), 3)
        memory = peak_memory(prune) / dense_bytes
        yield [metric, f"{ratio:.1f}x", f"{memory:.0%}"]


def forest() -> None:
    X, y = make_classification(
        110_000, 16, n_informative=12, n_classes=26, n_clusters_per_class=1, class_sep=2, random_state=0
    )
    training = slice(10_000)
    new = slice(10_000, None)
    model = RandomForestClassifier(256, n_jobs=-1, random_state=0).fit(X[training], y[training])
    model.set_params(n_jobs=1)
    for name, rows in [("its 10,000 training rows", training), ("100,000 new rows", new)]:
        with threadpool_limits(1):
            print_table(
                f"prune against predict_proba, 256 trees, 26 classes, {name}, one thread",
                ["Metric", "Time", "Peak memory, of the dense float32 profile"],
                against_predicting(model, X[rows], y[rows]),
            )


def main() -> None:
    sections = {section.__name__: section for section in (arrays, peer, forest)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help="the sections to run; all by default")
    chosen = parser.parse_args().sections or list(sections)
    if unknown := set(chosen) - set(sections):
        parser.error(f"unknown sections {sorted(unknown)}; choose from {list(sections)}")
    for name in chosen:
        sections[name]()


if __name__ == "__main__":
    main()
