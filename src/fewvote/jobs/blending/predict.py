"""A blend's predictions for its members' files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewvote.io.output import Batch
from fewvote.io.predictions import PredictionFormat, Predictions, read_predictions
from fewvote.jobs.predict import prediction_columns
from fewvote.results.blend import Blend


def blend_files(model: Blend, paths: Sequence[Path], file_format: PredictionFormat) -> tuple[Batch, list[str]]:
    """The blended predictions, and notes on what was read."""
    found = read_predictions(paths, None, file_format, model.names_, model.classes_, takes_votes=model.takes_votes)
    mask = found.profile.mask
    silent = 0 if mask is None else np.count_nonzero(~mask.any(axis=0))
    guesses = [f"Rows on which no kept member votes, whose prediction is a guess: {silent:,}."] if silent else []
    return blend_columns(model, found), found.notes + guesses


def blend_columns(model: Blend, found: Predictions) -> Batch:
    proba = model.predict_proba(found.profile)
    return found.ids | prediction_columns(model.decide(proba), proba, model.classes_)
