"""Read a table of predictions: one member's, a column for each member, or a line for each vote."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions import headings
from fewvote.io.predictions.classes import without_affixes
from fewvote.io.predictions.columns import Columns
from fewvote.io.predictions.format import Hints
from fewvote.io.predictions.names import match_names
from fewvote.io.predictions.sheet import Output, Sheet, distance_from_one, sums_to_one
from fewvote.io.predictions.truth import find_truth_column, follows_scores
from fewvote.io.predictions.verdicts import (
    is_count,
    possible_verdict,
    probabilities_beside,
    side_by_side_members,
    without_counts,
)
from fewvote.io.predictions.voters import find_voter_column
from fewvote.io.predictions.words import Words, meaning
from fewvote.io.tables import read_table
from fewvote.text import preview


def read_tabular(path: Path, name: str, hints: Hints) -> Sheet:
    columns = Columns(read_table(path, hints.format.table), hints)
    sheet, voter = columns.sheet(), find_voter_column(columns)
    if voter is not None:
        columns.take([voter])
    wanted = set(match_names(hints.members or (), columns.free).values()) if voter is None else set()
    target = columns.find(hints.format.target)
    sheet.key = columns.take_key([*wanted, target], is_long=voter is not None)
    spared = {*wanted, target}
    for is_aside in _is_measurement, _is_aside:
        aside = [column for column in columns.free if column not in spared and is_aside(columns, column)]
        columns.take(aside if len(aside) < len(columns.free) else [])
    if not columns.free:
        raise InputError(f"{path} has no column of predictions among {preview(columns.table.names)}. Check --key.")
    if (truth := find_truth_column(columns)) is not None and truth not in wanted:
        columns.take([truth])
        sheet.truth_column, sheet.truth = truth, columns.words(truth)

    candidates = set(columns.free)
    is_long = voter is not None or hints.format.layout == "long"
    if not is_long and (wanted or _is_wide(columns)):
        sheet.layout = "wide"
        sheet.outputs = _many_members(columns, sheet.truth)
    else:
        sheet.layout = "long" if is_long else "files"
        _read_one_member(columns, sheet, name)
        sheet.outputs[0].voters = None if voter is None else columns.words(voter)

    values = sheet.outputs[0].values
    is_doubtful = sheet.layout != "wide" and truth != target and headings.is_label(truth or "")
    if is_doubtful and sheet.truth and isinstance(values, np.ndarray) and follows_scores(sheet.truth, values):
        sheet.truth = sheet.truth_column = truth = None
    used = {truth, *sheet.key, *columns.extra.values(), voter, *candidates.difference(columns.free)}
    sheet.unused = [column for column in columns.table.names if column not in used and not _is_filler(columns, column)]
    return sheet


def _is_filler(columns: Columns, name: str) -> bool:
    return headings.is_index(name) or (columns.is_trec and name == columns.table.names[1])


def _is_measurement(columns: Columns, name: str) -> bool:
    if not headings.is_measurement(name):
        return False
    return (columns.is_score(name) or columns.table.is_numeric(name)) and not _is_class(columns, name)


def _is_class(columns: Columns, name: str) -> bool:
    """Whether the column is among probabilities that sum to 1, whatever its heading suggests."""
    if not columns.is_score(name):
        return False
    names = columns.named(columns.is_score)
    scores = _parsed(columns, names)
    others = np.delete(scores, names.index(name), axis=1)
    return sums_to_one(scores) and distance_from_one(scores) <= distance_from_one(others)


def _is_aside(columns: Columns, name: str) -> bool:
    if headings.is_aside(name):
        return not _is_class(columns, name)
    return headings.is_voter(name) and not columns.is_score(name) and columns.count([name]) == 1


def _score_columns(columns: Columns) -> list[str]:
    """The columns of probabilities or logits, with those that happen to hold whole numbers only."""
    values, table = columns.hints.format.values, columns.table
    if values == "labels":
        return []
    scores = columns.named(lambda name: columns.is_score(name) or headings.is_probability(name))
    numeric = columns.named(lambda name: name in scores or table.is_numeric(name))
    numeric = [name for name in numeric if name in scores or not headings.is_prediction(name)] or numeric
    if values == "logits":
        return numeric
    bounded = [name for name in numeric if name in scores or np.isin(table.numbers(name), (0, 1)).all()]
    if len(bounded) > len(scores) > 1 and sums_to_one(_parsed(columns, scores)):
        return [name for name in bounded if name in scores or not table.numbers(name).any()]
    if bounded and sums_to_one(_parsed(columns, bounded)) and _are_exclusive(columns, bounded, scores):
        return bounded
    return scores or (numeric if values else [])


def _are_exclusive(columns: Columns, names: list[str], scores: list[str]) -> bool:
    """Where one class has probability 1 the others have none, however rare they are."""
    whole = [name for name in names if name not in scores]
    if not whole or not scores:
        return True
    is_certain = _scores(columns, whole).any(axis=1)
    return not is_certain.any() or bool(np.median(_scores(columns, scores)[is_certain].sum(axis=1)) < 1e-6)


def _scores(columns: Columns, names: list[str]) -> np.ndarray:
    return np.stack([columns.table.numbers(name) for name in names], axis=1)


def _parsed(columns: Columns, names: list[str]) -> np.ndarray:
    """With NaN for stray cells, which are an error only in the columns that turn out to be used."""
    return np.stack([columns.table.parse(name)[0] for name in names], axis=1)


def _is_wide(columns: Columns) -> bool:
    hints = columns.hints
    if hints.format.layout or not hints.is_alone or len(columns.free) == 1:
        return hints.format.layout == "wide"
    scores = _score_columns(columns)
    if len(scores) < 2:
        return not any(map(headings.is_prediction, columns.free)) or not scores
    if _group(columns, scores):
        return True
    if hints.format.values == "logits":
        raise InputError(
            f"The columns of {columns.table.path} could be classes or members. Pass --layout files or --layout wide."
        )
    # Class columns with faulty rows must be refused, and not pass for members.
    are_classes = hints.truth_labels == {meaning(name) for name in without_affixes(scores, hints.truth_labels)}
    return not are_classes and not sums_to_one(_scores(columns, scores))


def _group(columns: Columns, names: list[str]) -> dict[str, dict[str, str]]:
    """For headings such as forest_cat, forest_dog, knn_cat and knn_dog, each member's column for each class."""
    for n_words in 1, 2, 3:
        groups: dict[str, dict[str, str]] = defaultdict(dict)
        for name in names:
            if parts := re.fullmatch(rf"(.+)[_.: ]([^_.: ]+(?:[_.: ][^_.: ]+){{{n_words - 1}}})", name):
                groups[parts[1]][parts[2]] = name
        is_whole = sum(map(len, groups.values())) == len(names) and len(set(map(frozenset, groups.values()))) == 1
        is_several = len(groups) > 1 or bool(match_names(columns.hints.members or (), list(groups)))
        if is_whole and is_several and all(sums_to_one(_scores(columns, [*g.values()])) for g in groups.values()):
            return groups
    return {}


def _many_members(columns: Columns, truth: Words | None) -> list[Output]:
    members = columns.hints.members
    if wanted := list(match_names(members or (), columns.free).values()):
        columns.free = wanted
    scores = _score_columns(columns) if not wanted or columns.hints.format.values else columns.named(columns.is_score)
    if not wanted and (groups := _group(columns, scores)):
        columns.take(scores)
        return [Output(name, _scores(columns, [*group.values()]), [*group]) for name, group in groups.items()]
    if scores and (empty := columns.named(lambda name: name not in scores and not columns.words(name).vocabulary)):
        raise InputError(f"{columns.table.path}: column {empty[0]!r} is empty. Fill it in or remove it.")
    return [
        Output(name, _scores(columns, [name]) if name in scores else columns.words(name))
        for name in columns.take(wanted or side_by_side_members(columns, scores, truth))
    ]


def _read_one_member(columns: Columns, sheet: Sheet, name: str) -> None:
    hints = columns.hints
    scores = _score_columns(columns)
    verdicts = columns.named(lambda column: headings.is_prediction(column) and column not in scores)
    doubtful = None
    if scores and not hints.format.values:
        if verdicts:
            scores = probabilities_beside(columns, scores, columns.words(verdicts[0]))
        else:
            doubtful = possible_verdict(columns, scores, sheet.truth_column)
    if not scores and not verdicts and _has_only_counts_beside_label(columns, sheet):
        verdicts = [sheet.truth_column or ""]
    elif doubtful and hints.takes_votes:
        verdicts = [doubtful]
        scores = []
    if scores:
        columns.take(scores)
        sheet.outputs = [Output(name, _scores(columns, scores), scores if columns.table.has_header else None)]
        sheet.verdict = (doubtful, columns.words(doubtful)) if doubtful else None
    else:
        sheet.outputs = [Output(name, _take_votes(columns, verdicts or without_counts(columns, columns.free)))]
        if sheet.truth_column in verdicts:
            sheet.truth = sheet.truth_column = None


def _has_only_counts_beside_label(columns: Columns, sheet: Sheet) -> bool:
    if sheet.truth is None or not headings.is_label(sheet.truth_column or ""):
        return False
    return all(is_count(columns, name, sheet.truth.vocabulary) for name in columns.free)


def _take_votes(columns: Columns, votes: list[str]) -> Words:
    table = columns.table
    if len(votes) > 1:
        raise InputError(
            f"{table.path} has several columns of labels: {preview(votes)}. Name the ids with --key and the truth "
            "with --target, or pass --layout wide if each is a member."
        )
    if headings.is_truth(votes[0]) and not re.match("target|y$", votes[0], re.IGNORECASE):
        raise InputError(f"{table.path} holds the truth, {votes[0]!r}, and no prediction. Pass it as --truth.")
    return columns.words(columns.take(votes)[0])
