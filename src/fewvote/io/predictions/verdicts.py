"""Where a table has both labels and numbers, tell which are the predictions.

The numbers may be probabilities, and the labels the truth or something made from them. Or the labels may be verdicts,
and the numbers what each verdict cost.
"""

import re
from itertools import pairwise

import numpy as np

from fewvote.io.predictions import headings
from fewvote.io.predictions.columns import Columns
from fewvote.io.predictions.sheet import Output, Sheet, distance_from_one, sums_to_one
from fewvote.io.predictions.words import Words, count_distinct, meaning
from fewvote.profile.kernels import MAX_PROBABILITY
from fewvote.text import folded

STANDARD_ERRORS = 3
MIN_TESTED_ROWS = 30
MAX_GRADES = 10


def probabilities_beside(columns: Columns, scores: list[str], verdict: Words) -> list[str]:
    """Those of one member's columns of numbers that are the probabilities behind its verdict."""
    numbers = {name: columns.table.parse(name)[0] for name in scores}
    named = [name for name in scores if _names_probability(name, verdict.vocabulary | columns.hints.truth_labels)]
    together = np.stack(list(numbers.values()), axis=1)
    if sums_to_one(together):
        is_named = np.isin(scores, named)
        return scores if distance_from_one(together) <= distance_from_one(together[:, is_named]) else named
    if len(named) > 1:
        return named
    if len(verdict.vocabulary) > 2:
        return []
    if named:
        return [] if _is_confidence(numbers[named[0]], verdict) else named
    is_constant = len(verdict.vocabulary) < 2
    return [
        name
        for name, values in numbers.items()
        if _is_bounded(values) and is_thresholded(verdict.codes, values)
        if headings.is_score(name) or not (is_constant or _is_too_small(values, verdict))
    ][:1]


def possible_verdict(columns: Columns, scores: list[str], truth: str | None) -> str | None:
    """A column of labels, such as `label` or `ruling`, that may be the vote, if the numbers are not plainly scores."""
    hints = columns.hints
    names = columns.named(lambda name: name not in scores and _may_be_votes(columns, name))
    if truth and headings.is_label(truth) and (hints.truth_labels or hints.members or not hints.format.target):
        names.insert(0, truth)
    if not names:
        return None
    numbers = [columns.table.parse(name)[0] for name in scores]
    if sums_to_one(np.stack(numbers, axis=1)):
        return None
    words = columns.words(names[0])
    for name, values in zip(scores, numbers, strict=True):
        is_named = headings.is_score(name) or _names_probability(name, hints.truth_labels)
        if is_named and not _is_confidence(values, words):
            return None
    return names[0]


def settle_verdicts(sheets: list[Sheet], n_rows: int) -> None:
    """The truth is the same whoever predicts it, so labels on which members differ are their votes."""
    doubtful = [(sheet, sheet.verdict) for sheet in sheets if sheet.verdict]
    if not doubtful:
        return
    code_of: dict[str, int] = {}
    rows, codes = [], []
    for sheet, (_, words) in doubtful:
        own = np.array([code_of.setdefault(folded(word), len(code_of)) for word in words.meanings])[words.codes]
        rows.append(sheet.rows[~words.gaps()])
        codes.append(own[~words.gaps()])
    last = np.full(n_rows, -1)
    last[np.concatenate(rows)] = np.concatenate(codes)
    if (last[np.concatenate(rows)] == np.concatenate(codes)).all():
        return
    for sheet, (name, words) in doubtful:
        scores = sheet.outputs[0]
        sheet.outputs = [Output(scores.name, words, voters=scores.voters)]
        sheet.unused = [column for column in [*sheet.unused, *(scores.columns or ())] if column != name]
        if sheet.truth_column == name:
            sheet.truth = sheet.truth_column = None


def side_by_side_members(columns: Columns, scores: list[str], truth: Words | None) -> list[str]:
    """The columns of a wide table that are members."""
    labels = [name for name in columns.free if name not in scores]
    labels = [name for name in labels if not headings.is_outcome(name)] or ([] if scores else labels)
    labels = without_counts(columns, labels, truth)
    if not scores or not labels:
        return scores or labels
    votes = [name for name in labels if _may_be_votes(columns, name, truth)]
    if not columns.hints.format.values and _are_verdicts(columns, votes, scores, truth):
        return votes
    roles = headings.is_prediction, headings.is_truth, headings.is_label
    own = [name for name in votes if not any(has_role(name) for has_role in roles)]
    has_truth = truth is not None or columns.hints.truth_labels
    if not has_truth and not _are_panel(columns, own, scores):
        return scores  # any of the labels may be the truth
    return columns.named(lambda name: name in scores or name in own)


def is_thresholded(codes: np.ndarray, values: np.ndarray) -> bool:
    """Whether a threshold on the values gives these labels, of which there are at most two."""
    is_first = codes == codes[0]
    if is_first.all() or count_distinct([codes]) > 2:
        return bool(is_first.all())
    first, second = values[is_first], values[~is_first]
    return bool(np.ptp(values) > 0 and (first.max() <= second.min() or second.max() <= first.min()))


def _names_probability(name: str, labels: set[str]) -> bool:
    """Headings such as `prob`, `p_cat`, `cat_score` or `cat`."""
    words = re.split(r"[\W_]+", folded(name).strip("_)"))
    is_class = not {meaning(folded(name)), words[-1]}.isdisjoint(folded(label) for label in labels)
    return is_class or any(map(headings.is_probability, [name, *words])) or headings.is_prediction(name)


def _is_confidence(values: np.ndarray, verdict: Words) -> bool:
    """The probability of whichever class won is never below a half."""
    is_high = np.nanmin(values, initial=1) >= 0.5
    return len(verdict.vocabulary) > 1 and bool(is_high) and not is_thresholded(verdict.codes, values)


def _is_bounded(values: np.ndarray) -> bool:
    """A few faulty cells are reported later."""
    return bool(((values < 0) | (values > MAX_PROBABILITY)).mean() < 0.05)


def _is_too_small(values: np.ndarray, labels: Words) -> bool:
    """A class's probability reaches that class's share of the rows somewhere."""
    counts = np.bincount(labels.codes[~labels.gaps()])
    return bool(np.nanmax(values, initial=0) < counts[counts > 0].min() / counts.sum())


def _could_predict(values: np.ndarray, labels: Words) -> bool:
    """Whether the values could be the probability or logit of one of two labels, and move with it."""
    if len(labels.vocabulary) != 2:
        return False
    is_logit = (values < 0).any() and (values > 0).any()
    is_in_range = _is_bounded(values) and not _is_too_small(values, labels) and not _is_confidence(values, labels)
    if not (is_logit or is_in_range):
        return False
    known = ~labels.gaps() & np.isfinite(values)
    codes = labels.codes[known]
    return len(codes) < MIN_TESTED_ROWS or _are_correlated(values[known], codes == codes[0])


def _are_correlated(first: np.ndarray, second: np.ndarray) -> bool:
    covariance = np.mean((first - first.mean()) * second)
    return bool(abs(covariance) * np.sqrt(len(first)) > STANDARD_ERRORS * first.std() * second.std())


def _may_be_votes(columns: Columns, name: str, truth: Words | None = None) -> bool:
    """Whether most cells are classes or, where those are not known yet, whether the labels repeat."""
    words = columns.words(name)
    if classes := columns.hints.truth_labels or (truth.vocabulary if truth else set()):
        return _share_among(words, classes) > 0.5
    return not is_count(columns, name, set()) and 1 < len(words.vocabulary) <= max(2, len(words.codes) // 2)


def _share_among(words: Words, classes: set[str]) -> float:
    alike = {folded(label) for label in classes}
    is_class = np.array([folded(word) in alike for word in words.meanings])[words.codes]
    return is_class.sum() / max(np.count_nonzero(~words.gaps()), 1)


def without_counts(columns: Columns, names: list[str], truth: Words | None = None) -> list[str]:
    numeric = {name for name in names if columns.table.is_numeric(name)}
    classes = columns.hints.truth_labels or (truth.vocabulary if truth else set())
    classes = classes or {word for name in names if name not in numeric for word in columns.words(name).vocabulary}
    return [name for name in names if not (classes and is_count(columns, name, classes))] or names


def is_count(columns: Columns, name: str, classes: set[str]) -> bool:
    """Whether these are numbers, such as tokens or milliseconds, that take many values and are seldom a class."""
    words = columns.words(name)
    return columns.table.is_numeric(name) and len(words.vocabulary) > MAX_GRADES and _share_among(words, classes) < 0.5


def _are_verdicts(columns: Columns, votes: list[str], scores: list[str], truth: Words | None) -> bool:
    """Whether several judges' labels stand beside numbers that predict neither them nor the truth."""
    labels = [columns.words(name) for name in votes]
    numbers = [columns.table.parse(name)[0] for name in scores]
    if any(_could_predict(values, words) for values in numbers for words in ([truth] if truth else labels)):
        return False
    if len(votes) < 2:
        return any(map(headings.is_prediction, votes))
    in_range = any(_is_bounded(values) and np.nanmin(values) < 0.5 < np.nanmax(values) for values in numbers)
    return not in_range or any(_agree(labels[0], other) for other in labels[1:])


def _are_panel(columns: Columns, votes: list[str], scores: list[str]) -> bool:
    """Whether these are judges: alike, and too many to be the truth and the labels that the scores predict."""
    if len(votes) <= 2 * len(scores):
        return False
    labels = [columns.words(name) for name in votes]
    if any(is_thresholded(words.codes, columns.table.parse(name)[0]) for words in labels for name in scores):
        return False
    return all(first.vocabulary & second.vocabulary and _agree(first, second) for first, second in pairwise(labels))


def _agree(first: Words, second: Words) -> bool:
    """Judges agree more often than chance, which columns that describe the rows need not, but less than copies."""
    if count_distinct([first.codes, second.codes]) == len(first.meanings):
        return False
    commonest = {first.meanings[np.bincount(first.codes).argmax()]: 0}
    return _are_correlated(first.encode(commonest), second.encode(commonest))
