"""One file of predictions or of truth, and the roles that its columns have been given so far."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fewvote.blending.files.categorical import Categorical
from fewvote.blending.files.column import Column, TableColumn
from fewvote.data.files.table import Table
from fewvote.data.find_task import has_fractions

ROUNDING = 0.03  # how far from 1 a row of rounded probabilities may sum


@dataclass
class Member:
    """Where a member's predictions are: in one column, in a column for each class, or in an array of classes."""

    name: str
    source: Column | list[Column] | np.ndarray
    headings: Sequence[str] | None = None  # what they call the classes

    @property
    def columns(self) -> list[Column]:
        if isinstance(self.source, np.ndarray):
            return []
        return self.source if isinstance(self.source, list) else [self.source]


@dataclass
class MemberOutput:
    """One member's predictions or, with `voters`, those of a different member on each line."""

    name: str
    values: Categorical | np.ndarray  # votes, or scores with shape (n_lines, n_columns)
    headings: Sequence[str] | None = None
    voters: Categorical | None = None


@dataclass(eq=False)
class Contents:
    path: Path
    n_lines: int
    place: Callable[[int], str]
    table: Table | None = None
    array: np.ndarray | None = None
    names: Sequence[str] = ()  # of all its columns
    has_header: bool = False
    name: str = ""  # of its member, if it has only one
    layout: str = "files"
    free: dict[str, Column] = field(default_factory=dict)  # the columns that have no role yet
    key: dict[str, Categorical] = field(default_factory=dict)
    voter: Column | None = None
    truth: Column | None = None
    extra: dict[str, Categorical] = field(default_factory=dict)  # by the names that were asked for
    members: list[Member] = field(default_factory=list)
    outputs: list[MemberOutput] = field(default_factory=list)
    rows: np.ndarray = field(init=False)  # each line's row in the profile, or -1; set by the join

    @classmethod
    def of_table(cls, table: Table) -> "Contents":
        free: dict[str, Column] = {name: TableColumn(table, name) for name in table.names if not table.is_nested(name)}
        return cls(table.path, table.n_rows, table.place, table, None, table.names, table.has_header, free=free)

    @property
    def n_open(self) -> int:
        """The columns beside the key. One that is headed like the truth may yet prove to be the prediction."""
        return len(self.free) + (self.truth is not None)

    def find(self, name: str | None) -> Column | None:
        """The free column of this name, in any letter case."""
        if name is None or self.table is None or not self.table.has(name):
            return None
        return self.free.get(self.table.find(name))

    def take(self, columns: Iterable[Column | None]) -> None:
        for column in filter(None, columns):
            self.free.pop(column.name, None)

    def take_key(self, columns: Sequence[Column]) -> None:
        self.key = {column.name: column.labels for column in columns}
        self.take(columns)

    def cite(self, line: int) -> str:
        """The place of a line, with its id."""
        ids = " ".join(column.spelling(line) for column in self.key.values())
        return self.place(line) + (f" (id {ids!r})" if ids else "")

    def keep_lines(self, lines: np.ndarray) -> None:
        """Drop the other lines of a table. These are still cited by their places in the file."""
        assert self.table is not None
        place = self.place
        self.place = lambda line: place(lines[line])
        self.n_lines = len(lines)
        self.free = {name: TableColumn(self.table, name, lines) for name in self.free}
        self.voter = self.voter and TableColumn(self.table, self.voter.name, lines)
        self.truth = self.truth and TableColumn(self.table, self.truth.name, lines)
        self.key = {name: column.select(lines) for name, column in self.key.items()}
        self.extra = {name: column.select(lines) for name, column in self.extra.items()}

    def by_row(self, values: np.ndarray, n_rows: int) -> np.ndarray:
        """Numbers or codes for each line, put on the rows of the profile, with gaps elsewhere."""
        gap = np.nan if values.dtype.kind == "f" else -1
        joined = np.full(n_rows + 1, gap, values.dtype)
        joined[self.rows] = values
        return joined[:-1]


def all_votes(files: Sequence[Contents]) -> list[tuple[Contents, MemberOutput, Categorical]]:
    outputs = [(file, output) for file in files for output in file.outputs]
    return [(file, output, output.values) for file, output in outputs if isinstance(output.values, Categorical)]


def all_scores(files: Sequence[Contents]) -> list[tuple[Contents, MemberOutput, np.ndarray]]:
    outputs = [(file, output) for file in files for output in file.outputs]
    return [(file, output, output.values) for file, output in outputs if isinstance(output.values, np.ndarray)]


def sums_to_one(scores: np.ndarray) -> bool:
    """Whether these look like one member's class columns. A few faulty rows are reported later."""
    sums = scores.sum(axis=1)
    fits = np.abs(sums - 1) <= ROUNDING
    if scores.shape[1] < 2 or not (fits.mean() > 0.5 if has_fractions(scores) else fits.all()):
        return False
    # A verdict of 1 and a small cost also come to about 1, but neither makes up for the other.
    return bool(sums[fits].std() <= scores[fits].std(axis=0).max() / 2 + np.finfo(np.float32).eps)
