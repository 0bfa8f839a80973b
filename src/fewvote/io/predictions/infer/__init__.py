"""Infer a table's schema, one role at a time. A role that the user has given is not inferred."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fewvote.errors import InputError
from fewvote.io.predictions import headings
from fewvote.io.predictions.categorical import count_distinct
from fewvote.io.predictions.contents import distance_from_one, sums_to_one
from fewvote.io.predictions.format import Hints
from fewvote.io.predictions.infer.candidates import Candidates
from fewvote.io.predictions.infer.key import take_key
from fewvote.io.predictions.infer.member_columns import find_many_members, find_one_member, is_wide
from fewvote.io.predictions.infer.verdicts import is_prose
from fewvote.io.predictions.infer.voters import find_voter_column
from fewvote.io.predictions.paths import match_names
from fewvote.io.predictions.schema import ParsedColumns, Schema
from fewvote.text import preview


def infer_schema(parsed: ParsedColumns, name: str, hints: Hints) -> Schema:
    """The schema of one member's table, which is then called `name`, of a wide table, or of a line for each vote."""
    columns = Candidates(parsed, hints)
    table = columns.table
    layout = hints.format.layout
    target = columns.find(hints.format.target)

    if not columns.free:
        raise InputError(f"{table.path} has no column of predictions among {preview(table.names)}.")
    voter = find_voter_column(columns)
    columns.take([voter])
    wanted = list(match_names(hints.members or (), columns.free).values()) if voter is None else []
    wanted = [] if columns.vote else wanted
    key = take_key(columns, spared=[*wanted, target], voter=voter)
    _take_asides(columns, spared={*wanted, target, columns.vote})
    if not columns.free or columns.vote not in (None, *columns.free):
        raise InputError(
            f"{table.path} has no column of predictions among {preview(table.names)}. "
            "Name it with --vote, and only the ids with --key."
        )
    truth = _find_truth_column(columns, target)
    truth = None if truth in wanted else truth
    columns.take([truth])

    if hints.format.vote is not None and not (hints.is_new and (wanted or len(columns.free) == 1)):
        columns.free = [columns.vote or table.find(hints.format.vote)]

    possible_vote = None
    if voter is None and layout != "long" and (wanted or is_wide(columns)):
        layout = "wide"
        members = find_many_members(columns, wanted, truth)
    else:
        layout = "long" if voter is not None or layout == "long" else "files"
        member, possible_vote = find_one_member(columns, name, truth)
        members = [member]
        if truth == member.vote or (truth != target and _is_predicted_class(columns, truth, list(member.scores))):
            truth = None
    used = [column for member in members for column in (member.vote, *member.scores)]
    used += columns.free if wanted else []  # the members that the blend did not keep
    filler = table.names[1] if columns.is_trec else None
    has_role = {voter, *key, truth, *used, *columns.extra.values(), *columns.ignored, filler}
    unused = [column for column in table.names if column not in has_role and not headings.is_index(column)]
    return Schema(layout, key, voter, truth, members, possible_vote, columns.extra, unused, columns.named)


def infer_truth_schema(parsed: ParsedColumns, hints: Hints, prediction_header: Callable[[], Sequence[str]]) -> Schema:
    """The schema of a file of truth. The predictions' header takes a second reading, so it is asked for late."""
    given = hints.format.key
    if given and all("." in name and not parsed.table.has(name) for name in given):
        given = None  # an id that is nested in a log, such as vars.id, has a plainer name here
    columns = Candidates(parsed, replace(hints, format=replace(hints.format, key=given, vote=None, voter=None)))
    table = columns.table
    target = hints.format.target
    named = [table.find(target)] if target else _named_like_truth(columns)
    named = named or _named_like_predictions(columns, prediction_header())
    if len(named) == 1:  # the key is told from the labels by comparing it with the last column
        columns.take(named)
        columns.free += named
    key = take_key(columns, spared=named)
    named = named or columns.free
    if len(named) != 1:
        raise InputError(
            f"Cannot tell which column of {table.path} holds the truth: {preview(named or table.names)}. "
            "Name it with --target, and the id columns with --key."
        )
    if not target and columns.is_score(named[0]):
        raise InputError(
            f"{table.path}: column {named[0]!r} holds fractions, not classes. Name the truth with --target."
        )
    return Schema(key=key, truth=named[0], extra=columns.extra, named=columns.named)


def _take_asides(columns: Candidates, spared: set[str | None]) -> None:
    """Set aside costs, and then remarks, weights and the like, unless nothing else would be left."""

    def is_measurement(name: str) -> bool:
        return headings.is_measurement(name) and (columns.is_score(name) or columns.table.is_numeric(name))

    def is_remark(name: str) -> bool:
        is_own_name = headings.is_voter(name) and not columns.is_score(name) and columns.count([name]) == 1
        return headings.is_aside(name) or is_own_name or is_prose(columns, name)

    for is_aside in is_measurement, is_remark:
        aside = [name for name in columns.where(is_aside) if name not in spared and not _is_class(columns, name)]
        if len(aside) < len(columns.free):
            columns.take(aside)


def _is_class(columns: Candidates, name: str) -> bool:
    """Whether the column is among probabilities that sum to 1, whatever its heading suggests."""
    if not columns.is_score(name):
        return False
    names = columns.where(columns.is_score)
    scores = columns.numbers(names)
    others = scores[:, [other != name for other in names]]
    return sums_to_one(scores) and distance_from_one(scores) <= distance_from_one(others)


def _find_truth_column(columns: Candidates, target: str | None) -> str | None:
    """The column of a prediction file that holds the truth, provided that another is left for the prediction."""
    named = _named_like_truth(columns) if target is None else [target]
    if not named and (shared := columns.find(columns.hints.truth_column)) and columns.table.has_header:
        named = [shared]
    named = [name for name in named if name in columns.free and name != columns.vote and not columns.is_score(name)]
    if not named or len(columns.free) == 1:
        return None
    if len(named) > 1:
        raise InputError(f"{columns.table.path}: the truth could be any of {preview(named)}. Name it with --target.")
    return named[0]


def _named_like_truth(columns: Candidates) -> list[str]:
    """The plainest names come first. Columns named true and false may be the probabilities of those classes."""
    for test in lambda name: headings.is_truth(name) and name.lower() != "y", headings.is_label, headings.is_truth:
        if named := [name for name in columns.where(test) if name != columns.vote and not columns.is_score(name)]:
            return named
    return []


def _named_like_predictions(columns: Candidates, header: Sequence[str]) -> list[str]:
    """In a competition, the one column of predictions is headed like the truth."""
    predicted = [name for name in header if not headings.names_an_id(name)]
    if len(predicted) != 1 or headings.is_prediction(predicted[0]) or not columns.table.has_header:
        return []
    return columns.where(lambda name: name == columns.find(predicted[0]) and not columns.is_score(name))


def _is_predicted_class(columns: Candidates, name: str | None, scores: list[str]) -> bool:
    """Whether a column headed `label` just holds the classes that the scores favour."""
    if name is None or not scores or not headings.is_label(name):
        return False
    labels = columns.categorical(name)
    values = columns.scores(scores)
    favoured = values.argmax(axis=1) if len(scores) > 1 else (values[:, 0] > 0.5).astype(int)
    return count_distinct([labels.codes, favoured]) == count_distinct([favoured]) == len(labels.values)
