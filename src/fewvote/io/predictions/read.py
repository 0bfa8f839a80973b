"""From paths to a profile with its ids and truth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.arrays import is_array, read_array
from fewvote.io.predictions.assemble import assemble, choose_members
from fewvote.io.predictions.classes import Classes, find_classes
from fewvote.io.predictions.derived import leave_out_derived
from fewvote.io.predictions.format import Hints, PredictionFormat
from fewvote.io.predictions.gather import gather_extra, gather_truth
from fewvote.io.predictions.headings import is_index, is_truth
from fewvote.io.predictions.join import join
from fewvote.io.predictions.names import find_files, match_files, name_files, stem
from fewvote.io.predictions.sense import check_lone_columns, check_votes_overlap
from fewvote.io.predictions.sheet import Sheet
from fewvote.io.predictions.strays import stray_json, truth_files
from fewvote.io.predictions.tabular import read_tabular
from fewvote.io.predictions.truth import read_truth
from fewvote.io.predictions.verdicts import settle_verdicts
from fewvote.io.tables import read_batches
from fewvote.profile.profile import DecisionProfile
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
) -> Predictions:
    """Read files or folders of predictions, joined by id and by class name, in the first file's row order.

    `members`, `classes` and `takes_votes` are those of a saved blend, whose order is kept. `extra` names
    columns, such as groups or weights, to return as text.
    """
    given = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    files = find_files(given)
    hints = Hints(format, extra, members, takes_votes=takes_votes)
    notes: list[str] = []
    truth_sheet = None if truth is None else read_truth(Path(truth), hints)
    if truth_sheet and truth_sheet.truth:
        labels = truth_sheet.truth.vocabulary
        key = [name for name in truth_sheet.key if not is_index(name)]
        hints = replace(hints, truth_key=key, truth_column=truth_sheet.truth_column, truth_labels=labels)
    files = _without_strays(files, given, truth_sheet, hints, notes)
    if truth_sheet:
        files = _without_truth(files, truth_sheet, format)
    if not files:
        raise InputError("No prediction files were given" + (f" beside the truth, {truth}." if truth else "."))
    sheets = _read_sheets(files, hints)

    n_rows, ids = join(sheets, truth_sheet)
    settle_verdicts(sheets, n_rows)
    for sheet in sheets if members is None else ():
        leave_out_derived(sheet, truth_sheet or sheet, n_rows)
    names = choose_members(sheets, members, notes)
    sources = _truth_sources(sheets, truth_sheet, format.target, is_needed=members is None)
    if classes is None:
        found = find_classes(sheets, [sheet.truth for sheet in sources if sheet.truth], format.classes)
    else:
        found = Classes(np.asarray(classes), is_given=True)
    y = gather_truth(sources, n_rows, found, notes) if sources else None
    profile = assemble(sheets, names, n_rows, found, format.values, notes)
    if y is None and not found.is_given:
        check_votes_overlap(sheets)
    if y is not None and not found.is_given:
        check_lone_columns(sheets, found, profile, y)
    everything = [truth_sheet, *sheets] if truth_sheet else sheets
    columns = {name: gather_extra(name, everything, n_rows) for name in extra}
    if unused := list(dict.fromkeys(name for sheet in sheets for name in sheet.unused)):
        hint = " If one is the truth, name it with --target." if y is None and members is None else ""
        notes.append(f"Columns that were not used: {', '.join(map(repr, unused))}.{hint}")
    return Predictions(profile, ids, y, columns, [_describe(profile, everything, sheets[0], sources), *notes])


def _without_strays(
    files: list[Path], given: list[Path], truth: Sheet | None, hints: Hints, notes: list[str]
) -> list[Path]:
    """Leave out files of truth other than the one that was given, and JSON files that hold no predictions."""
    others = [file for file in files if not (truth and file.samefile(truth.path))]
    truths = [file for file in truth_files(others) if stem(file) not in (hints.members or ())]
    settings, tables = stray_json([file for file in others if file not in truths], given, hints.format.table)
    if truths:
        hint = "" if truth or hints.members else " To score against one, pass it as --truth."
        notes.append(f"Files that are named like the truth, and were left out: {', '.join(map(str, truths))}.{hint}")
    if tables:
        notes.append(f"JSON files with other columns, which are read only if named: {', '.join(map(str, tables))}.")
    strays = {*truths, *settings, *tables}
    return [file for file in files if file not in strays]


def _without_truth(files: list[Path], truth: Sheet, format: PredictionFormat) -> list[Path]:
    """The truth file stays only if it holds predictions too: it is the only file, or is headed like another."""
    others = [file for file in files if not file.samefile(truth.path)]
    if len(others) == len(files) or len(truth.header or ()) < len(truth.key) + len(truth.extra) + 2:
        return others
    headers = (next(read_batches(file, format.table, rows=1)).names for file in others if not is_array(file))
    return files if not others or any(header == truth.header for header in headers) else others


def _read_sheets(files: list[Path], hints: Hints) -> list[Sheet]:
    members, layout = hints.members, hints.format.layout
    matches = match_files(members, files) if members and layout in (None, "files") else {}
    # A lone file may hold all the members, whatever its name or folder.
    if members and matches and (len(files) > 1 or len(members) == 1):
        if missing := [member for member in members if member not in matches]:
            raise InputError(f"No file was found for {preview(missing)}. Name each member's file or folder after it.")
        member_of = {file: member for member, file in matches.items()}
        files = [file for file in files if file in member_of]
        names, hints = [member_of[file] for file in files], replace(hints, members=None, is_alone=False)
    else:
        names, hints = name_files(files), replace(hints, is_alone=len(files) == 1)
    return [
        (read_array if is_array(file) else read_tabular)(file, name, hints)
        for file, name in zip(files, names, strict=True)
    ]


def _truth_sources(sheets: list[Sheet], truth: Sheet | None, target: str | None, is_needed: bool) -> list[Sheet]:
    """The truth file, and the prediction files whose truth must agree with it or stand in for it."""
    if truth is not None:
        return [truth, *(sheet for sheet in sheets if is_truth(sheet.truth_column or ""))]
    sources = [sheet for sheet in sheets if sheet.truth and sheet.truth.vocabulary]
    if target and is_needed and not sources:
        raise InputError(
            f"{sheets[0].path} has no truth in a column {target!r} beside its predictions. Check --target."
        )
    return sources


def _describe(profile: DecisionProfile, everything: list[Sheet], first: Sheet, sources: list[Sheet]) -> str:
    is_keyed = all(sheet.key for sheet in everything)
    key = "by " + " and ".join(repr(name) if name else "the index" for name in first.key) if is_keyed else "by position"
    truth = "there is no truth"
    if sources:
        column = f"column {sources[0].truth_column!r} of " if sources[0].header else ""
        truth = f"the truth is from {column}{'the predictions' if sources[0].outputs else sources[0].path}"
    return (
        f"Read the {'votes' if profile.source.hard else 'probabilities'} of {profile.n_members:,} "
        f"member{'s' * (profile.n_members > 1)} ({_LAYOUTS[first.layout]}) on {profile.n_samples:,} rows and "
        f"{profile.n_classes:,} classes ({preview(profile.classes, 12)}), joined {key}; {truth}."
    )
