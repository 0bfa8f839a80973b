"""Files that lie among the predictions, but are no member's."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fewvote.errors import InputError
from fewvote.io.json_records import peek_keys
from fewvote.io.predictions import headings
from fewvote.io.predictions.arrays import holds_labels, is_array
from fewvote.io.predictions.contents import Contents
from fewvote.io.predictions.format import Hints
from fewvote.io.predictions.paths import stem, without_stage
from fewvote.io.suffixes import is_json, is_json_lines, is_workbook
from fewvote.io.tables import TableFormat, read_batches

_BRIEF_TRUTH = re.compile(r"y|targets?|labels?")


def without_strays(
    paths: list[Path], given: list[Path], truth: Contents | None, hints: Hints, notes: list[str]
) -> list[Path]:
    """Leave out files of truth, and JSON files and workbooks that hold no predictions."""
    others = [path for path in paths if not (truth and path.samefile(truth.path))]
    truths = [path for path in _truth_files(others) if stem(path) not in (hints.members or ())]
    books = _stray_workbooks([path for path in others if path not in truths], given, hints.format.table)
    settings, tables = _stray_json([path for path in others if path not in truths + books], given, hints.format.table)
    if truths:
        hint = "" if truth or hints.members else " To score against one, pass it as --truth."
        notes.append(f"Files that are named like the truth, and were left out: {', '.join(map(str, truths))}.{hint}")
    if tables:
        notes.append(f"JSON files with other columns, which are read only if named: {', '.join(map(str, tables))}.")
    if books:
        notes.append(f"Workbooks beside other files, which are read only if named: {', '.join(map(str, books))}.")
    strays = {*truths, *books, *settings, *tables}
    members = [path for path in others if path not in strays]
    if truth and len(others) < len(paths) and _holds_predictions(truth, members, hints.format.table):
        return [path for path in paths if path not in strays]
    return members


def _holds_predictions(truth: Contents, others: list[Path], format: TableFormat) -> bool:
    """Whether the truth file has columns to spare, and is the only file or is headed like another."""
    if len(truth.header or ()) < len(truth.key) + len(truth.extra) + 2:
        return False
    return not others or any(header == truth.header for header in _headers(others, format))


def _headers(paths: Sequence[Path], format: TableFormat) -> Iterator[list[str]]:
    return (next(read_batches(path, format, rows=1)).names for path in paths if not is_array(path))


def _truth_files(files: Sequence[Path]) -> list[Path]:
    """Those named like y_true.npy, and arrays of labels named like y_val.npy, if any other file is left."""

    def is_truth(file: Path) -> bool:
        name = without_stage(stem(file))
        if not _BRIEF_TRUTH.fullmatch(name):
            return headings.is_truth(name)
        return is_array(file) and not re.search("pred|prob|y.?oof|oof.?y", stem(file).casefold()) and holds_labels(file)

    found = list(filter(is_truth, files))
    return found if len(found) < len(files) else []


def _stray_workbooks(files: Sequence[Path], given: Sequence[Path], format: TableFormat) -> list[Path]:
    """Those found in folders beside CSV, Parquet or arrays: copies of such files, and any with other columns."""
    books = [file for file in files if is_workbook(file) and file not in given]
    others = [file for file in files if not is_workbook(file) and not is_json(file)]
    if not books or not others:
        return []
    headers = list(map(_folded, _headers(others, format)))
    twins = {(file.parent, stem(file)) for file in others}

    def is_member(book: Path) -> bool:
        try:
            return (book.parent, stem(book)) not in twins and _folded(next(_headers([book], format))) in headers
        except (InputError, ImportError):
            return False

    return [book for book in books if not is_member(book)]


def _stray_json(files: Sequence[Path], given: Sequence[Path], format: TableFormat) -> tuple[list[Path], list[Path]]:
    """Of the JSON files that were found in folders, those of settings, and the tables that hold something else."""
    keys = {file: _folded(peek_keys(file, format.encoding)) for file in files if is_json(file) and file not in given}
    # Damaged JSON Lines are read, and so reported, where a member's file would be.
    settings = [file for file in keys if not keys[file] and not is_json_lines(file)]
    tables = [file for file in keys if file not in settings]
    others = [file for file in files if not is_json(file)]
    if tables and others:
        headers = list(map(_folded, _headers(others, format)))
        twins = {(file.parent, stem(file)) for file in others}
        members = [file for file in tables if any(header <= keys[file] for header in headers)]
        members = [file for file in members if (file.parent, stem(file)) not in twins]
    else:
        members = [file for file in tables if any(map(_heads_predictions, keys[file]))]
        members = [file for file in tables if file in members or not keys[file]] if members else tables
    return settings, [file for file in tables if file not in members]


def _heads_predictions(key: str) -> bool:
    return headings.names_an_id(key) or headings.is_label(key) or headings.is_prediction(key) or headings.is_score(key)


def _folded(names: list[str]) -> set[str]:
    return {name.casefold() for name in names if not headings.is_index(name)}
