"""Read the outputs that `blend` is given, as classes or as numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewvote.data.find_task import has_fractions, task_of_members
from fewvote.data.labels import as_labels, as_target, is_missing
from fewvote.data.task import CLASSIFICATION, REGRESSION, Task, number_or_nan
from fewvote.errors import Argument, InputError
from fewvote.names import is_fold, may_be_id
from fewvote.profile import DecisionProfile
from fewvote.profile.number_outputs import members_axis, profile_of_numbers
from fewvote.profile.outputs import eager, profile_of_outputs

SAMPLED_ROWS = 1000


def read_outputs(outputs: Any, y: Any, task: str | None) -> tuple[DecisionProfile, int]:
    """The profile, and the axis of the members if it was an array."""
    outputs = eager(outputs, may_be_row=False)
    truth = None if y is None else as_target(y)
    axis = members_axis(outputs, None if truth is None else len(truth))
    if isinstance(outputs, DecisionProfile):
        own = outputs.task
        if task is not None and Task.named(task) != own:
            raise InputError(Argument("task", task), f" does not suit a profile for {own}.")
        task = own
    if _task(_members(outputs, axis), truth, task) == REGRESSION:
        profile = profile_of_numbers(outputs, y, axis)
        if not isinstance(outputs, DecisionProfile):
            _check_no_ids(profile)
        return profile, axis
    return profile_of_outputs(outputs, y).check(), 0


def _check_no_ids(profile: DecisionProfile) -> None:
    """Among numbers, nothing but its name gives away a column of ids or folds."""
    for name, numbers in zip(profile.names, profile.proba, strict=True):
        if (is_fold(name) or may_be_id(name)) and not (numbers % 1).any():
            raise InputError(f"{name!r} is named like ids or folds. Leave it out, or rename it if it is a member.")


def _members(outputs: Any, axis: int) -> list[Any]:
    if isinstance(outputs, Mapping):
        return list(outputs.values())
    if hasattr(outputs, "columns"):
        return [outputs[name] for name in getattr(outputs, "column_names", outputs.columns)]
    if isinstance(outputs, np.ndarray) and outputs.ndim >= 2:
        return list(np.moveaxis(outputs, axis, 0))
    return list(outputs) if isinstance(outputs, list | tuple) else []


def _task(members: list[Any], y: np.ndarray | None, task: str | None) -> Task:
    """Members with several columns are not read, as they may be large. They are classes if the truth fits them."""
    if task is not None or not members:
        return Task.named(task or CLASSIFICATION)
    width = max(int(np.prod(getattr(member, "shape", ())[1:])) for member in members)
    if width > 1:
        is_too_varied = y is not None and has_fractions(y) and len(set(y[~is_missing(y)].tolist())) > width
        return REGRESSION if is_too_varied else CLASSIFICATION
    columns = [column[:, 0] if column.shape[1:] == (1,) else column for column in map(as_labels, members)]
    if (
        y is not None
        and y.dtype.kind in "OU"
        and any(isinstance(cell, str) for cell in y)
        and _are_written_numbers(columns, y)
    ):
        return REGRESSION
    return task_of_members(columns, y)


def _are_written_numbers(columns: list[np.ndarray], y: np.ndarray) -> bool:
    """One stray word makes text of a whole column. Read as numbers, it gets an error that names the row."""
    if any(column.dtype.kind != "f" for column in columns):
        return False
    numbers = np.array(list(map(number_or_nan, y[:SAMPLED_ROWS])))
    return bool(np.isfinite(numbers).mean() > 0.5) and task_of_members(columns, numbers) == REGRESSION
