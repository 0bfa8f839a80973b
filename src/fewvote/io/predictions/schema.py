"""The role of each column in a table of predictions, and reading a table by those roles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewvote.io.predictions.categorical import Categorical, count_distinct
from fewvote.io.predictions.contents import Contents, MemberOutput
from fewvote.io.table import Table
from fewvote.validation.task import CLASSIFICATION, REGRESSION, Task


@dataclass(frozen=True)
class MemberColumns:
    """Where one member's output is: in a column of votes, or else in columns of scores."""

    name: str
    vote: str | None = None
    scores: Sequence[str] = ()
    classes: Sequence[str] | None = None  # what the headings call the scores, if they tell


@dataclass
class Schema:
    layout: str = "files"
    key: list[str] = field(default_factory=list)
    voter: str | None = None  # names the member of each line
    truth: str | None = None
    members: list[MemberColumns] = field(default_factory=list)
    possible_vote: str | None = None  # takes the scores' place if members turn out to differ in it
    extra: dict[str, str] = field(default_factory=dict)  # by the names that were asked for
    unused: list[str] = field(default_factory=list)
    named: Sequence[str] = ()  # the columns that options name, as those spell them
    task: Task = CLASSIFICATION


@dataclass(frozen=True)
class KnownIds:
    """A key column of an earlier file, with its index in DuckDB."""

    name: str
    decimal: str
    ids: Categorical
    index: str


class ParsedColumns:
    """A table's columns as categories, each decoded once. Known ids are joined in DuckDB, and never decoded."""

    def __init__(self, table: Table, known: Sequence[KnownIds] = ()) -> None:
        self.table = table
        self.decoded: dict[str, Categorical] = {}
        for key in known:
            if key.name in table.names and key.decimal == table.decimal:
                rows = table.cells.look_up(table.position(key.name), key.index)
                codes = key.ids.codes[rows]
                if rows.min() >= 0 and count_distinct([codes]) == len(key.ids.values):
                    self.decoded[key.name] = replace(key.ids, codes=codes)
        self.known_ids = set(self.decoded)

    def categorical(self, name: str) -> Categorical:
        if name not in self.decoded:
            self.decoded[name] = Categorical.of_words(*self.table.words(name), self.table.decimal)
        return self.decoded[name]

    def scores(self, names: Iterable[str]) -> np.ndarray:
        """With shape (n_rows, n_columns), and stored by column, in which order rows are quickest to sum."""
        return np.array([self.table.numbers(name) for name in names]).T


def read_by_schema(columns: ParsedColumns, schema: Schema) -> Contents:
    def labels(name: str | None) -> Categorical | None:
        return None if name is None else columns.categorical(name)

    def output(member: MemberColumns) -> MemberOutput:
        values = labels(member.vote) or columns.scores(member.scores)
        headings = member.classes if member.vote is None else [member.vote]
        return MemberOutput(member.name, values, headings, voters=labels(schema.voter))

    table = columns.table
    possible_vote = schema.possible_vote
    holds_numbers = schema.task == REGRESSION
    return Contents(
        path=table.path,
        n_lines=table.n_rows,
        place=table.place,
        layout=schema.layout,
        header=table.names if table.has_header else None,
        columns=table.names,
        named=schema.named,
        key={name: columns.categorical(name) for name in schema.key},
        outputs=[output(member) for member in schema.members],
        truth=None if holds_numbers else labels(schema.truth),
        true_numbers=table.numbers(schema.truth) if holds_numbers and schema.truth is not None else None,
        task=schema.task,
        truth_column=schema.truth,
        possible_vote=(possible_vote, columns.categorical(possible_vote)) if possible_vote else None,
        extra={wanted: columns.categorical(name) for wanted, name in schema.extra.items()},
        unused=list(schema.unused),
    )
