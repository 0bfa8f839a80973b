"""A profile that is predicted block by block, and so never exists whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewvote.data.containers import count_rows, take_rows
from fewvote.ensemble.pool.lazy import MappedRows
from fewvote.ensemble.pool.member import Member
from fewvote.profile import Block
from fewvote.profile.block import lazy
from fewvote.profile.sources import Source
from fewvote.profile.top import top_class
from fewvote.runtime.jit import kernel, summing_kernel

BLOCK_BYTES = 2**26
MAX_BLOCK_ROWS = 2**14


@dataclass
class ModelSource(Source):
    members: list[Member]
    X: Any
    n_classes: int
    has_plain_trees: bool
    hard: bool = False

    def __post_init__(self) -> None:
        self.shape = (len(self.members), count_rows(self.X), self.n_classes)

    @property
    def has_own_votes(self) -> bool:
        return not (self.hard or self.has_plain_trees) and any(member.has_own_threshold for member in self.members)

    def read(self, rows: slice, mask: np.ndarray | None) -> Block:
        return ModelBlock(self, rows, mask)

    def select(self, members: Sequence[int]) -> Source:
        return replace(self, members=[self.members[i] for i in members])

    def over(self, chunk: Any, first_row: int) -> Source:
        return replace(self, X=chunk)

    def block_rows(self, lean: bool) -> int:
        # Large blocks keep each model in the cache while it predicts, and make few calls.
        numbers = 1 if lean and (self.has_plain_trees or self.hard) else self.n_classes
        return max(64, min(BLOCK_BYTES // (8 * len(self.members) * numbers), MAX_BLOCK_ROWS))


class ModelBlock(Block):
    """A member's output is a table and each row's place in it: for a tree, its own leaf values, uncopied."""

    def __init__(self, source: ModelSource, rows: slice, mask: np.ndarray | None) -> None:
        super().__init__((len(source.members), rows.stop - rows.start, source.n_classes), mask)
        self.source = source
        self.hard = source.hard
        self.first_row = rows.start
        self.has_own_votes = source.has_own_votes
        whole = self.n_rows == source.shape[1] and not isinstance(source.X, MappedRows)
        self.X = source.X if whole else take_rows(source.X, rows)

    @lazy
    def _outputs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        source = self.source
        return [
            member.outputs(self.X, self.n_classes, self.first_row, source.has_plain_trees) for member in source.members
        ]

    def total(self, weights: np.ndarray | None = None) -> np.ndarray:
        if self.hard:
            return super().total(weights)
        total = np.zeros((self.n_rows, self.n_classes))
        for output, present, weight in zip(self._outputs, self.present, self._or_ones(weights), strict=True):
            _add_rows(*output, present, weight, total)
        return total

    def total_by_row(self, weights: np.ndarray) -> np.ndarray:
        if self.hard:
            return super().total_by_row(weights)
        total = np.zeros((self.n_rows, self.n_classes))
        for output, own in zip(self._outputs, weights * self.present, strict=True):
            _add_rows(*output, own, 1.0, total)
        return total

    def total_on(self, rows: np.ndarray) -> np.ndarray:
        return self.total()[rows]

    def sum_by_proba(self, table: np.ndarray) -> np.ndarray:
        if self.hard:
            return super().sum_by_proba(table)
        return np.array(
            [_sum_rows(*output, present, table) for output, present in zip(self._outputs, self.present, strict=True)]
        )

    def _read_proba(self) -> np.ndarray:
        if self.hard:
            return super()._read_proba()
        proba = np.zeros((self.n_members, self.n_rows, self.n_classes))
        for output, present, own in zip(self._outputs, self.present, proba, strict=True):
            _add_rows(*output, present, 1.0, own)
        return proba

    def _read_votes(self) -> np.ndarray:
        if self.hard and not self.source.has_plain_trees:
            return np.stack([member.votes(self.X) for member in self.source.members])
        votes = np.empty((self.n_members, self.n_rows), np.int16)
        for i, member in enumerate(self.source.members):
            has_own_vote = self.has_own_votes and member.has_own_threshold
            votes[i] = member.votes(self.X) if has_own_vote else _likeliest_classes(*self._outputs[i])
        return votes


def _likeliest_classes(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    if len(table) <= len(places):
        return top_class(table[None])[0].take(places)
    return top_class(table.take(places, axis=0)[None])[0]


@kernel
def _add_rows(table: np.ndarray, places: np.ndarray, shares: np.ndarray, weight: float, total: np.ndarray) -> None:
    """`shares` is the member's mask, or its weight on each row."""
    for row in range(len(places)):
        if shares[row]:
            for k in range(table.shape[1]):
                total[row, k] += weight * shares[row] * table[np.uint64(places[row]), k]


@summing_kernel
def _sum_rows(table: np.ndarray, places: np.ndarray, present: np.ndarray, factors: np.ndarray) -> float:
    total = 0.0
    for row in range(len(places)):
        if present[row]:
            for k in range(table.shape[1]):
                total += factors[row, k] * table[np.uint64(places[row]), k]
    return total
