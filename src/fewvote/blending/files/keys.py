"""The columns that say which row a line is for.

A key tells a file's lines apart, and the other files have its values too.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import combinations

import numpy as np

from fewvote.blending.files.categorical import Categorical, combine, count_distinct
from fewvote.blending.files.column import Column, KnownIds, TableColumn
from fewvote.blending.files.contents import Contents
from fewvote.blending.files.format import PredictionFormat
from fewvote.data.roles.counters import is_counter
from fewvote.data.splits.groups import in_order_of_appearance
from fewvote.names import is_id, is_index, may_be_id, may_be_truth
from fewvote.questions import Answer, Question, narrowed
from fewvote.runtime.threads import thread_map
from fewvote.text import preview

MIN_MATCHED = 0.95
MAX_PAIRED_COLUMNS = 8
N_WITNESSES = 3

Key = Sequence[Column]


def take_keys(files: list[Contents], truth: Contents | None, format: PredictionFormat, spared: Collection[str]) -> None:
    """Give a key to each table that has one. The columns that are `spared` have been named for other roles."""
    tables = [file for file in [*files, truth] if file and file.table]
    given = {file: list(filter(None, map(file.find, format.key or ()))) for file in tables if not file.key}
    model = next((file for file in tables if file.key or given[file]), None)
    if model is None:
        model = next((file for file in tables if _take_own_key(file, tables, truth, spared)), None)
    elif not model.key:
        model.take_key(given[model])
    others = [file for file in tables if not file.key]
    if model is not None:
        _share_ids(model, others)
        for file in others:
            file.take_key(given[file] or _key_like(model, file, tables, spared, format.by_position))
    if not all(file.key for file in tables):
        _take_indexes(tables, format.by_position)
    if not (format.by_position or any(file.key for file in tables)):
        _take_shuffled_numbers(tables, spared)
    for file in tables:
        file.take([column for name, column in file.free.items() if is_index(name) and _may_identify(column, spared)])


def tells_lines_apart(key: Key, file: Contents) -> bool:
    return count_distinct(column.labels.codes for column in key) == file.n_lines


def shared_ids(first: Key, second: Key) -> float:
    """The share of the fewer distinct ids that the other columns have too."""
    if len(first) == 1:
        own, other = first[0].labels.categories, second[0].labels.categories
        return len(own & other) / max(min(len(own), len(other)), 1)
    codes = combine(_in_common(one.labels, other.labels) for one, other in zip(first, second, strict=True))
    own_codes, other_codes = map(np.unique, np.split(codes, [len(first[0].labels.codes)]))
    return len(np.intersect1d(own_codes, other_codes)) / min(len(own_codes), len(other_codes))


def same_names(key: Key, other: Contents) -> list[Column]:
    """The other file's free columns of these names, if it has them all."""
    found = [other.find(column.name) for column in key]
    return list(filter(None, found)) if all(found) else []


def possible_ids(file: Contents, spared: Collection[str] = ()) -> list[Column]:
    return [
        column
        for name, column in file.free.items()
        if not (is_index(name) or may_be_truth(name)) and _may_identify(column, spared)
        if file.has_header or name != file.names[-1] or (not column.is_numeric and column.n_values == file.n_lines)
    ]


def _may_identify(column: Column, spared: Collection[str]) -> bool:
    return column.name not in spared and not column.has_fractions


def _take_own_key(file: Contents, tables: list[Contents], truth: Contents | None, spared: Collection[str]) -> bool:
    if file.n_open < 2:
        return False
    witnesses = [other for other in tables if other is not file and other is not truth][:N_WITNESSES]
    witnesses += [truth] if truth in tables and truth is not file else []
    named = [column for column in file.free.values() if is_id(column.name) and column in possible_ids(file, spared)]
    # Some of the files may be for other rows.
    sizes = ((enough, keys) for enough in (all, any) for keys in _possible_keys(file, witnesses, spared))
    for enough, keys in sizes:
        shared = [key for key in keys if enough(_is_in(key, other, spared) for other in witnesses)]
        found = narrowed(
            shared,
            lambda key: all(same_names(key, other) for other in witnesses),
            lambda key: all(is_id(column.name) for column in key),
            lambda key: all(may_be_id(column.name) for column in key),
        )
        if found:
            file.take_key(_only_key(found, file, witnesses))
            return True
    columns = [column for column in possible_ids(file, spared) if not column.labels.has_gaps or column in named]
    unique = [column for column in columns if tells_lines_apart([column], file)]
    ids = [column for column in columns if may_be_id(column.name)]
    own = [column for column in unique if not column.is_numeric or is_counter(column.numbers)]
    choices = [[column for column in unique if column in named][:1], [column for column in unique if column in ids][:1]]
    choices += [ids if len(ids) > 1 and tells_lines_apart(ids, file) else [], named]
    choices += [own[:1] if file is not truth and not witnesses else []]
    key = next((key for key in choices if 0 < len(key) < file.n_open), [])
    file.take_key(key)
    return bool(key)


def _possible_keys(file: Contents, witnesses: list[Contents], spared: Collection[str]) -> Iterator[list[Key]]:
    """Those of one column, then those of two, then those of three."""
    if not witnesses:
        return
    columns = [column for column in possible_ids(file, spared) if not column.labels.has_gaps]
    yield [[column] for column in columns if tells_lines_apart([column], file)]
    columns = [column for column in columns if any(same_names([column], other) for other in witnesses)]
    columns = sorted(columns, key=lambda column: -column.n_values)[:MAX_PAIRED_COLUMNS]
    columns = [column for column in file.free.values() if column in columns and column.n_values > 1]
    for size in range(2, min(4, file.n_open)):
        yield [key for key in combinations(columns, size) if tells_lines_apart(key, file)]


def _is_in(key: Key, other: Contents, spared: Collection[str]) -> bool:
    if (twin := same_names(key, other)) and len(twin) < other.n_open:
        is_named = all(may_be_id(column.name) for column in key)
        return shared_ids(key, twin) > (0 if is_named else MIN_MATCHED)
    return len(key) == 1 and _best_match(key[0].labels, other, spared)[1] >= MIN_MATCHED


def _only_key(keys: list[Key], file: Contents, witnesses: list[Contents]) -> Key:
    """Several keys are as good as one if they join the rows alike."""

    def joins(key: Key) -> tuple[bytes, ...]:
        twins = filter(None, (same_names(key, other) for other in witnesses))
        codes = (
            combine(_in_common(one.labels, other.labels) for one, other in zip(key, twin, strict=True))
            for twin in twins
        )
        return tuple(in_order_of_appearance(own).tobytes() for own in codes)

    if len(keys) > 1 and (len(set(map(joins, keys))) > 1 or not joins(keys[0])):
        names = [[column.name for column in key] for key in keys]
        raise Question(
            f"The lines of {file.path} could be joined by {' or by '.join(map(preview, names))}.",
            [Answer(f"the ids are in {preview(key)}", {"key": key}) for key in names],
        )
    return keys[0]


def _key_like(
    model: Contents, file: Contents, tables: list[Contents], spared: Collection[str], by_position: bool
) -> list[Column]:
    """The columns of the model's names, or else with its values, or else with the usual name of an id."""
    twins = [file.find(name) for name in model.key]
    if all(twins) and len(twins) < file.n_open and file.has_header == model.has_header:
        return list(filter(None, twins))
    matches = [_best_match(ids, file, spared, is_whole_key=len(model.key) == 1) for ids in model.key.values()]
    columns = list(filter(None, (column for column, _ in matches)))
    share = min(share for _, share in matches)
    if share >= MIN_MATCHED and len(set(columns)) == len(matches) < file.n_open:
        return columns
    named = [column for column in possible_ids(file, spared) if may_be_id(column.name)]
    plain = narrowed(named, lambda column: is_id(column.name))
    if plain and file.n_open > 1 and (is_id(plain[0].name) or tells_lines_apart(named, file)):
        return plain[:1] if is_id(plain[0].name) else named
    if share > 0 and not by_position:
        names = [column.name for column in columns]
        raise Question(
            f"{file.path} has no column that is named like an id. {preview(names)} never repeats, but only "
            f"{share:.0%} of its values are ids in {model.path}.",
            [
                Answer("those are its ids", {"key": [*model.key, *names]}),
                Answer("the rows are in one order", {"by_position": True}),
            ],
        )
    return []


def _best_match(
    ids: Categorical, file: Contents, spared: Collection[str], is_whole_key: bool = True
) -> tuple[Column | None, float]:
    """The column that has the most of these ids, and what share they are of its values or of theirs."""
    columns = [column for column in possible_ids(file, spared) if column.labels.categories & ids.categories]
    if is_whole_key:
        columns = [column for column in columns if _identifies(column, file)]
    if not columns or file.n_open < 2:
        return None, 0.0
    best = max(columns, key=lambda column: (len(column.labels.categories & ids.categories), -column.n_values))
    return best, len(best.labels.categories & ids.categories) / min(best.n_values, len(ids.categories))


def _identifies(column: Column, file: Contents) -> bool:
    """Whether it tells the lines apart, or only whole lines repeat."""
    if column.n_values == file.n_lines:
        return True
    others = (other for other in file.free.values() if other is not column)
    codes = column.labels.codes
    return all(
        other.n_values < column.n_values and count_distinct([codes, other.labels.codes]) == count_distinct([codes])
        for other in others
    )


def _share_ids(model: Contents, others: list[Contents]) -> None:
    """Spare the other files the decoding of the ids that the model has."""
    if model.table is None or model.n_lines < model.table.n_rows or len(others) < 2:
        return
    with ExitStack() as indexes:
        for name, ids in model.key.items():
            index = indexes.enter_context(model.table.cells.index(model.table.position(name)))
            known = KnownIds(model.table.decimal, model.table.cells.database, ids, index)
            twins = [twin for file in others if isinstance(twin := file.find(name), TableColumn)]
            list(thread_map(partial(TableColumn.adopt, known=known), twins))


def _take_indexes(tables: list[Contents], by_position: bool) -> None:
    """A pandas index is joined only with other indexes. One that counts up says no more than the position does."""
    indexes = {
        file: [column for name, column in file.free.items() if is_index(name) and not column.has_fractions][-1:]
        for file in tables
    }
    if all(indexes.values()):
        for file, index in indexes.items():
            file.take_key(index)
        return
    keyed = next((file for file in tables if file.key), None)
    for file, index in indexes.items():
        if index and not file.key and not by_position and not (np.diff(index[0].numbers) == 1).all():
            answers = [Answer("it holds the ids", {"key": [*keyed.key, index[0].name]})] if keyed else []
            raise Question(
                f"{file.path} has only an index, which does not count up, and other files have none.",
                [*answers, Answer("the rows are in one order", {"by_position": True})],
            )


def _take_shuffled_numbers(tables: list[Contents], spared: Collection[str]) -> None:
    """Fractions may be ids too, as times are. But predictions that are ranks also have the same values in each file."""
    if len(tables) < 2 or tables[0].n_open < 2:
        return
    for name in [name for name, column in tables[0].free.items() if column.has_fractions and name not in spared]:
        twins = list(filter(None, (file.find(name) for file in tables)))
        first, *others = (twin.numbers for twin in twins)
        distinct = np.unique(first)
        is_shared = len(twins) == len(tables) and all(np.array_equal(np.sort(own), distinct) for own in others)
        if not is_shared or all(np.array_equal(own, first) for own in others):
            continue
        if not may_be_id(name):
            raise Question(
                f"The files have the same values of {name!r} in different orders.",
                [
                    Answer("those are the ids", {"key": [name]}),
                    Answer("the rows are in one order", {"by_position": True}),
                ],
            )
        for file, twin in zip(tables, twins, strict=True):
            file.take_key([twin])
        return


def _in_common(first: Categorical, second: Categorical) -> np.ndarray:
    """Codes for the lines of one column and then the other."""
    code_of = {value: code for code, value in enumerate({*first.values, *second.values})}
    return np.concatenate([first.encode(code_of), second.encode(code_of)])
