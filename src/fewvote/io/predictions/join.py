"""Line up the rows of several files, by id or by position."""

from collections.abc import Sequence

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.headings import is_index
from fewvote.io.predictions.sheet import Sheet
from fewvote.io.predictions.words import Words, combine
from fewvote.text import preview


def join(sheets: list[Sheet], truth: Sheet | None) -> tuple[int, dict[str, np.ndarray]]:
    """Set every sheet's `rows`. Returns the number of rows, and their ids as they were first written."""
    everything = sheets if truth is None else [*sheets, truth]
    _agree_on_key([sheet for sheet in everything if sheet.key])
    keyed = [sheet for sheet in everything if sheet.key]
    if len(keyed) < len(everything) and not any(sheet.layout == "long" for sheet in sheets):
        return _by_position(everything, keyed, [sheet for sheet in sheets if sheet.key])
    for sheet in everything:
        if not sheet.key:
            raise InputError(f"{sheet.path} has no ids to match the voters' items by. Add them, or check --key.")

    codes = _encode_keys(everything)
    row_of = np.full(max(int(own.max()) for own in codes) + 1, -1, np.int32)
    n_rows, ids = 0, []
    for sheet, own in zip(sheets, codes, strict=False):
        lines = np.flatnonzero(row_of[own] < 0)
        lines = np.sort(lines[np.unique(own[lines], return_index=True)[1]])
        if len(lines):
            row_of[own[lines]] = np.arange(n_rows, n_rows + len(lines))
            ids.append([words.text()[lines] for words in sheet.key.values()])
            n_rows += len(lines)
    for sheet, own in zip(everything, codes, strict=True):
        sheet.rows = row_of[own]
    _check_complete(sheets, n_rows)
    if truth is not None and (truth.rows < 0).all():
        raise InputError(f"No id in {truth.path} has a prediction: compare {truth.cite(0)} with {sheets[0].cite(0)}.")
    return n_rows, dict(zip(sheets[0].key, map(np.concatenate, zip(*ids, strict=True)), strict=True))


def scatter(
    sheet: Sheet,
    values: np.ndarray,
    out: np.ndarray,
    places: tuple[np.ndarray, ...],
    what: str,
    lines: np.ndarray | slice,
) -> None:
    """Write the value of each of these lines to its place in `out`. Lines that share a place must agree."""
    values, places = values[lines], tuple(axis[lines] for axis in places)
    out[places] = values
    for clash in np.argwhere(out[places] != values)[:1, 0]:
        twins = np.flatnonzero(np.all([axis == axis[clash] for axis in places], axis=0))
        other = next(twin for twin in twins if np.any(values[twin] != values[twins[0]]))
        numbers = np.arange(sheet.n_rows)[lines]
        raise InputError(
            f"{sheet.cite(numbers[other])} repeats the id of {sheet.place(numbers[twins[0]])} with another {what}. "
            "Remove one, or name all the id columns with --key."
        )


def _agree_on_key(sheets: list[Sheet]) -> None:
    """Leave every sheet the same key columns, in the same order."""
    if not sheets:
        return
    proper = [{name: words for name, words in sheet.key.items() if not is_index(name)} for sheet in sheets]
    indexes = [[name for name in sheet.key if is_index(name)][-1:] for sheet in sheets]
    for sheet, key, index in zip(sheets, proper, indexes, strict=True):
        if not all(proper) and all(indexes):
            key = {index[0]: sheet.key[index[0]]}
        elif not key and not _counts_up(sheet.key[index[0]]):
            raise InputError(f"{sheet.path} has only an index where other files have ids. Give it their id column.")
        sheet.key = key
    sheets = [sheet for sheet in sheets if sheet.key]
    folded = [{name.casefold(): name for name in sheet.key} for sheet in sheets]
    shared = [name for name in folded[0] if all(name in names for names in folded)]
    odd = next((sheet for sheet in sheets if len(sheet.key) != len(sheets[0].key)), None)
    if len(shared) == min(map(len, folded)) and (odd is None or all(sheet.header for sheet in sheets)):
        for sheet, names in zip(sheets, folded, strict=True):
            sheet.key = {names[name]: sheet.key[names[name]] for name in shared}
    elif odd is not None:
        raise InputError(
            f"The ids of {sheets[0].path} are in {preview(list(sheets[0].key))}, but those of {odd.path} in "
            f"{preview(list(odd.key))}. Name the id columns with --key, or check --layout."
        )


def _counts_up(index: Words) -> bool:
    return all(word.isdigit() for word in index.meanings) and bool(
        (np.diff(np.array(index.meanings, float)[index.codes]) == 1).all()
    )


def _encode_keys(sheets: Sequence[Sheet]) -> list[np.ndarray]:
    """Each sheet's ids as integers that mean the same in all of them."""
    columns = []
    for j in range(len(sheets[0].key)):
        code_of: dict[str, int] = {}
        parts, meanings, lookup = [], None, np.empty(0)
        for sheet in sheets:
            name, words = list(sheet.key.items())[j]
            if words.meanings != meanings:
                if (gaps := words.gaps()).any():
                    raise InputError(f"{sheet.place(int(gaps.argmax()))}: the id in column {name!r} is missing.")
                meanings = words.meanings
                lookup = np.array([code_of.setdefault(word, len(code_of)) for word in meanings], np.int32)
            parts.append(lookup[words.codes])
        columns.append(np.concatenate(parts))
    return np.split(combine(columns), np.cumsum([sheet.n_rows for sheet in sheets[:-1]], dtype=int))


def _check_complete(sheets: list[Sheet], n_rows: int) -> None:
    for sheet in sheets:
        absent = np.flatnonzero(np.bincount(sheet.rows, minlength=n_rows) == 0)
        if len(absent) and sheet.layout != "long":
            owner = next(other for other in sheets if absent[0] in other.rows)
            raise InputError(
                f"{sheet.path} lacks {len(absent):,} of the {n_rows:,} ids, such as that of "
                f"{owner.cite(int((owner.rows == absent[0]).argmax()))}. Add the rows, or pass --layout long "
                "if members may skip rows."
            )


def _by_position(sheets: list[Sheet], keyed: list[Sheet], named: list[Sheet]) -> tuple[int, dict[str, np.ndarray]]:
    first, bare = sheets[0], next(sheet for sheet in sheets if not sheet.key)
    for sheet in sheets:
        if sheet.n_rows != first.n_rows:
            raise InputError(
                f"{sheet.path} has {sheet.n_rows:,} rows and {first.path} has {first.n_rows:,}. Rows go by position, "
                f"as {bare.path} has no ids, so the lengths must be equal. If it has ids, name them with --key."
            )
        sheet.rows = np.arange(first.n_rows)
    codes = _encode_keys(keyed) if keyed else []
    for sheet, own in zip(keyed, codes, strict=True):
        if (differs := own != codes[0]).any():
            line = int(differs.argmax())
            raise InputError(
                f"{bare.path} has no ids, and the other files differ in order: {sheet.cite(line)} and "
                f"{keyed[0].cite(line)}. Give it ids, or name them with --key."
            )
    return first.n_rows, {name: words.text() for name, words in named[0].key.items()} if named else {}
