"""Accuracy for cycles: `shrink(max_cycles=...)` beside emlearn, in 8 kB of flash, on a simulated AVR and Cortex-M0.

    PYTHONPATH=. python benchmarks/cycles.py FOLDER [--tables letter ...] [--seeds 0 1 2] [--keep RUNS] [--picture PNG]

FOLDER holds the tables, as for flash.py. Each column is scaled to 16-bit integers, as sensors give them. The teacher
is a forest of 256 trees. It needs emlearn, avr-gcc, simavr, arm-none-eabi-gcc with newlib, and qemu-arm.
With --keep, finished runs are stored in that folder and not repeated.
"""

import argparse
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cycles_rivals import RIVALS
from flash import NUMERIC, Split, fit_teacher, read
from threadpoolctl import threadpool_limits
from timing import print_frame

import fewvote as fv
from fewvote.model.firmware import AVR, CORTEX_M0
from tests.helpers.device_models import searched_rows, slow_rows
from tests.helpers.simulators import measure_model

MAX_FLASH = 8000
LIMITS = (1500, 15_000, 250_000)
DEVICES = {AVR: "AVR (Arduino Uno)", CORTEX_M0: "Cortex-M0"}
MAX_READING = 2**15 - 1
TIMED_CYCLES = 600_000  # for each model, or the trace of an M0 takes too much memory
MIN_TIMED_ROWS, MAX_TIMED_ROWS = 3, 50
SEARCHED_ROWS, SEARCH_ROUNDS = 400, 150


def readings(folder: Path, table: str, seed: int) -> Split:
    split = read(folder, table, seed)
    X, X_test = split.X.to_numpy(float), split.X_test.to_numpy(float)
    scale = MAX_READING / np.abs(np.r_[X, X_test]).max(axis=0).clip(min=1e-9)
    return Split(np.rint(X * scale), np.rint(X_test * scale), split.y, split.y_test)


def time_student(small: Any, X: np.ndarray) -> dict[str, float]:
    """Real rows are given as integers. The slowest row is sought among floats too."""
    model = small.model
    real = X[: np.clip(TIMED_CYCLES // small.n_cycles_, MIN_TIMED_ROWS, MAX_TIMED_ROWS)]
    measured = measure_model(model, small.device_, real[:0], real)
    assert (measured.results == small.predict_positions(real)).all()
    searched = np.rint(searched_rows(model, SEARCH_ROUNDS, X[:SEARCHED_ROWS])[:2])
    floats, integers = slow_rows(model, 4)
    slow = measure_model(model, small.device_, np.r_[floats[:2], searched], np.r_[integers[:2], searched])
    slowest = max(measured.cycles.max(), slow.cycles.max())
    assert slowest <= small.n_cycles_
    assert measured.flash <= small.n_flash_ <= MAX_FLASH
    figures = {"cycles": measured.cycles.mean(), "flash": measured.flash, "slack": small.n_cycles_ / slowest}
    return figures | {"cycles per weight": np.nan if small.n_nodes_ else figures["cycles"] / small.n_weights_}


def run_fewvote(folder: Path, table: str, seed: int) -> tuple[float, dict[tuple[str, int], Any]]:
    """The teacher's accuracy, and a student for each device and limit."""
    split = readings(folder, table, seed)
    teacher = fit_teacher(split, table, seed)
    students = {
        (device, limit): fv.shrink(
            teacher, split.X, split.y, device=device, max_flash=MAX_FLASH, max_cycles=limit, n_jobs=1
        )
        for device, limit in product(DEVICES, LIMITS)
    }
    return teacher.score(split.X_test, split.y_test), students


def run_rivals(folder: Path, table: str, seed: int) -> list[dict[str, Any]]:
    """Of each kind, the most accurate that fits each device and limit, if any does."""
    split = readings(folder, table, seed)
    rows = []
    for name, grid in RIVALS.items():
        rivals = sorted(grid(split, seed), key=lambda rival: -rival.rough_accuracy)
        measure = cache(lambda place, device, rivals=rivals: rivals[place].measure(device, MAX_FLASH))
        for device, limit in product(DEVICES, LIMITS):
            for place, rival in enumerate(rivals):
                measured = measure(place, device)
                if measured and measured.cycles.max() <= limit:
                    figures = {"cycles": measured.cycles.mean(), "flash": measured.flash}
                    accuracy = (rival.labels() == split.y_test).mean()
                    rows.append({"model": name, "device": device, "limit": limit, "accuracy": accuracy} | figures)
                    break
    return rows


def compare(folder: Path, table: str, seed: int, memory: joblib.Memory) -> pd.DataFrame:
    split = readings(folder, table, seed)
    teacher_accuracy, students = memory.cache(run_fewvote)(folder, table, seed)
    rows = memory.cache(run_rivals)(folder, table, seed)
    for (device, limit), small in students.items():
        accuracy = small.score(split.X_test, split.y_test)
        figures = time_student(small, split.X_test) | {"method": small.report_.method}
        rows.append({"model": "fewvote", "device": device, "limit": limit, "accuracy": accuracy} | figures)
    runs = pd.DataFrame(rows)
    return runs.assign(table=table, lost=100 * (teacher_accuracy - runs.accuracy))


def means_of(runs: pd.DataFrame, figure: str) -> pd.DataFrame:
    """Left empty where a kind of model does not fit on every table."""
    cells = runs.groupby(["device", "model", "limit"])[figure]
    return cells.mean().where(cells.size() == cells.size().max()).unstack()


def draw(lost: pd.DataFrame, path: Path) -> None:
    figure, axes = plt.subplots(1, len(DEVICES), figsize=(9, 3.8), sharey=True, layout="constrained")
    for ax, (device, title) in zip(axes, DEVICES.items(), strict=True):
        for name, marker in zip(["fewvote", *RIVALS], "os^", strict=True):
            points = lost.loc[device, name].dropna()
            (line,) = ax.plot(points, marker=marker, label=name)
            for limit, value in points.items():
                is_lowest = value == lost.loc[device, limit].min()
                place = {"xytext": (0, -14 if is_lowest else 7), "textcoords": "offset points", "ha": "center"}
                ax.annotate(f"{value:.1f}", (limit, value), color=line.get_color(), **place)
        ax.grid(axis="y", alpha=0.25)
        ax.set(title=f"{title}, 8 kB of flash", xlabel="Cycles allowed for a prediction", xscale="log")
        ax.set_xticks(LIMITS, [f"{limit:,}" for limit in LIMITS])
        ax.minorticks_off()
        ax.margins(0.1, 0.12)
    axes[0].set_ylabel("Points of accuracy lost to a full forest")
    axes[0].legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", default=NUMERIC)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()
    memory = joblib.Memory(options.keep, verbose=0)
    with threadpool_limits(1):
        jobs = product(options.seeds, options.tables)
        runs = pd.concat(compare(options.folder, table, seed, memory) for seed, table in jobs)
    print_frame("Points of accuracy lost", means_of(runs, "lost"))
    print_frame("Mean cycles on real rows", means_of(runs, "cycles"), digits=0)
    print_frame("Bytes of flash", means_of(runs, "flash"), digits=0)
    print_frame("Points lost, by table", runs.pivot_table("lost", ["device", "limit", "model"], "table"))
    ours = runs[runs.model == "fewvote"]
    slack = ours.groupby(["device", "limit"])["slack"].agg(["count", "min", "median", "max"])
    print_frame("n_cycles_ over the slowest row found", slack)
    print_frame("Cycles per weight of our nets", ours.pivot_table("cycles per weight", "device", "limit"), digits=1)
    if options.picture:
        draw(means_of(runs, "lost"), options.picture)


if __name__ == "__main__":
    main()
