"""One block of rows of a profile: what every kernel is given."""

from collections.abc import Callable
from functools import cached_property as _locking_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fewvote.profile import kernels
from fewvote.profile.top import top_class

if TYPE_CHECKING:
    lazy = _locking_property
else:

    class lazy(_locking_property):
        """Python 3.11's cached_property holds one lock for all instances, which would serialise the blocks."""

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))


class Block:
    """Probabilities and votes of all members on some rows, each computed when first asked for.

    Where a member is absent its probabilities are zero and its vote is -1.
    """

    hard = False  # True when members give labels only
    has_own_votes = False  # True when a member's vote may differ from its likeliest class

    def __init__(self, shape: tuple[int, ...], mask: np.ndarray | None) -> None:
        self.n_members, self.n_rows, self.n_classes = shape
        self.mask = mask

    def _read_proba(self) -> np.ndarray:
        return (self.votes[:, :, None] == np.arange(self.n_classes)).astype(np.float32)

    def _read_votes(self) -> np.ndarray:
        return top_class(self.proba)

    @lazy
    def proba(self) -> np.ndarray:
        return self._read_proba()

    @lazy
    def votes(self) -> np.ndarray:
        votes = self._read_votes()
        return votes if self.mask is None else votes | (self.mask.astype(np.int16) - 1)

    @lazy
    def present(self) -> np.ndarray:
        return np.ones((self.n_members, self.n_rows), bool) if self.mask is None else self.mask

    def voters(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The number, or the total weight, of members present on each row."""
        if self.mask is None:
            return np.full(self.n_rows, self._or_ones(weights).sum())
        if weights is None:
            return self.mask.view(np.uint8).sum(axis=0, dtype=np.uint32).astype(np.float64)
        return np.einsum("m,mn->n", weights, self.mask)

    def counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Votes for each class on each row."""
        if weights is None:
            weights = np.ones(self.n_members, np.int16 if self.n_members < 2**15 else np.int32)
        return kernels.count_votes(self.votes, weights, self.n_classes).T.astype(np.float64, order="C")

    def total(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The sum of the members' probabilities on each row."""
        return self.counts(weights) if self.hard else kernels.weighted_total(self.proba, self._or_ones(weights))

    def counts_by_row(self, weights: np.ndarray) -> np.ndarray:
        """`counts` with a weight for each member on each row, which is the general form of a mask."""
        return kernels.count_votes_by_row(self.votes, weights, self.n_classes)

    def total_by_row(self, weights: np.ndarray) -> np.ndarray:
        """`total` with a weight for each member on each row."""
        return self.counts_by_row(weights) if self.hard else np.einsum("mn,mnc->nc", weights, self.proba)

    def total_on(self, rows: np.ndarray) -> np.ndarray:
        """`total` on a few of the rows."""
        if self.hard or len(rows) > self.n_rows // 8:
            return self.total().take(rows, axis=0)
        return kernels.weighted_total(self.proba.take(rows, axis=1), np.ones(self.n_members))

    def mean(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The mean over the members present; zero on a row with none."""
        total = self.total(weights)
        voters = self._or_ones(weights).sum() if self.mask is None else self.voters(weights)[:, None]
        total /= np.where(voters > 0, voters, 1)
        return total

    def extreme(self, least: bool) -> np.ndarray:
        """The least or the greatest probability among the members present; zero on a row with none."""
        if not least:
            return self.proba.max(axis=0)
        if self.mask is None:
            return self.proba.min(axis=0)
        return np.where(self.mask[:, :, None], self.proba, 2).min(axis=0) * (self.voters() > 0)[:, None]

    def sum_own(self, values: np.ndarray) -> np.ndarray:
        """For each member, the sum of `values[row]` over its own rows."""
        if self.mask is None:
            return np.full(self.n_members, values.sum())
        return kernels.sum_products(self.mask[:, :, None], np.array(values[:, None], np.float64))

    def sum_by_vote(self, table: np.ndarray) -> np.ndarray:
        """For each member, the sum of `table[row, its vote]` over its own rows."""
        padded = np.zeros((self.n_classes + 1, self.n_rows))
        padded[1:] = table.T
        return kernels.sum_by_vote(self.votes, padded)

    def sum_by_proba(self, table: np.ndarray) -> np.ndarray:
        """For each member, the sum of `table * its probabilities`."""
        if self.hard:
            return self.sum_by_vote(table)
        return kernels.sum_products(self.proba, np.ascontiguousarray(table, np.float64))

    def one_hot(self, codes: np.ndarray) -> np.ndarray:
        return codes[:, None] == np.arange(self.n_classes, dtype=codes.dtype)

    def _or_ones(self, weights: np.ndarray | None) -> np.ndarray:
        return np.ones(self.n_members) if weights is None else weights


class ProbaBlock(Block):
    """`check` raises if the values are not probabilities. Quick reductions check them in passing instead."""

    def __init__(
        self, proba: np.ndarray, mask: np.ndarray | None = None, check: Callable[[np.ndarray], None] | None = None
    ) -> None:
        super().__init__(proba.shape, mask)
        self._values = proba
        self._check = check

    def _read_proba(self) -> np.ndarray:
        proba = self._values if self.mask is None else np.where(self.mask[:, :, None], self._values, 0)
        if self._check is not None:
            self._check(proba)
        return proba

    def total(self, weights: np.ndarray | None = None) -> np.ndarray:
        if self.mask is None:
            total, valid = kernels.checked_total(self._values, self._or_ones(weights))
            if valid:
                self._check = None
                return total
        return super().total(weights)

    def extreme(self, least: bool) -> np.ndarray:
        if self.mask is None:
            dtype = self._values.dtype
            best, top = kernels.extreme_bits(self._values.view(f"u{dtype.itemsize}"), least)
            if top <= dtype.type(kernels.MAX_PROBABILITY).view(best.dtype):
                self._check = None
                return best.view(dtype)
        return super().extreme(least)


class OwnVoteBlock(ProbaBlock):
    has_own_votes = True

    def __init__(self, proba: np.ndarray, votes: np.ndarray, mask: np.ndarray | None = None) -> None:
        super().__init__(proba, mask)
        self._votes = votes

    def _read_votes(self) -> np.ndarray:
        return np.ascontiguousarray(self._votes)


class VoteBlock(Block):
    hard = True

    def __init__(self, votes: np.ndarray, n_classes: int, mask: np.ndarray | None = None) -> None:
        super().__init__((*votes.shape, n_classes), mask)
        self._votes = votes

    def _read_votes(self) -> np.ndarray:
        return np.ascontiguousarray(self._votes)
