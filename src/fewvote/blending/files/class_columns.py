"""Find the columns that hold one member's probabilities of the classes: they sum to 1."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fewvote.blending.files.class_labels import without_affixes
from fewvote.blending.files.column import Column
from fewvote.blending.files.contents import ROUNDING, Member, sums_to_one
from fewvote.data.dependence import SIGNIFICANCE, trend
from fewvote.data.files.spelling import canonical
from fewvote.data.find_task import are_bounded
from fewvote.runtime.sampling import seeded_rows
from fewvote.text import folded

SAMPLED_ROWS = 500
MIN_SHARE_OF_ROWS = 0.9  # that sum to 1, where the columns were picked from among others
MAX_CLASS_WORDS = 3


def class_columns(columns: Sequence[Column], classes: frozenset[str]) -> list[Column]:
    """Those that sum to 1, or else are named after the `classes`, so that their faulty rows are reported."""
    numeric = [column for column in columns if column.is_numeric]
    bounded = [column for column in numeric if are_bounded(column.numbers)]
    if found := _summing_to_one(bounded):
        return found
    for group in (numeric, [column for column in numeric if column.has_fractions]):
        names = without_affixes([column.name for column in group], classes) if len(group) == len(classes) > 1 else []
        if names and {folded(canonical(name)) for name in names} == classes and not _rise_together(group):
            return group
    return []


def grouped_by_member(columns: Sequence[Column]) -> list[Member]:
    """The members in headings such as forest_cat, forest_dog, knn_cat and knn_dog."""
    for n_words in range(1, MAX_CLASS_WORDS + 1):
        groups: dict[str, dict[str, Column]] = defaultdict(dict)
        for column in columns:
            if parts := re.fullmatch(rf"(.+)[_.: ]([^_.: ]+(?:[_.: ][^_.: ]+){{{n_words - 1}}})", column.name):
                groups[parts[1]][parts[2]] = column
        members = [
            Member(name, found, [heading for heading, column in group.items() if column in found])
            for name, group in groups.items()
            if len(group) > 1 and (found := class_columns(list(group.values()), frozenset()))
        ]
        if len({frozenset(member.headings or ()) for member in members}) == 1:
            return members
    return []


def _rise_together(columns: list[Column]) -> bool:
    """As members such as model_0 and model_1 do, whereas one class's score rises as another's falls."""
    first, *others = (column.numbers for column in columns)
    found = trend(first, np.nansum(others, axis=0))
    return found.strength > 0 and found.p_value < SIGNIFICANCE


def _summing_to_one(columns: list[Column]) -> list[Column]:
    """Other columns, such as a cost or a flag, are dropped one at a time while that brings the sums nearer to 1."""
    if len(columns) < 2:
        return []
    rows = seeded_rows(len(columns[0].numbers), SAMPLED_ROWS)
    values = np.nan_to_num([column.numbers[rows] for column in columns])
    kept = np.arange(len(columns))
    while len(kept) > 2:
        excess = values[kept].sum(axis=0) - 1
        distances = np.abs(excess - values[kept]).mean(axis=1)
        if distances.min() >= np.abs(excess).mean() / (2 if np.abs(excess).mean() < ROUNDING else 1):
            break
        kept = np.delete(kept, distances.argmin())
    is_near = np.abs(values[kept].sum(axis=0) - 1) <= ROUNDING
    if sums_to_one(values[kept].T) and (len(kept) == len(columns) or is_near.mean() >= MIN_SHARE_OF_ROWS):
        return [columns[j] for j in kept]
    return []
