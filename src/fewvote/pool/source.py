"""A profile that is predicted block by block, and so never exists whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe

from fewvote.pool.member import Member
from fewvote.profile import Block
from fewvote.profile.sources import Source

BLOCK_BYTES = 2**26
MOST_BLOCK_ROWS = 2**14


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Any) -> Any:
    if is_into_dataframe(X):
        return nw.from_native(X, eager_only=True)[rows].to_native()
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


@dataclass
class ModelSource(Source):
    members: list[Member]
    X: Any
    n_classes: int
    trusted: bool
    hard: bool = False
    in_memory = False

    def __post_init__(self) -> None:
        self.shape = (len(self.members), count_rows(self.X), self.n_classes)

    def read(self, rows: slice, mask: np.ndarray | None) -> Block:
        return ModelBlock(self, rows, mask)

    def select(self, members: Sequence[int]) -> Source:
        return replace(self, members=[self.members[i] for i in members])

    def block_rows(self, votes_only: bool) -> int:
        # Large blocks keep each model in the cache while it predicts, and make few calls.
        row_bytes = len(self.members) * self.n_classes * (1 if votes_only else 8)
        return max(64, min(BLOCK_BYTES // row_bytes, MOST_BLOCK_ROWS))


class ModelBlock(Block):
    def __init__(self, source: ModelSource, rows: slice, mask: np.ndarray | None) -> None:
        super().__init__((len(source.members), rows.stop - rows.start, source.n_classes), mask)
        self.source, self.hard, self.first_row = source, source.hard, rows.start
        self.X = source.X if self.n_rows == source.shape[1] else take_rows(source.X, rows)

    def _read_proba(self) -> np.ndarray:
        if self.hard:
            return super()._read_proba()
        proba = np.zeros((self.n_members, self.n_rows, self.n_classes))
        every_class = np.arange(self.n_classes)
        for own, member in zip(proba, self.source.members, strict=True):
            columns = slice(None) if np.array_equal(member.codes, every_class) else member.codes
            own[:, columns] = member.own_proba(self.X, self.first_row, self.source.trusted)
        if self.mask is not None:
            proba[~self.mask] = 0
        return proba

    def _read_votes(self) -> np.ndarray:
        if "proba" in vars(self):
            return super()._read_votes()
        members, trusted = self.source.members, self.source.trusted
        return np.stack([member.votes(self.X, self.first_row, trusted, self.hard) for member in members])
