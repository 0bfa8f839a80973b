"""A profile in chunks of rows on Dask's workers. Dask only schedules: each task runs the local driver."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from fewvote.errors import InputError
from fewvote.profile.block import Block, ProbaBlock
from fewvote.profile.driver import Driver, add
from fewvote.profile.sources import Source, holding, values_of
from fewvote.runtime.distributed import Chunks, allowing_large_graphs, call, compute, is_dask
from fewvote.runtime.threads import use_threads

FAN_IN = 8  # results added up in one task
MAX_GATHERED_CELLS = 2**24  # whole members that one task takes, unless a single one is larger
MAX_GATHER_TASKS = 64  # such tasks in one graph


class ChunkedSource(Source):
    """`template` is a source with no rows, which each worker lays over its chunk."""

    is_remote = True

    def __init__(self, template: Source, chunks: Chunks) -> None:
        self.template = template
        self.chunks = chunks
        self.hard = template.hard
        self.shape = (template.shape[0], sum(chunks.lengths), template.shape[2])

    @property
    def has_own_votes(self) -> bool:
        return self.template.has_own_votes

    def read(self, rows: slice, mask: np.ndarray | None) -> Block:
        raise InputError("This needs the profile in memory, but it is on Dask's workers. Take a sample of its rows.")

    def select(self, members: Sequence[int]) -> Source:
        return ChunkedSource(self.template.select(members), self.chunks)

    def reordered(self, codes: np.ndarray, n_classes: int) -> Source:
        return ChunkedSource(self.template.reordered(codes, n_classes), self.chunks)


@dataclass
class DaskDriver(Driver):
    source: ChunkedSource

    def sum(self, function: Callable[..., Any], *per_row: Any, lean: bool = False) -> Any:
        tasks = self._tasks("sum", function, per_row, lean=lean)
        while len(tasks) > 1:  # a fixed tree, so the result does not depend on who finishes first
            tasks = [dask.delayed(reduce)(add, tasks[i : i + FAN_IN]) for i in range(0, len(tasks), FAN_IN)]
        return compute(tasks)[0]

    def stack(self, function: Callable[..., Any], *per_row: Any, lean: bool = False, axis: int = 0) -> Any:
        return np.concatenate(compute(self._tasks("stack", function, per_row, lean=lean, axis=axis)), axis)

    def rows(self, function: Callable[..., Any], *per_row: Any) -> Any:
        n_members, _, n_classes = self.source.shape
        one_row = ProbaBlock(np.full((n_members, 1, n_classes), 1 / n_classes))
        example = function(one_row, *(np.zeros((1, *array.shape[1:]), array.dtype) for array in per_row))
        results = Chunks(self._tasks("stack", function, per_row), self.source.chunks.lengths)
        return results.as_array(example.shape[1:], example.dtype)

    def filled(self, shape: tuple[int, ...], value: float) -> Any:
        chunks = (tuple(self.source.chunks.lengths), *shape)
        return da.full((self.source.shape[1], *shape), value, dtype=np.float64, chunks=chunks)

    def hold(self, array: Any) -> Any:
        with allowing_large_graphs():
            return array.persist()

    def each(self, function: Callable[..., Any], *per_row: Any) -> list[Any]:
        return [result for results in compute(self._tasks("each", function, per_row)) for result in results]

    def each_member(self, function: Callable[..., Any], *per_row: Any) -> list[Any]:
        """A few members at a time, since each gathers all its rows on one worker."""
        n_members, n_rows, n_classes = self.source.shape
        size = max(1, min(MAX_GATHERED_CELLS // (n_rows * n_classes), n_members // FAN_IN))
        shared = [dask.delayed(value, traverse=False) for value in (function, *per_row)]

        def task(first: int) -> Any:
            group = self.select(range(first, min(first + size, n_members)))
            parts = group._tasks("stack", values_of, (), axis=1)
            return dask.delayed(_on_members)(parts, n_classes, group.mask, *shared)

        firsts = range(0, n_members, size)
        rounds = (firsts[i : i + MAX_GATHER_TASKS] for i in range(0, len(firsts), MAX_GATHER_TASKS))
        return [result for some in rounds for results in compute(list(map(task, some))) for result in results]

    def _tasks(self, method: str, function: Callable[..., Any], per_row: Sequence[Any], **options: Any) -> list[Any]:
        chunks = self.source.chunks
        template = self.source.template
        shared = dask.delayed(partial(_on_chunk, method, function, self.block_rows, options, template))
        cut = [_cut(self.mask, chunks.lengths, axis=1), *(_cut(array, chunks.lengths, axis=0) for array in per_row)]
        starts = accumulate(chunks.lengths[:-1], initial=0)
        return [dask.delayed(call)(shared, *arguments) for arguments in zip(chunks.parts, starts, *cut, strict=True)]


def _cut(array: Any, lengths: list[int], axis: int) -> list[Any]:
    if array is None:
        return [None] * len(lengths)
    if not is_dask(array) and array.strides == (0,):  # one value repeated is not worth sending
        return [array[0]] * len(lengths)
    if not is_dask(array):
        edges = pairwise(accumulate(lengths, initial=0))
        return [array[(slice(None),) * axis + (slice(*edge),)] for edge in edges]
    shape = [tuple(lengths) if other == axis else -1 for other in range(array.ndim)]
    return da.rechunk(array, shape).to_delayed().ravel().tolist()


def _on_chunk(
    method: str,
    function: Any,
    block_rows: int | None,
    options: Any,
    template: Source,
    chunk: Any,
    start: int,
    mask: Any,
    *per_row: Any,
) -> Any:
    source = template.over(chunk, start)
    arrays = [array if np.ndim(array) else np.broadcast_to(array, source.shape[1]) for array in per_row]
    with use_threads(1):  # Dask has the threads
        return getattr(Driver(source, mask, block_rows), method)(function, *arrays, **options)


def _on_members(parts: list[np.ndarray], n_classes: int, mask: Any, function: Any, *per_row: Any) -> list[Any]:
    with use_threads(1):
        return Driver(holding(np.concatenate(parts, axis=1), n_classes), mask).each_member(function, *per_row)
