"""A blend's predictions for its members' files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewvote.errors import InputError
from fewvote.io.output import write_table
from fewvote.io.predictions import PredictionFormat, Predictions, read_predictions
from fewvote.io.predictions.paths import find_files, match_files
from fewvote.io.predictions.read import lacking_members
from fewvote.io.submissions import Submission
from fewvote.jobs.predict import prediction_columns
from fewvote.results.blend import Blend
from fewvote.text import preview

MAX_SHOWN = 5


def read_members(model: Blend, paths: Sequence[Path], file_format: PredictionFormat) -> Predictions:
    """The kept members' outputs on new rows."""
    found = read_predictions(
        paths,
        None,
        replace(file_format, task=model.task),
        model.names_,
        model.classes_,
        takes_votes=model.takes_votes,
        left_out=model.left_out_,
        may_lack=model.cascade_ is not None,
    )
    mask = found.profile.mask
    silent = 0 if mask is None else np.count_nonzero(~mask.any(axis=0))
    guesses = [f"Rows on which no kept member votes, whose prediction is a guess: {silent:,}."] if silent else []
    return replace(found, notes=found.notes + guesses)


def without_lacking(found: Predictions, new: Sequence[Path], file_format: PredictionFormat) -> Predictions:
    """Leave out the members that the `new` files lack, since a blend that kept one could not be applied."""
    profile = found.profile
    try:
        if len(match_files(profile.names, find_files(new))) == profile.n_members:  # which spares reading them twice
            return found
        lacking = lacking_members(new, replace(file_format, task=found.task), profile.names, profile.source.hard)
    except InputError:  # it may be in the file of a member that will not be kept
        return found
    if not lacking:
        return found
    kept = [place for place, name in enumerate(profile.names) if name not in lacking]
    note = f"Left out, since the files to apply the blend to have no predictions of theirs: {preview(lacking)}."
    return replace(found, profile=profile.select(kept), notes=[*found.notes, note])


def write_blend(
    model: Blend, found: Predictions, path: Path | None, submission: Submission | None, asked: Sequence[str] = ()
) -> list[str]:
    """Returns notes on what was written."""
    proba = None if model.takes_numbers else model.predict_proba(found.profile)
    labels = model.predict(found.profile) if proba is None else model.decide(proba)
    if model.takes_numbers and submission is None and found.profile.mask is not None and found.y is not None:
        labels = np.where(found.profile.mask.any(axis=0), labels, np.nan)  # rows that a split by time never predicted
    needs = {} if model.cascade_ is None else {"needs": model.needs(found.profile, asked)}
    notes = [_open_rows(column) for column in needs.values()]
    if submission is not None:
        return [*notes, submission.write(found.ids, labels, proba, path)]
    write_table([found.ids | prediction_columns(labels, proba, model.classes_) | needs], path)
    return notes


def _open_rows(needs: np.ndarray) -> str:
    counts = Counter(member for member in needs.tolist() if member is not None)
    if not counts:
        return "No row needs another member."
    shown = ", ".join(f"{member!r} for {count:,}" for member, count in counts.most_common(MAX_SHOWN))
    return (
        f"Open rows, whose predictions are provisional: {counts.total():,} of {len(needs):,}. Next ask {shown}"
        f"{', ...' if len(counts) > MAX_SHOWN else '.'} If a member was asked and abstained, name it with --asked."
    )
