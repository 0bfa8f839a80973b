"""Refit every constant of the C export's bounds on flash, stack and cycles, and write them to costs.json.

    PYTHONPATH=. python benchmarks/fit_costs.py [--models N]

Run it after any change to the C templates. It needs avr-gcc, simavr, arm-none-eabi-gcc and qemu-arm, and takes about
half an hour. Each bound is a sum of prices over pieces of code. A linear program finds the lowest prices under
which no measurement passes its bound. A margin is added, and a surcharge on pieces that few models have.
It also reports how the bounds do on models that were left out of the fit.
"""

import argparse
import json
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog, nnls
from scipy.sparse import csr_array

from fewvote.backends.c import costs
from fewvote.model.firmware import AVR, CORTEX_M0, DEVICES
from tests.helpers.device_models import FOREST, ODD, USUAL, device_model, ordinary_rows, slow_rows
from tests.helpers.random_models import typical_student
from tests.helpers.simulators import measure_model


class Margin(NamedTuple):
    per_call: float
    surcharge: float  # on a piece that no model has
    factor: float = 1.0
    doubt: float = 1.0  # a price gains this share of itself, over the root of the number of models with its piece
    floor: float = 0.85  # of a price's estimate, or the linear program would give rare pieces away


MARGINS = {
    CORTEX_M0: {
        "flash": Margin(16, 80, doubt=0.6, floor=0.6),
        "stack": Margin(16, 16),
        "cycles": Margin(16, 45, 1.035),
    },
    AVR: {"flash": Margin(112, 200), "stack": Margin(8, 12), "cycles": Margin(16, 130, 1.035)},
}
MEAN_CYCLES = "mean cycles"
FEW_MODELS = 2  # a piece that this many have gets half of the surcharge
RIDGE = 2  # moves cost from a piece that names one table to those that all tables share
N_STUDENTS = 300
STUDENT_WEIGHT = 5
FIRST_SEED = 100_000  # the tests take lower ones
KIND_OF_SEEDS = {FIRST_SEED: USUAL, 2 * FIRST_SEED: ODD, 3 * FIRST_SEED: FOREST}
SHARES = {USUAL: 1, ODD: 0.2, FOREST: 0.1}  # of --models
N_ORDINARY = 1
N_FOLDS = 7  # a seed's remainders by 2, 3 and 5 choose the kind of model

Sample = tuple[dict[str, float], float]  # how often each piece took part, and the figure that was measured


def observe(device: str, seed: int) -> list[tuple[str, dict[str, float], float]]:
    """What was measured, the pieces that took part, and the figure."""
    if (model := device_model(seed, device, KIND_OF_SEEDS[seed - seed % FIRST_SEED])) is None:
        return []
    own = costs.Costs.of(model)
    program = own.program
    floats, integers = slow_rows(model, 4 if device != AVR and program.total(Counter.total) > 3000 else 12)
    ordinary = ordinary_rows(model, N_ORDINARY)
    floats, integers = np.r_[floats, ordinary], np.r_[integers, ordinary.astype(np.int32)]
    measured = measure_model(model, device, floats, integers)
    features = model.columns.encode(np.r_[floats, np.where(integers == -(2**31), np.nan, integers)])
    runs = {piece: program.total(lambda counts: counts[piece], features) for piece in program.all_names}  # noqa: B023
    rows = [{piece: counts[row] for piece, counts in runs.items()} for row in range(len(features))]
    means = measured.cycles.reshape(2, -1)[:, -N_ORDINARY:].max(axis=0)
    return [
        ("flash", program.all_pieces, measured.flash - program.n_bytes),
        ("stack", dict.fromkeys(program.all_pieces, 1), measured.stack - own.array_bytes),
        *(("cycles", row, cycles) for row, cycles in zip(rows, measured.cycles, strict=True)),
        *((MEAN_CYCLES, row, cycles) for row, cycles in zip(rows[-N_ORDINARY:], means, strict=True)),
    ]


def fit(device: str, what: str, models: list[list[Sample]]) -> dict[str, float]:
    n_models = Counter(piece for own in models for piece in {one for row, _ in own for one in row if row[one]})
    pieces = sorted(n_models)
    counts = np.array([[row.get(piece, 0) for piece in pieces] for own in models for row, _ in own])
    figures = np.array([figure for own in models for _, figure in own], float)
    relative = counts / figures.clip(min=32)[:, None]
    prices = estimate(relative, pieces, RIDGE * (len(figures) / len(models)) ** 0.5)
    if what == MEAN_CYCLES:
        return rounded(pieces, prices) | {costs.UNSEEN: 0}

    margin = MARGINS[device][what]
    weights = relative.mean(axis=0)
    if (device, what) == (CORTEX_M0, "flash"):  # here every spare byte is taken from a student's tables
        weights = counts.mean(axis=0) + [STUDENT_WEIGHT * pieces_of_students()[piece] for piece in pieces]
    bounds = [(margin.floor * price, None) for price in prices]
    prices = linprog(weights, -csr_array(counts), -figures, bounds=bounds).x
    seen = np.array([n_models[piece] for piece in pieces])
    prices *= margin.factor * (1 + margin.doubt / np.sqrt(1 + seen))
    prices += margin.surcharge * FEW_MODELS / (FEW_MODELS + seen)
    prices[pieces.index("call")] += margin.per_call
    return rounded(pieces, prices) | {costs.UNSEEN: margin.surcharge}


def rounded(pieces: list[str], prices: np.ndarray) -> dict[str, float]:
    return dict(zip(pieces, (np.ceil(prices * 100) / 100).tolist(), strict=True))


@cache
def pieces_of_students() -> Counter:
    """The mean count of each piece in a typical student."""
    students = map(typical_student, range(FIRST_SEED, FIRST_SEED + N_STUDENTS))
    totals = sum((costs.Costs.of(student).program.all_pieces for student in students), Counter())
    return Counter({piece: total / N_STUDENTS for piece, total in totals.items()})


def estimate(relative: np.ndarray, pieces: list[str], ridge: float) -> np.ndarray:
    """The prices of least squared relative error."""
    sizes = np.sqrt((relative**2).sum(axis=0) / (relative > 0).sum(axis=0))
    penalties = ridge * sizes * [1 if " in " in piece or " with a " in piece else 0.1 for piece in pieces]
    root = np.linalg.cholesky(relative.T @ relative + np.diag(penalties**2))
    return nnls(root.T, np.linalg.solve(root, relative.sum(axis=0)), maxiter=100 * len(pieces))[0]


def held_out_ratios(device: str, what: str, models: dict[int, list[Sample]]) -> np.ndarray:
    """For each model, its least ratio of bound to figure, under prices that were fitted without it."""
    ratios = []
    for fold in range(N_FOLDS):
        prices = fit(device, what, [own for seed, own in models.items() if seed % N_FOLDS != fold])
        for own in (own for seed, own in models.items() if seed % N_FOLDS == fold):
            ratios.append(min(costs.price_of(row, prices) / max(figure, 1) for row, figure in own))
    return np.array(ratios)


def fit_device(device: str, observed: dict[int, list]) -> dict[str, dict[str, float]]:
    prices = {}
    for what in (*MARGINS[device], MEAN_CYCLES):
        models = {seed: [one[1:] for one in own if one[0] == what] for seed, own in observed.items() if own}
        ratios = held_out_ratios(device, what, models)
        print(
            f"{device}, {what}: {(ratios < 1).sum()} of {len(ratios)} held-out models take more; "
            f"the stated figure is at least {ratios.min():.2f} times theirs, and {np.median(ratios):.2f} at the median"
        )
        prices[what] = fit(device, what, list(models.values()))
    return prices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=3000)
    count = parser.parse_args().models
    seeds = [first + place for first, kind in KIND_OF_SEEDS.items() for place in range(int(SHARES[kind] * count))]

    prices = {}
    for device in DEVICES:
        with ProcessPoolExecutor() as pool:
            observed = dict(zip(seeds, pool.map(partial(observe, device), seeds, chunksize=8), strict=True))
        prices[device] = fit_device(device, observed)
    Path(costs.__file__).with_name("costs.json").write_text(json.dumps(prices, indent=1) + "\n")


if __name__ == "__main__":
    main()
