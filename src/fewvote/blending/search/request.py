"""The checked arguments of `blend`, and the rows and folds that follow from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewvote.data.labels import as_target, is_missing
from fewvote.data.splits.given import make_folds
from fewvote.data.splits.groups import group_codes, groups_with_copies
from fewvote.errors import InputError
from fewvote.profile import DecisionProfile, Labelled
from fewvote.rules import Rule

RECIPE_OUTPUTS = 32  # the search holds about as much as this many members' outputs
MIN_ROWS = 10
MAX_COMPARED_MEMBERS = 8  # that tell a copy of a row


@dataclass
class Request:
    profile: DecisionProfile
    scoring: Any
    rule: Rule | None
    max_members: int
    costs: np.ndarray | None  # None, unless it stops early
    max_drop: float | None
    max_error: float | None
    cv: Any
    groups: Any
    sample_weight: np.ndarray | None
    random_state: Any
    is_kept: np.ndarray  # for each member, whether the user says that it is no leak

    def split(self, data: Labelled, scored: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The folds and the groups of the scored rows."""
        groups = None if self.groups is None else group_codes(self.groups, len(scored), used=scored)
        if data.profile.holds_numbers and np.isscalar(self.cv):  # unlike votes, numbers do not repeat by chance
            groups = groups_with_copies(data.profile.proba[:MAX_COMPARED_MEMBERS, :, 0].T, data.y, groups)
        return make_folds(self.cv, data.profile.task.strata(data.y), groups, scored, self.random_state), groups

    def labelled(self, y: Any) -> tuple[Labelled, np.ndarray]:
        """All the rows, and which of them have a truth that counts."""
        profile = self.profile
        y = as_target(y)
        has_truth = ~is_missing(y)
        y = y if has_truth.all() else np.where(has_truth, y, profile.classes[0])
        data = Labelled.of_any_task(profile, y, self.sample_weight)
        return data, has_truth & (data.weights > 0)

    def rows_with_truth(self, y: Any, truth: str = "a truth") -> tuple[Labelled, np.ndarray]:
        """Those that are scored, and which they are."""
        profile = self.profile
        data, scored = self.labelled(y)
        if not can_choose(data.y[scored]):
            raise InputError(
                f"Choosing a blend needs at least {MIN_ROWS} rows with {truth}, of two {profile.task.plural} or more; "
                f"there are {scored.sum()}, of {len(np.unique(data.y[scored]))}."
            )
        scored[np.flatnonzero(scored)] = data.sampled_rows(int(scored.sum()), min_members=RECIPE_OUTPUTS)
        if profile.source.is_remote or not scored.all():
            data = data.take(np.flatnonzero(scored))
        return data, scored


def can_choose(y: np.ndarray) -> bool:
    return len(y) >= MIN_ROWS and len(np.unique(y)) > 1
