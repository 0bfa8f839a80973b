"""Files that lie among the predictions, but are no member's."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from fewvote.errors import InputError
from fewvote.io.json_records import peek_keys
from fewvote.io.predictions import headings
from fewvote.io.predictions.arrays import holds_labels, is_array
from fewvote.io.predictions.contents import Contents
from fewvote.io.predictions.format import Hints
from fewvote.io.predictions.paths import (
    distinct_parts,
    is_plainly_held_out,
    names_predictions,
    stages,
    stem,
    without_score,
    without_stage,
)
from fewvote.io.roles import is_fold
from fewvote.io.suffixes import is_json, is_json_lines, is_workbook
from fewvote.io.tables import TableFormat, read_batches
from fewvote.validation.task import REGRESSION

MAX_PATHS = 10  # more files are listed by their names alone, which repeat from folder to folder

_BRIEF_TRUTH = re.compile(r"(log )?(y|targets?|labels?)( log)?")
_SAMPLE = re.compile(r"sample[\W_]?sub(mission)?|submission[\W_]?format", re.IGNORECASE)


def without_strays(
    paths: list[Path], given: list[Path], truth: Contents | None, hints: Hints, notes: list[str]
) -> list[Path]:
    """Leave out files of truth, files that hold no predictions, and predictions for other rows."""
    format = hints.format.table
    others = [path for path in paths if not (truth and path.samefile(truth.path))]
    members = list(others)

    def leave_out(strays: Sequence[Path], what: str = "", advice: str = "") -> None:
        members[:] = [path for path in members if path not in strays]
        if strays and what:
            names = map(str, strays) if len(strays) <= MAX_PATHS else dict.fromkeys(path.name for path in strays)
            notes.append(f"{what}: {', '.join(names)}.{advice}")

    truths = [path for path in _truth_files(members, hints) if stem(path) not in (hints.members or ())]
    advice = "" if truth or hints.members else " To score against one, pass it as --truth."
    leave_out(truths, "Files that are named like the truth, and were left out", advice)
    leave_out(_stray_workbooks(members, given, format), "Workbooks beside other files, which are read only if named")
    settings, tables = _stray_json(members, given, format)
    leave_out(settings)
    leave_out(tables, "JSON files with other columns, which are read only if named")
    folds = [path for path in members if path not in given and is_fold(stem(path).removesuffix("s"))]
    leave_out(folds, "Files of folds, which were left out")
    samples = [path for path in members if _SAMPLE.fullmatch(stem(path)) and len(members) > 1]
    leave_out(samples, "Sample submissions, which were left out")
    leave_out(
        _by_products(members, given, format), "Files beside the models' predictions, which are read only if named"
    )
    if not hints.is_new:
        leave_out(_ensembles(members, given), "Blends of the other models, which are read only if named")
    is_test = hints.is_new or (truth is not None and stages([truth.path.name]) == ["test"])
    other_rows = _for_other_rows(members, given, "test" if is_test else "held-out")
    leave_out(other_rows, f"Files named like {'held-out' if is_test else 'test'} predictions, which were left out")
    if truth and len(others) < len(paths) and _holds_predictions(truth, members, format):
        return [path for path in paths if path in members or path not in others]
    return members


def first_header(paths: Sequence[Path], format: TableFormat) -> list[str]:
    """That of the first file that is a table."""
    return next(_headers(paths, format), [])


def _for_other_rows(files: Sequence[Path], given: Sequence[Path], wanted: str) -> list[Path]:
    """Such as test_lgb.csv beside oof_lgb.csv. A file that was named stays, unless it has such a twin."""
    names = distinct_parts(files) if files else []
    described = list(zip(files, map(without_score, names), stages(names), strict=True))
    models = {model for _, model, stage in described if stage == wanted}
    if wanted == "test" and not models:
        # Test files may go by any name, such as final_lgb, and oof_lgb must not be taken in their place.
        others = [set(model.split()) for _, model, stage in described if stage is None]
        return [
            file
            for (file, model, _), name in zip(described, names, strict=True)
            if is_plainly_held_out(name) and file not in given and any(map(set(model.split()).issubset, others))
        ]
    return [
        file
        for file, model, stage in described
        if models and stage not in (None, wanted) and (file not in given or model in models)
    ]


def _by_products(files: Sequence[Path], given: Sequence[Path], format: TableFormat) -> list[Path]:
    """Where each model's folder has a file such as oof.csv, the files that are neither named nor headed like it."""
    named = [file for file in files if names_predictions(stem(file))]
    counts = Counter(file.name for file in named)
    others = [file for file in files if file not in named and file not in given]
    if not others or max(counts.values(), default=0) < 2:
        return []
    usual = _folded(first_header([file for file in named if counts[file.name] > 1], format))
    if not usual:
        return [file for file in others if not is_array(file)]
    return [file for file in others if not usual <= _folded(_header(file, format))]


def _ensembles(files: Sequence[Path], given: Sequence[Path]) -> list[Path]:
    """mljar's own, whose weights were fitted on these very rows, so that its predictions are not held out."""
    found = [file for file in files if file not in given and file.with_name("ensemble.json").exists()]
    found = [file for file in found if stem(file) == "predictions_ensemble"]
    return found if len(found) < len(files) else []


def _holds_predictions(truth: Contents, others: list[Path], format: TableFormat) -> bool:
    """Whether the truth file has columns to spare, and is the only file or is headed like another."""
    if len(truth.header or ()) < len(truth.key) + len(truth.extra) + 2:
        return False
    return not others or any(header == truth.header for header in _headers(others, format))


def _headers(paths: Sequence[Path], format: TableFormat) -> Iterator[list[str]]:
    return filter(None, (_header(path, format) for path in paths))


def _header(path: Path, format: TableFormat) -> list[str]:
    """Empty if the file is no table. That is reported when it is read, if it is a member's."""
    try:
        return [] if is_array(path) else next(read_batches(path, format, rows=1)).names
    except (InputError, ImportError):  # a workbook needs an extra
        return []


def _truth_files(files: Sequence[Path], hints: Hints) -> list[Path]:
    """Those named like y_true.npy, and arrays like y_val.npy that hold no probabilities, if another is left."""

    def is_truth(file: Path) -> bool:
        name = without_stage(stem(file))
        if not _BRIEF_TRUTH.fullmatch(name):
            return headings.is_truth(name)
        is_plain = is_array(file) and not re.search("pred|prob|y.?oof|oof.?y", stem(file).casefold())
        return is_plain and (hints.format.task == REGRESSION or holds_labels(file))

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
    return [
        book for book in books if (book.parent, stem(book)) in twins or _folded(_header(book, format)) not in headers
    ]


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
