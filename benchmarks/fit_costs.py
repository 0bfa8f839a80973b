"""Refit every constant of the C export's bounds on flash, stack and cycles, and write them to costs.json.

    PYTHONPATH=. python benchmarks/fit_costs.py [--models N]

Run it after any change to the C templates. It needs avr-gcc, simavr, arm-none-eabi-gcc and qemu-arm, and takes about
half an hour. Each bound is a sum of prices over pieces of code. A linear program finds the lowest prices under
which no measurement passes its bound, and a margin is added. It then reports on models that it has not seen.
"""

import argparse
import json
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import linprog, nnls

from fewvote.backends.c import costs
from fewvote.model.firmware import AVR, DEVICES
from tests.helpers.device_models import device_model, ordinary_rows, slow_rows
from tests.helpers.simulators import measure_model

MARGINS = {"flash": (1.015, 16), "stack": (1.0, 12), "cycles": (1.03, 8)}  # a factor, and what is added to each call
N_ORDINARY = 1
TESTED_SHARE = 0.25


def observe(device: str, seed: int) -> list[tuple[str, dict[str, float], float]]:
    """What was measured, the pieces that took part, and the figure."""
    if (model := device_model(seed, device)) is None:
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
        *(("mean cycles", row, cycles) for row, cycles in zip(rows[-N_ORDINARY:], means, strict=True)),
    ]


def fit(what: str, samples: list[tuple[dict[str, float], float]]) -> dict[str, float]:
    pieces = sorted({piece for counts, _ in samples for piece in counts if counts[piece]})
    counts = np.array([[own.get(piece, 0) for piece in pieces] for own, _ in samples])
    figures = np.array([figure for _, figure in samples], float)
    relative = counts / figures.clip(min=32)[:, None]
    prices = nnls(relative, np.ones(len(samples)), maxiter=100 * len(pieces))[0]
    if what in MARGINS:  # no price falls far below its estimate, or a rare piece might seem free
        factor, extra = MARGINS[what]
        prices = (
            factor * linprog(relative.mean(axis=0), -counts, -figures, bounds=[(0.8 * one, None) for one in prices]).x
        )
        prices[pieces.index("call")] += extra
    return {piece: float(np.ceil(price * 100) / 100) for piece, price in zip(pieces, prices, strict=True) if price}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=3000)
    seeds = range(100_000, 100_000 + parser.parse_args().models)  # the tests take lower ones

    prices: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for device in DEVICES:
        with ProcessPoolExecutor() as pool:
            observed = list(filter(None, pool.map(partial(observe, device), seeds, chunksize=8)))
        n_tested = int(TESTED_SHARE * len(observed))
        for what in (*MARGINS, "mean cycles"):
            tested, learned = (
                [sample[1:] for samples in models for sample in samples if sample[0] == what]
                for models in (observed[:n_tested], observed[n_tested:])
            )
            trial = fit(what, learned)
            ratios = [sum(trial.get(one, 0) * n for one, n in own.items()) / max(figure, 1) for own, figure in tested]
            least, median, high = np.quantile(ratios, [0, 0.5, 0.9])
            n_over = sum(ratio < 1 for ratio in ratios)
            print(
                f"{device}, {what}: {least:.3f} to {high:.2f} times the figure, median {median:.2f}; {n_over} below 1"
            )
            prices[device][what] = fit(what, tested + learned)
    Path(costs.__file__).with_name("costs.json").write_text(json.dumps(prices, indent=1) + "\n")


if __name__ == "__main__":
    main()
