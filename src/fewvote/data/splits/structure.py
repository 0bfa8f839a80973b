"""How the rows depend on each other, and the splits that respect it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewvote.data.splits.folds import Split, hold_out, splits_of, stratified_folds
from fewvote.data.splits.groups import join_groups
from fewvote.data.splits.times import forward_splits, latest_rows
from fewvote.errors import InputError
from fewvote.questions import Options
from fewvote.text import preview

N_PERIODS = 10
MIN_PERIODS = 5
MIN_HELD_GROUPS = 2  # one would say nothing of how groups differ

# Why a column is left out.
ASKED = "asked"
IDS = "ids, not features"
REPEATED_IDS = "repeated ids, not features"
COUNTERS = "row counters, not features"
FREE_TEXT = "free text, which fewvote does not read"


@dataclass
class Structure:
    groups: np.ndarray | None = None  # an integer code for each row
    grouped_by: list[str] = field(default_factory=list)  # phrases for the report
    left_out: dict[str, str] = field(default_factory=dict)  # the columns that are no features, each with the reason
    options: Options = field(default_factory=dict)  # that say all this
    times: np.ndarray | None = None
    time_name: str = "time"

    @property
    def n_groups(self) -> int | None:
        return None if self.groups is None else len(np.unique(self.groups))

    def left_out_as(self, *reasons: str) -> list[str]:
        return [name for name, reason in self.left_out.items() if reason in reasons]

    def keep_together(self, groups: np.ndarray, phrase: str) -> bool:
        """Join these groups to those that there are, unless they cross."""
        joined = groups if self.groups is None else join_groups(self.groups, groups)
        if joined is None:
            return False
        if self.groups is None or joined.max() < self.groups.max():
            self.grouped_by.append(phrase)
        self.groups = joined
        return True

    def keep_copies_together(self, copies: np.ndarray | None) -> None:
        if copies is not None:
            self.keep_together(copies, "copies of a row")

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
        names = defaultdict(list)
        for name, reason in self.left_out.items():
            names[reason].append(name)
        return [f"Left out as {reason}: {preview(own, len(own))}." for reason, own in names.items()]

    @property
    def grouping(self) -> str:
        """The end of a sentence about a split."""
        if self.groups is None:
            return ""
        return f", keeping together {' and '.join(self.grouped_by)} ({self.n_groups:,} groups)"
