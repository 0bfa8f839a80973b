"""A profile in chunks of rows on Dask's workers. Dask only schedules: each task runs the local driver."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from fewvote.profile.block import Block, ProbaBlock, VoteBlock
from fewvote.profile.driver import Driver, add
from fewvote.profile.sources import Source
from fewvote.runtime.cluster import Chunks, call, is_dask
from fewvote.runtime.threads import use_threads

FAN_IN = 8  # results added up in one task


class ChunkedSource(Source):
    """`template` is a source with no rows, which each worker lays over its chunk."""

    is_remote = True

    def __init__(self, template: Source, chunks: Chunks) -> None:
        self.template, self.chunks, self.hard = template, chunks, template.hard
        self.shape = (template.shape[0], sum(chunks.lengths), template.shape[2])

    def read(self, rows: slice, mask: np.ndarray | None) -> Block:
        raise ValueError("This needs the profile in memory, but it is on Dask's workers. Take a sample of its rows.")

    def select(self, members: Sequence[int]) -> Source:
        return ChunkedSource(self.template.select(members), self.chunks)


@dataclass
class DaskDriver(Driver):
    source: ChunkedSource

    def sum(self, function: Callable[..., Any], *per_row: Any, lean: bool = False) -> Any:
        tasks = self._tasks("sum", function, per_row, lean=lean)
        while len(tasks) > 1:  # a fixed tree, so the result does not depend on who finishes first
            tasks = [dask.delayed(reduce)(add, tasks[i : i + FAN_IN]) for i in range(0, len(tasks), FAN_IN)]
        return _compute(tasks)[0]

    def stack(self, function: Callable[..., Any], *per_row: Any, lean: bool = False, axis: int = 0) -> Any:
        return np.concatenate(_compute(self._tasks("stack", function, per_row, lean=lean, axis=axis)), axis)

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
        return array.persist()

    def each(self, function: Callable[..., Any], *per_row: Any) -> list[Any]:
        return [result for results in _compute(self._tasks("each", function, per_row)) for result in results]

    def each_member(self, function: Callable[..., Any], *per_row: Any) -> list[Any]:
        """A few members at a time, since each gathers all its rows on one worker."""
        whole = [dask.delayed(array, traverse=False) if not is_dask(array) else array for array in per_row]
        n_members, _, n_classes = self.source.shape
        results: list[Any] = []
        for first in range(0, n_members, 4 * FAN_IN):
            tasks = []
            for i in range(first, min(first + 4 * FAN_IN, n_members)):
                mask = None if self.mask is None else self.mask[i : i + 1]
                parts = DaskDriver(ChunkedSource(self.source.template.select([i]), self.source.chunks), mask)._tasks(
                    "stack", _values, (), axis=1
                )
                tasks.append(dask.delayed(_on_member)(function, parts, n_classes, mask, *whole))
            results += _compute(tasks)
        return results

    def _tasks(self, method: str, function: Callable[..., Any], per_row: Sequence[Any], **options: Any) -> list[Any]:
        chunks, template = self.source.chunks, self.source.template
        shared = dask.delayed(partial(_on_chunk, method, function, self.block_rows, options, template))
        cut = [_cut(self.mask, chunks.lengths, axis=1), *(_cut(array, chunks.lengths, axis=0) for array in per_row)]
        starts = accumulate(chunks.lengths[:-1], initial=0)
        return [dask.delayed(call)(shared, *arguments) for arguments in zip(chunks.parts, starts, *cut, strict=True)]


def _cut(array: Any, lengths: list[int], axis: int) -> list[Any]:
    if array is None:
        return [None] * len(lengths)
    if not is_dask(array) and array.strides == (0,):  # one value repeated is not worth sending
        return [dask.delayed(np.broadcast_to)(array[0], length) for length in lengths]
    if not is_dask(array):
        edges = pairwise(accumulate(lengths, initial=0))
        return [dask.delayed(array[(slice(None),) * axis + (slice(*edge),)], traverse=False) for edge in edges]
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
    with use_threads(1):  # Dask has the threads
        return getattr(Driver(template.over(chunk, start), mask, block_rows), method)(function, *per_row, **options)


def _values(block: Block) -> np.ndarray:
    return block.votes if block.hard else block.proba


def _on_member(function: Any, parts: list[np.ndarray], n_classes: int, mask: Any, *per_row: Any) -> Any:
    values = np.concatenate(parts, axis=1)
    return function(VoteBlock(values, n_classes, mask) if values.ndim == 2 else ProbaBlock(values, mask), *per_row)


def _compute(tasks: list[Any]) -> list[Any]:
    with warnings.catch_warnings():
        # Labels and models travel in the graph, so that the scheduler can send them again if a worker dies.
        warnings.filterwarnings("ignore", "Sending large graph")
        return list(dask.compute(*tasks))
