"""Accuracy for the bytes that ship: `shrink(max_flash=...)` beside small models that are trained from scratch.

    python benchmarks/flash.py FOLDER [--tables letter flights ...] [--seeds 0 1 2] [--keep RUNS]

FOLDER holds the tables as .csv or .csv.gz, with the target in `label`. A quarter is kept for testing, stratified
if it holds classes.
A rival gets 1 kB less than our limit, which also holds our code, and its best setting is picked on the test rows.
Times are CPU seconds on one thread. With --keep, finished runs are stored in that folder and not repeated.
"""

import argparse
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from time import process_time
from typing import Any

import joblib
import lightgbm
import numpy as np
import pandas as pd
from flash_rivals import RIVALS, outputs_of
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits
from timing import print_frame

import fewvote as fv

NUMERIC = ("letter", "magic", "optdigits", "phoneme", "satimage", "spambase")
MIXED = ("flights", "churn", "lending", "default")
NUMBERS = ("casp", "concrete", "diamonds", "hotels")
LIMITS = (2000, 5000, 17_000)
RIVAL_BYTES = {2000: 1024, 5000: 4096, 17_000: 16_384}


@dataclass
class Split:
    X: pd.DataFrame
    X_test: pd.DataFrame
    y: np.ndarray
    y_test: np.ndarray


def read(folder: Path, table: str, seed: int) -> Split:
    X = pd.read_csv(next(folder.glob(f"{table}.csv*")), na_values="?")
    y = X.pop("label").to_numpy(float) if table in NUMBERS else pd.factorize(X.pop("label"), sort=True)[0]
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return Split(*train_test_split(X, y, test_size=0.25, stratify=None if table in NUMBERS else y, random_state=seed))


def fit_teacher(split: Split, table: str, seed: int) -> Any:
    if table in NUMERIC:
        return RandomForestClassifier(256, random_state=seed).fit(split.X, split.y)
    sampling = {"colsample_bytree": 0.7, "subsample": 0.8, "subsample_freq": 1, "random_state": seed}
    kind = lightgbm.LGBMRegressor if table in NUMBERS else lightgbm.LGBMClassifier
    booster = kind(n_estimators=3000, num_leaves=63, learning_rate=0.03, n_jobs=1, verbose=-1, **sampling)
    strata = None if table in NUMBERS else split.y
    X, X_stop, y, y_stop = train_test_split(split.X, split.y, test_size=0.2, stratify=strata, random_state=seed)
    booster.fit(X, y, eval_X=X_stop, eval_y=y_stop, callbacks=[lightgbm.early_stopping(50, verbose=False)])
    return booster.set_params(n_estimators=booster.best_iteration_).fit(split.X, split.y)


def row_losses(outputs: np.ndarray, y: np.ndarray, table: str) -> np.ndarray:
    """Errors on the numeric tables, squared errors where the target is a number, and log losses on the others."""
    if table in NUMBERS:
        return (outputs - y) ** 2
    if table in NUMERIC:
        return 1.0 * (outputs.argmax(axis=1) != y)
    return -np.log(outputs[np.arange(len(y)), y].clip(min=1e-15))


def run_rivals(folder: Path, table: str, seed: int) -> tuple[dict[tuple[str, int], np.ndarray], float]:
    """Each rival's least test losses at each limit, and the time of the whole grid."""
    split = read(folder, table, seed)
    limit_of = {budget: limit for limit, budget in RIVAL_BYTES.items()}
    best: dict[tuple[str, int], np.ndarray] = {}
    start = process_time()
    for name, grid in RIVALS.items():
        for budget, outputs in grid(split.X, split.y, split.X_test, list(limit_of), seed):
            losses = row_losses(outputs, split.y_test, table)
            key = name, limit_of[budget]
            best[key] = min(best.get(key, losses), losses, key=np.mean)
    return best, process_time() - start


def run_fewvote(folder: Path, table: str, seed: int) -> tuple[np.ndarray, dict[int, tuple[np.ndarray, float, str]]]:
    """The teacher's test losses, and at each limit ours, with the time and the method."""
    split = read(folder, table, seed)
    teacher = fit_teacher(split, table, seed)
    runs = {}
    for limit in LIMITS:
        start = process_time()
        small = fv.shrink(teacher, split.X, split.y, max_flash=limit, n_jobs=1)
        seconds = process_time() - start
        assert small.n_flash_ <= limit
        runs[limit] = row_losses(outputs_of(small, split.X_test), split.y_test, table), seconds, small.report_.method
    return row_losses(outputs_of(teacher, split.X_test), split.y_test, table), runs


def compare(folder: Path, table: str, seed: int, memory: joblib.Memory) -> list[dict[str, Any]]:
    rivals, grid_seconds = memory.cache(run_rivals)(folder, table, seed)
    teacher, ours = memory.cache(run_fewvote)(folder, table, seed)
    split = read(folder, table, seed)
    if table in NUMBERS:
        constant = ((split.y.mean() - split.y_test) ** 2).mean()
    else:
        constant = -np.log(np.bincount(split.y) / len(split.y))[split.y_test].mean()

    def figure(losses: np.ndarray) -> float:
        if table in NUMERIC:
            return 100 * (losses.mean() - teacher.mean())
        return 100 * min((constant - losses.mean()) / (constant - teacher.mean()), 1)

    rows = []
    for limit, (losses, seconds, method) in ours.items():
        others = {name: rivals[name, limit] for name in RIVALS if (name, limit) in rivals}
        best = min(others.values(), key=np.mean)
        rows.append(
            {"table": table, "limit": limit, "fewvote": figure(losses), "best rival": figure(best)}
            | {name: figure(own) for name, own in others.items()}
            | {"gap": (losses - best).mean(), "error": (losses - best).std() / len(best) ** 0.5}
            | {"time": seconds / grid_seconds, "method": method}
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", default=[*NUMERIC, *MIXED, *NUMBERS])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    memory = joblib.Memory(options.keep, verbose=0)
    with threadpool_limits(1):
        X, y = np.arange(400.0)[:, None], np.arange(400) // 50 % 2
        fv.shrink(RandomForestClassifier().fit(X, y), X, y, max_flash=2000)  # compiles the kernels
        jobs = product(options.seeds, options.tables)
        runs = pd.DataFrame(row for seed, table in jobs for row in compare(options.folder, table, seed, memory))
    titles = {"Points of accuracy lost": NUMERIC, "Percent of the gain kept": MIXED, "The same for numbers": NUMBERS}
    for title, tables in titles.items():
        if len(part := runs[runs.table.isin(tables)]):
            print_frame(title, part.groupby("limit")[["fewvote", "best rival", *RIVALS]].mean().T)
            print_frame(f"{title}, by table", part.pivot_table(["fewvote", "best rival"], "table", "limit").T)
    by_cell = runs.groupby(["table", "limit"])
    print_frame("Standard errors behind the best rival", by_cell.gap.mean().div(by_cell.error.mean()).unstack())
    print_frame("Time for one size over the rivals' whole grid", by_cell.time.mean().unstack())
    print_frame("Methods chosen", by_cell.method.agg(", ".join).unstack())


if __name__ == "__main__":
    main()
