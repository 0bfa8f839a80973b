"""Profiles and tables larger than memory, and clusters. Linux only; needs the dask extra and 5 GB of disk in FOLDER."""

import argparse
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import best_time, print_table

import fewvote as fv

MEMBERS = 100
CLASSES = 10
KEPT = 4
RANK = ["individual_error", "individual_contribution", "individual_margin_diversity", "reference_vector"]
RANK += ["error_ambiguity", "individual_kappa_statistic"]
GREEDY = ["reduced_error", "log_loss", "brier", "complementariness", "margin_distance", "drep"]
FAMILIES = ["individual_error", "individual_neg_auc", "reduced_error", "combined"]


def labels(n_rows):
    return np.random.default_rng(0).integers(CLASSES, size=n_rows)


def members(n_rows):
    """Each is a window on the same noise, with its own lean toward the truth."""
    random = np.random.default_rng(1)
    truth = np.eye(CLASSES, dtype=np.float32)[labels(n_rows)]
    noise = random.dirichlet(np.ones(CLASSES), n_rows + MEMBERS).astype(np.float32)
    for i, skill in enumerate(random.uniform(0.02, 0.15, MEMBERS).tolist()):
        yield (1 - skill) * noise[i : i + n_rows] + skill * truth


def write_profile(folder, n_rows):
    path = folder / f"{n_rows}.npy"
    profile = np.lib.format.open_memmap(path, "w+", np.float32, (MEMBERS, n_rows, CLASSES))
    for i, member in enumerate(members(n_rows)):
        profile[i] = member
    return path


def prune(method, profile, y, kept=KEPT, **options):
    return fv.create_pruner(method, n_estimators=kept, **options).prune_(profile, y)[0].tolist()


def prune_file(method, path, kept=KEPT):
    profile = np.load(path, mmap_mode="r")
    return prune(method, profile, labels(profile.shape[1]), kept)


def in_fresh_process(function, *arguments):
    """The result, and the most MB that the whole process held beyond the page cache."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        status = Path(f"/proc/{pool.submit(os.getpid).result()}/status")
        result = pool.submit(function, *arguments)
        peak = 0
        while not wait([result], timeout=0.005).done:
            peak = max(peak, int(re.search(r"RssAnon:\s*(\d+)", status.read_text())[1]))
        return result.result(), round(peak * 1024 / 1e6)


def on_disk(folder, methods, n_rows, kept=KEPT):
    path = write_profile(folder, n_rows)
    in_memory = np.load(path)

    def row(method):
        chosen, peak = in_fresh_process(prune_file, method, path, kept)
        same = chosen == prune(method, in_memory, labels(n_rows), kept)
        return method, peak, same

    title = f"Keeping {kept} from {in_memory.nbytes / 1e9:.1f} GB on disk"
    print_table(title, ["Method", "Peak MB", "Same as in memory"], map(row, methods))


def flat(folder, n_rows):
    paths = [write_profile(folder, n_rows // 10), write_profile(folder, n_rows)]
    rows = ((method, *(in_fresh_process(prune_file, method, path)[1] for path in paths)) for method in FAMILIES)
    print_table("Peak MB", ["Method", f"{n_rows // 10:,} rows", f"{n_rows:,} rows"], rows)


def growth(folder, n_rows):
    profiles = [np.load(write_profile(folder, n), mmap_mode="r") for n in (n_rows // 10, n_rows)]

    def row(method):
        small, large = (seconds(method, profile) for profile in profiles)
        return method, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"

    header = ["Method", f"{n_rows // 10:,} rows, s", f"{n_rows:,} rows, s", "Ratio"]
    print_table("Ten times the rows", header, map(row, FAMILIES))


def seconds(method, profile):
    y = labels(profile.shape[1])
    return best_time(lambda: prune(method, profile, y), repeats=3)


def run_command(*words):
    from fewvote.cli import app

    with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as errors:
        failed = app(list(map(str, words)), standalone_mode=False)
    if failed:
        raise RuntimeError(errors.getvalue())


def predict(folder, n_rows):
    import duckdb

    cells = ", ".join(f"round(hash(range, {j}) % 10000 / 1e4, 4) AS x{j}" for j in range(10))
    train = folder / "train.csv"
    model = folder / "small.fewvote"
    sizes = (n_rows * 3 // 10, n_rows * 3)
    duckdb.sql(f"SELECT *, (x0 + x1 > 1)::INT AS y FROM (SELECT {cells} FROM range(1000))").to_csv(str(train))
    options = ["--target", "y", "--trees", 8, "--method", "first", "--max-members", 4, "--out", model]
    run_command("shrink", train, *options)

    def peak(suffix, size):
        path = folder / f"rows.{suffix}"
        getattr(duckdb.sql(f"SELECT {cells} FROM range({size})"), f"to_{suffix}")(str(path))
        return in_fresh_process(run_command, "predict", model, path, "--proba", "--out", folder / f"out.{suffix}")[1]

    rows = ((suffix, *(peak(suffix, size) for size in sizes)) for suffix in ("csv", "parquet"))
    print_table("fewvote predict, peak MB", ["In and out", *(f"{size:,} rows" for size in sizes)], rows)


def local_cluster(n_workers):
    from distributed import LocalCluster

    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=quiet
    )


def read_rows(path, start, stop):
    return np.array(np.load(path, mmap_mode="r")[:, start:stop])


def persisted(client, path, n_rows, n_chunks):
    """The file in equal chunks, dealt evenly to the workers."""
    import dask.array as da
    from distributed import wait

    step = n_rows // n_chunks
    addresses = list(client.nthreads())
    parts = [
        client.submit(read_rows, path, i * step, (i + 1) * step, workers=addresses[i % len(addresses)])
        for i in range(n_chunks)
    ]
    profile = da.concatenate([da.from_delayed(part, (MEMBERS, step, CLASSES), np.float32) for part in parts], axis=1)
    wait(profile := profile.persist())
    return profile


def workers(folder, n_rows):
    from distributed import Client

    path = write_profile(folder, n_rows)
    times = []
    methods = ["individual_contribution", "individual_neg_auc", "brier", "combined"]
    for n_workers in (1, 2):
        with local_cluster(n_workers) as cluster, Client(cluster) as client:
            profile = persisted(client, path, n_rows, n_chunks=8)
            times.append([seconds(method, profile) for method in methods])
    rows = (
        (method, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}")
        for method, one, two in zip(methods, *times, strict=True)
    )
    print_table("Two workers against one", ["Method", "One, s", "Two, s", "Speed-up"], rows)


def rates(folder, n_rows):
    """What the estimate in docs/scale.md rests on: 1,000 members, one thread, processor time."""
    random = np.random.default_rng(0)
    profile = np.stack(list(members(n_rows // 5)))
    y = labels(n_rows // 50)
    profile = profile.reshape(10 * MEMBERS, -1, CLASSES)[random.permutation(10 * MEMBERS)]

    def row(method):
        prune(method, profile[:, :500], y[:500], n_jobs=1)
        start = time.process_time()
        prune(method, profile, y, kept=16, n_jobs=1)
        return method, f"{profile.nbytes / 1e9 / (time.process_time() - start):.2f}"

    title = "Keeping 16 of {} x {} x {}".format(*profile.shape)
    print_table(title, ["Method", "GB of profile a second"], map(row, FAMILIES))


def overhead(folder, n_rows):
    """Processor time of the client and the scheduler, which share this process, on chunks too small to matter."""
    import dask.array as da
    from distributed import Client

    n_chunks = 300
    y = labels(3000)
    with local_cluster(1) as cluster, Client(cluster):
        profile = da.from_array(np.stack(list(members(len(y))))[:8], (-1, len(y) // n_chunks, -1)).persist()

        def row(method):
            prune(method, profile[:, :20], y[:20], kept=2)
            start = time.process_time()
            prune(method, profile, y)
            return method, f"{1000 * (time.process_time() - start) / n_chunks:.1f}"

        methods = ["individual_error", "reduced_error"]
        print_table(f"Scheduling, to keep {KEPT}", ["Method", "ms a chunk"], map(row, methods))


PARTS = {
    "rank": lambda folder, n_rows: on_disk(folder, [*RANK, "combined"], n_rows),
    "greedy": lambda folder, n_rows: on_disk(folder, GREEDY, n_rows, kept=3),
    "auc": lambda folder, n_rows: on_disk(folder, ["individual_neg_auc", "neg_auc"], n_rows, kept=1),
    **{part.__name__: part for part in (flat, predict, growth, workers, rates, overhead)},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the large files go; they are deleted afterwards")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rows", type=int, default=1_000_000, help="a multiple of 200; the default makes 4 GB")
    arguments = parser.parse_args()
    for name in arguments.parts:
        with TemporaryDirectory(dir=arguments.folder) as scratch:
            PARTS[name](Path(scratch), arguments.rows)
