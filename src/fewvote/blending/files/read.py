"""From paths to a profile with its ids and truth, and the options that repeat that reading."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import numpy as np

from fewvote.blending.files.assemble import assemble_extra, assemble_profile, assemble_truth, choose_members, members_in
from fewvote.blending.files.class_labels import ClassLabels, find_classes
from fewvote.blending.files.contents import Contents
from fewvote.blending.files.doubts import check_classes, check_lone_columns
from fewvote.blending.files.format import PredictionFormat, SavedMembers
from fewvote.blending.files.numbers import assemble_numbers, assemble_true_numbers
from fewvote.blending.files.reading import Reading
from fewvote.data.task import REGRESSION
from fewvote.profile.profile import DecisionProfile
from fewvote.questions import Options, settle
from fewvote.text import preview

DIGESTED_ROWS = 10_000

_INFER = PredictionFormat()
_LAYOUTS = {"files": "one file a member", "wide": "members side by side", "long": "one line a vote"}


@dataclass(frozen=True)
class Predictions:
    profile: DecisionProfile
    ids: dict[str, np.ndarray]  # as written; empty if the rows have none
    y: np.ndarray | None  # class labels or numbers, with None or NaN where a row is not scored
    extra: dict[str, np.ndarray]
    notes: list[str]  # what was understood, then what was counted
    options: Options  # the keywords that repeat this reading, with nothing left to infer
    paths: list[Path]  # of the members' files
    absent: list[str]  # the members that have no predictions in them

    @property
    def task(self) -> str:
        return self.profile.task.value


def read_predictions(
    paths: str | Path | Iterable[str | Path],
    truth: str | Path | None = None,
    format: PredictionFormat = _INFER,
    saved: SavedMembers | None = None,
    extra: Sequence[str] = (),
    other_paths: Collection[Path] = (),
) -> Predictions:
    """Read files or folders of predictions, joined by id and by class name, in the first file's row order.

    `extra` names columns, such as groups or weights, to return as text. `other_paths` hold the predictions of the
    same command for other rows: the new ones, or with `saved`, those that it was fitted on.
    """
    given = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]

    def read(options: Options) -> Predictions:
        own = dict(options)
        path = own.pop("truth", truth)
        return _assembled(Reading(given, Path(path) if path else None, format.adding(own), saved, extra, other_paths))

    return settle(read, _digest)


def _assembled(reading: Reading) -> Predictions:
    files = reading.files
    saved = reading.saved
    notes = reading.notes
    names = choose_members(files, saved, notes)
    y = None
    options = reading.options
    if reading.task == REGRESSION:
        profile = assemble_numbers(files, names, reading.n_rows, may_skip_rows=bool(reading.truths), notes=notes)
        y = assemble_true_numbers(reading.truths, profile, notes) if reading.truths else None
    else:
        classes = find_classes(files, reading.truths, reading.format.classes)
        classes = classes if saved is None else ClassLabels(np.asarray(saved.classes), is_given=True)
        profile = assemble_profile(files, names, reading.n_rows, classes, reading.format.values, notes)
        y = assemble_truth(reading.truths, reading.n_rows, classes, notes) if reading.truths else None
        if not classes.is_given:
            check_classes(profile, classes) if y is None else check_lone_columns(files, classes, profile, y)
        options |= {"classes": [str(label) for label in classes.labels]}
    extra = {name: assemble_extra(name, reading.everything, reading.n_rows) for name in reading.extra}
    present = members_in(files)
    absent = [name for name in names if name not in present and files[0].layout != "long"]
    summary = _describe(profile, len(present.intersection(names)), reading)
    return Predictions(profile, reading.ids, y, extra, [summary, *notes], options, reading.paths, absent)


def _describe(profile: DecisionProfile, n_members: int, reading: Reading) -> str:
    first = reading.files[0]
    is_keyed = all(file.key for file in reading.everything) and not reading.format.by_position
    key = "by " + " and ".join(repr(name) if name else "the index" for name in first.key) if is_keyed else "by position"
    kind = "numbers" if profile.holds_numbers else "votes" if profile.source.hard else "probabilities"
    classes = "" if profile.holds_numbers else f" and {profile.n_classes:,} classes ({preview(profile.classes, 12)})"
    return (
        f"Read the {kind} of {n_members:,} member{'s' * (n_members > 1)} ({_LAYOUTS[first.layout]}) "
        f"on {profile.n_samples:,} rows{classes}, joined {key}; {_describe_truth(reading.truths)}."
    )


def _describe_truth(truths: list[Contents]) -> str:
    if not truths or truths[0].truth is None:
        return "there is no truth"
    column = f"column {truths[0].truth.name!r} of " if truths[0].has_header else ""
    return f"the truth is from {column}{'the predictions' if truths[0].outputs else truths[0].path}"


def _digest(found: Predictions) -> Hashable:
    """Equal for readings that give the same members, rows and truth."""
    profile = found.profile
    head = profile.take(np.arange(min(profile.n_samples, DIGESTED_ROWS)))
    truth = None if found.y is None else tuple(map(str, found.y[:DIGESTED_ROWS]))
    outputs = blake2b((head.votes if profile.source.hard else head.proba).tobytes()).digest()
    return profile.shape, tuple(profile.names), tuple(profile.classes), tuple(found.ids), truth, outputs
