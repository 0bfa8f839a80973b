"""Where a table has both labels and numbers, tell which are the predictions.

The numbers may be probabilities, and the labels the truth or something made from them. Or the labels may be verdicts,
and the numbers what each verdict cost.
"""

import re
from itertools import pairwise

import numpy as np

from fewvote.io.predictions import headings
from fewvote.io.predictions.categorical import Categorical, count_distinct, is_thresholded
from fewvote.io.predictions.contents import distance_from_one, sums_to_one
from fewvote.io.predictions.infer.candidates import Candidates
from fewvote.io.spelling import canonical
from fewvote.text import folded
from fewvote.validation.task import are_bounded

STANDARD_ERRORS = 3
MIN_TESTED_ROWS = 30
MAX_GRADES = 10
MIN_PROSE_LENGTH = 60


def probabilities_beside(columns: Candidates, scores: list[str], verdict: Categorical) -> list[str]:
    """Those of one member's columns of numbers that are the probabilities behind its verdict."""
    together = columns.numbers(scores)
    numbers = dict(zip(scores, together.T, strict=True))
    named = [name for name in scores if _names_probability(name, verdict.categories | columns.hints.truth_labels)]
    if sums_to_one(together):
        is_named = np.isin(scores, named)
        return scores if distance_from_one(together) <= distance_from_one(together[:, is_named]) else named
    if len(named) > 1:
        return named
    if len(verdict.categories) > 2:
        return []
    if named:
        return [] if _is_confidence(numbers[named[0]], verdict) else named
    is_constant = len(verdict.categories) < 2
    return [
        name
        for name, values in numbers.items()
        if are_bounded(values) and is_thresholded(verdict.codes, values)
        if headings.is_score(name) or not (is_constant or _is_too_small(values, verdict))
    ][:1]


def possible_verdict(columns: Candidates, scores: list[str], truth: str | None) -> str | None:
    """A column of labels, such as `label` or `ruling`, that may be the vote, if the numbers are not plainly scores."""
    hints = columns.hints
    names = columns.where(lambda name: name not in scores and _may_be_votes(columns, name))
    if truth and headings.is_label(truth) and (hints.truth_labels or hints.members or not hints.format.target):
        names.insert(0, truth)
    if not names:
        return None
    numbers = columns.numbers(scores)
    if sums_to_one(numbers):
        return None
    column = columns.categorical(names[0])
    for name, values in zip(scores, numbers.T, strict=True):
        is_named = headings.is_score(name) or _names_probability(name, hints.truth_labels)
        if is_named and not _is_confidence(values, column):
            return None
    return names[0]


def side_by_side_members(columns: Candidates, scores: list[str], truth: Categorical | None) -> list[str]:
    """The columns of a wide table that are members."""
    labels = [name for name in columns.free if name not in scores]
    labels = [name for name in labels if not headings.is_outcome(name)] or ([] if scores else labels)
    labels = without_counts(columns, labels, truth)
    if not scores or not labels:
        return scores or labels
    votes = [name for name in labels if _may_be_votes(columns, name, truth)]
    if not columns.hints.format.values and _are_verdicts(columns, votes, scores, truth):
        return votes
    own = [name for name in votes if not headings.names_labels(name)]
    has_truth = truth is not None or columns.hints.truth_labels
    if not has_truth and not _are_panel(columns, own, scores):
        return scores  # any of the labels may be the truth
    return columns.where(lambda name: name in scores or name in own)


def _names_probability(name: str, labels: frozenset[str]) -> bool:
    """Headings such as `prob`, `p_cat`, `cat_score` or `cat`."""
    words = re.split(r"[\W_]+", folded(name).strip("_)"))
    is_class = not {canonical(folded(name)), words[-1]}.isdisjoint(folded(label) for label in labels)
    return is_class or any(map(headings.is_probability, [name, *words])) or headings.is_prediction(name)


def _is_confidence(values: np.ndarray, verdict: Categorical) -> bool:
    """The probability of whichever class won is never below a half."""
    is_high = np.nanmin(values, initial=1) >= 0.5
    return len(verdict.categories) > 1 and bool(is_high) and not is_thresholded(verdict.codes, values)


def _is_too_small(values: np.ndarray, labels: Categorical) -> bool:
    """A class's probability reaches that class's share of the rows somewhere."""
    counts = np.bincount(labels.codes[~labels.gaps()])
    return bool(np.nanmax(values, initial=0) < counts[counts > 0].min() / counts.sum())


def _could_predict(values: np.ndarray, labels: Categorical) -> bool:
    """Whether the values could be the probability or logit of one of two labels, and move with it."""
    if len(labels.categories) != 2:
        return False
    is_logit = (values < 0).any() and (values > 0).any()
    is_in_range = are_bounded(values) and not _is_too_small(values, labels) and not _is_confidence(values, labels)
    if not (is_logit or is_in_range):
        return False
    known = ~labels.gaps() & np.isfinite(values)
    codes = labels.codes[known]
    return len(codes) < MIN_TESTED_ROWS or _are_correlated(values[known], codes == codes[0])


def _are_correlated(first: np.ndarray, second: np.ndarray) -> bool:
    covariance = np.mean((first - first.mean()) * second)
    return bool(abs(covariance) * np.sqrt(len(first)) > STANDARD_ERRORS * first.std() * second.std())


def _may_be_votes(columns: Candidates, name: str, truth: Categorical | None = None) -> bool:
    """Whether most cells are classes or, where those are not known yet, whether the labels repeat."""
    column = columns.categorical(name)
    if classes := columns.hints.truth_labels or (truth.categories if truth else frozenset()):
        return _share_among(column, classes) > 0.5
    return not is_count(columns, name, frozenset()) and 1 < len(column.categories) <= max(2, len(column.codes) // 2)


def _share_among(column: Categorical, classes: frozenset[str]) -> float:
    alike = {folded(label) for label in classes}
    is_class = np.array([folded(word) in alike for word in column.values])[column.codes]
    return is_class.sum() / max(np.count_nonzero(~column.gaps()), 1)


def likely_votes(columns: Candidates, names: list[str], truth: Categorical | None) -> list[str]:
    """Of one member's columns of labels, those that hold the truth's classes, if any do."""
    names = without_counts(columns, names)
    has_truth = truth is not None or columns.hints.truth_labels
    return [name for name in names if has_truth and _may_be_votes(columns, name, truth)] or names


def is_prose(columns: Candidates, name: str) -> bool:
    """Whether the column holds many long texts, such as prompts or a judge's reasons, and not classes."""
    if columns.is_score(name) or headings.names_labels(name):
        return False
    texts = columns.categories(name)
    is_long = sum(map(len, texts)) > MIN_PROSE_LENGTH * len(texts)
    return is_long and len(texts) > MAX_GRADES and texts.isdisjoint(columns.hints.truth_labels)


def without_counts(columns: Candidates, names: list[str], truth: Categorical | None = None) -> list[str]:
    numeric = {name for name in names if columns.table.is_numeric(name)}
    classes = columns.hints.truth_labels or (truth.categories if truth else frozenset())
    classes = classes or frozenset(word for name in names if name not in numeric for word in columns.categories(name))
    return [name for name in names if not (classes and is_count(columns, name, classes))] or names


def is_count(columns: Candidates, name: str, classes: frozenset[str]) -> bool:
    """Whether these are numbers, such as tokens or milliseconds, that take many values and are seldom a class."""
    column = columns.categorical(name)
    return (
        columns.table.is_numeric(name) and len(column.categories) > MAX_GRADES and _share_among(column, classes) < 0.5
    )


def _are_verdicts(columns: Candidates, votes: list[str], scores: list[str], truth: Categorical | None) -> bool:
    """Whether several judges' labels stand beside numbers that predict neither them nor the truth."""
    labels = [columns.categorical(name) for name in votes]
    numbers = columns.numbers(scores).T
    if any(_could_predict(values, column) for values in numbers for column in ([truth] if truth else labels)):
        return False
    if len(votes) < 2:
        return any(map(headings.is_prediction, votes))
    in_range = any(are_bounded(values) and np.nanmin(values) < 0.5 < np.nanmax(values) for values in numbers)
    return not in_range or any(_agree(labels[0], other) for other in labels[1:])


def _are_panel(columns: Candidates, votes: list[str], scores: list[str]) -> bool:
    """Whether these are judges: alike, and too many to be the truth and the labels that the scores predict."""
    if len(votes) <= 2 * len(scores):
        return False
    labels = [columns.categorical(name) for name in votes]
    if any(is_thresholded(column.codes, values) for values in columns.numbers(scores).T for column in labels):
        return False
    return all(first.categories & second.categories and _agree(first, second) for first, second in pairwise(labels))


def _agree(first: Categorical, second: Categorical) -> bool:
    """Judges agree more often than chance, which columns that describe the rows need not, but less than copies."""
    if count_distinct([first.codes, second.codes]) == len(first.values):
        return False
    commonest = {first.values[int(np.bincount(first.codes).argmax())]: 0}
    return _are_correlated(first.encode(commonest), second.encode(commonest))
