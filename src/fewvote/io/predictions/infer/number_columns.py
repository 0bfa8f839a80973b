"""Find the truth and the members where they are numbers, as features and costs are too."""

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions import headings
from fewvote.io.predictions.contents import sums_to_one
from fewvote.io.predictions.infer.candidates import MIN_SCORE_CONCORDANCE, Candidates, concordance
from fewvote.io.predictions.infer.member_columns import group_by_member
from fewvote.io.predictions.paths import match_names
from fewvote.io.predictions.schema import MemberColumns
from fewvote.text import preview
from fewvote.validation.task import REGRESSION, has_fractions

MIN_MEMBER_CONCORDANCE = 0.8  # with the columns that are headed as predictions
MAX_SHIFT = 2  # of a member's mean from the truth's, in the truth's standard deviations
MAX_SPREAD_RATIO = 10


def seems_to_hold_numbers(columns: Candidates) -> bool:
    """Whether the table is best read for numbers first. The task is settled once all the files have been read."""
    truth = columns.hints.true_numbers if columns.hints.has_truth_file else _own_true_numbers(columns)
    return truth is not None and (has_fractions(truth) or any(map(columns.is_score, columns.free)))


def _own_true_numbers(columns: Candidates) -> np.ndarray | None:
    """Those of a column such as `target`, unless it may be one of labels, or a class's probability."""
    target = columns.hints.format.target
    named = columns.where(lambda name: name == columns.find(target) if target else _is_truth_or_label(name))
    if not named or any(columns.task_of_truth(name) != REGRESSION for name in named):
        return None
    truth = columns.table.numbers(named[0])
    if ((truth < 0) | (truth > 1)).any():
        return truth
    scores = columns.where(lambda name: columns.is_score(name) and not headings.is_aside(name))
    others = [name for name in scores if name not in named and not headings.is_measurement(name)]
    return truth if others and not _class_columns(columns, "", scores) else None


def _is_truth_or_label(name: str) -> bool:
    return headings.is_truth(name) or headings.is_label(name)


def find_number_members(
    columns: Candidates, name: str, wanted: list[str], truth: str | None, is_long: bool
) -> tuple[list[MemberColumns], bool]:
    """The members, and whether they stand side by side. A file's one member is called `name`."""
    hints = columns.hints
    if wanted:
        return [MemberColumns(column, scores=[column]) for column in wanted], True
    layout = hints.format.layout
    names = columns.where(columns.has_numbers) or [columns.last]  # whose text is then reported
    if hints.format.task is None and (classes := _class_columns(columns, name, names)):
        return classes, False
    is_one = is_long or layout == "files" or (hints.is_new and hints.members is None)
    if len(names) > 1 and layout != "wide":
        true_numbers = hints.true_numbers if truth is None or hints.is_new else columns.table.parse(truth)[0]
        names = _without_features(columns, names, true_numbers, is_one)
    is_headed = any(map(headings.mentions_prediction, names)) or bool(match_names([name], names))
    if hints.is_new and truth is not None and not headings.is_truth(truth) and not is_headed:
        names = [truth, *names]  # with no truth to compare, the target's heading may as well be the prediction's
    if is_one and len(names) > 1:
        raise InputError(several_outputs(str(columns.table.path), names))
    if len(names) == 1 and layout != "wide":
        return [MemberColumns(name, scores=names, classes=names)], False
    return [MemberColumns(column, scores=[column]) for column in names], True


def several_outputs(path: str, names: list[str]) -> str:
    return (
        f"{path} has several columns of numbers for one member: {preview(names)}. A blend takes one output at a time, "
        "so name it with --vote, and the truth with --target."
    )


def _class_columns(columns: Candidates, name: str, names: list[str]) -> list[MemberColumns]:
    """Probabilities of classes, which show that the task is classification after all."""
    bounded = [column for column in names if not (np.abs(columns.table.parse(column)[0]) > 1).any()]
    if len(bounded) < 2 or not has_fractions(columns.numbers(bounded)):  # those may be one-hot features
        return []
    if sums_to_one(columns.numbers(bounded)):
        return [MemberColumns(name, scores=bounded)]
    return group_by_member(columns, bounded)


def _without_features(columns: Candidates, names: list[str], truth: np.ndarray | None, is_one: bool) -> list[str]:
    """Each test is passed over if it would leave nothing."""
    hints = columns.hints
    names = [name for name in names if not headings.describes_prediction(name)] or names
    names = [name for name in names if name not in hints.features] or names
    named = list(filter(headings.mentions_prediction, names))
    if is_one or truth is None:
        names = [name for name in names if name in named or not headings.is_measurement(name)] or names
    if is_one:
        return named or list(filter(headings.is_score, names)) or names
    values = dict(zip(names, columns.numbers(names).T, strict=True))
    if truth is not None:
        names = [name for name in names if name in named or _is_on_scale(values[name], truth)] or names
    sure = named or [name for name in names if has_fractions(values[name])] or names
    usual = np.median([values[name] for name in sure], axis=0)
    minimum = MIN_MEMBER_CONCORDANCE if named else MIN_SCORE_CONCORDANCE
    return [name for name in names if name in sure or concordance(values[name], usual) >= minimum]


def _is_on_scale(values: np.ndarray, truth: np.ndarray) -> bool:
    """However poor a model is, it predicts in the truth's units. A column with no numbers is reported later."""
    values = values[np.isfinite(values)]
    truth = truth[np.isfinite(truth)]
    if not len(values) or not len(truth):
        return True
    shift = abs(np.median(values) - np.median(truth))
    spread = np.median(np.abs(values - np.median(values)))
    is_in_range = np.quantile(values, 0.9) >= np.quantile(truth, 0.05)
    is_in_range &= np.quantile(values, 0.1) <= np.quantile(truth, 0.95)
    return bool(is_in_range and shift <= MAX_SHIFT * truth.std() and spread <= MAX_SPREAD_RATIO * truth.std())
