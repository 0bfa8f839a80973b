"""`rank_methods` beside scikit-posthocs and autorank, and the manual's rankings of our rules and rank metrics.

    python benchmarks/ranking.py FOLDER [--parts peers rules metrics] [--pictures docs/images]

FOLDER holds the tables of flash.py, fars, hypothyroid and winequality-white. scikit-learn's four small sets join them.
Each is cut to a sample of rows, and loses the classes that are then too rare for five folds.
"""

import argparse
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from flash import MIXED, NUMERIC
from scipy.stats import friedmanchisquare
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from timing import print_table, time_ratio

import fewvote as fv
from fewvote.ensemble.pruning.rank_metrics import RankMetric

TABLES = (*NUMERIC, *MIXED, "fars", "hypothyroid", "winequality-white")
BUNDLED = ("iris", "wine", "breast_cancer", "digits")
MAX_ROWS = 5000
MIN_CLASS_ROWS = 30
SEEDS = range(3)


def data_sets(folder: Path) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    for name in TABLES:
        table = pd.read_csv(next(folder.glob(f"{name}.csv*")), na_values="?", sep=";" if "wine" in name else ",")
        table = table.rename(columns={"quality": "label"}).sample(min(len(table), MAX_ROWS), random_state=0)
        table = table[table.groupby("label").label.transform("size") >= MIN_CLASS_ROWS]
        yield name, table.drop(columns="label"), table.label.to_numpy()
    for name in BUNDLED:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        yield name, X, y.to_numpy()


def peers(_folder: Path) -> None:
    import autorank
    import scikit_posthocs

    def posthocs(frame: pd.DataFrame) -> tuple[float, pd.DataFrame]:
        pvalues = scikit_posthocs.posthoc_wilcoxon(frame.melt(), "value", "variable", p_adjust="holm")
        return friedmanchisquare(*frame.to_numpy().T).statistic, pvalues

    def auto(frame: pd.DataFrame) -> Any:
        with redirect_stdout(None):
            return autorank.autorank(frame, force_mode="nonparametric")

    random = np.random.default_rng(0)
    scores = pd.DataFrame(random.normal(size=(100, 50)) + np.linspace(0, 1, 50)).add_prefix("method ")
    ours = fv.rank_methods(scores)
    statistic, pvalues = posthocs(scores)
    np.testing.assert_allclose(ours.friedman.statistic, statistic)
    np.testing.assert_allclose(ours.pvalues, pvalues.loc[ours.methods, ours.methods])
    np.testing.assert_allclose(list(ours.mean_ranks.values()), auto(scores).rankdf.meanrank[ours.methods])
    rows = (
        [name, f"{time_ratio(partial(run, scores), partial(fv.rank_methods, scores), 3):.1f}x"]
        for name, run in {"scikit-posthocs": posthocs, "autorank": auto}.items()
    )
    print_table("50 methods on 100 data sets, with the same statistics", ["Peer", "Speed-up"], rows)


def rules(folder: Path) -> Any:
    """Over the five default members."""
    study = partial(
        fv.study, None, trained=True, scoring="accuracy", n_repeats=2, max_combinations=1, task="classification"
    )
    return fv.rank_methods({name: study(X, y) for name, X, y in data_sets(folder)})


def metrics(folder: Path) -> Any:
    """Each keeps 8, 16 and 32 of 128 trees of 64 leaves, which it judges out of bag."""

    def scores(X: pd.DataFrame, y: np.ndarray, seed: int) -> pd.Series:
        X, X_test, y, y_test = train_test_split(pd.get_dummies(X, dtype=float), y, stratify=y, random_state=seed)
        forest = RandomForestClassifier(128, max_leaf_nodes=64, random_state=seed).fit(X, y)
        report = fv.compare_pruners(
            forest,
            X,
            y,
            validation=(X_test, y_test),
            methods=list(RankMetric.known),
            sizes=[8, 16, 32],
            validation_rows="held_out",
        )
        return pd.DataFrame(report.scores | {"random choice": report.random}).mean()

    means = {name: sum(scores(X, y, seed) for seed in SEEDS) for name, X, y in data_sets(folder)}
    return fv.rank_methods(pd.DataFrame(means).T / len(SEEDS))


PARTS = {part.__name__: part for part in (peers, rules, metrics)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--pictures", type=Path)
    arguments = parser.parse_args()
    for name in arguments.parts:
        if report := PARTS[name](arguments.folder):
            print(report)
            if arguments.pictures:
                fv.plot.critical_difference(report).figure.savefig(arguments.pictures / f"ranked-{name}.png", dpi=100)


if __name__ == "__main__":
    main()
