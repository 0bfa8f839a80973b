"""Reading and joining prediction files, beside DuckDB's bare read of the same files."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import numpy as np
from timing import print_table

import fewvote as fv
from fewvote.data.files.output import write_table

N_FILES = 100
N_ROWS = 100_000
N_CLASSES = 3


def write_files(folder: Path, ids: np.ndarray, shuffle: bool) -> None:
    random = np.random.default_rng(0)
    for member in range(N_FILES):
        proba = random.dirichlet(np.ones(N_CLASSES), N_ROWS).round(6)
        columns = {"id": random.permutation(ids) if shuffle else ids}
        columns |= {f"class_{k}": proba[:, k] for k in range(N_CLASSES)}
        write_table([columns], folder / f"model_{member}.csv")


def times(run: Callable[[], object]) -> list[float]:
    """Elapsed time and processor time."""
    clocks = time.perf_counter, time.process_time
    starts = [clock() for clock in clocks]
    run()
    return [clock() - start for clock, start in zip(clocks, starts, strict=True)]


def ratios(ids: np.ndarray, shuffle: bool) -> np.ndarray:
    """The two take turns, and each counts its best times."""
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), ids, shuffle)

        def bare_read() -> None:
            with duckdb.connect() as connection:
                connection.execute("SET enable_progress_bar = false")
                connection.execute("FROM read_csv(?)", [f"{folder}/*.csv"]).fetchnumpy()

        turns = [[times(lambda: fv.read_predictions(folder)), times(bare_read)] for _ in range(3)]
    ours, bare = np.min(turns, axis=0)
    return ours / bare


def rows() -> Iterator[list[str]]:
    numbers = np.arange(N_ROWS)
    for kind, ids in ("whole numbers", numbers), ("text", np.char.mod("item_%06d", numbers)):
        for order in "same", "shuffled":
            yield [kind, order, *(f"{ratio:.1f}" for ratio in ratios(ids, shuffle=order == "shuffled"))]


if __name__ == "__main__":
    title = f"{N_FILES} CSV files of {N_ROWS:,} rows: time as a multiple of DuckDB's bare read"
    print_table(title, ["Ids", "Order", "Elapsed time", "Processor time"], rows())
