"""Predictions for table files, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.io.output import Batch
from fewvote.io.predictions import PredictionFormat, Predictions, read_predictions
from fewvote.io.roles import is_id, may_be_id
from fewvote.io.table_input import features_for
from fewvote.io.tables import TableFormat, read_batches
from fewvote.results.blend import Blend
from fewvote.results.small import SmallModel
from fewvote.runtime.progress import track


def predict_tables(
    model: Any, paths: Sequence[Path], table_format: TableFormat, target: str | None, with_proba: bool
) -> Iterator[Batch]:
    """Id columns are carried over."""
    if not isinstance(model, SmallModel):
        raise InputError(f"The model is a {type(model).__name__}, not one that fewvote saved. Shrink it first.")
    tables = (table for path in paths for table in read_batches(path, table_format))
    ids = None
    for table in track(tables, None, "Predicting"):
        if ids is None:
            ids = [
                name
                for name in table.names
                if (is_id(name) or may_be_id(name)) and name not in (model.input_columns.names or ())
            ]
        X = features_for(model.input_columns, model.encodes_itself, table, target and table.find(target))
        labels, proba = model.predict_with_proba(X) if with_proba else (model.predict(X), None)
        yield {name: table.text(name) for name in ids} | _prediction_columns(labels, proba, model.classes_)


def blend_files(model: Blend, paths: Sequence[Path], file_format: PredictionFormat) -> tuple[Batch, list[str]]:
    """The blended predictions, and notes on what was read."""
    found = read_predictions(paths, None, file_format, model.names_, model.classes_, takes_votes=model.takes_votes)
    mask = found.profile.mask
    silent = 0 if mask is None else np.count_nonzero(~mask.any(axis=0))
    guesses = [f"Rows on which no kept member votes, whose prediction is a guess: {silent:,}."] if silent else []
    return blend_columns(model, found), found.notes + guesses


def blend_columns(model: Blend, found: Predictions) -> Batch:
    proba = model.predict_proba(found.profile)
    return found.ids | _prediction_columns(model.classes_[proba.argmax(axis=1)], proba, model.classes_)


def _prediction_columns(labels: np.ndarray, proba: np.ndarray | None, classes: np.ndarray) -> Batch:
    shares = {} if proba is None else {f"proba_{label}": proba[:, k] for k, label in enumerate(classes)}
    return {"prediction": labels} | shares
