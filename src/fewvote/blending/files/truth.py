"""Find the truth: in a file of its own, or beside the predictions."""

from collections.abc import Sequence

from fewvote.blending.files.arrays import array_truth
from fewvote.blending.files.column import Column
from fewvote.blending.files.contents import Contents
from fewvote.errors import InputError
from fewvote.names import is_label, is_truth, may_be_id, may_be_truth
from fewvote.questions import Answer, Question, narrowed
from fewvote.text import preview


def take_named_truth(file: Contents, target: str | None, spared: Sequence[str], must_exist: bool = False) -> None:
    """The column of `target`, or else the one with the truth's usual name, provided that others are left."""
    if file.array is not None:
        file.truth = array_truth(file.path, file.array) if must_exist else None
        return
    if must_exist and target is not None and file.table is not None:
        file.table.find(target)
    columns = [column for name, column in file.free.items() if name not in spared]
    named = [column for column in columns if may_be_truth(column.name) and not is_label(column.name)]
    named = narrowed(named, lambda column: is_truth(column.name))
    if target is not None:
        named = [column for column in columns if column is file.find(target)]
    elif must_exist:
        named = [column for column in named if is_truth(column.name)]
    if named and (must_exist or len(file.free) > 1):
        file.truth = _only(named, file)
        file.take([file.truth])


def take_remaining_truth(truth: Contents, first: Contents) -> list[Column]:
    """Of the columns beside the key, the one headed like the predictions, or like a truth. Returns its rivals."""
    if truth.truth is not None:
        return []
    columns = narrowed(truth.free.values(), lambda column: not may_be_id(column.name))
    named = narrowed(
        columns,
        lambda column: truth.has_header and list(map(str.casefold, first.free)) == [column.name.casefold()],
        lambda column: may_be_truth(column.name),
        lambda column: column.n_values > 1,
    )
    if not named:
        raise InputError(f"{truth.path} has no column of truth among {preview(truth.names)}.")
    truth.truth = _only(named, truth)
    return [column for column in columns if column is not truth.truth]


def truth_answer(column: Column) -> Answer:
    return Answer(f"the truth is {column.name!r}", {"target": column.name})


def _only(columns: list[Column], file: Contents) -> Column:
    if len(columns) > 1:
        raise Question(
            f"The truth in {file.path} could be any of {preview([column.name for column in columns], 12)}.",
            [truth_answer(column) for column in sorted(columns, key=lambda column: column.n_values)],
        )
    return columns[0]
