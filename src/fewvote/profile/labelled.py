"""A profile with the truth beside it: what pruners, trained rules and measures work on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fewvote.data.labels import encode
from fewvote.errors import InputError
from fewvote.profile.block import Block
from fewvote.profile.driver import Driver
from fewvote.profile.profile import AXES, DecisionProfile, as_profile
from fewvote.profile.sources import VoteSource
from fewvote.runtime.checks import check_weights
from fewvote.runtime.distributed import is_dask
from fewvote.runtime.sampling import rows_that_fit

MAX_CELLS_IN_MEMORY = 2**26
MAX_CACHED_CELLS = 2**25
MAX_PAIRED_MEMBERS = 5000
MAX_PAIR_BLOCK_CELLS = 2**24


@dataclass
class Labelled:
    profile: DecisionProfile
    y: np.ndarray  # class codes, or numbers
    sample_weight: np.ndarray | None = None

    @classmethod
    def of(cls, profile: Any, y: Any, sample_weight: Any = None, mask: Any = None) -> "Labelled":
        """For work on classes."""
        profile = as_profile(profile, mask)
        if profile.holds_numbers:
            raise InputError(
                "This is for classifiers, but the profile holds numbers. Only blend and some rules take those."
            )
        return cls.of_any_task(profile, y, sample_weight)

    @classmethod
    def of_any_task(cls, profile: DecisionProfile, y: Any, sample_weight: Any = None) -> "Labelled":
        y = profile.task.targets(y)
        if len(y) != profile.n_samples:
            advice = " Its axes look out of order: members come first." if len(y) in profile.shape else ""
            raise InputError(
                f"The lengths differ: y has {len(y)} rows, but the profile has {profile.n_samples}, "
                f"with {AXES} = {profile.shape}.{advice}"
            )
        if len(y) == 0:
            raise InputError("There are no rows to learn from: y is empty.")
        if sample_weight is not None:
            sample_weight = check_weights(sample_weight, len(y), "sample_weight", "rows")
        if profile.holds_numbers:
            return cls(profile, y, sample_weight)
        try:
            return cls(profile, encode(y, profile.classes), sample_weight)
        except ValueError as error:
            advice = "" if profile.has_classes else " Label the columns with DecisionProfile(proba, classes=...)."
            raise InputError(f"{error}{advice}") from None

    @property
    def truth(self) -> np.ndarray:
        """As the user gave it."""
        return self.y if self.profile.holds_numbers else self.profile.classes[self.y]

    @property
    def weights(self) -> np.ndarray:
        return np.broadcast_to(1.0, len(self.y)) if self.sample_weight is None else self.sample_weight

    @property
    def total_weight(self) -> float:
        return float(len(self.y) if self.sample_weight is None else self.sample_weight.sum())

    def class_weights(self) -> np.ndarray:
        return np.bincount(self.y, self.sample_weight, self.profile.n_classes).astype(np.float64)

    def own_weights(self) -> np.ndarray:
        """For each member, the total weight of the rows that it speaks on."""
        if self.profile.mask is None:
            return np.full(self.profile.n_members, self.total_weight)
        if is_dask(self.profile.mask):
            return self.sum(lambda block, y, weights: block.sum_own(weights))
        return np.array([self.weights.sum(where=own) for own in self.profile.mask])

    def sum(self, function: Callable[..., Any], *per_row: Any, lean: bool = False) -> Any:
        """Add up `function(block, y, weights, *per_row)` over the row blocks."""
        return self.profile.blocks.sum(function, self.y, self.weights, *per_row, lean=lean)

    def sum_pairs(self, function: Callable[..., Any], of_votes: bool = False) -> Any:
        """`sum` for results with a number a pair of members, which only large blocks make worth adding up.

        If the function reads only votes, models can predict still larger blocks, which it gets in parts.
        """
        n_members = self.profile.n_members
        if n_members > MAX_PAIRED_MEMBERS:
            raise InputError(
                f"Methods that compare pairs take at most {MAX_PAIRED_MEMBERS:,} members, not {n_members:,}."
            )
        blocks = self.profile.blocks
        n_classes = self.profile.n_classes
        wanted_rows = min(4 * n_members, MAX_PAIR_BLOCK_CELLS // (n_members * n_classes))
        part_rows = max(blocks.source.block_rows(lean=False), wanted_rows)
        blocks.block_rows = blocks.block_rows or max(part_rows, blocks.source.block_rows(lean=of_votes))
        if of_votes:
            function = partial(_sum_over_votes, function, part_rows)
        return blocks.sum(function, self.y, self.weights)

    def fits_in_memory(self, cells_per_row: int) -> bool:
        """Whether a copy with this many numbers a row is worth keeping. Nothing is copied from Dask's workers."""
        return not self.profile.source.is_remote and cells_per_row * len(self.y) <= MAX_CACHED_CELLS

    def cached(self) -> "Labelled":
        """For work that makes many passes: values are checked once, and models predict once if that fits in memory."""
        source = self.profile.source
        (n_members, n_rows, n_classes) = self.profile.shape
        if source.is_plain or not self.fits_in_memory(n_members * (1 if source.hard else n_classes)):
            self.profile.check()
            return self
        return self.take(np.arange(n_rows))

    def as_votes(self) -> "Labelled":
        """For many passes that need labels alone: those are worked out once, if they fit in memory."""
        if not self.fits_in_memory(cells_per_row=self.profile.n_members // 2):
            return self
        return Labelled(self.profile.as_votes(), self.y, self.sample_weight)

    def select(self, members: Any) -> "Labelled":
        return Labelled(self.profile.select(members), self.y, self.sample_weight)

    def truth_on(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """`y` and `sample_weight` on these rows."""
        return self.y[rows], None if self.sample_weight is None else self.sample_weight[rows]

    def take(self, rows: np.ndarray) -> "Labelled":
        return Labelled(self.profile.take(rows), *self.truth_on(rows))

    def sample(self) -> "Labelled":
        """All rows, or a seeded sample of them if they are too many for a method that needs them in memory."""
        kept = self.sampled_rows(len(self.y))
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def sampled_rows(self, n_rows: int, min_members: int = 1) -> np.ndarray:
        """Which of that many rows `sample` would keep, for work that is never lighter than for `min_members`."""
        cells_per_row = max(self.profile.n_members, min_members) * self.profile.n_classes
        kept = np.zeros(n_rows, bool)
        kept[rows_that_fit(n_rows, MAX_CELLS_IN_MEMORY // cells_per_row)] = True
        return kept


def _sum_over_votes(function: Callable[..., Any], part_rows: int, block: Block, *per_row: np.ndarray) -> Any:
    return Driver(VoteSource(block.votes, block.n_classes), block.mask, part_rows).sum(function, *per_row)
