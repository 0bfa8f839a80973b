"""What shrinking a forest of 256 trees costs in accuracy, time and memory, beside its rivals.

    python benchmarks/shrink.py FOLDER [--parts sizes rivals drop rare memory] [--seeds 0 1 2]

FOLDER holds letter, magic, optdigits, phoneme, satimage, spambase, hypothyroid and fars, as .csv or .csv.gz with the
target in `label`. A quarter of each is kept for testing. Everything runs on one thread; the rivals use the first seed.
"""

import argparse
import pickle
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import shrink_rivals as rivals
from shrink_rivals import Split
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits
from timing import peak_memory, print_frame, print_table

import fewvote as fv
from fewvote.runtime.threads import use_threads

TABLES = ("letter", "magic", "optdigits", "phoneme", "satimage", "spambase")
FACTORS = (25, 100, 400)  # how many times fewer the nodes are
HEADLINE = 100
DROPS = (0.005, 0.01)


def read(folder: Path, table: str, seed: int) -> Split:
    frame = pd.read_csv(next(folder.glob(f"{table}.csv*")), na_values="?")
    y = pd.factorize(frame.pop("label"), sort=True)[0]
    for name in frame.select_dtypes(exclude="number"):
        frame[name] = pd.Series(pd.factorize(frame[name], sort=True)[0]).replace(-1, np.nan)
    return Split(*train_test_split(frame.to_numpy(np.float32), y, test_size=0.25, stratify=y, random_state=seed), seed)


def fit(X: np.ndarray, y: np.ndarray, seed: int) -> RandomForestClassifier:
    return RandomForestClassifier(256, random_state=seed).fit(X, y)


def count_nodes(forest: RandomForestClassifier) -> int:
    return sum(member.tree_.node_count for member in forest)


@cache
def at_each_size(folder: Path, table: str, seed: int) -> pd.DataFrame:
    split = read(folder, table, seed)
    start = process_time()
    forest = fit(split.X, split.y, seed)
    fit_time = process_time() - start
    pickled = len(pickle.dumps(forest))
    before = forest.predict_proba(split.X_test)
    rows = []
    for factor in FACTORS:
        budget = count_nodes(forest) // factor
        start = process_time()
        small = fv.shrink(forest, split.X, split.y, max_nodes=budget)
        time_ratio = (process_time() - start) / fit_time
        after = small.predict_proba(split.X_test)
        rows.append(
            {
                "table": table,
                "factor": factor,
                "budget": budget,
                "bytes": small.n_bytes_,
                "accuracy": 100 * split.accuracy(before),
                "lost": 100 * (split.accuracy(before) - split.accuracy(after)),
                "forest's log loss": log_loss(split.y_test, before),
                "log loss": log_loss(split.y_test, after),
                "file ratio": pickled / small.n_bytes_,
                "time ratio": time_ratio,
            }
        )
    return pd.DataFrame(rows)


def sizes(folder: Path, seeds: list[int]) -> None:
    runs = pd.concat(at_each_size(folder, table, seed) for table, seed in product(TABLES, seeds))
    headline = runs[runs.factor == HEADLINE].drop(columns="factor")
    print_frame("Points lost", runs.pivot_table("lost", "factor", "table", margins=True, margins_name="mean")[:-1])
    print_frame(f"At 1/{HEADLINE} of the nodes", headline.groupby("table").mean(), 3)
    print_frame("Time to shrink over time to fit", runs.pivot_table("time ratio", "factor", "table"))
    print(f"\nThe worst time ratio of any run is {runs['time ratio'].max():.1f}.")


def beside_rivals(folder: Path, table: str, seed: int) -> Iterator[dict]:
    split = read(folder, table, seed)
    ours = at_each_size(folder, table, seed)
    boosters = rivals.boosted(split, ours.budget.max())
    for run in ours.itertuples():
        grids = {
            "smaller forest": rivals.plain(split, run.budget),
            "leaf refinement": rivals.refined(split, run.budget),
            "LightGBM": (booster.within(run.budget) for booster in boosters),
        }
        lost = {name: run.accuracy - 100 * max(grid) for name, grid in grids.items()}
        yield {"table": table, "nodes": f"1/{run.factor}", "fewvote": run.lost} | lost


def against_rivals(folder: Path, seeds: list[int]) -> None:
    runs = pd.DataFrame(row for table in TABLES for row in beside_rivals(folder, table, seeds[0])).set_index("table")
    print_frame(
        "Points lost; each rival at its best setting on the test rows", runs.groupby("nodes", sort=False).mean()
    )


def within_drops(folder: Path, table: str, seed: int) -> Iterator[dict]:
    """A quarter of the training rows is kept from the forest, to judge the drop."""
    split = read(folder, table, seed)
    X, X_val, y, y_val = train_test_split(split.X, split.y, test_size=0.25, stratify=split.y, random_state=seed)
    forest = fit(X, y, seed)
    rare = split.y_test == np.bincount(y).argmin()
    before = forest.predict(split.X_test) == split.y_test
    for max_drop in DROPS:
        small = fv.shrink(forest, X, y, validation=(X_val, y_val), max_drop=max_drop)
        after = small.predict(split.X_test) == split.y_test
        yield {
            "table": table,
            "max_drop": max_drop,
            "drop": before.mean() - after.mean(),
            "bytes": small.n_bytes_,
            "rare rows": rare.sum(),
            "forest's recall": before[rare].mean(),
            "recall": after[rare].mean(),
        }


def drop(folder: Path, seeds: list[int]) -> None:
    runs = pd.DataFrame(row for table, seed in product(TABLES, seeds) for row in within_drops(folder, table, seed))
    figures = {
        "mean drop": ("drop", "mean"),
        "worst drop": ("drop", "max"),
        "share over the limit": ("over", "mean"),
        "median bytes": ("bytes", "median"),
        "most bytes": ("bytes", "max"),
    }
    runs["over"] = runs["drop"] > runs.max_drop
    overall = runs.groupby("max_drop").agg(**figures)
    print_frame("Under max_drop, on the test rows", overall, 4)
    print_frame("By table", runs.groupby(["max_drop", "table"]).agg(**figures), 4)


def rare_class(folder: Path, seeds: list[int]) -> None:
    runs = pd.DataFrame(row for seed in seeds for row in within_drops(folder, "hypothyroid", seed))
    means = runs.drop(columns="table").groupby("max_drop").mean()
    before = means["forest's recall"]
    means["standard error"] = np.sqrt(before * (1 - before) / means["rare rows"])
    print_frame("The rare class of hypothyroid", means, 3)


def memory(folder: Path, seeds: list[int]) -> None:
    split = read(folder, "fars", seeds[0])
    forest = fit(split.X, split.y, split.seed)
    results = []
    budget = count_nodes(forest) // HEADLINE
    peak = peak_memory(lambda: results.append(fv.shrink(forest, split.X, split.y, max_nodes=budget)))
    accuracies = (f"{model.score(split.X_test, split.y_test):.4f}" for model in (forest, *results))
    header = ["forest's nodes", "its accuracy", "after", "GB beyond the forest"]
    print_table("fars", header, [[count_nodes(forest), *accuracies, f"{peak / 1e9:.2f}"]])


PARTS = {"sizes": sizes, "rivals": against_rivals, "drop": drop, "rare": rare_class, "memory": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    with use_threads(1), threadpool_limits(1):
        X = np.arange(40.0)[:, None]
        y = np.arange(40) % 2
        fv.shrink(fit(X, y, 0), X, y, max_nodes=9)  # compiles the kernels
        for part in options.parts:
            PARTS[part](options.folder, options.seeds)


if __name__ == "__main__":
    main()
