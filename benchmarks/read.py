"""Reading and joining prediction files, beside DuckDB's bare read of the same files."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
from timing import print_table, time_ratio

import fewvote as fv
from fewvote.io.output import write_table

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


def ratio(ids: np.ndarray, shuffle: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), ids, shuffle)

        def bare_read() -> None:
            with duckdb.connect() as connection:
                connection.execute("SET enable_progress_bar = false")
                connection.execute("FROM read_csv(?)", [f"{folder}/*.csv"]).fetchnumpy()

        return time_ratio(lambda: fv.read_predictions(folder), bare_read, repeats=3)


def rows() -> Iterator[list[str]]:
    numbers = np.arange(N_ROWS)
    for kind, ids in ("whole numbers", numbers), ("text", np.char.mod("item_%06d", numbers)):
        yield [kind, *(f"{ratio(ids, shuffle):.1f}x" for shuffle in (False, True))]


if __name__ == "__main__":
    title = f"{N_FILES} CSV files of {N_ROWS:,} rows: time as a multiple of DuckDB's bare read"
    print_table(title, ["Ids", "Same order", "Shuffled"], rows())
