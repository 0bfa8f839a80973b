"""A data frame, dict or list, split into one array for each member."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fewvote.data.labels import as_labels, is_missing
from fewvote.errors import InputError
from fewvote.text import preview


@dataclass(frozen=True)
class Output:
    """What one member says on the rows where it is `present`: a value a row, or one for each class."""

    name: str
    values: np.ndarray
    present: np.ndarray
    headings: list[Any] | None  # its columns' names, if it is a data frame

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind in "biuf"

    @property
    def may_be_votes(self) -> bool:
        return self.values.ndim == 1 and (self.values.dtype.kind != "f" or bool((self.values % 1 == 0).all()))


def split_members(outputs: Any, y: Any, needed: Sequence[str] | None) -> list[Output]:
    """Members of a list are named by position. Of named ones, only those that are `needed` are looked at."""
    if isinstance(outputs, list | tuple):
        members = {str(position): member for position, member in enumerate(outputs)}
    else:
        members = _by_name(outputs)
        if missing := [name for name in needed or () if name not in members]:
            raise InputError(f"The outputs lack members that the blend uses: {preview(missing)}.")
        members = {name: members[name] for name in needed or members}
    if not members:
        raise InputError("There are no members: the outputs are empty.")
    split = [_read(name, member) for name, member in members.items()]
    _check_lengths(split, y)
    _check_indexes(members, y)
    return split


def _by_name(outputs: Any) -> dict[str, Any]:
    # An Arrow table's `columns` are its values.
    keys = list(outputs if isinstance(outputs, Mapping) else getattr(outputs, "column_names", outputs.columns))
    if getattr(getattr(outputs, "columns", None), "nlevels", 1) > 1:  # pandas' concat of a frame for each member
        keys = list(dict.fromkeys(key[0] for key in keys))
    if repeated := [name for name, count in Counter(map(str, keys)).items() if count > 1]:
        raise InputError(f"Several members are named {preview(repeated)}; give each its own name.")
    return {str(key): outputs[key] for key in keys}


def _read(name: str, member: Any) -> Output:
    values = np.atleast_1d(as_labels(member))
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if values.ndim > 2 or values.size == 0:
        raise InputError(f"Member {name!r} has shape {values.shape}, not (n_samples,) or (n_samples, n_classes).")
    gaps = is_missing(values)
    if values.dtype.kind in "OU":
        gaps[~gaps] = values[~gaps] == ""
    present = np.asarray(~gaps.reshape(len(values), -1).all(axis=1))
    values = values[present]
    if values.dtype == object:
        cells = values.ravel().tolist()
        kinds = set(map(type, cells))
        if all(issubclass(kind, Real | np.bool_) for kind in kinds):
            values = np.array(cells).reshape(values.shape)
        elif not all(issubclass(kind, str) for kind in kinds):
            found = ", ".join(sorted(kind.__name__ for kind in kinds))
            is_text = np.array([isinstance(cell, str) for cell in cells])
            odd = int((is_text if is_text.mean() < 0.5 else ~is_text).argmax())
            row = np.flatnonzero(present)[odd * len(values) // len(cells)]
            raise InputError(
                f"Member {name!r} must hold either numbers or text, but holds {found}: row {row} has {cells[odd]!r}."
            )
    if values.dtype.kind == "f" and np.isinf(values).any():
        row = np.flatnonzero(present)[np.argwhere(np.isinf(values))[0, 0]]
        raise InputError(f"Member {name!r} holds an infinite number on row {row}.")
    return Output(name, values, present, list(member.columns) if hasattr(member, "columns") else None)


def _check_lengths(outputs: list[Output], y: Any) -> None:
    lengths = {f"member {output.name!r}": len(output.present) for output in outputs}
    (first, n_rows), *others = (lengths if y is None else {"y": len(y)} | lengths).items()
    for other, length in others:
        if length != n_rows:
            raise InputError(f"The lengths differ: {first} has {n_rows:,} rows, but {other} has {length:,}.")


def _check_indexes(members: dict[str, Any], y: Any) -> None:
    """Rows go by position, so pandas' indexes must not say otherwise."""
    indexes = {f"member {name!r}": member.index for name, member in members.items() if _has_index(member)}
    if not indexes:
        return
    first, index = next(iter(indexes.items()))
    if _has_index(y) and not _only_counts_rows(index, y.index):
        indexes["y"] = y.index
    for other, other_index in indexes.items():
        if not index.equals(other_index) and index.tolist() != other_index.tolist():
            raise InputError(
                f"The indexes of {first} ({preview(index, 3)}) and {other} ({preview(other_index, 3)}) differ. "
                "To match rows by index, give them one order with .reindex(); if they match by position, "
                "use .reset_index(drop=True) on each."
            )


def _has_index(values: Any) -> bool:
    return hasattr(values, "iloc")


def _only_counts_rows(index: Any, y_index: Any) -> bool:
    """A frame that was made from arrays has the index 0, 1, ..., which says nothing unless y's has the same labels."""
    return np.array_equal(index, np.arange(len(index))) and not y_index.isin(index).all()
