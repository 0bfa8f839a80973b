"""A blend's predictions for its members' files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewvote.io.output import write_table
from fewvote.io.predictions import PredictionFormat, Predictions, read_predictions
from fewvote.io.submissions import Submission
from fewvote.jobs.predict import prediction_columns
from fewvote.results.blend import Blend


def read_members(model: Blend, paths: Sequence[Path], file_format: PredictionFormat) -> Predictions:
    """The kept members' outputs on new rows."""
    found = read_predictions(
        paths, None, file_format, model.names_, model.classes_, takes_votes=model.takes_votes, left_out=model.left_out_
    )
    mask = found.profile.mask
    silent = 0 if mask is None else np.count_nonzero(~mask.any(axis=0))
    guesses = [f"Rows on which no kept member votes, whose prediction is a guess: {silent:,}."] if silent else []
    return replace(found, notes=found.notes + guesses)


def write_blend(model: Blend, found: Predictions, path: Path | None, submission: Submission | None) -> list[str]:
    """Returns notes on what was written."""
    proba = model.predict_proba(found.profile)
    labels = model.decide(proba)
    if submission is not None:
        return [submission.write(found.ids, labels, proba, path)]
    write_table([found.ids | prediction_columns(labels, proba, model.classes_)], path)
    return []
