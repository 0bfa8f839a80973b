"""Rows that are too many to prepare at once: a memory map, or a Dask array or data frame."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from fewvote.data.containers import count_rows, join_rows, take_rows
from fewvote.data.labels import as_target
from fewvote.errors import InputError
from fewvote.profile.sources import is_mapped
from fewvote.runtime.distributed import Chunks, compute, is_dask
from fewvote.runtime.sampling import rows_that_fit

MAX_EAGER_CELLS = 2**24  # a smaller memory map is simply read
MAX_SAMPLED_CELLS = 2**26


@dataclass
class MappedRows:
    """Rows on disk, prepared a block at a time."""

    X: np.ndarray
    prepare: Callable[[Any], Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.X.shape

    def __getitem__(self, rows: Any) -> Any:
        return self.prepare(self.X[rows])


def is_lazy(X: Any) -> bool:
    return is_dask(X) or (is_mapped(X) and X.size > MAX_EAGER_CELLS)


def prepared_lazily(X: Any, prepare: Callable[[Any], Any]) -> Chunks | MappedRows:
    return Chunks.of(X).map(prepare) if is_dask(X) else MappedRows(X, prepare)


def gather(rows: Any, wanted: np.ndarray) -> Any:
    """The rows at these sorted positions, in memory."""
    if is_dask(rows):
        rows = Chunks.of(rows)
    if not isinstance(rows, Chunks):
        return take_rows(rows, wanted)
    import dask

    ends = np.cumsum(rows.lengths)
    shares = np.split(wanted, np.searchsorted(wanted, ends[:-1]))
    places = zip(rows.parts, shares, ends - rows.lengths, strict=True)
    return join_rows(compute([dask.delayed(take_rows)(part, own - start) for part, own, start in places if len(own)]))


def layout_of(X: Any) -> Any:
    """Something in memory with X's columns. Nothing is computed."""
    if not is_dask(X):
        return X
    return np.empty((0, *X.shape[1:]), X.dtype) if hasattr(X, "chunks") else X._meta


def sampled(X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, Any, Any]:
    """For work that needs rows in memory: all of them, or a seeded sample if they are too many."""
    if not is_lazy(X):
        return X, y, sample_weight
    rows = Chunks.of(X) if is_dask(X) else X
    y = as_target(y)
    if count_rows(rows) != len(y):
        raise InputError(f"The lengths differ: X has {count_rows(rows)} rows and y has {len(y)}.")
    wanted = rows_that_fit(len(y), MAX_SAMPLED_CELLS // prod(layout_of(X).shape[1:]))
    return (
        np.array(gather(rows, wanted)) if is_mapped(X) else gather(rows, wanted),
        y[wanted],
        None if sample_weight is None else np.asarray(sample_weight)[wanted],
    )
