"""How well a 5 kB student follows its teacher on rows that the training rows lack.

    python benchmarks/odd_rows.py FOLDER [--parts gaps tails monotonic drop] [--seeds 0 1 2]

FOLDER holds the tables of flash.py. A quarter of each is kept for testing.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from flash import MIXED, NUMERIC, fit_teacher, read
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from timing import print_frame

import fewvote as fv

FLASH = 5000
MAX_TEST_ROWS = 2000


def gaps(folder: Path, seed: int) -> Iterator[dict]:
    """The teacher takes a gap for zero. Each column is blanked in turn, and one of text also gets a new category."""
    for table in (*NUMERIC, *MIXED):
        split = read(folder, table, seed)
        texts = list(split.X.select_dtypes("category"))
        types = {name: object if name in texts else float for name in split.X}
        X, X_test = split.X.astype(types), split.X_test[:MAX_TEST_ROWS].astype(types)
        columns = make_column_transformer(
            (SimpleImputer(strategy="constant"), make_column_selector(dtype_include="number")),
            (OneHotEncoder(handle_unknown="ignore"), texts),
        )
        teacher = make_pipeline(columns, lightgbm.LGBMClassifier(reg_lambda=1, random_state=seed, verbose=-1))
        teacher.fit(X, split.y)
        small = fv.shrink(teacher, X, split.y, max_flash=FLASH)
        edits = [{name: np.nan} for name in X] + [{name: "never seen"} for name in texts]
        edited = [X_test.assign(**edit).astype(types) for edit in [{}, *edits]]
        clean, *odd = (100 * np.mean(small.predict(rows) == teacher.predict(rows)) for rows in edited)
        yield {"table": table, "clean rows": clean, "worst column": min(odd), "lost": clean - min(odd)}


def tails(_folder: Path, seed: int) -> Iterator[dict]:
    """A linear teacher of 1,500 rows with a lognormal input, on 200,000 fresh rows."""
    for random in np.random.default_rng(seed).spawn(3):
        X = np.c_[random.lognormal(4, 1.3, 201_500), random.integers(1, 6, 201_500)]
        y = X @ [0.2, 10] + random.normal(0, 5, len(X))
        teacher = LinearRegression().fit(X[:1500], y[:1500])
        small = fv.shrink(teacher, X[:1500], y[:1500], max_flash=FLASH)
        before, after = (r2_score(y[1500:], model.predict(X[1500:])) for model in (teacher, small))
        yield {"table": "lognormal", "drop in R²": before - after}


def monotonic(folder: Path, seed: int) -> Iterator[dict]:
    """LightGBM is held to the sign of each number's rank correlation with the label."""
    for table in "lending", "default":
        split = read(folder, table, seed)
        signs = np.sign(split.X.select_dtypes("number").corrwith(pd.Series(split.y, split.X.index), method="spearman"))
        constraints = signs.reindex(split.X.columns).fillna(0).astype(int).tolist()
        settings = {"num_leaves": 15, "learning_rate": 0.03, "random_state": seed, "verbose": -1}
        teacher = lightgbm.LGBMClassifier(n_estimators=200, monotone_constraints=constraints, **settings)
        small = fv.shrink(teacher.fit(split.X, split.y), split.X, split.y, max_flash=FLASH)
        constant = log_loss(split.y_test, np.full(len(split.y_test), split.y.mean()))
        before, after = (log_loss(split.y_test, model.predict_proba(split.X_test)) for model in (teacher, small))
        gain = 100 * (constant - after) / (constant - before)
        yield {"table": table, "gain kept": gain, "monotonic columns": len(small.report_.monotonic)}


def drop(folder: Path, seed: int) -> Iterator[dict]:
    """The default `max_drop`, judged on a quarter of the training rows that is kept from the teacher."""
    for table in (*NUMERIC, *MIXED):
        split = read(folder, table, seed)
        split.X, X_val, split.y, y_val = train_test_split(split.X, split.y, stratify=split.y, random_state=seed)
        teacher = fit_teacher(split, table, seed)
        small = fv.shrink(teacher, split.X, split.y, validation=(X_val, y_val))
        lost = teacher.score(split.X_test, split.y_test) - small.score(split.X_test, split.y_test)
        yield {"table": table, "file bytes": small.n_bytes_, "points lost": 100 * lost}


PARTS = {part.__name__: part for part in (gaps, tails, monotonic, drop)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    for name in arguments.parts:
        runs = pd.DataFrame(row for seed in arguments.seeds for row in PARTS[name](arguments.folder, seed))
        print_frame(name, runs.groupby("table", sort=False).mean(), 4)


if __name__ == "__main__":
    main()
