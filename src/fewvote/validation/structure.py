"""How the rows depend on each other, and the splits that respect it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.text import preview
from fewvote.validation.folds import Split, hold_out, splits_of, stratified_folds
from fewvote.validation.times import forward_splits, latest_rows

N_PERIODS = 10
MIN_PERIODS = 5
MIN_HELD_GROUPS = 2  # one would say nothing of how groups differ


@dataclass
class Structure:
    groups: np.ndarray | None = None  # an integer code for each row
    grouped_by: list[str] = field(default_factory=list)  # phrases for the report
    ids: list[str] = field(default_factory=list)  # the columns that name groups, and so are no features
    times: np.ndarray | None = None
    time_name: str = "time"

    @property
    def n_groups(self) -> int | None:
        return None if self.groups is None else len(np.unique(self.groups))

    def groups_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.groups is None else self.groups[rows]

    def dependent_groups(self, rows: np.ndarray) -> np.ndarray | None:
        """The groups for an interval. Rows that are close in time err together, so a period counts as one."""
        groups = self.groups_of(rows)
        if self.times is None:
            return groups
        times = self.times[rows]
        periods = np.searchsorted(np.sort(times), times) * N_PERIODS // len(rows)
        if groups is not None:
            _, first_rows, codes = np.unique(groups, return_index=True, return_inverse=True)
            periods = periods[first_rows][codes]
        return periods if len(np.unique(periods)) >= MIN_PERIODS else groups

    def hold_out(self, y: np.ndarray, fraction: float, random_state: Any) -> Split:
        if self.times is not None:
            return latest_rows(self.times, y, fraction, self.groups)
        if self.n_groups is not None:
            if self.n_groups < 2 * MIN_HELD_GROUPS:
                raise InputError(f"A hold-out needs {2 * MIN_HELD_GROUPS} groups, but there are {self.n_groups}.")
            fraction = max(fraction, MIN_HELD_GROUPS / self.n_groups)
        return hold_out(y, fraction, random_state, self.groups)

    def folds(self, y: np.ndarray, n_folds: int, random_state: Any) -> list[Split]:
        if self.times is not None:
            splits = forward_splits(self.times, n_folds, self.groups)
            return [(train, test) for train, test in splits if len(np.unique(y[train])) > 1]
        if self.n_groups is not None and self.n_groups < n_folds:
            raise InputError(
                f"{n_folds} folds need as many groups, but there are {self.n_groups}. Ask for fewer folds."
            )
        return splits_of(stratified_folds(y, n_folds, random_state, self.groups))

    @property
    def notes(self) -> list[str]:
        return [f"Left out as repeated ids, not features: {preview(self.ids, len(self.ids))}."] if self.ids else []

    @property
    def grouping(self) -> str:
        """The end of a sentence about a split."""
        if self.groups is None:
            return ""
        return f", keeping together {' and '.join(self.grouped_by)} ({self.n_groups:,} groups)"
