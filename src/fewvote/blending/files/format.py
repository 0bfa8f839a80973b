"""What is known about prediction files before they are read."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np

from fewvote.data.files.tables import TableFormat
from fewvote.data.task import REGRESSION, Task
from fewvote.errors import InputError, InputTypeError
from fewvote.questions import Options, merged

LAYOUTS = ("files", "wide", "long")
VALUES = ("probabilities", "labels", "logits")


@dataclass(frozen=True)
class PredictionFormat:
    """What the user says about the files. None means that it is inferred."""

    table: TableFormat = field(default_factory=TableFormat)
    layout: str | None = None
    key: Sequence[str] | None = None
    target: str | None = None
    classes: Sequence[str] | None = None
    values: str | None = None
    vote: Sequence[str] | None = None
    voter: str | None = None
    ignore: Sequence[str] | None = None  # columns, members, files or folders
    by_position: bool = False
    task: str | None = None
    members: Sequence[str] | None = None  # files, columns or voters

    def __post_init__(self) -> None:
        for option, value, choices in ("layout", self.layout, LAYOUTS), ("values", self.values, VALUES):
            if value not in (None, *choices):
                raise InputError(f"--{option} takes one of {', '.join(choices)}, not {value!r}.")
        for option in ("key", "classes", "vote", "ignore", "members"):
            if isinstance(names := getattr(self, option), str):
                raise InputTypeError(f"{option} takes a list of names, such as [{names!r}].")
        if self.task is not None and Task.named(self.task) == REGRESSION and self.is_for_classes:
            raise InputError("--classes and --values are for classes, but the task is regression. Drop them.")
        if self.vote is not None and self.layout == "wide":
            raise InputError("With --layout wide, each member has its own column. Drop --vote, and use --members.")
        if self.voter is not None and self.layout not in (None, "long"):
            raise InputError(f"--voter is for a line a vote, and not for --layout {self.layout}. Drop one of them.")

    @property
    def is_for_classes(self) -> bool:
        return self.classes is not None or self.values is not None

    @property
    def options(self) -> Options:
        """The keywords of `read_predictions` that say the same."""
        own = {one.name: getattr(self, one.name) for one in fields(self) if one.name != "table"}
        return {name: value for name, value in own.items() if value not in (None, False)} | self.table.options

    def adding(self, options: Options) -> "PredictionFormat":
        of_table = {name: value for name, value in options.items() if name in asdict(self.table)}
        own: dict[str, Any] = {name: getattr(self, name) for name in options.keys() - of_table.keys()}
        return replace(
            self,
            table=replace(self.table, **of_table),
            **merged(own, {name: options[name] for name in own}),
        )


@dataclass(frozen=True)
class SavedMembers:
    """What a fitted blend needs of new predictions."""

    names: Sequence[str] | None
    classes: np.ndarray | None  # None for numbers
    takes_votes: bool = False
    left_out: Sequence[str] = ()  # the members that it did not keep
    may_lack: bool = False  # it stops early, so members and their rows may be missing
