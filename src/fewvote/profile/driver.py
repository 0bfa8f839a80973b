"""Feeds a source's row blocks to a function, on threads.

Blocks have a fixed size and are combined in order, so results do not depend on the number of threads.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fewvote.profile.sources import ProbaSource, Source, holding, values_of
from fewvote.runtime.progress import track
from fewvote.runtime.threads import thread_map


@dataclass
class Driver:
    """A function is called as `function(block, *per_row)`, with each per-row array cut to the block's rows.

    `lean` promises that it never asks for `block.proba`, which lets models predict larger blocks.
    """

    source: Source
    mask: np.ndarray | None
    block_rows: int | None = None  # if not the source's own choice

    def sum(self, function: Callable[..., Any], *per_row: Any, lean: bool = False) -> Any:
        """Add up the function's results: an array, or a tuple of arrays."""
        results = (result for _, result in self._results(function, per_row, lean))
        total = next(results)
        for result in results:
            total = add(total, result)
        return total

    def stack(self, function: Callable[..., Any], *per_row: Any, lean: bool = False, axis: int = 0) -> Any:
        """Join the function's results, whose rows run along `axis`."""
        n_rows = self.source.shape[1]
        stacked = None
        for rows, result in self._results(function, per_row, lean):
            if result.shape[axis] == n_rows:
                return result
            if stacked is None:
                stacked = np.empty((*result.shape[:axis], n_rows, *result.shape[axis + 1 :]), result.dtype)
            stacked.swapaxes(0, axis)[rows] = result.swapaxes(0, axis)
        return stacked

    def rows(self, function: Callable[..., Any], *per_row: Any) -> Any:
        """`stack`, with the result left where the profile is: on Dask, a lazy array."""
        return self.stack(function, *per_row)

    def filled(self, shape: tuple[int, ...], value: float) -> Any:
        """An array with this shape for each row, where `rows` would leave one."""
        return np.full((self.source.shape[1], *shape), value, np.float64)

    def hold(self, array: Any) -> Any:
        """Keep an array made by `rows` from being worked out again at each use."""
        return array

    def each(self, function: Callable[..., Any], *per_row: Any) -> list[Any]:
        return [result for _, result in self._results(function, per_row, False)]

    def each_member(self, function: Callable[..., Any], *per_row: Any) -> list[Any]:
        """Call the function on blocks of one member and all rows, for scores that are not sums over rows."""
        n_members, n_rows, n_classes = self.source.shape

        def run(i: int) -> Any:
            member = self.select(range(i, i + 1))
            source = member.source
            if not isinstance(source, ProbaSource):  # a model's input may be far larger than its output
                source = holding(member.stack(values_of, axis=1), n_classes)
            return function(source.read(slice(0, n_rows), member.mask), *per_row)

        return list(track(thread_map(run, range(n_members)), n_members, "Scoring members"))

    def select(self, members: range) -> Self:
        mask = None if self.mask is None else self.mask[members.start : members.stop]
        return replace(self, source=self.source.select(members), mask=mask)

    def _results(self, function: Callable[..., Any], per_row: Sequence[Any], lean: bool) -> Iterator[tuple[slice, Any]]:
        n_rows = self.source.shape[1]
        step = self.block_rows or self.source.block_rows(lean)

        def run(start: int) -> tuple[slice, Any]:
            rows = slice(start, min(start + step, n_rows))
            block = self.source.read(rows, None if self.mask is None else self.mask[:, rows])
            return rows, function(block, *(array[rows] for array in per_row))

        starts = range(0, max(n_rows, 1), step)
        return iter(track(thread_map(run, starts), len(starts), "Reading the members' outputs"))


def add(left: Any, right: Any) -> Any:
    return tuple(map(add, left, right)) if isinstance(left, tuple) else left + right
