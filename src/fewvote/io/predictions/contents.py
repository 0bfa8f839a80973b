"""What one file holds, before it is joined to the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fewvote.io.predictions.categorical import Categorical
from fewvote.validation.task import CLASSIFICATION, Task, has_fractions

ROUNDING = 0.03  # how far from 1 a row of rounded probabilities may sum


@dataclass
class MemberOutput:
    """One member's predictions or, with `voters`, those of a different member on each line."""

    name: str
    values: Categorical | np.ndarray  # votes, or scores with shape (n_lines, n_columns)
    headings: Sequence[str] | None = None
    voters: Categorical | None = None


@dataclass
class Contents:
    path: Path
    n_lines: int
    place: Callable[[int], str]
    layout: str = "files"
    header: list[str] | None = None
    columns: Sequence[str] = ()
    named: Sequence[str] = ()  # the columns that options name, as those spell them
    key: dict[str, Categorical] = field(default_factory=dict)
    outputs: list[MemberOutput] = field(default_factory=list)
    truth: Categorical | None = None
    true_numbers: np.ndarray | None = None  # in place of `truth`, if the file was read for numbers
    task: Task = CLASSIFICATION  # what the file was read for
    truth_column: str | None = None
    possible_vote: tuple[str, Categorical] | None = None
    extra: dict[str, Categorical] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    rows: np.ndarray = field(init=False)  # each line's row in the profile, or -1; set by the join

    @property
    def has_truth(self) -> bool:
        if self.true_numbers is not None:
            return not np.isnan(self.true_numbers).all()
        return bool(self.truth and self.truth.categories)

    def cite(self, line: int) -> str:
        """The place of a line, with its id."""
        ids = " ".join(column.spelling(line) for column in self.key.values())
        return self.place(line) + (f" (id {ids!r})" if ids else "")

    def keep_lines(self, lines: np.ndarray) -> None:
        """Drop the other lines. These are still cited by their places in the file."""
        place = self.place
        self.place = lambda line: place(lines[line])
        self.n_lines = len(lines)
        self.key = {name: column.select(lines) for name, column in self.key.items()}
        self.extra = {name: column.select(lines) for name, column in self.extra.items()}
        self.truth = self.truth and self.truth.select(lines)
        self.true_numbers = None if self.true_numbers is None else self.true_numbers[lines]
        self.possible_vote = self.possible_vote and (self.possible_vote[0], self.possible_vote[1].select(lines))
        for output in self.outputs:
            values = output.values
            output.values = values.select(lines) if isinstance(values, Categorical) else values[lines]
            output.voters = output.voters and output.voters.select(lines)


def all_votes(files: Sequence[Contents]) -> list[tuple[Contents, MemberOutput, Categorical]]:
    outputs = [(file, output) for file in files for output in file.outputs]
    return [(file, output, output.values) for file, output in outputs if isinstance(output.values, Categorical)]


def all_scores(files: Sequence[Contents]) -> list[tuple[Contents, MemberOutput, np.ndarray]]:
    outputs = [(file, output) for file in files for output in file.outputs]
    return [(file, output, output.values) for file, output in outputs if isinstance(output.values, np.ndarray)]


def distance_from_one(scores: np.ndarray) -> float:
    """How far the rows' sums are from 1. A small cost beside class columns passes for rounding, but raises this."""
    return float(np.abs(np.nansum(scores, axis=1) - 1).mean())


def sums_to_one(scores: np.ndarray) -> bool:
    """Whether these look like one member's class columns. A few faulty rows are reported later."""
    fits = np.abs(scores.sum(axis=1) - 1) <= ROUNDING
    return scores.shape[1] > 1 and bool(fits.mean() > 0.5 if has_fractions(scores) else fits.all())
