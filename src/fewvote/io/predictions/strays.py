"""Files that lie among the predictions, but are no member's."""

import re
from collections.abc import Sequence
from pathlib import Path

from fewvote.io.json_records import peek_keys
from fewvote.io.predictions import headings
from fewvote.io.predictions.arrays import holds_labels, is_array
from fewvote.io.predictions.names import stem, without_stage
from fewvote.io.suffixes import is_json, is_json_lines
from fewvote.io.tables import TableFormat, read_batches

_BRIEF_TRUTH = re.compile(r"y|targets?|labels?")


def truth_files(files: Sequence[Path]) -> list[Path]:
    """Those named like y_true.npy, and arrays of labels named like y_val.npy, if any other file is left."""

    def is_truth(file: Path) -> bool:
        name = without_stage(stem(file))
        if not _BRIEF_TRUTH.fullmatch(name):
            return headings.is_truth(name)
        return is_array(file) and not re.search("pred|prob|y.?oof|oof.?y", stem(file).casefold()) and holds_labels(file)

    found = list(filter(is_truth, files))
    return found if len(found) < len(files) else []


def stray_json(files: Sequence[Path], given: Sequence[Path], format: TableFormat) -> tuple[list[Path], list[Path]]:
    """Of the JSON files that were found in folders, those of settings, and the tables that hold something else."""
    keys = {file: _folded(peek_keys(file, format.encoding)) for file in files if is_json(file) and file not in given}
    # Damaged JSON Lines are read, and so reported, where a member's file would be.
    settings = [file for file in keys if not keys[file] and not is_json_lines(file)]
    tables = [file for file in keys if file not in settings]
    others = [file for file in files if not is_json(file)]
    if tables and others:
        headers = [_folded(next(read_batches(file, format, rows=1)).names) for file in others if not is_array(file)]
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
