"""`blend` on regressors' out-of-fold predictions, against the usual ways to combine them.

    python benchmarks/blend_numbers.py TABLES [--seeds 0 1 2 3 4] [--cache FOLDER]

TABLES holds casp, concrete, diamonds and hotels; docs/benchmarks.md says where they are from. Each method is fitted on
half of the rows and scored on the other half. The rivals use NumPy, SciPy and scikit-learn alone.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from out_of_fold import regressor_outputs
from scipy.optimize import nnls
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import train_test_split
from timing import print_table

import fewvote as fv

TABLES = ("casp", "concrete", "diamonds", "hotels")
ERRORS = {
    "rmse": lambda predicted, y: np.sqrt(np.mean((predicted - y) ** 2, axis=-1)),
    "mae": lambda predicted, y: np.mean(np.abs(predicted - y), axis=-1),
}


def hill_climbing(scoring: str, train: np.ndarray, y: np.ndarray, test: np.ndarray) -> np.ndarray:
    picks: list[int] = []
    least = []
    for step in range(1, 51):
        errors = ERRORS[scoring]((train[picks].sum(axis=0) + train) / step, y)
        picks.append(int(errors.argmin()))
        least.append(errors.min())
    return test[picks[: np.argmin(least) + 1]].mean(axis=0)


def one_split(numbers: np.ndarray, y: np.ndarray, scoring: str, seed: int) -> list[float]:
    first, second = train_test_split(np.arange(len(y)), test_size=0.5, random_state=seed)
    train = numbers[:, first]
    test = numbers[:, second]
    best = fv.blend(train, y[first], scoring=scoring)
    predictions = [
        test[ERRORS[scoring](train, y[first]).argmin()],
        nnls(train.T, y[first])[0] @ test,
        RidgeCV(y.var() * np.geomspace(1e-3, 1e3, 13)).fit(train.T, y[first]).predict(test.T),
        hill_climbing(scoring, train, y[first], test),
        best.predict(test),
    ]
    return [*ERRORS[scoring](np.array(predictions), y[second]), -best.report_.estimate.score, len(best.members_)]


def rows(arguments: argparse.Namespace) -> Iterator[list[str]]:
    for scoring in ERRORS:
        for name in TABLES:
            numbers, y = regressor_outputs(arguments.folder, name, arguments.cache)
            *errors, kept = np.mean([one_split(numbers, y, scoring, seed) for seed in arguments.seeds], axis=0)
            cells = [f"{error:.4g}" for error in errors]
            yield [
                name,
                scoring.upper(),
                *cells[:5],
                f"{errors[4] / min(errors[1:4]) - 1:+.2%}",
                cells[5],
                f"{kept:.1f}",
            ]


def noise(n_rows: int) -> list[str]:
    def reported(seed: int) -> float:
        numbers = np.random.default_rng(seed).standard_normal((13, n_rows))
        return fv.blend(numbers[1:], numbers[0], scoring="r2").report_.estimate.score

    scores = [reported(seed) for seed in range(20)]
    return [f"{n_rows:,}", f"{np.mean(scores):.4f} ± {np.std(scores, ddof=1) / np.sqrt(len(scores)):.4f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(5)))
    parser.add_argument("--cache", type=Path, help="where to keep the out-of-fold predictions")
    header = ["Table", "Error", "Best member", "NNLS", "Ridge", "Hill climbing", "`blend`", "Over the best"]
    print_table("Errors on new rows", [*header, "Its estimate", "Kept"], rows(parser.parse_args()))
    print_table("Pure noise, 12 members, 20 seeds", ["Rows", "Reported R²"], map(noise, (100, 3000)))


if __name__ == "__main__":
    main()
