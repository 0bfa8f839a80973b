"""Find the columns that hold the members' outputs, among those that have no other role."""

import re
from collections import defaultdict
from copy import copy

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions import headings
from fewvote.io.predictions.class_labels import without_affixes
from fewvote.io.predictions.contents import sums_to_one
from fewvote.io.predictions.infer import verdicts
from fewvote.io.predictions.infer.candidates import Candidates
from fewvote.io.predictions.paths import match_names
from fewvote.io.predictions.schema import MemberColumns
from fewvote.io.spelling import canonical
from fewvote.text import preview


def is_wide(columns: Candidates) -> bool:
    """Whether the table has several members side by side."""
    hints = columns.hints
    if hints.format.layout or not hints.is_alone or len(columns.free) == 1:
        return hints.format.layout == "wide"
    scores = _score_columns(columns)
    if len(scores) < 2:
        return not any(map(headings.is_prediction, columns.free)) or not scores
    if group_by_member(columns, scores):
        return True
    if hints.format.values == "logits":
        raise InputError(
            f"The columns of {columns.table.path} could be classes or members. Pass --layout files or --layout wide."
        )
    # Class columns with faulty rows must be refused, and not pass for members.
    are_classes = hints.truth_labels == set(map(canonical, without_affixes(scores, hints.truth_labels)))
    return not are_classes and not sums_to_one(columns.scores(scores))


def find_many_members(columns: Candidates, wanted: list[str], truth: str | None) -> list[MemberColumns]:
    """The members of a wide table. Those of a saved blend are the `wanted` columns."""
    if wanted:
        columns = copy(columns)
        columns.free = wanted
    scores = _score_columns(columns) if not wanted or columns.hints.format.values else columns.where(columns.is_score)
    if not wanted and (members := group_by_member(columns, scores)):
        return members
    if scores and (empty := columns.where(lambda name: name not in scores and not columns.categories(name))):
        raise InputError(
            f"{columns.table.path}: column {empty[0]!r} is empty. Fill it in, or leave it out with --ignore."
        )
    labels = None if truth is None else columns.categorical(truth)
    names = wanted or verdicts.side_by_side_members(columns, scores, labels)
    return [MemberColumns(name, scores=[name]) if name in scores else MemberColumns(name, vote=name) for name in names]


def find_one_member(columns: Candidates, name: str, truth: str | None) -> tuple[MemberColumns, str | None]:
    """The member's columns and, beside scores, a column that may yet prove to be its vote."""
    scores = _score_columns(columns)
    votes = columns.where(lambda column: headings.is_prediction(column) and column not in scores)
    possible_vote = None
    if scores and not columns.hints.format.values and not columns.vote:
        if votes:
            scores = verdicts.probabilities_beside(columns, scores, columns.categorical(votes[0]))
        else:
            possible_vote = verdicts.possible_verdict(columns, scores, truth)
    if possible_vote and columns.hints.takes_votes:
        votes = [possible_vote]
    elif scores:
        return MemberColumns(name, scores=scores, classes=scores if columns.table.has_header else None), possible_vote
    elif not votes and not columns.vote and truth is not None and _is_label_beside_counts(columns, truth):
        votes = [truth]
    votes = votes or verdicts.likely_votes(columns, columns.free, None if truth is None else columns.categorical(truth))
    return MemberColumns(name, vote=_only_vote(columns, votes)), None


def _is_label_beside_counts(columns: Candidates, name: str) -> bool:
    labels = columns.categories(name)
    return headings.is_label(name) and all(verdicts.is_count(columns, other, labels) for other in columns.free)


def _only_vote(columns: Candidates, votes: list[str]) -> str:
    path = columns.table.path
    if len(votes) > 1:
        raise InputError(
            f"{path} has several columns of labels: {preview(votes)}. Name the prediction with --vote, "
            "the ids with --key and the truth with --target, or pass --layout wide if each is a member."
        )
    if not columns.vote and headings.is_truth(votes[0]) and not re.match("target|y$", votes[0], re.IGNORECASE):
        raise InputError(f"{path} holds the truth, {votes[0]!r}, and no prediction. Pass it as --truth.")
    return votes[0]


def _score_columns(columns: Candidates) -> list[str]:
    """The columns of probabilities or logits, with those that happen to hold whole numbers only."""
    table = columns.table
    values = columns.hints.format.values
    if values == "labels":
        return []
    scores = columns.where(lambda name: columns.is_score(name) or headings.is_probability(name))
    numeric = columns.where(lambda name: name in scores or table.is_numeric(name))
    numeric = [name for name in numeric if name in scores or not headings.is_prediction(name)] or numeric
    if values == "logits":
        return numeric
    flags = [name for name in numeric if name not in scores and np.isin(table.numbers(name), (0, 1)).all()]
    bounded = [name for name in numeric if name in scores or name in flags]
    if flags and len(scores) > 1 and sums_to_one(columns.numbers(scores)):
        return [name for name in bounded if name in scores or not table.numbers(name).any()]
    if flags and sums_to_one(columns.numbers(bounded)) and (not scores or _are_exclusive(columns, flags, scores)):
        return bounded
    return scores or (numeric if values else [])


def _are_exclusive(columns: Candidates, flags: list[str], scores: list[str]) -> bool:
    """Where one class has probability 1 the others have none, however rare they are."""
    is_certain = columns.scores(flags).any(axis=1)
    return not is_certain.any() or bool(np.median(columns.scores(scores)[is_certain].sum(axis=1)) < 1e-6)


def group_by_member(columns: Candidates, names: list[str]) -> list[MemberColumns]:
    """The members in headings such as forest_cat, forest_dog, knn_cat and knn_dog, if they are all like that."""
    for n_words in 1, 2, 3:
        groups: dict[str, dict[str, str]] = defaultdict(dict)
        for name in names:
            if parts := re.fullmatch(rf"(.+)[_.: ]([^_.: ]+(?:[_.: ][^_.: ]+){{{n_words - 1}}})", name):
                groups[parts[1]][parts[2]] = name
        is_whole = sum(map(len, groups.values())) == len(names) and len(set(map(frozenset, groups.values()))) == 1
        is_several = len(groups) > 1 or bool(match_names(columns.hints.members or (), list(groups)))
        if is_whole and is_several and all(sums_to_one(columns.scores(group.values())) for group in groups.values()):
            return [MemberColumns(name, scores=[*group.values()], classes=[*group]) for name, group in groups.items()]
    return []
