"""Regressors' predictions as users hold them in Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewvote.data.labels import as_labels
from fewvote.errors import Argument, InputError
from fewvote.profile.member_outputs import Output, split_members
from fewvote.profile.output_checks import check_no_stray_column
from fewvote.profile.outputs import eager
from fewvote.profile.profile import DecisionProfile


def members_axis(outputs: Any, n_rows: int | None) -> int:
    """Of a 2-D array: the first, unless only that one is as long as the truth."""
    shape: tuple[int, ...] = outputs.shape if isinstance(outputs, np.ndarray) else ()
    return int(len(shape) == 2 and shape[0] == n_rows != shape[1])


def profile_of_numbers(
    outputs: Any, y: Any = None, axis: int = 0, members: Sequence[str] | None = None
) -> DecisionProfile:
    """From a profile, a data frame, a dict or list of members, or an array with its members along `axis`."""
    if isinstance(outputs, DecisionProfile):
        if not outputs.holds_numbers:
            raise InputError("Numbers are needed, but the profile holds classes. Use DecisionProfile.from_numbers.")
        return outputs
    outputs = eager(outputs, may_be_row=members is not None)
    if isinstance(outputs, np.ndarray):
        outputs = list(np.moveaxis(outputs, axis, 0)) if outputs.ndim > 1 else list(outputs[:, None])
    split = split_members(outputs, y, members)
    if y is None and members is None:
        check_no_stray_column(split, are_votes=False)
    names = None if isinstance(outputs, list | tuple) else [output.name for output in split]
    return DecisionProfile.from_numbers(np.array([_numbers(output) for output in split]), names)


def _numbers(output: Output) -> np.ndarray:
    if output.values.ndim > 1:
        raise InputError(
            f"Member {output.name!r} has {output.values.shape[1]} outputs a row, but a blend of numbers takes one. "
            "Blend each output by itself, or for classes' probabilities pass ",
            Argument("task", "classification"),
            ".",
        )
    numbers = np.full(len(output.present), np.nan)
    rows = np.flatnonzero(output.present)
    if output.is_numeric:
        numbers[rows] = output.values
        return numbers
    for row, text in zip(rows, as_labels(output.values).tolist(), strict=True):
        try:
            numbers[row] = float(text)
        except (TypeError, ValueError):
            raise InputError(f"Member {output.name!r} holds {text!r} on row {row}, which is no number.") from None
    return numbers
