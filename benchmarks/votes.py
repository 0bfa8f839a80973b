"""Votes with few labels or none: accuracy, rates, deferring and stopping early.

    python benchmarks/votes.py DATA [--parts none few rates deferring stopping] [--runs 5]

DATA is as for blend.py, with the folder crowd17 too. Labels are drawn at random, and accuracy is on the other rows.
With crowd-kit installed, `none` also times its Dawid-Skene, from the same table of `task, worker, label`.
"""

import argparse
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from blend import PROBABILITIES, VOTES, read
from timing import print_frame

import fewvote as fv
from fewvote.runtime.threads import use_threads

FEW_SETS = ("CF_amt", "MS", "SP_amt", "ZC_us", "sentiment", "face", "dog", "rte", "web", "llmjudge")
RATE_SETS = ("sentiment", "web", "product", "llmjudge")
MAX_ERRORS = {"cifar10_zoo": (0.01, 0.02), "SP": (0.05,), "web": (0.02,), "ZC_us": (0.05,), "llmjudge": (0.3,)}


def lines_of(folder: Path, name: str) -> pd.DataFrame:
    lines = pd.read_csv(folder / "crowd17" / name / "label.csv.gz").drop_duplicates(["item", "worker"])
    return lines.rename(columns={"item": "task"})


def profile_of(lines: pd.DataFrame) -> tuple[fv.DecisionProfile, pd.Index]:
    rows, tasks = pd.factorize(lines.task)
    voters, workers = pd.factorize(lines.worker)
    votes = np.full((len(workers), len(tasks)), -1, np.int16)
    votes[voters, rows] = lines.label
    return fv.DecisionProfile.from_labels(votes, classes=np.arange(lines.label.max() + 1)), tasks


@cache
def load(folder: Path, name: str) -> tuple[fv.DecisionProfile, np.ndarray]:
    """A row with no truth has NaN."""
    if name in ("llmjudge", "cifar10_zoo"):
        profile, y = read(folder, *(PROBABILITIES | VOTES)[name])
        return profile, y.astype(float)
    profile, tasks = profile_of(lines_of(folder, name))
    truth = pd.read_csv(folder / "crowd17" / name / "truth.csv.gz").drop_duplicates("item")
    return profile, truth.set_index("item").truth.reindex(tasks).to_numpy(float)


def accuracy(labels: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean((labels == y)[~np.isnan(y)]))


def drawn(y: np.ndarray, n_labels: int, run: int) -> tuple[np.ndarray, np.ndarray]:
    """The truth that is given, and the rest."""
    is_given = np.isin(np.arange(len(y)), np.random.default_rng(run).permutation(np.flatnonzero(y >= 0))[:n_labels])
    return np.where(is_given, y, np.nan), np.where(is_given, np.nan, y)


def speed_up(lines: pd.DataFrame) -> float:
    from crowdkit.aggregation import DawidSkene

    start = process_time()
    profile = profile_of(lines)[0]
    fv.blend(profile).predict(profile)
    middle = process_time()
    DawidSkene().fit_predict(lines)
    return (process_time() - middle) / (middle - start)


def none(folder: Path, _runs: int) -> Iterator[dict]:
    for name in [*sorted(path.name for path in (folder / "crowd17").iterdir()), "llmjudge"]:
        profile, y = load(folder, name)
        row = {"set": name, "majority": accuracy(fv.rules.Majority().predict(profile), y)}
        row["fewvote"] = accuracy(fv.blend(profile).predict(profile), y)
        yield row | (
            {"speed-up": speed_up(lines_of(folder, name))} if find_spec("crowdkit") and name != "llmjudge" else {}
        )


def few(folder: Path, runs: int) -> Iterator[dict]:
    """The gain in accuracy over no labels, on the same rows."""
    for name in FEW_SETS:
        profile, y = load(folder, name)
        without = fv.blend(profile).predict(profile)
        for n_labels in 30, 100, min(300, len(y) // 2):
            for given, rest in (drawn(y, n_labels, run) for run in range(runs)):
                gain = accuracy(fv.blend(profile, given).predict(profile), rest) - accuracy(without, rest)
                yield {"set": name, f"{n_labels if n_labels <= 100 else 300} labels": 100 * gain}


def rates(folder: Path, runs: int) -> Iterator[dict]:
    """From 100 labels. The worth is how many times more labels alone would give as small a squared error."""
    for name in RATE_SETS:
        profile, y = load(folder, name)
        profile, y = profile.take(np.flatnonzero(y >= 0)), y[y >= 0]
        true = np.mean(y[:, None] == profile.classes, axis=0)
        reports = [
            fv.blend(profile, drawn(y, 100, run)[0], rule="majority", cv=2, max_members=1).report_
            for run in range(40 * runs)
        ]
        figures = np.array(
            [[(one.rate, one.of_labels, *one.interval) for one in own.rates.values()] for own in reports]
        )
        ours, alone, low, high = figures.transpose(2, 0, 1)
        worth = np.mean((alone - true) ** 2) / np.mean((ours - true) ** 2)
        yield {"set": name, "covered": np.mean((low <= true) & (true <= high)), "worth": worth}


def deferring(folder: Path, runs: int) -> Iterator[dict]:
    """Fitted on half of the rows, and judged on the others."""
    for name, max_errors in MAX_ERRORS.items():
        profile, y = load(folder, name)
        for max_error, run in ((max_error, run) for max_error in max_errors for run in range(2 * runs)):
            given, rest = (np.flatnonzero(own >= 0) for own in drawn(y, len(y) // 2, run))
            best = fv.blend(profile.take(given), y[given], max_error=max_error)
            is_answered = ~best.defers(profile.take(rest))
            n_errors = np.sum((best.predict(profile.take(rest)) != y[rest]) & is_answered)
            yield {
                "set": f"{name} at {max_error:.0%}",
                "answered": is_answered.mean(),
                "kept": n_errors <= max_error * is_answered.sum(),
            }


def stopping(folder: Path, runs: int) -> Iterator[dict]:
    """Fitted on 300 rows with `max_drop=0.01`."""
    for name in "cifar10_zoo", "llmjudge", "sentiment", "face":
        profile, y = load(folder, name)
        for run in range(2 * runs):
            given, rest = (np.flatnonzero(own >= 0) for own in drawn(y, 300, run))
            whole = fv.blend(profile.take(given), y[given])
            best = fv.blend(profile.take(given), y[given], early_stop=True, max_drop=0.01)
            before, after = (accuracy(model.predict(profile.take(rest)), y[rest]) for model in (whole, best))
            yield {"set": name, "drop": before - after, "cost": best.report_.stopping.cost / len(whole.members_)}


PARTS = {part.__name__: part for part in (none, few, rates, deferring, stopping)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.parts:
        with use_threads(1):
            means = pd.DataFrame(PARTS[name](arguments.folder, arguments.runs)).groupby("set", sort=False).mean()
        print_frame(name, pd.concat([means, means.mean().to_frame("mean").T]).rename_axis("set"), 3)


if __name__ == "__main__":
    main()
