"""Which columns of a sample submission are ids, and which take predictions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fewvote.blending.files.categorical import Categorical, count_distinct
from fewvote.blending.files.class_labels import ClassLabels
from fewvote.blending.submissions.label_spellings import class_of
from fewvote.data.files.spelling import canonical
from fewvote.data.files.tables import Table, TableFormat, read_table
from fewvote.errors import InputError
from fewvote.names import may_be_id
from fewvote.text import preview

MAX_AFFIX_LENGTH = 64


@dataclass(frozen=True)
class Sample:
    table: Table
    classes: Any  # `ClassLabels`, or None if it takes numbers
    ids: dict[str, Categorical]  # every column that is copied
    outputs: list[str]  # one column, or one for each class in the classes' order


def read_sample(path: Path, classes: np.ndarray | None, table_format: TableFormat, key: Sequence[str] | None) -> Sample:
    try:
        table = read_table(path)
    except InputError:  # the options for reading tables are mostly meant for other files than this
        table = read_table(path, table_format)
    named_key = [table.find(name) for name in key or () if table.has(name)]
    columns = {name: Categorical.of_words(*table.words(name), table.decimal) for name in table.names}
    if classes is None:
        output = _number_output(table, columns, named_key)
        return Sample(table, None, {name: column for name, column in columns.items() if name != output}, [output])
    labels = ClassLabels(classes, is_given=True)
    fillers = [name for name in table.names if name not in named_key and _is_filler(table, name, columns[name], labels)]
    non_ids = [name for name in fillers if not may_be_id(name)]
    outputs = _class_columns(fillers, labels) or [_lone_output(table, columns, non_ids, labels)]
    ids = {name: column for name, column in columns.items() if name not in outputs}
    if len(outputs) > 1 and (others := [name for name in non_ids if name in ids and table.is_numeric(name)]):
        raise InputError(
            f"{path} has the columns {preview(others)} beside those of the classes, {labels}. "
            "Remove them, or name the id columns with --key."
        )
    return Sample(table, labels, ids, outputs)


def _number_output(table: Table, columns: dict[str, Categorical], key: list[str]) -> str:
    """Of the columns of numbers, those with one value or with fractions are no ids."""
    numeric = [name for name in table.names if name not in key and not may_be_id(name) and table.is_numeric(name)]
    fillers = [name for name in numeric if len(columns[name].categories) <= 1 or (table.numbers(name) % 1 > 0).any()]
    found = fillers or numeric[-1:]
    if len(found) != 1:
        held = f"several, {preview(found, 12)}" if found else "none"
        raise InputError(
            f"{table.path} needs one column of numbers to fill, but has {held}. Name any id columns with --key."
        )
    return found[0]


def _is_filler(table: Table, name: str, column: Categorical, classes: ClassLabels) -> bool:
    """Whether the column holds one value, or labels, or numbers that could be probabilities."""
    if len(column.categories) <= 1 < table.n_rows or _are_labels(column, classes):
        return True
    values, strays = table.parse(name)
    return not (strays | (values < 0) | (values > 1)).any()


def _are_labels(column: Categorical, classes: ClassLabels) -> bool:
    return all(class_of(word, classes) >= 0 for word in column.categories)


def _class_columns(names: list[str], classes: ClassLabels) -> list[str] | None:
    """Headings that differ only in the class that they name, or else in its number, counted from 0 or from 1."""
    families: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name in names:
        cuts = range(min(len(name), MAX_AFFIX_LENGTH))
        for start, end in product(cuts, cuts):
            if start < (stop := len(name) - end):
                families[name[:start], name[stop:]][name[start:stop]] = name
    complete = [family for family in families.values() if len(family) >= len(classes)]
    for family in complete:
        by_code = {class_of(canonical(word), classes): name for word, name in family.items()}
        if by_code.keys() >= set(range(len(classes))):
            return [by_code[code] for code in range(len(classes))]
    for family, first in product(complete, (0, 1)):
        numbers = [str(first + code) for code in range(len(classes))]
        if family.keys() >= set(numbers):
            return [family[number] for number in numbers]
    return None


def _lone_output(table: Table, columns: dict[str, Categorical], fillers: list[str], classes: ClassLabels) -> str:
    """Other fillers are copied if they are remarks, such as Public, or if the rows need them to differ."""
    found = [name for name in fillers if table.is_numeric(name) or _are_labels(columns[name], classes)] or fillers[:]
    if not found:
        last = table.names[-1]
        raise InputError(
            f"{table.path} has no column for predictions: {last!r} holds {preview(sorted(columns[last].categories))}, "
            f"which are neither probabilities nor the classes, {classes}."
        )
    while len(found) > 1 and _is_key_part(table, columns, found):
        found.pop(0)
    if len(found) > 1:
        raise InputError(
            f"{table.path} has several columns to fill, {preview(found, 12)}, but the classes are {classes}. Name a "
            "column after each class, or keep one column. If the others are ids, name all the ids with --key."
        )
    return found[0]


def _is_key_part(table: Table, columns: dict[str, Categorical], found: list[str]) -> bool:
    ids = [column.codes for name, column in columns.items() if name not in found]
    return bool(ids) and count_distinct(ids) < count_distinct([*ids, columns[found[0]].codes])
