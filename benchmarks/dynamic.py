"""Dynamic selection beside DESlib: labels, accuracy and speed.

    python benchmarks/dynamic.py PHONEME [labels] [speed] [--deslib PYTHON]

PHONEME is the phoneme table as CSV, with the label last. DESlib 0.3.7 needs scikit-learn 1.5 or earlier, so PYTHON is
the interpreter of another environment that has it. Both sides fit the same pool from the same seed, and use one thread.
"""

import argparse
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from timing import best_time, print_table

DESLIB_NAMES = {
    "knora_u": "KNORAU",
    "knora_e": "KNORAE",
    "des_p": "DESP",
    "ola": "OLA",
    "lca": "LCA",
    "meta_des": "METADES",
}
SHAPES = [(1_000, 5), (20_000, 5), (5_000, 12), (1_000, 100), (10_000, 100)]  # rows for selection, and columns
Parts = dict[str, tuple[np.ndarray, np.ndarray]]


def fit_pool(parts: Parts, seed: int) -> BaggingClassifier:
    return BaggingClassifier(DecisionTreeClassifier(max_depth=5), 30, random_state=seed).fit(*parts["pool"])


def ours(pool: Any, method: str) -> Any:
    import fewvote as fv

    return fv.DynamicSelectionClassifier(pool, method, n_jobs=1)


def theirs(pool: Any, method: str) -> Any:
    from deslib import dcs, des

    return getattr(dcs if method in ("ola", "lca") else des, DESLIB_NAMES[method])(pool, n_jobs=1)


def labels(make: Callable[..., Any], parts: Parts, seed: int) -> dict[str, np.ndarray]:
    pool = fit_pool(parts, seed)
    models = {method: make(pool, method).fit(*parts["selection"]) for method in DESLIB_NAMES} | {"whole pool": pool}
    return {name: model.predict(parts["test"][0]) for name, model in models.items()}


def times(make: Callable[..., Any], parts: Parts, seed: int) -> dict[str, list[float]]:
    """Of fit, of fit with rows that are declared new, of predict, and of predict on 20 rows in turn."""
    pool = fit_pool(parts, seed)
    X = parts["test"][0]
    found = {}
    for method in DESLIB_NAMES:
        model = make(pool, method)
        fit = partial(model.fit, *parts["selection"])
        declared = partial(fit, rows="held_out") if make is ours else fit
        singly = partial(lambda model: [model.predict(row[None]) for row in X[:20]], model)
        found[method] = [best_time(run, 3, warm_up=False) for run in (fit, declared, partial(model.predict, X), singly)]
    return found


def in_deslib(python: str | None, job: Callable[..., Any], parts: Parts, seed: int) -> Any:
    if python is None:
        return None
    request = pickle.dumps((job.__name__, parts, seed))
    done = subprocess.run([python, __file__, "-"], input=request, stdout=subprocess.PIPE, check=True)
    return pickle.loads(done.stdout)


def split(X: np.ndarray, y: np.ndarray, seed: int) -> Parts:
    X, X_test, y, y_test = train_test_split(X, y, test_size=1 / 4, stratify=y, random_state=seed)
    X, X_selection, y, y_selection = train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=seed)
    return {"pool": (X, y), "selection": (X_selection, y_selection), "test": (X_test, y_test)}


def tied_rows(parts: Parts, seed: int, method: str) -> np.ndarray:
    """Where the vote ties, as it does if no member has one, or where neighbours are equally near."""
    X = parts["test"][0]
    model = ours(fit_pool(parts, seed), method).fit(*parts["selection"])
    second, top = np.sort(model.predict_proba(X))[:, -2:].T
    distances = NearestNeighbors().fit(parts["selection"][0]).kneighbors(X, model.k + 1)[0]
    return np.isclose(second, top) | (np.diff(distances) < 1e-12).any(axis=1)


def label_rows(path: str, python: str | None) -> Iterator[list[object]]:
    import pandas as pd

    table = pd.read_csv(path)
    splits = [split(table.iloc[:, :-1].to_numpy(), table.iloc[:, -1].to_numpy(), seed) for seed in range(3)]
    truth = np.concatenate([parts["test"][1] for parts in splits])
    own = [labels(ours, parts, seed) for seed, parts in enumerate(splits)]
    peer = [in_deslib(python, labels, parts, seed) for seed, parts in enumerate(splits)]
    for name in own[0]:
        found = np.concatenate([run[name] for run in own])
        cells: list[object] = ["-"] * 3
        if python:
            other = np.concatenate([run[name] for run in peer])
            cells[:2] = f"{np.mean(other == truth):.3f}", np.sum(found != other)
        if python and name in DESLIB_NAMES:
            tied = np.concatenate([tied_rows(parts, seed, name) for seed, parts in enumerate(splits)])
            cells[2] = np.sum((found != other) & ~tied)
        yield [name, f"{np.mean(found == truth):.3f}", *cells]


def speed_rows(python: str | None) -> Iterator[list[object]]:
    for n_rows, n_columns in SHAPES:
        n_informative = min(n_columns, 20)
        X, y = make_classification(
            2_000 + 2 * n_rows, n_columns, n_informative=n_informative, n_redundant=0, random_state=0
        )
        ends = [2_000, 2_000 + n_rows]
        parts = dict(
            zip(("pool", "selection", "test"), zip(np.split(X, ends), np.split(y, ends), strict=True), strict=True)
        )
        peer = in_deslib(python, times, parts, 0)
        for method, own in times(ours, parts, 0).items():
            gains = (
                [f" ({other / mine:.1f}x)" for mine, other in zip(own, peer[method], strict=True)] if peer else [""] * 4
            )
            yield [
                f"{n_rows:,} x {n_columns}",
                method,
                *(f"{mine * 1e3:.1f}{gain}" for mine, gain in zip(own, gains, strict=True)),
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("phoneme")
    parser.add_argument("sections", nargs="*", default=["labels", "speed"], help="labels or speed; default: both")
    parser.add_argument("--deslib", metavar="PYTHON", help="an interpreter that can import DESlib")
    arguments = parser.parse_args()
    if arguments.phoneme == "-":  # this is DESlib's side
        job, parts, seed = pickle.load(sys.stdin.buffer)
        pickle.dump(globals()[job](theirs, parts, seed), sys.stdout.buffer)
        return
    if "labels" in arguments.sections:
        header = ["method", "accuracy", "DESlib's", "other labels", "of those, with no tie"]
        print_table("Labels on phoneme", header, label_rows(arguments.phoneme, arguments.deslib))
    if "speed" in arguments.sections:
        header = ["rows x columns", "method", "fit", 'fit, rows="held_out"', "predict", "20 single rows"]
        print_table("Milliseconds (speed-up over DESlib)", header, speed_rows(arguments.deslib))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
