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
from fewvote.io.predictions.infer.number_columns import find_number_members, seems_to_hold_numbers
from fewvote.io.predictions.infer.verdicts import is_prose
from fewvote.io.predictions.infer.voters import find_voter_column
from fewvote.io.predictions.paths import match_names
from fewvote.io.predictions.schema import ParsedColumns, Schema
from fewvote.text import preview
from fewvote.validation.task import CLASSIFICATION, REGRESSION, Task, check_task


def infer_schema(parsed: ParsedColumns, name: str, hints: Hints) -> Schema:
    """The schema of one member's table, which is then called `name`, of a wide table, or of a line for each vote."""
    columns = Candidates(parsed, hints)
    if hints.format.task is None and seems_to_hold_numbers(columns):
        columns = Candidates(parsed, hints, holds_numbers=True)
    table = columns.table
    layout = hints.format.layout
    target = columns.find(hints.format.target)

    if not columns.free:
        raise InputError(f"{table.path} has no column of predictions among {preview(table.names)}.")
    voter = find_voter_column(columns)
    columns.take([voter])
    wanted = list(match_names(hints.members or (), columns.free).values()) if voter is None else []
    wanted = [] if columns.vote else wanted
    spared = {*wanted, target, columns.find(hints.truth_column) if columns.holds_numbers else None}
    key = take_key(columns, spared, voter)
    _take_asides(columns, spared={*spared, columns.vote})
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
    is_long = voter is not None or layout == "long"
    if columns.holds_numbers:
        members, are_many = find_number_members(columns, name, [] if is_long else wanted, truth, is_long)
        layout = "long" if is_long else "wide" if are_many else "files"
    elif not is_long and (wanted or is_wide(columns)):
        layout = "wide"
        members = find_many_members(columns, wanted, truth)
    else:
        layout = "long" if is_long else "files"
        member, possible_vote = find_one_member(columns, name, truth)
        members = [member]
        if truth == member.vote or (truth != target and _is_predicted_class(columns, truth, list(member.scores))):
            truth = None
    used = [column for member in members for column in (member.vote, *member.scores)]
    used += columns.free if wanted else []  # the members that the blend did not keep
    filler = table.names[1] if columns.is_trec else None
    has_role = {voter, *key, truth, *used, *columns.extra.values(), *columns.ignored, filler}
    unused = [column for column in table.names if column not in has_role and not headings.is_index(column)]
    task: Task = REGRESSION if columns.holds_numbers else CLASSIFICATION
    truth = None if columns.holds_numbers and hints.is_new else truth  # in test files, it is often a filler
    return Schema(layout, key, voter, truth, members, possible_vote, columns.extra, unused, columns.named, task)


def infer_truth_schema(parsed: ParsedColumns, hints: Hints, prediction_header: Callable[[], Sequence[str]]) -> Schema:
    """The schema of a file of truth. The predictions' header takes a second reading, so it is asked for late."""
    given = hints.format.key
    if given and all("." in name and not parsed.table.has(name) for name in given):
        given = None  # an id that is nested in a log, such as vars.id, has a plainer name here
    columns = Candidates(parsed, replace(hints, format=replace(hints.format, key=given, vote=None, voter=None)))
    table = columns.table
    target = hints.format.target
    named = [table.find(target)] if target else _named_like_truth(columns, is_last_resort=False)
    named = named or _named_like_predictions(columns, prediction_header())
    if not named and hints.format.task != CLASSIFICATION:
        named = columns.where(headings.is_truth) or columns.where(headings.is_label)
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
    (truth,) = named
    task = columns.task_of_truth(truth) if hints.format.task is None else check_task(hints.format.task)
    if task == REGRESSION and not columns.holds_numbers:
        return infer_truth_schema(parsed, replace(hints, format=replace(hints.format, task=task)), prediction_header)
    if not target and task == CLASSIFICATION and columns.is_score(truth):
        raise InputError(f"{table.path}: column {truth!r} holds fractions, not classes. Name the truth with --target.")
    return Schema(key=key, truth=truth, extra=columns.extra, named=columns.named, task=task)


def _take_asides(columns: Candidates, spared: set[str | None]) -> None:
    """Set aside costs, and then remarks, weights and the like, unless nothing else would be left."""

    def is_measurement(name: str) -> bool:
        return headings.is_measurement(name) and (columns.is_score(name) or columns.table.is_numeric(name))

    def is_remark(name: str) -> bool:
        is_own_name = headings.is_voter(name) and not columns.is_score(name) and columns.count([name]) == 1
        return headings.is_aside(name) or is_own_name or is_prose(columns, name)

    for is_aside in [is_remark] if columns.holds_numbers else [is_measurement, is_remark]:  # a price may be predicted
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
    shared = columns.find(columns.hints.truth_column) if columns.table.has_header else None
    if shared and target is None and (not named or columns.holds_numbers):
        named = [shared]
    named = [name for name in named if name in columns.free and _may_be_truth(columns, name)]
    if not named or len(columns.free) == 1:
        return None
    if columns.holds_numbers and named == [shared] and set(columns.free) <= set(columns.hints.features):
        columns.free = named  # like a submission, it has the truth's headings
        return None
    if len(named) > 1:
        raise InputError(f"{columns.table.path}: the truth could be any of {preview(named)}. Name it with --target.")
    return named[0]


def _may_be_truth(columns: Candidates, name: str) -> bool:
    """Columns named true and false may be the probabilities of those classes."""
    return name != columns.vote and (columns.holds_numbers or not columns.is_score(name))


def _named_like_truth(columns: Candidates, is_last_resort: bool = True) -> list[str]:
    """The plainest names come first. Among numbers, y is often a feature, and class too."""
    tests = [lambda name: headings.is_truth(name) and name.lower() != "y", headings.is_label, headings.is_truth]
    if columns.holds_numbers:
        tests = [tests[0], headings.is_truth, headings.is_label] if is_last_resort else tests[:1]
    for test in tests:
        if named := [name for name in columns.where(test) if _may_be_truth(columns, name)]:
            return named
    return []


def _named_like_predictions(columns: Candidates, header: Sequence[str]) -> list[str]:
    """In a competition, the one column of predictions is headed like the truth."""
    predicted = [name for name in header if not headings.names_an_id(name)]
    if len(predicted) != 1 or headings.is_prediction(predicted[0]) or not columns.table.has_header:
        return []
    named = columns.where(lambda name: name == columns.find(predicted[0]))
    return [name for name in named if columns.hints.format.task != CLASSIFICATION or not columns.is_score(name)]


def _is_predicted_class(columns: Candidates, name: str | None, scores: list[str]) -> bool:
    """Whether a column headed `label` just holds the classes that the scores favour."""
    if name is None or not scores or not headings.is_label(name):
        return False
    labels = columns.categorical(name)
    values = columns.scores(scores)
    favoured = values.argmax(axis=1) if len(scores) > 1 else (values[:, 0] > 0.5).astype(int)
    return count_distinct([labels.codes, favoured]) == count_distinct([favoured]) == len(labels.values)
