"""Line up the rows of several files, by id or by position."""

from collections.abc import Sequence
from shlex import quote

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.categorical import Categorical, combine, count_distinct
from fewvote.io.predictions.contents import Contents
from fewvote.io.predictions.headings import is_index, names_an_id
from fewvote.text import preview
from fewvote.validation.task import REGRESSION

MIN_MATCHED = 0.95
_OR_BY_POSITION = "or pass --by-position if the rows are in one order."
_IF_LONG = " If there is a line for each vote, name the columns of members and of votes with --voter and --vote."


def join(files: list[Contents], truth: Contents | None, may_lack: bool) -> tuple[int, dict[str, np.ndarray]]:
    """Set every file's `rows`. Returns the number of rows, and their ids as they were first written."""
    everything = files if truth is None else [*files, truth]
    if truth is not None and _has_features_for_key(truth, files[0]):
        truth.key = {name: column for name, column in truth.key.items() if is_index(name)}
    _agree_on_key([file for file in everything if file.key])
    keyed = [file for file in everything if file.key]
    long_advice = _IF_LONG if len(files) == 1 and files[0].layout != "long" else ""
    if len(keyed) < len(everything) and not any(file.layout == "long" for file in files):
        bare = next(file for file in everything if not file.key)
        _number_rows(everything, f"as {bare.path} has no ids", f" If it has ids, name them with --key.{long_advice}")
        _check_one_order(keyed, bare)
        return bare.n_lines, _first_ids(files)
    for file in everything:
        if not file.key:
            raise InputError(
                f"{file.path} has no ids to match the voters' items by. Add them, or name them with --key."
            )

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
            f"Name the id columns with --key, {_OR_BY_POSITION}{long_advice}"
        )
    if truth is not None:
        _check_guessed_key(truth, files[0], n_rows)
    return n_rows, dict(zip(files[0].key, map(np.concatenate, zip(*ids, strict=True)), strict=True))


def join_by_position(
    files: list[Contents], truth: Contents | None, notes: list[str]
) -> tuple[int, dict[str, np.ndarray]]:
    """Like `join`, whatever the ids say."""
    everything = files if truth is None else [*files, truth]
    for file in files:
        if any(output.voters for output in file.outputs):
            raise InputError(f"{file.path} has a line for each vote, so only ids can join it. Drop --by-position.")
    _number_rows(everything, "as --by-position asks")
    keyed = [(file, [np.array(ids.values)[ids.codes] for ids in file.key.values()]) for file in everything if file.key]
    if others := [str(file.path) for file, ids in keyed if not np.array_equal(ids, keyed[0][1])]:
        notes.append(
            f"Files that were joined by position, though their ids are unlike {keyed[0][0].path}: {preview(others)}."
        )
    return files[0].n_lines, _first_ids(files)


def _is_key_guessed(truth: Contents, first: Contents) -> bool:
    """Whether no option and no heading says that the truth's key holds ids."""
    own = [name for name in truth.key if not is_index(name)]
    theirs = [name.casefold() for name in first.key if not is_index(name)]
    is_headed_so = any(names_an_id(name) or name.casefold() in theirs for name in own)
    return bool(own and truth.header) and not (truth.named or is_headed_so)


def _has_features_for_key(truth: Contents, first: Contents) -> bool:
    """The leading columns of a training table may tell its rows apart, and yet be nothing like the predictions' ids."""
    if not _is_key_guessed(truth, first) or truth.n_lines != first.n_lines or first.layout == "long":
        return False
    guessed = [name for name in truth.key if not is_index(name)]
    theirs = [name for name in first.key if not is_index(name)]
    return len(guessed) != len(theirs) or _count_ids(truth) < _count_ids(first)


def _check_guessed_key(truth: Contents, first: Contents, n_rows: int) -> None:
    """A feature that never repeats, such as an income, equals some ids by chance."""
    is_guessed = _is_key_guessed(truth, first) and not any(map(is_index, truth.key))
    n_matched = np.count_nonzero(truth.rows >= 0)
    if is_guessed and n_matched < MIN_MATCHED * min(truth.n_lines, n_rows):
        raise InputError(
            f"{truth.path} has no column that is headed like an id. {preview(list(truth.key))} never repeats, but only "
            f"{n_matched:,} of its {truth.n_lines:,} values are ids in {first.path}. "
            f"If it is the id, name it with --key, {_OR_BY_POSITION}"
        )


def _count_ids(file: Contents) -> int:
    return count_distinct(ids.codes for name, ids in file.key.items() if not is_index(name))


def _agree_on_key(files: list[Contents]) -> None:
    """Leave every file the same key columns, in the same order."""
    if not files:
        return
    proper = [{name: column for name, column in file.key.items() if not is_index(name)} for file in files]
    indexes = [[name for name in file.key if is_index(name)][-1:] for file in files]
    for file, key, index in zip(files, proper, indexes, strict=True):
        if not all(proper) and all(indexes):
            key = {index[0]: file.key[index[0]]}
        elif not key and not _counts_up(file.key[index[0]]):
            raise InputError(
                f"{file.path} has only an index where other files have ids. Give it their id column, {_OR_BY_POSITION}"
            )
        file.key = key
    files = [file for file in files if file.key]
    folded = [{name.casefold(): name for name in file.key} for file in files]
    shared = [name for name in folded[0] if all(name in names for names in folded)]
    odd = next((file for file in files if len(file.key) != len(files[0].key)), None)
    if len(shared) == min(map(len, folded)) and (odd is None or all(file.header for file in files)):
        for file, names in zip(files, folded, strict=True):
            file.key = {names[name]: file.key[names[name]] for name in shared}
    elif odd is not None:
        raise InputError(
            f"The ids of {files[0].path} are in {preview(list(files[0].key))}, but those of {odd.path} in "
            f"{preview(list(odd.key))}. Name the id columns with --key, {_OR_BY_POSITION}{_IF_LONG}"
        )


def _counts_up(index: Categorical) -> bool:
    return all(word.isdigit() for word in index.values) and bool(
        (np.diff(np.array(index.values, float)[index.codes]) == 1).all()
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
            key = f" --key {quote(','.join(file.key))}" if len(file.key) > 1 else ""
            is_as_long = all(other.n_lines == file.n_lines for other in files)
            if_sparse = f"or pass --layout long{key} if members may skip rows."
            if file.layout == "wide" and file.task == REGRESSION:
                if_sparse = "or remove those rows from the other files."
            raise InputError(
                f"{file.path} lacks {len(absent):,} of the {n_rows:,} ids, such as that of "
                f"{owner.cite(int((owner.rows == absent[0]).argmax()))}. Add the rows, leave a file out with --ignore, "
                + ("name only the ids that the files share with --key, " if key else "")
                + (_OR_BY_POSITION if is_as_long else if_sparse)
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
                f"{keyed[0].cite(line)}. Give it ids, name them with --key, {_OR_BY_POSITION}"
            )


def _first_ids(files: list[Contents]) -> dict[str, np.ndarray]:
    key = next((file.key for file in files if file.key), {})
    return {name: column.text() for name, column in key.items()}
