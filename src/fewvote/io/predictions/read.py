"""From paths to a profile with its ids and truth."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from shlex import quote

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.arrays import is_array, read_array, read_array_truth
from fewvote.io.predictions.assemble import assemble_extra, assemble_profile, assemble_truth, choose_members, members_in
from fewvote.io.predictions.class_labels import ClassLabels, find_classes
from fewvote.io.predictions.contents import Contents
from fewvote.io.predictions.format import Hints, PredictionFormat
from fewvote.io.predictions.headings import is_index, is_truth
from fewvote.io.predictions.ignored import MAX_LISTED, Ignored
from fewvote.io.predictions.infer import infer_schema, infer_truth_schema
from fewvote.io.predictions.join import join, join_by_position
from fewvote.io.predictions.non_members import (
    leave_out_derived,
    settle_possible_votes,
    without_possible_true_numbers,
    without_possible_truth,
)
from fewvote.io.predictions.numbers import (
    assemble_numbers,
    assemble_true_numbers,
    check_one_output,
    task_of_files,
    task_of_joined,
)
from fewvote.io.predictions.paths import check_namesakes, find_files, match_files, name_files, runs, stem
from fewvote.io.predictions.plausibility import (
    check_failure_words,
    check_lone_columns,
    check_shared_items,
    check_shared_labels,
)
from fewvote.io.predictions.schema import KnownIds, ParsedColumns, read_by_schema
from fewvote.io.predictions.strays import first_header, without_strays
from fewvote.io.tables import read_table
from fewvote.profile.profile import DecisionProfile
from fewvote.runtime.threads import thread_map, use_threads
from fewvote.text import preview
from fewvote.validation.task import CLASSIFICATION, REGRESSION, Task

_DETECT = PredictionFormat()
_LAYOUTS = {"files": "one file a member", "wide": "members side by side", "long": "one line a vote"}


@dataclass(frozen=True)
class Predictions:
    profile: DecisionProfile
    ids: dict[str, np.ndarray]  # as written; empty if the rows have none
    y: np.ndarray | None  # class labels or numbers, with None or NaN where a row is not scored
    extra: dict[str, np.ndarray]
    notes: list[str]  # what was understood, then what was counted

    @property
    def task(self) -> Task:
        return REGRESSION if self.profile.holds_numbers else CLASSIFICATION


def read_predictions(
    paths: str | Path | Iterable[str | Path],
    truth: str | Path | None = None,
    format: PredictionFormat = _DETECT,
    members: Sequence[str] | None = None,
    classes: np.ndarray | None = None,
    extra: Sequence[str] = (),
    takes_votes: bool = False,
    left_out: Sequence[str] = (),
    may_lack: bool = False,
) -> Predictions:
    """Read files or folders of predictions, joined by id and by class name, in the first file's row order.

    `members`, `classes`, `takes_votes`, `left_out` and `may_lack` are those of a saved blend, whose order is kept.
    `extra` names columns, such as groups or weights, to return as text.
    """
    given = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    if classes is not None or format.classes is not None or format.values is not None:
        format = replace(format, task=CLASSIFICATION)
    hints = Hints(
        format,
        extra,
        members,
        is_new=members is not None,
        takes_votes=takes_votes,
        left_out=left_out,
        may_lack=may_lack,
    )
    files, truth_file, notes = _read_all(given, truth, hints)
    task = format.task or task_of_files(files, truth_file)
    if any(file.task != task for file in filter(None, [truth_file, *files])):
        files, truth_file, notes = _read_all(given, truth, replace(hints, format=replace(format, task=task)))

    n_rows, ids = (
        join_by_position(files, truth_file, notes) if format.by_position else join(files, truth_file, may_lack)
    )
    settle_possible_votes(files, n_rows)
    truths = _truth_sources(files, truth_file)
    if task == REGRESSION:
        check_one_output(files)
    elif members is None:
        for file in files:
            leave_out_derived(file, truth_file or file, n_rows)
    if members is None and not truths and format.layout is None:
        files = (without_possible_true_numbers if task == REGRESSION else without_possible_truth)(files, notes)
    names = choose_members(files, members, left_out, notes, may_lack)
    if format.target and members is None and not truths:
        raise InputError(
            f"{files[0].path} has no truth in a column {format.target!r} beside its predictions. "
            f"Its columns are {preview(files[0].columns, MAX_LISTED)}. Check --target."
        )

    if task == REGRESSION:
        profile = assemble_numbers(files, names, n_rows, may_skip_rows=bool(truths), notes=notes)
        y = assemble_true_numbers(truths, profile, notes) if truths else None
    else:
        profile, y = _assemble_classes(files, truths, names, n_rows, classes, format, notes)
    if format.task is None and y is not None and (shown := task_of_joined(profile, y)) not in (None, task):
        again = read_predictions(given, truth, replace(format, task=shown), members, extra=extra)
        return replace(again, notes=[again.notes[0] + _other_task(again.profile), *again.notes[1:]])
    if y is None and members is None:
        check_shared_items(files, n_rows)
    everything = [truth_file, *files] if truth_file else files
    columns = {name: assemble_extra(name, everything, n_rows) for name in extra}
    if unused := list(dict.fromkeys(name for file in files for name in file.unused)):
        hint = " If one is the truth, name it with --target." if y is None and members is None else ""
        notes.append(f"Columns that were not used: {', '.join(map(repr, unused))}.{hint}")
    is_keyed = all(file.key for file in everything) and not format.by_position
    n_read = len(members_in(files) & set(names)) if may_lack else len(names)
    summary = _describe(profile, n_read, is_keyed, files[0], truths) + ("" if format.task else _other_task(profile))
    return Predictions(profile, ids, y, columns, [summary, *notes])


def lacking_members(
    paths: Sequence[Path], format: PredictionFormat, members: list[str], takes_votes: bool
) -> list[str]:
    """Those of `members` that have no predictions in new files.

    A voter with no lines only abstains, and a file that matches no member may be a misnamed one's.
    """
    hints = Hints(format, (), members, is_new=True, takes_votes=takes_votes, may_lack=True)
    files, _, notes = _read_all(list(paths), None, hints)
    choose_members(files, members, (), notes, may_lack=True)
    offered = without_strays(
        Ignored(format.ignore or ()).other_paths(find_files(paths)), list(paths), None, hints, notes
    )
    if files[0].layout == "long" or len(files) < len(offered):
        return []
    present = members_in(files)
    return [member for member in members if member not in present]


def _read_all(
    given: list[Path], truth: str | Path | None, hints: Hints
) -> tuple[list[Contents], Contents | None, list[str]]:
    """The members' files, the truth's, and notes. With no task, each is read for the one that it seems to have."""
    notes: list[str] = []
    ignored = Ignored(hints.format.ignore or ())
    found = ignored.other_paths(find_files(given))
    hints = replace(hints, ignored=ignored)
    truth_file = None if truth is None else _read_truth(Path(truth), found, hints)
    found = without_strays(found, given, truth_file, hints, notes)
    if not found:
        raise InputError("No prediction files were given" + (f" beside the truth, {truth}." if truth else "."))
    if truth_file:
        hints = replace(
            hints,
            has_truth_file=True,
            true_numbers=truth_file.true_numbers,
            features=() if any(map(truth_file.path.samefile, found)) else truth_file.columns,
            truth_key=[name for name in truth_file.key if not is_index(name)],
            truth_column=truth_file.truth_column,
            truth_labels=truth_file.truth.categories if truth_file.truth else frozenset(),
        )
    files = ignored.other_members(_read_files(found, hints, notes))
    ignored.account(notes, hints.is_new)
    _check_named_columns([truth_file, *files] if truth_file else files, hints)
    return files, truth_file, notes


def _assemble_classes(
    files: list[Contents],
    truths: list[Contents],
    names: list[str],
    n_rows: int,
    classes: np.ndarray | None,
    format: PredictionFormat,
    notes: list[str],
) -> tuple[DecisionProfile, np.ndarray | None]:
    if classes is None:
        class_labels = find_classes(files, [file.truth for file in truths if file.truth], format.classes)
    else:
        class_labels = ClassLabels(np.asarray(classes), is_given=True)
    profile = assemble_profile(files, names, n_rows, class_labels, format.values, notes)
    y = assemble_truth(truths, n_rows, class_labels, notes) if truths else None
    if y is None and not class_labels.is_given:
        check_shared_labels(files)
        check_failure_words(class_labels)
    if y is not None and not class_labels.is_given:
        check_lone_columns(files, class_labels, profile, y)
    return profile, y


def _read_truth(path: Path, predictions: list[Path], hints: Hints) -> Contents:
    if is_array(path):
        return read_array_truth(path, hints.format.task)
    columns = ParsedColumns(read_table(path, hints.format.table))
    header = partial(first_header, [other for other in predictions if not other.samefile(path)], hints.format.table)
    return read_by_schema(columns, infer_truth_schema(columns, replace(hints, ignored=Ignored()), header))


def _check_named_columns(files: list[Contents], hints: Hints) -> None:
    """A file need not have every column that an option names, but some file must."""
    format = hints.format
    columns = list(dict.fromkeys(name for file in files for name in file.columns))
    found = {name for file in files for name in file.named}
    for option, names in ("key", format.key or ()), ("vote", [format.vote]), ("voter", [format.voter]):
        for name in names if not hints.is_new else ():
            if name is not None and name not in found:
                there = f"They have {preview(columns, MAX_LISTED)}" if columns else "Arrays have no named columns"
                raise InputError(f"--{option} {name!r} is no column of {files[-1].path} or the other files. {there}.")


def _read_files(paths: list[Path], hints: Hints, notes: list[str]) -> list[Contents]:
    """The first file is read alone, so that DuckDB can join the others' ids to its own."""
    name_of, hints, in_columns = _name_members(paths, hints)
    if hints.is_new and hints.members is None:
        renamed = [
            f"{path} for {name!r}"
            for path, name in name_of.items()
            if name not in runs(path.with_name(stem(path)).parts)
        ]
        notes += [f"Files that stand for members of other names: {', '.join(renamed)}."] if renamed else []
    wide_files = [path for path in paths if in_columns and path not in name_of]
    name_of |= dict(zip(wide_files, name_files(wide_files), strict=True))
    first, *others = name_of
    known: list[KnownIds] = []

    def read(path: Path) -> Contents:
        if is_array(path):
            return read_array(path, name_of[path], hints)
        with use_threads(1 if others else None):  # a thread for each file costs less than all threads on each
            try:
                table = read_table(path, hints.format.table)
            except InputError as error:
                advice = f" If it holds no predictions, pass --ignore {quote(str(path))}" if others else ""
                raise InputError(*error.parts, advice) from error
        columns = ParsedColumns(table, known)
        own_hints = replace(hints, members=in_columns) if path in wide_files else hints
        contents = read_by_schema(columns, infer_schema(columns, name_of[path], own_hints))
        if path == first and others:
            for name, ids in contents.key.items():
                index = indexes.enter_context(table.cells.index(table.position(name)))
                known.append(KnownIds(name, table.decimal, ids, index))
        return contents

    with ExitStack() as indexes:
        return [read(first), *thread_map(read, others)]


def _name_members(paths: list[Path], hints: Hints) -> tuple[dict[Path, str], Hints, list[str]]:
    """The files with their members' names, the hints for reading them, and the members to seek in the other files."""
    members = hints.members or ()
    layout = hints.format.layout
    # A lone file may hold all the members, whatever its name or folder.
    is_first_round = hints.may_lack and len(match_files(members, paths)) == 1
    holds_all = len(paths) == 1 and ((len(members) > 1 and not is_first_round) or layout == "wide")
    matches = {} if holds_all or layout == "long" or hints.format.voter else match_files(members, paths)
    # New predictions need not be laid out like those that the blend was fitted on.
    if (layout == "wide" and matches) or (layout == "files" and holds_all):
        hints = replace(hints, format=replace(hints.format, layout=None))
    if not matches:
        return dict(zip(paths, name_files(paths), strict=True)), replace(hints, is_alone=len(paths) == 1), []
    missing = [member for member in members if member not in matches]
    may_be_columns = hints.format.task == REGRESSION and len(matches) < len(paths)
    if missing and not hints.may_lack and not may_be_columns:
        raise InputError(
            f"No file was found for {preview(missing)} among {preview(list(map(str, paths)))}. "
            "Name each member's file or folder after it."
        )
    check_namesakes({member: str(path) for member, path in matches.items()}, hints.left_out)
    member_of = {path: member for member, path in matches.items()}
    name_of = {path: member_of[path] for path in paths if path in member_of}
    return name_of, replace(hints, members=None, is_alone=False), missing if may_be_columns else []


def _truth_sources(files: list[Contents], truth: Contents | None) -> list[Contents]:
    """The truth file, and the prediction files whose truth must agree with it or stand in for it."""
    if truth is not None:
        return [truth, *(file for file in files if file.true_numbers is not None or is_truth(file.truth_column or ""))]
    return [file for file in files if file.has_truth]


def _describe(profile: DecisionProfile, n_members: int, is_keyed: bool, first: Contents, truths: list[Contents]) -> str:
    key = "by " + " and ".join(repr(name) if name else "the index" for name in first.key) if is_keyed else "by position"
    truth = "there is no truth"
    if truths:
        column = f"column {truths[0].truth_column!r} of " if truths[0].header else ""
        truth = f"the truth is from {column}{'the predictions' if truths[0].outputs else truths[0].path}"
    kind = "numbers" if profile.holds_numbers else "votes" if profile.source.hard else "probabilities"
    classes = "" if profile.holds_numbers else f" and {profile.n_classes:,} classes ({preview(profile.classes, 12)})"
    return (
        f"Read the {kind} of {n_members:,} member{'s' * (n_members > 1)} ({_LAYOUTS[first.layout]}) "
        f"on {profile.n_samples:,} rows{classes}, joined {key}; {truth}."
    )


def _other_task(profile: DecisionProfile) -> str:
    if profile.holds_numbers:
        return " With --task classification, they would be read as labels or probabilities."
    may_be_grades = profile.source.hard and profile.n_classes > 2 and profile.classes.dtype.kind == "i"
    return " With --task regression, they would be blended as numbers." if may_be_grades else ""
