"""Find the prediction in a member's own file, or on a voter's line.

It suits the truth, it predicts the truth, and members differ in it.
"""

from collections.abc import Sequence

import numpy as np

from fewvote.blending.files.categorical import count_distinct
from fewvote.blending.files.class_columns import class_columns
from fewvote.blending.files.column import Column
from fewvote.blending.files.contents import Contents
from fewvote.blending.files.evidence import Evidence, is_on_scale
from fewvote.blending.files.format import SavedMembers
from fewvote.blending.files.voters import determines
from fewvote.errors import InputError
from fewvote.questions import narrowed
from fewvote.text import preview

N_PARTNERS = 8


def find_predictions(
    file: Contents, columns: list[Column], others: Sequence[Contents], evidence: Evidence, saved: SavedMembers | None
) -> list[list[Column]]:
    """The choices that the data leave. Each is one of the `columns`, or one for each class."""
    if not columns:
        raise InputError(f"{file.path} has no column of predictions among {preview(file.names)}. Check --key.")
    if len(columns) == 1:
        return [columns]
    truth = evidence.truth.truth if evidence.truth else None
    choices = [[column] for column in columns]
    if classes := _class_columns(columns, evidence):
        choices = [classes, *([column] for column in columns if column not in classes and not column.has_fractions)]
    choices = narrowed(
        choices,
        lambda own: len(own) > 1 or evidence.kind_of(own[0]),
        lambda own: len(own) > 1 or own[0].has_fractions or own[0].n_values > 1,
        lambda own: any(is_members_own(column, file, others, evidence.n_rows) for column in own),
        lambda own: len(own) > 1,
        lambda own: truth and own[0].name == truth.name,
        lambda own: saved is None or saved.takes_votes == (evidence.kind_of(own[0]) == "labels"),
        lambda own: evidence.predicts(own[0], file, _other_members(own[0], file, others, evidence.n_rows)),
        lambda own: evidence.kind_of(own[0]) != "numbers" or _suits_truth(own[0], file, evidence),
    )
    if len(choices) == 2:
        choices = narrowed(choices, lambda own: any(gives_labels(own, other[0]) for other in choices if other != own))
    return narrowed(choices, lambda own: any(list(other.free) == [own[0].name] for other in others))


def is_members_own(column: Column, file: Contents, others: Sequence[Contents], n_rows: int) -> bool:
    """What is the same whoever predicts the row, such as its truth or a feature, is not."""
    if file.voter is not None:
        return not determines(file.rows, column) and not determines(file.voter.labels.codes, column)
    twins = [(other, twin) for other in others[:N_PARTNERS] if (twin := other.find(column.name))]
    return not twins or any(not are_equal(column, file, twin, other, n_rows) for other, twin in twins)


def gives_labels(scores: Sequence[Column], labels: Column) -> bool:
    """Whether the labels are just the classes that these probabilities favour."""
    is_graded = len(scores) > 1 or any(column.has_fractions and column.n_values > 2 for column in scores)
    if labels.has_fractions or not is_graded:
        return False
    values = np.array([column.numbers for column in scores])
    favoured = values.argmax(axis=0) if len(scores) > 1 else (values[0] > 0.5).astype(np.intp)
    codes = labels.codes + 1
    return count_distinct([codes, favoured]) == count_distinct([favoured]) == count_distinct([codes]) > 1


def _class_columns(columns: list[Column], evidence: Evidence) -> list[Column]:
    values = evidence.format.values
    if evidence.is_quantity or values == "labels":
        return []
    found = class_columns(columns, evidence.classes)
    numeric = [column for column in columns if column.is_numeric]
    if not found and values and len(numeric) > 1:
        return numeric
    # Without fractions, columns that sum to 1 may be a feature's one-hot codes.
    return found if any(column.has_fractions for column in found) or not _any_fractions(columns) else []


def _any_fractions(columns: list[Column]) -> bool:
    return any(column.has_fractions for column in columns)


def _suits_truth(column: Column, file: Contents, evidence: Evidence) -> bool:
    truth = evidence.true_values(file, as_numbers=True)
    return truth is None or is_on_scale(column.numbers, truth)


def _other_members(column: Column, file: Contents, others: Sequence[Contents], n_rows: int) -> list[np.ndarray]:
    """What they say under the same heading, on this file's lines. In a line for each vote, the item stands for them."""
    if file.voter is not None:
        return [file.rows]
    twins = [(other, twin) for other in others[:N_PARTNERS] if (twin := other.find(column.name))]
    return [other.by_row(twin.measured, n_rows)[file.rows] for other, twin in twins]


def are_equal(column: Column, file: Contents, twin: Column, other: Contents, n_rows: int) -> bool:
    if column.has_fractions or twin.has_fractions:
        theirs = other.by_row(twin.numbers, n_rows)[file.rows]
        return bool(np.isclose(column.numbers, theirs, rtol=1e-4)[np.isfinite(column.numbers + theirs)].all())
    code_of = {value: code for code, value in enumerate(column.labels.categories | twin.labels.categories)}
    own = column.labels.encode(code_of)
    theirs = other.by_row(twin.labels.encode(code_of), n_rows)[file.rows]
    return bool((own == theirs)[(own >= 0) & (theirs >= 0)].all())
