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
from fewvote.io.predictions.assemble import assemble_extra, assemble_profile, assemble_truth, choose_members
from fewvote.io.predictions.class_labels import ClassLabels, find_classes
from fewvote.io.predictions.contents import Contents
from fewvote.io.predictions.format import Hints, PredictionFormat
from fewvote.io.predictions.headings import is_index, is_truth
from fewvote.io.predictions.ignored import MAX_LISTED, Ignored
from fewvote.io.predictions.infer import infer_schema, infer_truth_schema
from fewvote.io.predictions.join import join, join_by_position
from fewvote.io.predictions.non_members import leave_out_derived, settle_possible_votes, without_possible_truth
from fewvote.io.predictions.paths import check_namesakes, find_files, match_files, name_files, runs, stem
from fewvote.io.predictions.plausibility import check_lone_columns, check_shared_items, check_shared_labels
from fewvote.io.predictions.schema import KnownIds, ParsedColumns, read_by_schema
from fewvote.io.predictions.strays import first_header, without_strays
from fewvote.io.tables import read_table
from fewvote.profile.profile import DecisionProfile
from fewvote.runtime.threads import thread_map, use_threads
from fewvote.text import preview

_DETECT = PredictionFormat()
_LAYOUTS = {"files": "one file a member", "wide": "members side by side", "long": "one line a vote"}


@dataclass(frozen=True)
class Predictions:
    profile: DecisionProfile
    ids: dict[str, np.ndarray]  # as written; empty if the rows have none
    y: np.ndarray | None  # class labels, and None where a row has no truth
    extra: dict[str, np.ndarray]
    notes: list[str]  # what was understood, then what was counted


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
    notes: list[str] = []
    given = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    ignored = Ignored(format.ignore or ())
    found = ignored.other_paths(find_files(given))
    hints = Hints(
        format,
        extra,
        members,
        ignored,
        is_new=members is not None,
        takes_votes=takes_votes,
        left_out=left_out,
        may_lack=may_lack,
    )
    truth_file = None if truth is None else _read_truth(Path(truth), found, hints)
    if truth_file and truth_file.truth:
        key = [name for name in truth_file.key if not is_index(name)]
        labels = truth_file.truth.categories
        hints = replace(hints, truth_key=key, truth_column=truth_file.truth_column, truth_labels=labels)
    found = without_strays(found, given, truth_file, hints, notes)
    if not found:
        raise InputError("No prediction files were given" + (f" beside the truth, {truth}." if truth else "."))
    files = ignored.other_members(_read_files(found, hints, notes))
    ignored.account(notes, hints.is_new)
    _check_named_columns([truth_file, *files] if truth_file else files, hints)

    n_rows, ids = (
        join_by_position(files, truth_file, notes) if format.by_position else join(files, truth_file, may_lack)
    )
    settle_possible_votes(files, n_rows)
    truths = _truth_sources(files, truth_file)
    if members is None:
        for file in files:
            leave_out_derived(file, truth_file or file, n_rows)
        if not truths and format.layout is None:
            files = without_possible_truth(files, notes)
    names = choose_members(files, members, left_out, notes, may_lack)
    if format.target and members is None and not truths:
        raise InputError(
            f"{files[0].path} has no truth in a column {format.target!r} beside its predictions. "
            f"Its columns are {preview(files[0].columns, MAX_LISTED)}. Check --target."
        )

    if classes is None:
        class_labels = find_classes(files, [file.truth for file in truths if file.truth], format.classes)
    else:
        class_labels = ClassLabels(np.asarray(classes), is_given=True)
    profile = assemble_profile(files, names, n_rows, class_labels, format.values, notes)
    y = assemble_truth(truths, n_rows, class_labels, notes) if truths else None
    if y is None and members is None:
        check_shared_items(files, n_rows)
    if y is None and not class_labels.is_given:
        check_shared_labels(files)
    if y is not None and not class_labels.is_given:
        check_lone_columns(files, class_labels, profile, y)
    everything = [truth_file, *files] if truth_file else files
    columns = {name: assemble_extra(name, everything, n_rows) for name in extra}
    if unused := list(dict.fromkeys(name for file in files for name in file.unused)):
        hint = " If one is the truth, name it with --target." if y is None and members is None else ""
        notes.append(f"Columns that were not used: {', '.join(map(repr, unused))}.{hint}")
    is_keyed = all(file.key for file in everything) and not format.by_position
    return Predictions(profile, ids, y, columns, [_describe(profile, is_keyed, files[0], truths), *notes])


def _read_truth(path: Path, predictions: list[Path], hints: Hints) -> Contents:
    if is_array(path):
        return read_array_truth(path)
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
    name_of, hints = _name_members(paths, hints)
    if hints.is_new and hints.members is None:
        renamed = [
            f"{path} for {name!r}"
            for path, name in name_of.items()
            if name not in runs(path.with_name(stem(path)).parts)
        ]
        notes += [f"Files that stand for members of other names: {', '.join(renamed)}."] if renamed else []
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
        contents = read_by_schema(columns, infer_schema(columns, name_of[path], hints))
        if path == first and others:
            for name, ids in contents.key.items():
                index = indexes.enter_context(table.cells.index(table.position(name)))
                known.append(KnownIds(name, table.decimal, ids, index))
        return contents

    with ExitStack() as indexes:
        return [read(first), *thread_map(read, others)]


def _name_members(paths: list[Path], hints: Hints) -> tuple[dict[Path, str], Hints]:
    """The files to read with their members' names, and the hints for reading each."""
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
        return dict(zip(paths, name_files(paths), strict=True)), replace(hints, is_alone=len(paths) == 1)
    if (missing := [member for member in members if member not in matches]) and not hints.may_lack:
        raise InputError(
            f"No file was found for {preview(missing)} among {preview(list(map(str, paths)))}. "
            "Name each member's file or folder after it."
        )
    check_namesakes({member: str(path) for member, path in matches.items()}, hints.left_out)
    member_of = {path: member for member, path in matches.items()}
    return {path: member_of[path] for path in paths if path in member_of}, replace(hints, members=None, is_alone=False)


def _truth_sources(files: list[Contents], truth: Contents | None) -> list[Contents]:
    """The truth file, and the prediction files whose truth must agree with it or stand in for it."""
    if truth is not None:
        return [truth, *(file for file in files if is_truth(file.truth_column or ""))]
    return [file for file in files if file.truth and file.truth.categories]


def _describe(profile: DecisionProfile, is_keyed: bool, first: Contents, truths: list[Contents]) -> str:
    key = "by " + " and ".join(repr(name) if name else "the index" for name in first.key) if is_keyed else "by position"
    truth = "there is no truth"
    if truths:
        column = f"column {truths[0].truth_column!r} of " if truths[0].header else ""
        truth = f"the truth is from {column}{'the predictions' if truths[0].outputs else truths[0].path}"
    return (
        f"Read the {'votes' if profile.source.hard else 'probabilities'} of {profile.n_members:,} "
        f"member{'s' * (profile.n_members > 1)} ({_LAYOUTS[first.layout]}) on {profile.n_samples:,} rows and "
        f"{profile.n_classes:,} classes ({preview(profile.classes, 12)}), joined {key}; {truth}."
    )
