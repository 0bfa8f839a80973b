"""A blend's predictions for its members' files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewvote.blending.files import PredictionFormat, Predictions, SavedMembers, read_predictions
from fewvote.blending.files.files import files_of_members
from fewvote.blending.files.paths import find_files
from fewvote.blending.result import Blend
from fewvote.blending.submissions import Submission
from fewvote.data.files.output import prediction_columns, write_table
from fewvote.errors import InputError
from fewvote.profile.profile import classes_of
from fewvote.questions import Options, Question
from fewvote.text import preview

MAX_SHOWN = 5


def read_members(
    model: Blend, paths: Sequence[Path], file_format: PredictionFormat, fitted_on: Sequence[Path] = ()
) -> Predictions:
    """The kept members' outputs on new rows."""
    saved = SavedMembers(model.names_, model.classes_, model.takes_votes, model.left_out_, model.cascade_ is not None)
    found = read_predictions(paths, None, _with_defaults(file_format, model.file_columns), saved, other_paths=fitted_on)
    mask = found.profile.mask
    silent = 0 if mask is None else np.count_nonzero(~mask.any(axis=0))
    guesses = [f"Rows on which no kept member votes, whose prediction is a guess: {silent:,}."] if silent else []
    return replace(found, notes=found.notes + guesses)


def file_columns(found: Predictions) -> Options:
    """The columns that were chosen in the files to fit on are looked for first in new files."""
    return {name: found.options[name] for name in ("vote", "voter") if name in found.options}


def format_for_new_files(said: PredictionFormat) -> PredictionFormat:
    """The kept members' names show how new files are laid out, but not that a member's file may skip rows."""
    may_skip_rows = said.layout == "long" and said.voter is None
    return replace(said, members=None, layout="long" if may_skip_rows else None)


def _with_defaults(said: PredictionFormat, columns: Options) -> PredictionFormat:
    vote = columns.get("vote") if said.layout != "wide" else None
    voter = columns.get("voter") if said.layout in (None, "long") else None
    return replace(said, vote=said.vote or vote, voter=said.voter or voter)


def preview_new_files(found: Predictions, new: Sequence[Path], file_format: PredictionFormat) -> Predictions | None:
    """Read them before the search, so that a question about them comes first. None if they have a fault."""
    profile = found.profile
    saved = SavedMembers(profile.names, classes_of(profile), profile.source.hard, may_lack=True)
    try:
        if len(files_of_members(saved, find_files(new), found.paths)) == profile.n_members:  # two will then do
            saved = replace(saved, names=profile.names[:2], left_out=profile.names[2:])
        file_format = _with_defaults(file_format, file_columns(found))
        return read_predictions(new, None, file_format, saved, other_paths=found.paths)
    except Question as question:
        if any("members" not in answer.options for answer in question.answers):
            raise
        return None
    except InputError:  # it may be in the file of a member that will not be kept
        return None


def without_lacking(found: Predictions, lacking: Sequence[str]) -> Predictions:
    """Leave out the members that the new files lack, since a blend that kept one could not be applied."""
    if not lacking:
        return found
    kept = [place for place, name in enumerate(found.profile.names) if name not in lacking]
    note = f"Left out, since the files to apply the blend to have no predictions of theirs: {preview(lacking)}."
    return replace(found, profile=found.profile.select(kept), notes=[*found.notes, note])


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
    defers = {} if model.min_confidence_ is None else {"defers": model.defers(found.profile)}
    notes += [f"Deferred to a person: {own.sum():,} of {len(own):,} rows." for own in defers.values()]
    if submission is not None:
        return [*notes, submission.write(found.ids, labels, proba, path)]
    write_table([found.ids | prediction_columns(labels, proba, model.classes_) | needs | defers], path)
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
