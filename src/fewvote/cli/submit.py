"""What a submission needs from the jobs: the metric's kind, an early look at the ids, and a small model's outputs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewvote.blending.files import PredictionFormat, Predictions
from fewvote.blending.result import Blend
from fewvote.blending.search.objective import Objective
from fewvote.blending.submissions import Submission
from fewvote.errors import InputError
from fewvote.profile import DecisionProfile, Labelled
from fewvote.shrinking.predict import predict_tables
from fewvote.shrinking.result import SmallModel


def scoring_wants_labels(scoring: str | None, profile: DecisionProfile) -> bool | None:
    """Whether the metric scores labels. Log loss by default says nothing about a competition's metric."""
    if profile.holds_numbers or (scoring is None and not profile.source.hard):
        return None
    any_truth = np.arange(profile.n_samples) % profile.n_classes
    return Objective.of(scoring, Labelled(profile, any_truth)).wants_labels


def metric_wants_labels(model: Blend | SmallModel) -> bool | None:
    """A blend's file does not tell whether log loss was asked for, or was only the default."""
    if isinstance(model, SmallModel) or model.scoring_ == "neg_log_loss":
        return None
    if model.wants_labels is None and model.takes_votes:
        return True
    return model.wants_labels


def check_ids(submission: Submission, found: Predictions, is_new: bool) -> None:
    """Before the search, compare the sample's ids with those of the rows that will be predicted."""
    try:
        submission.check_ids(found.ids, found.profile.n_samples)
    except InputError as error:
        advice = "" if is_new else " If the sample is for other rows, name their predictions with --apply."
        raise InputError(*error.parts, advice) from None


def submit_tables(
    model: SmallModel, paths: Sequence[Path], file_format: PredictionFormat, path: Path | None, submission: Submission
) -> str:
    """Returns a note on what was written."""
    key = list(submission.sample.ids)
    with_proba = submission.sample.classes is not None
    batches = list(predict_tables(model, paths, file_format.table, file_format.target, with_proba, key))
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    labels = columns.pop("prediction")
    proba = np.column_stack([columns.pop(f"proba_{label}") for label in model.classes_]) if with_proba else None
    return submission.write(columns, labels, proba, path)
