"""Line up the rows of several files, by id or by position."""

from collections.abc import Sequence

import numpy as np

from fewvote.blending.files.categorical import combine
from fewvote.blending.files.contents import Contents
from fewvote.errors import InputError
from fewvote.text import preview


def join(
    files: list[Contents], truth: Contents | None, by_position: bool, may_lack: bool, notes: list[str]
) -> tuple[int, dict[str, np.ndarray]]:
    """Set every file's `rows`. Returns the number of rows, and their ids as they were first written."""
    everything = files if truth is None else [*files, truth]
    if by_position:
        return _join_by_position(files, everything, notes)
    keyed = [file for file in everything if file.key]
    _agree_on_key(keyed)
    for bare in (file for file in everything if not file.key):
        if any(file.layout == "long" for file in files):
            raise InputError(
                f"{bare.path} has no ids to match the voters' items by. Add them, or name them with --key."
            )
        _number_rows(everything, f"as {bare.path} has no ids", " If it has ids, name them with --key.")
        _check_one_order(keyed, bare)
        return bare.n_lines, _first_ids(files)

    codes = _encode_keys(everything)
    row_of = np.full(max(int(own.max()) for own in codes) + 1, -1, np.int32)
    n_rows = 0
    ids = []
    for file, own in zip(files, codes, strict=False):
        lines = np.flatnonzero(row_of[own] < 0)
        lines = np.sort(lines[np.unique(own[lines], return_index=True)[1]])
        if len(lines):
            row_of[own[lines]] = np.arange(n_rows, n_rows + len(lines))
            ids.append([column.text()[lines] for column in file.key.values()])
            n_rows += len(lines)
    for file, own in zip(everything, codes, strict=True):
        file.rows = row_of[own]
    if not may_lack:
        _check_complete(files, n_rows)
    if truth is not None and (truth.rows < 0).all():
        raise InputError(
            f"No id in {truth.path} has a prediction: compare {truth.cite(0)} with {files[0].cite(0)}. "
            "Name the id columns with --key."
        )
    return n_rows, dict(zip(files[0].key, map(np.concatenate, zip(*ids, strict=True)), strict=True))


def _join_by_position(
    files: list[Contents], everything: list[Contents], notes: list[str]
) -> tuple[int, dict[str, np.ndarray]]:
    for file in files:
        if file.voter:
            raise InputError(f"{file.path} has a line for each vote, so only ids can join it. Drop --by-position.")
    _number_rows(everything, "as --by-position asks")
    keyed = [(file, [np.array(ids.values)[ids.codes] for ids in file.key.values()]) for file in everything if file.key]
    if others := [str(file.path) for file, ids in keyed if not np.array_equal(ids, keyed[0][1])]:
        notes.append(
            f"Files that were joined by position, though their ids are unlike {keyed[0][0].path}: {preview(others)}."
        )
    return files[0].n_lines, _first_ids(files)


def _agree_on_key(files: list[Contents]) -> None:
    """Leave every file the same key columns, in the same order."""
    if not files:
        return
    folded = [{name.casefold(): name for name in file.key} for file in files]
    shared = [name for name in folded[0] if all(name in names for names in folded)]
    odd = next((file for file in files if len(file.key) != len(files[0].key)), None)
    if len(shared) == min(map(len, folded)) and (odd is None or all(file.has_header for file in files)):
        for file, names in zip(files, folded, strict=True):
            file.key = {names[name]: file.key[names[name]] for name in shared}
    elif odd is not None:
        raise InputError(
            f"The ids of {files[0].path} are in {preview(list(files[0].key))}, but those of {odd.path} in "
            f"{preview(list(odd.key))}. Name the id columns with --key."
        )


def _encode_keys(files: Sequence[Contents]) -> list[np.ndarray]:
    """Each file's ids as integers that mean the same in all of them."""
    columns = [_encode_column(files, j) for j in range(len(files[0].key))]
    if len(columns) == 1:
        return columns[0]
    return np.split(combine(map(np.concatenate, columns)), np.cumsum([file.n_lines for file in files[:-1]], dtype=int))


def _encode_column(files: Sequence[Contents], position: int) -> list[np.ndarray]:
    code_of: dict[str, int] = {}
    encoded = []
    values = None
    for file in files:
        name, ids = list(file.key.items())[position]
        if ids.has_gaps:
            raise InputError(f"{file.place(int(ids.gaps().argmax()))}: the id in column {name!r} is missing.")
        if ids.values is not values:  # files of the same ids share them
            values = ids.values
            recoded = np.array([code_of.setdefault(value, len(code_of)) for value in values], np.int32)
        encoded.append(recoded[ids.codes])
    return encoded


def _check_complete(files: list[Contents], n_rows: int) -> None:
    for file in files:
        absent = np.flatnonzero(np.bincount(file.rows, minlength=n_rows) == 0)
        if len(absent) and file.layout != "long":
            owner = next(other for other in files if absent[0] in other.rows)
            raise InputError(
                f"{file.path} lacks {len(absent):,} of the {n_rows:,} ids, such as that of "
                f"{owner.cite(int((owner.rows == absent[0]).argmax()))}. Add the rows, or --ignore a file."
            )


def _number_rows(files: list[Contents], reason: str, advice: str = "") -> None:
    first = files[0]
    for file in files:
        if file.n_lines != first.n_lines:
            raise InputError(
                f"{file.path} has {file.n_lines:,} rows and {first.path} has {first.n_lines:,}. Rows go by position, "
                f"{reason}, so the lengths must be equal.{advice} If a file is no member's, leave it out with --ignore."
            )
        file.rows = np.arange(first.n_lines)


def _check_one_order(keyed: list[Contents], bare: Contents) -> None:
    codes = _encode_keys(keyed) if keyed else []
    for file, own in zip(keyed, codes, strict=True):
        if (differs := own != codes[0]).any():
            line = int(differs.argmax())
            raise InputError(
                f"{bare.path} has no ids, and the other files differ in order: {file.cite(line)} and "
                f"{keyed[0].cite(line)}. Give it ids, or name them with --key."
            )


def _first_ids(files: list[Contents]) -> dict[str, np.ndarray]:
    key = next((file.key for file in files if file.key), {})
    return {name: column.text() for name, column in key.items()}
