"""Refuse a reading of members' outputs that is possible, but plainly not what was meant."""

from collections import Counter

import numpy as np

from fewvote.data.labels import distinct, is_missing
from fewvote.errors import InputError
from fewvote.model.classes import MAX_PROBABILITY
from fewvote.names import may_be_truth
from fewvote.profile.member_outputs import Output
from fewvote.text import preview

STANDARD_ERRORS = 4
MIN_ROWS = 10
MAX_CONSTANT_RANGE = 0.05
MAX_OPPOSED_CORRELATION = -0.3  # between members; weak ones may oppose each other a little
MAX_OWN_LABELS = 2


def check_range(outputs: list[Output], is_fitted: bool) -> None:
    for output in outputs:
        values = output.values
        strays = values[~((values >= 0) & (values <= MAX_PROBABILITY))] if output.is_numeric else values.ravel()
        if not len(strays):
            continue
        if not output.may_be_votes:
            cause = "a probability is a number from 0 to 1. For margins or logits, use DecisionProfile.from_scores"
            cause += "" if is_fitted else '; for a regression, task="regression"'
        elif is_fitted:
            cause = "probabilities are needed. Give the blend the kind of outputs that it was chosen for"
        else:
            cause = "others hold probabilities. Leave out ids and the truth, and give all votes or all probabilities"
        raise InputError(f"Member {output.name!r} holds {preview(strays, 3)}, but {cause}.")


def check_no_stray_column(outputs: list[Output], are_votes: bool) -> None:
    """With no y to compare with, the truth or a column of ids would pass for a member."""
    for output in outputs:
        if may_be_truth(output.name):
            raise InputError(f"{output.name!r} is named like the truth. Pass it as y, or rename it if it is a member.")
    if not are_votes or len(outputs) == 1:
        return
    labels = [set(distinct(output.values).tolist()) for output in outputs]
    users = Counter(label for own in labels for label in own)
    shared = {label for label, count in users.items() if count > 1}
    for output, own in zip(outputs, labels, strict=True):
        lone = own - shared
        if len(lone) > max(len(shared), MAX_OWN_LABELS) or (len(shared) > 1 and lone and lone == own):
            raise InputError(
                f"{output.name!r} holds {preview(sorted(lone))}, which no other member says. Leave it out if it is no "
                "member. If it is one, blend DecisionProfile.from_labels(votes)."
            )


def check_direction(outputs: list[Output], second: np.ndarray, y: np.ndarray | None, classes: np.ndarray) -> None:
    """A lone column is taken for the second class. The truth, or else the other members, may show that it is not."""
    first_class, second_class = classes.tolist()
    if y is None:
        total = second.sum(axis=0, dtype=np.float64)
        voters = np.sum([output.present for output in outputs], axis=0)
        known = voters > 1
    else:
        known = ~is_missing(y)
        truth = np.zeros(len(y))
        truth[known] = y[known] == second_class
    for output, own in zip(outputs, second, strict=True):
        rows = known & output.present
        if output.values.ndim > 1 or rows.sum() < MIN_ROWS:
            continue
        if y is None:
            is_opposed = _opposes(own[rows], (total - own)[rows] / (voters[rows] - 1), MAX_OPPOSED_CORRELATION)
        else:
            is_opposed = _opposes(own[rows], truth[rows], 0)
        if is_opposed:
            evidence = "the other members are low" if y is None else f"y is {first_class!r}"
            raise InputError(
                f"Member {output.name!r} was taken for the probability of {second_class!r}, the second class, but it "
                f"is high where {evidence}. If it is the probability of {first_class!r}, pass 1 minus it."
            )


def _opposes(proba: np.ndarray, reference: np.ndarray, max_correlation: float) -> bool:
    if np.ptp(proba) == 0 or np.ptp(reference) == 0:
        return False
    # Out of fold, a model that predicts the classes' shares is a little lower where the class is, yet not reversed.
    is_constant = np.ptp(proba) < MAX_CONSTANT_RANGE
    if is_constant and abs(proba.mean() - reference.mean()) < MAX_CONSTANT_RANGE:
        return False
    correlation = np.corrcoef(proba, reference)[0, 1]
    standard_error = np.sqrt((1 - correlation**2) / (len(proba) - 2))
    return bool(correlation < min(max_correlation, -STANDARD_ERRORS * standard_error))
