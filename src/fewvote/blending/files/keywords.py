"""Prediction files, with their options as keywords."""

import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from fewvote.blending import files as predictions
from fewvote.data.files.tables import TableFormat


def read_predictions(
    paths: Any,
    truth: Any = None,
    *,
    task: str | None = None,
    layout: str | None = None,
    key: str | Sequence[str] | None = None,
    target: str | None = None,
    classes: Sequence[Any] | None = None,
    values: str | None = None,
    vote: str | Sequence[str] | None = None,
    voter: str | None = None,
    members: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    by_position: bool = False,
    **table_options: Any,
) -> predictions.Predictions:
    """Read files or folders into a `profile`, with the truth `y` and the `ids` in the same row order.

    The options are those of `fewvote blend`. `notes` says what was understood; anything left out is also warned of.
    `options` holds the keywords that repeat the reading with nothing inferred.
    """
    paths = [paths] if isinstance(paths, str | PathLike) else paths
    file_format = predictions.PredictionFormat(
        table=TableFormat(**table_options),
        layout=layout,
        key=_as_list(key),
        target=target,
        classes=None if classes is None else [str(label) for label in classes],
        values=values,
        vote=_as_list(vote),
        members=_as_list(members),
        voter=voter,
        ignore=_as_list(ignore),
        by_position=by_position,
        task=task,
    )
    found = predictions.read_predictions([Path(path) for path in paths], truth and Path(truth), file_format)
    for note in found.notes[1:]:
        warnings.warn(note, stacklevel=2)
    return found


def _as_list(names: str | Sequence[str] | None) -> list[str] | None:
    return [names] if isinstance(names, str) else None if names is None else list(names)
