"""Which rows train and test the members of a study, and which train its rules."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewvote.data.splits.folds import Split, splits_of, stratified_folds
from fewvote.data.splits.structure import Structure
from fewvote.errors import InputError

RULE_FOLDS = 5


@dataclass
class Plan:
    """Every repeat tests the same `rows`. The positions that the methods give count among those."""

    structure: Structure
    y: np.ndarray
    repeats: list[list[Split]]
    rows: np.ndarray
    n_unscored: int  # a repeat's first splits, whose outputs only train the rules

    @classmethod
    def of(
        cls, structure: Structure, y: np.ndarray, n_folds: int, n_repeats: int, random: np.random.RandomState
    ) -> "Plan":
        if structure.times is None:
            return cls(
                structure, y, [structure.folds(y, n_folds, random) for _ in range(n_repeats)], np.arange(len(y)), 0
            )
        splits = structure.folds(y, n_folds + 1, random)  # a repeat would have the same folds
        if len(splits) < 3:
            raise InputError(
                f"A study in the order of {structure.time_name} needs at least four periods, with two classes in the "
                "first. These rows have too few different times, or one class comes too late."
            )
        return cls(structure, y, [splits], np.sort(np.concatenate([test for _, test in splits])), 1)

    @property
    def n_folds(self) -> int:
        return len(self.repeats[0]) - self.n_unscored

    @property
    def description(self) -> str:
        how = "Stratified folds, drawn at random"
        if self.structure.times is not None:
            how = f"Folds in the order of {self.structure.time_name}, each trained on earlier rows only"
        return f"{how}{self.structure.grouping}."

    def tests(self, splits: list[Split]) -> list[np.ndarray]:
        return [self._places(test) for _, test in splits[self.n_unscored :]]

    def rule_splits(self, splits: list[Split]) -> Iterator[Split]:
        """The rows that a rule learns from, and those that it then predicts. A fold of one group has none to learn."""
        for train, test in splits[self.n_unscored :]:
            if self.structure.times is not None:  # earlier outputs, from members that never saw the test rows
                inner = [(np.intersect1d(train, self.rows), test)]
            else:  # inside the test fold, since the other folds' members have trained on its rows
                folds = stratified_folds(self.y[test], RULE_FOLDS, 0, self.structure.groups_of(test))
                inner = [(test[learn], test[apply]) for learn, apply in splits_of(folds)]
            for learn, apply in inner:
                yield self._places(learn), self._places(apply)

    def _places(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.rows, rows)
