"""The columns that the user names: those whose every value must keep the score, and those that must be monotonic."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np

from fewvote.data.containers import is_frame
from fewvote.errors import Argument, InputError
from fewvote.model.categories import word_of
from fewvote.model.columns import Columns
from fewvote.text import preview

MAX_VALUES = 200
MAX_BOOST = 4  # of the weight with which a student learns a small segment's rows

Segments = dict[str, np.ndarray]  # a mask of the rows, by words such as "region is 'north'"


def segments_of(X: Any, names: Sequence[Any], columns: Columns) -> Segments:
    """`columns` name those of an array."""
    if isinstance(names, str):
        names = [names]
    segments: Segments = {}
    for name in names:
        words, codes = np.unique(_words_of(X, name, columns), return_inverse=True)
        if len(words) > min(MAX_VALUES, len(codes) / 2):
            raise InputError(
                Argument("segments"), f" takes columns of a few values, but {name!r} has {len(words):,}. Group them."
            )
        shown = [repr(word) if word else "missing" for word in words.tolist()]
        segments |= {f"{name} is {word}": codes == code for code, word in enumerate(shown)}
    return segments


def segment_weights(segments: Segments, n_rows: int) -> np.ndarray:
    """A small segment counts for more, by the square root of how much smaller it is than the largest."""
    weights = np.ones(n_rows)
    largest = max(map(np.count_nonzero, segments.values()), default=0)
    for rows in segments.values():
        weights[rows] = np.maximum(weights[rows], min(np.sqrt(largest / rows.sum()), MAX_BOOST))
    return weights


def directions_of(monotonic: Any, columns: Columns, is_code: np.ndarray, n_scores: int) -> dict[int, int]:
    """By the columns' places."""
    if not isinstance(monotonic, Mapping) or any(sign not in (-1, 0, 1) for sign in monotonic.values()):
        raise InputError(
            Argument("monotonic"), f" gives each column 1 or -1, as in {{'income': -1}}, not {monotonic!r}."
        )
    if n_scores > 2 and any(monotonic.values()):
        raise InputError(Argument("monotonic"), f" needs a regressor or two classes, but there are {n_scores}.")
    directions = {}
    for name, sign in monotonic.items():
        place = _place_of(name, columns, "monotonic")
        if is_code[place] or name in columns.dates:
            raise InputError(
                Argument("monotonic"), f" takes columns of numbers, but {name!r} holds categories or dates."
            )
        directions[place] = int(sign)
    return directions


def _words_of(X: Any, name: Any, columns: Columns) -> list[str]:
    if is_frame(X) and name in (frame := nw.from_native(X, eager_only=True)).columns:
        return list(map(word_of, frame.get_column(name).to_list()))
    place = _place_of(name, columns, "segments")
    cells = X[:, [place]].toarray()[:, 0] if hasattr(X, "toarray") else np.asarray(X)[:, place]
    if cells.dtype.kind == "f" and (categories := columns.categories.get(name)):  # the rows came encoded
        return ["" if np.isnan(code) else categories[int(code)] for code in cells]
    return [word_of(cell).removesuffix(".0") for cell in cells.tolist()]


def _place_of(name: Any, columns: Columns, option: str) -> int:
    if name in (columns.names or ()):
        return columns.place_of(name)
    is_place = isinstance(name, Integral) or (isinstance(name, str) and name.isdecimal() and not columns.names)
    if is_place and 0 <= int(name) < columns.count:
        return int(name)
    known = preview(columns.names, 12) if columns.names else f"0 to {columns.count - 1}"
    raise InputError(Argument(option), f" names {name!r}, which is no column that the model reads. Those are {known}.")
