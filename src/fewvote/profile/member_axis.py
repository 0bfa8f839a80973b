"""Which axis of a data frame of votes holds the members."""

import re
from typing import Any

import numpy as np

from fewvote.data.labels import as_labels
from fewvote.errors import InputError

MEMBER_AXIS = re.compile("worker|voter|annotator|judge|rater|member|model", re.IGNORECASE)


def members_of_frame(frame: Any, names: list[Any] | None) -> tuple[np.ndarray, list[Any] | None]:
    """The votes with a row for each member, and the members' names. Positions are no names."""
    index = getattr(frame, "index", range(len(frame)))
    by_column = _has_members_in_columns(index, frame.columns, names)
    axis = frame.columns if by_column else index
    if names is None and not _is_positions(axis):
        names = list(axis)
    return as_labels(frame).T if by_column else as_labels(frame), names


def _has_members_in_columns(index: Any, columns: Any, names: list[Any] | None) -> bool:
    if names is not None and len(index) != len(columns) and len(names) in (len(index), len(columns)):
        return len(names) == len(columns)
    if _is_titled_as_members(index) != _is_titled_as_members(columns):
        return _is_titled_as_members(columns)
    if len(index) >= len(columns):
        return True
    if _is_text(columns):
        return not _is_text(index)
    if _is_positions(columns) and (_is_text(index) or _is_positions(index)):
        return False  # an array of members by rows, wrapped in a frame
    raise InputError(
        f"The frame has {len(index):,} rows and {len(columns):,} numbered columns, so either could be the members. "
        "Pass names=frame.columns if the columns are, or names=frame.index if the rows are."
    )


def _is_titled_as_members(axis: Any) -> bool:
    return MEMBER_AXIS.search(str(getattr(axis, "name", ""))) is not None


def _is_text(axis: Any) -> bool:
    return all(isinstance(label, str) for label in axis)


def _is_positions(axis: Any) -> bool:
    return list(axis) == list(range(len(axis)))
