"""What is known about prediction files before they are read."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fewvote.errors import InputError, InputTypeError
from fewvote.io.predictions.ignored import Ignored
from fewvote.io.tables import TableFormat
from fewvote.validation.task import REGRESSION, check_task

LAYOUTS = ("files", "wide", "long")
VALUES = ("probabilities", "labels", "logits")


@dataclass(frozen=True)
class PredictionFormat:
    """What the user says about the files. None means that it is worked out; an empty `key` joins by position."""

    table: TableFormat = field(default_factory=TableFormat)
    layout: str | None = None
    key: Sequence[str] | None = None
    target: str | None = None
    classes: Sequence[str] | None = None
    values: str | None = None
    vote: str | None = None
    voter: str | None = None
    ignore: Sequence[str] | None = None  # columns, members, files or folders
    by_position: bool = False
    task: str | None = None

    def __post_init__(self) -> None:
        for option, value, choices in ("layout", self.layout, LAYOUTS), ("values", self.values, VALUES):
            if value not in (None, *choices):
                raise InputError(f"--{option} takes one of {', '.join(choices)}, not {value!r}.")
        for option, names in ("key", self.key), ("classes", self.classes), ("ignore", self.ignore):
            if isinstance(names, str):
                raise InputTypeError(f"{option} takes a list of names, such as [{names!r}].")
        is_for_classes = self.classes is not None or self.values is not None
        if self.task is not None and check_task(self.task) == REGRESSION and is_for_classes:
            raise InputError("--classes and --values are for classes, but the task is regression. Drop them.")
        if self.vote is not None and self.layout == "wide":
            raise InputError("With --layout wide, every column is a member. Drop --vote, and --ignore the others.")
        if self.voter is not None and self.layout not in (None, "long"):
            raise InputError(f"--voter is for a line a vote, and not for --layout {self.layout}. Drop one of them.")


@dataclass(frozen=True)
class Hints:
    """The format, and what else helps to tell the columns of one file apart."""

    format: PredictionFormat
    extra: Sequence[str] = ()
    members: Sequence[str] | None = None  # those to look for inside the file
    ignored: Ignored = field(default_factory=Ignored)
    is_new: bool = False  # the predictions are for a saved blend
    left_out: Sequence[str] = ()  # the members that the saved blend did not keep
    is_alone: bool = True  # no other prediction file is read
    takes_votes: bool = False  # the saved blend was fitted on votes
    may_lack: bool = False  # the saved blend stops early, so members and their rows may be missing
    has_truth_file: bool = False
    true_numbers: np.ndarray | None = None  # those of the truth file, if it was read for numbers
    features: Sequence[str] = ()  # the columns of such a file, unless it holds the predictions too
    truth_key: Sequence[str] = ()
    truth_column: str | None = None
    truth_labels: frozenset[str] = frozenset()
