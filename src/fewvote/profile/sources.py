"""Where a profile's rows come from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from mmap import mmap
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.model.classes import MAX_PROBABILITY
from fewvote.profile.block import Block, OwnVoteBlock, ProbaBlock, VoteBlock

CACHE_CELLS = 2**20  # a block of this many numbers stays in the processor's cache between passes


class Source(ABC):
    shape: tuple[int, int, int]
    hard = False  # True when members give labels only
    is_remote = False  # True when the rows are on Dask's workers

    @property
    def is_plain(self) -> bool:
        """Whether reading a block costs nothing but looking at it."""
        return False

    @property
    def has_own_votes(self) -> bool:
        """Whether a member's vote may differ from its likeliest class."""
        return False

    @abstractmethod
    def read(self, rows: slice, mask: np.ndarray | None) -> Block: ...

    @abstractmethod
    def select(self, members: Sequence[int]) -> "Source": ...

    def over(self, chunk: Any, first_row: int) -> "Source":
        """The same members on another run of rows."""
        raise NotImplementedError

    def reordered(self, codes: np.ndarray, n_classes: int) -> "Source":
        return ReorderedSource(self, codes, n_classes)

    def block_rows(self, lean: bool) -> int:
        n_members, _, n_classes = self.shape
        return max(64, CACHE_CELLS // (max(n_members, 8) * n_classes) // 64 * 64)


@dataclass
class ProbaSource(Source):
    """A 3-D array or a list of 2-D ones, or some of their members. Each block is checked when it is first read."""

    proba: Any
    members: Sequence[int] | None = None
    checked: bool = False
    first_row: int = 0

    def __post_init__(self) -> None:
        n_rows, n_classes = self.proba[0].shape
        self.shape = (len(self.proba if self.members is None else self.members), n_rows, n_classes)
        self.is_mapped = is_mapped(self.proba[0])

    @property
    def is_plain(self) -> bool:
        return self.members is None

    def read(self, rows: slice, mask: np.ndarray | None) -> Block:
        members = range(len(self.proba)) if self.members is None else self.members
        if len(members) == 1:
            proba = self.proba[members[0]][None, rows]
        elif isinstance(self.proba, list):
            proba = np.stack([self.proba[i][rows] for i in members])
        else:
            proba = self.proba[:, rows] if self.members is None else self.proba[members, rows]
        check = partial(check_probabilities, members=members, first_row=self.first_row + rows.start)
        return ProbaBlock(as_floats(proba), mask, None if self.checked else check)

    def select(self, members: Sequence[int]) -> Source:
        return replace(self, members=[i if self.members is None else self.members[i] for i in members])

    def over(self, chunk: Any, first_row: int) -> Source:
        return replace(self, proba=np.asarray(chunk), first_row=first_row)

    def block_rows(self, lean: bool) -> int:
        # A disk is quick only in long reads, and each member's rows are a read of their own.
        return max(super().block_rows(lean), min(1024, 8 * super().block_rows(lean)) if self.is_mapped else 0)


class VoteSource(Source):
    hard = True

    def __init__(self, votes: np.ndarray, n_classes: int) -> None:
        self.votes = votes
        self.shape = (votes.shape[0], votes.shape[1], n_classes)

    @property
    def is_plain(self) -> bool:
        return True

    def read(self, rows: slice, mask: np.ndarray | None) -> Block:
        return VoteBlock(self.votes[:, rows], self.shape[2], mask)

    def select(self, members: Sequence[int]) -> Source:
        return VoteSource(self.votes[list(members)], self.shape[2])


class OwnVoteSource(Source):
    """Checked probabilities, and beside them the votes of members that decide by a threshold of their own."""

    def __init__(self, proba: np.ndarray, votes: np.ndarray) -> None:
        self.proba = as_floats(proba)
        self.votes = votes
        self.shape = (proba.shape[0], proba.shape[1], proba.shape[2])

    @property
    def is_plain(self) -> bool:
        return True

    @property
    def has_own_votes(self) -> bool:
        return True

    def read(self, rows: slice, mask: np.ndarray | None) -> Block:
        return OwnVoteBlock(self.proba[:, rows], self.votes[:, rows], mask)

    def select(self, members: Sequence[int]) -> Source:
        return OwnVoteSource(self.proba[list(members)], self.votes[list(members)])


class ReorderedSource(Source):
    """Another source, with its class k moved to place `codes[k]`."""

    def __init__(self, source: Source, codes: np.ndarray, n_classes: int) -> None:
        self.source = source
        self.codes = codes
        self.hard = source.hard
        self.shape = (source.shape[0], source.shape[1], n_classes)

    @property
    def has_own_votes(self) -> bool:
        return self.source.has_own_votes

    def read(self, rows: slice, mask: np.ndarray | None) -> Block:
        block = self.source.read(rows, mask)
        if self.hard:
            return VoteBlock(self.codes[block.votes], self.shape[2], mask)
        proba = block.proba.take(self.codes.argsort(), axis=2)
        return OwnVoteBlock(proba, self.codes[block.votes], mask) if block.has_own_votes else ProbaBlock(proba, mask)

    def select(self, members: Sequence[int]) -> Source:
        return ReorderedSource(self.source.select(members), self.codes, self.shape[2])

    def over(self, chunk: Any, first_row: int) -> Source:
        return ReorderedSource(self.source.over(chunk, first_row), self.codes, self.shape[2])


def values_of(block: Block) -> np.ndarray:
    """All that a block says, as one array with rows on the second axis. Own votes follow the last class."""
    if block.hard:
        return block.votes
    if block.has_own_votes:
        return np.concatenate([block.proba, block.votes[:, :, None]], axis=2)
    return block.proba


def holding(values: np.ndarray, n_classes: int) -> Source:
    """A source of what `values_of` gave."""
    if values.ndim == 2:
        return VoteSource(values, n_classes)
    if values.shape[2] > n_classes:
        return OwnVoteSource(values[:, :, :n_classes], values[:, :, n_classes].astype(np.int16))
    return ProbaSource(values, checked=True)


def is_mapped(array: Any) -> bool:
    """Whether the array is a file mapped into memory, or a view of one."""
    return isinstance(array, np.ndarray) and (isinstance(array.base, mmap) or is_mapped(array.base))


def as_floats(proba: np.ndarray) -> np.ndarray:
    """Native float32 or float64, each member's rows contiguous, copying only if need be."""
    proba = np.asarray(proba, np.float32 if proba.dtype.kind == "f" and proba.itemsize <= 4 else np.float64)
    return proba if proba[0].flags.c_contiguous else np.ascontiguousarray(proba)


def check_probabilities(proba: np.ndarray, members: Sequence[object], first_row: int) -> None:
    # Read as unsigned integers, negative numbers and NaN are larger than any probability.
    bits = f"u{proba.itemsize}"
    if proba.view(bits).max(initial=0) <= proba.dtype.type(MAX_PROBABILITY).view(bits):
        return
    for i, row, k in np.argwhere(~((proba >= 0) & (proba <= MAX_PROBABILITY)))[:1]:
        value = proba[i, row, k]
        place = f"Member {members[i]} on row {first_row + row}"
        if np.isnan(value):
            raise InputError(f"{place} has a NaN probability. If the member is absent there, say so with a mask.")
        raise InputError(
            f"{place} has {value:g}, but a probability cannot be negative or above 1. "
            "For margins or logits, use DecisionProfile.from_scores."
        )
