"""Dask collections and clusters. Nothing here imports Dask until it meets one."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.runtime.extras import require
from fewvote.runtime.threads import thread_count

CONNECT_SECONDS = 10


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


@dataclass
class Chunks:
    """Runs of rows that live on the workers, as delayed values."""

    parts: list[Any]
    lengths: list[int]

    @classmethod
    def of(cls, rows: Any, axis: int = 0) -> "Chunks":
        """From a Dask array whose rows run along `axis`, or a Dask data frame."""
        if hasattr(rows, "partitions") and not hasattr(rows, "chunks"):
            from dask import delayed

            # Dask may fuse partitions differently for another query, so these very parts are measured.
            parts = rows.to_delayed()
            lengths = compute([delayed(len)(part) for part in parts])
        else:
            rows = rows.compute_chunk_sizes() if np.isnan(rows.shape).any() else rows
            if np.prod(rows.numblocks) > rows.numblocks[axis]:
                rows = rows.rechunk({other: "auto" if other == axis else -1 for other in range(rows.ndim)})
            parts = rows.to_delayed().ravel().tolist()
            lengths = rows.chunks[axis]
        filled = np.flatnonzero(lengths).tolist() or [0]
        return cls([parts[i] for i in filled], [int(lengths[i]) for i in filled])

    @property
    def shape(self) -> tuple[int]:
        return (sum(self.lengths),)

    def map(self, function: Callable[[Any], Any]) -> "Chunks":
        from dask import delayed

        shipped = delayed(function, traverse=False)
        return Chunks([delayed(call)(shipped, part) for part in self.parts], self.lengths)

    def as_array(self, tail: tuple[int, ...], dtype: Any) -> Any:
        import dask.array as da

        pairs = zip(self.parts, self.lengths, strict=True)
        return da.concatenate([da.from_delayed(part, (length, *tail), dtype) for part, length in pairs])


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


@contextmanager
def allowing_large_graphs() -> Iterator[None]:
    """Labels and models travel in the graph, so that the scheduler can send them again if a worker dies."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def compute(tasks: list[Any]) -> list[Any]:
    import dask

    with allowing_large_graphs():
        return list(dask.compute(*tasks))


def joblib_workers() -> int:
    """The n_jobs for joblib: all the workers of a backend that the user has set up, or else our threads."""
    from joblib import effective_n_jobs

    return max(effective_n_jobs(None), thread_count())


def on_workers() -> AbstractContextManager[Any]:
    """Let an ensemble fit its members on the user's joblib backend, or else on our threads."""
    from joblib import effective_n_jobs, parallel_config

    return nullcontext() if effective_n_jobs(None) > 1 else parallel_config("threading", n_jobs=thread_count())


@contextmanager
def on_scheduler(address: str | None) -> Iterator[None]:
    """Send the enclosed work's model fitting to a dask.distributed cluster, if there is an address."""
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        client = require("distributed", extra="dask").Client(address, timeout=CONNECT_SECONDS)
    except OSError as error:
        raise InputError(f"No Dask scheduler answers at {address}. Start one with `dask scheduler`.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The scheduler has no workers. Start one with `dask worker {address}`.") from error
        with parallel_config("dask", n_jobs=-1):
            yield


def started(job: Callable[[], Any], on_cluster: bool) -> Callable[[], Any]:
    """A function that gives the job's result. Within `on_scheduler`, a worker starts on it at once."""
    if not on_cluster:
        return job
    from distributed import get_client

    return get_client().submit(job, pure=False).result
