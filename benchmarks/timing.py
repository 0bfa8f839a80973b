"""What the benchmarks share: a stopwatch, a measure of peak memory and a table printer."""

import timeit
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def best_time(run: Callable[[], object], repeats: int = 5, warm_up: bool = True) -> float:
    """The least of several timings, in seconds. The warm-up call pays for compiling."""
    if warm_up:
        run()
    return min(timeit.repeat(run, number=1, repeat=repeats))


def time_ratio(run: Callable[[], object], unit: Callable[[], object], repeats: int = 7) -> float:
    """The two take turns, so that a busy spell of the machine falls on both. Each counts its best time."""
    turns = [[timeit.timeit(call, number=1) for call in (run, unit)] for _ in range(repeats)]
    ours, theirs = map(min, zip(*turns, strict=True))
    return ours / theirs


def peak_memory(run: Callable[[], object]) -> int:
    """The most bytes that Python, NumPy and Numba held at once for the call, beyond what was there before."""
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def print_frame(title: str, frame: Any, digits: int = 2) -> None:
    """A pandas frame, with its index."""
    frame = frame.round(digits).reset_index()
    print_table(title, list(map(str, frame.columns)), frame.itertuples(index=False))
