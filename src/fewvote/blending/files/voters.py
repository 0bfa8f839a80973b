"""Find the items and the voters of a table with a line for each vote.

Both recur, yet a voter meets an item only once, and the votes on one item tend to agree.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
from scipy.special import pdtr

from fewvote.blending.files.categorical import combine, count_distinct
from fewvote.blending.files.column import Column
from fewvote.blending.files.contents import Contents
from fewvote.blending.files.format import PredictionFormat
from fewvote.blending.files.keys import MAX_PAIRED_COLUMNS, possible_ids, same_names, shared_ids
from fewvote.data.dependence import SIGNIFICANCE, are_dependent, binned, dependence
from fewvote.data.splits.groups import in_order_of_appearance
from fewvote.names import is_id, is_index, may_be_id
from fewvote.questions import Answer, Question, narrowed
from fewvote.text import preview

MIN_DISTINCT_VOTES = 0.7  # as a share of the lines; voters seldom meet an item twice
MIN_LINES_PER_VALUE = 1.1
MAX_SEARCHED_COLUMNS = 50
MIN_STRENGTH_RATIO = 3  # of the votes' agreement on an item, over that within a voter
N_BINS = 3


@dataclass(eq=False)
class Crossing:
    """One way to read a table as items by voters."""

    file: Contents
    item: Sequence[Column]
    voter: Column

    @cached_property
    def items(self) -> np.ndarray:
        return combine(column.labels.codes for column in self.item)

    @cached_property
    def pairs(self) -> np.ndarray:
        return combine([self.items, self.voter.labels.codes])

    @cached_property
    def votes(self) -> list[Column]:
        """The columns that neither the item nor the voter determines, if there are any."""
        others = [column for column in self.file.free.values() if column not in (*self.item, self.voter)]
        others = [column for column in others if not is_index(column.name) and column.n_values > 1]
        varying = [column for column in others if not determines(self.items, column)]
        return [column for column in varying if not determines(self.voter.labels.codes, column)] or others

    @property
    def fits(self) -> bool:
        n_pairs = count_distinct([self.pairs])
        recurs = MIN_LINES_PER_VALUE * count_distinct([self.items]) <= n_pairs
        return recurs and n_pairs >= MIN_DISTINCT_VOTES * self.file.n_lines and bool(self.votes)

    @cached_property
    def is_beyond_chance(self) -> bool:
        """Whether far fewer lines share both columns than if the two were unrelated."""
        by_chance = _n_pairs(self.items) * _n_pairs(self.voter.labels.codes) / _n_pairs(np.zeros_like(self.items))
        found = _n_pairs(self.pairs)
        return bool(found < by_chance / 2 and pdtr(found, by_chance) < SIGNIFICANCE)

    @property
    def shares_labels_with_votes(self) -> bool:
        """As the members of a wide table do."""
        words = [column.labels.categories for column in self.votes if not column.has_fractions]
        items = [column.labels.categories for column in self.item]
        voters = [self.voter.labels.categories]
        pairs = [*product(items + voters, words), *product(items, [] if self.voter.is_numeric else voters)]
        return any(2 * len(one & other) > max(len(one), len(other)) for one, other in pairs)

    @cached_property
    def votes_agree(self) -> bool:
        return any(are_dependent(self.items, column.measured) for column in self.votes)

    @property
    def is_the_right_way_round(self) -> bool:
        def strength(groups: np.ndarray) -> float:
            return max(dependence(groups, binned(column.measured, N_BINS)).strength for column in self.votes)

        if count_distinct([self.items]) < self.voter.n_values or not self.votes_agree:
            return False
        return strength(self.items) > MIN_STRENGTH_RATIO * strength(self.voter.labels.codes)

    @property
    def answer(self) -> Answer:
        key = [column.name for column in self.item]
        return Answer(f"each {self.voter.name!r} votes on each {preview(key)}", {"key": key, "voter": self.voter.name})


def take_voters(
    files: list[Contents],
    truth: Contents | None,
    format: PredictionFormat,
    spared: Collection[str],
    known: Collection[str],
) -> None:
    """If the tables have a line for each vote, give each its voter, and the first its key. `known` names voters."""
    tables = [file for file in files if file.table]
    if not tables or format.layout not in (None, "long") or (format.by_position and not format.voter):
        return
    first = next((file for file in tables if file.find(format.voter)), tables[0])
    voter = first.find(format.voter) or _column_of(known, first)
    if crossing := _find_crossing(first, voter, [file for file in tables if file is not first], truth, format, spared):
        voter = crossing.voter
        first.take_key(crossing.item)
    for file in tables:
        file.voter = voter and file.find(voter.name)
        file.take([file.voter])
        file.layout = "long" if voter or format.layout else file.layout


def determines(codes: np.ndarray, column: Column) -> bool:
    return count_distinct([codes, column.labels.codes]) == count_distinct([codes])


def _column_of(known: Collection[str], file: Contents) -> Column | None:
    """The column that has most to do with these voters."""

    def overlap(column: Column) -> float:
        own = column.labels.categories
        return len(own.intersection(known)) / len(own.union(known))

    best = max(possible_ids(file), key=overlap, default=None) if known else None
    is_numbered = all(name.isdigit() for name in known)  # as items and labels may be
    return best if best and overlap(best) > 0 and not is_numbered else None


def _find_crossing(
    file: Contents,
    voter: Column | None,
    others: list[Contents],
    truth: Contents | None,
    format: PredictionFormat,
    spared: Collection[str],
) -> Crossing | None:
    key = list(filter(None, map(file.find, format.key or ())))
    if key and voter:
        return None
    if not (key or voter) and _has_row_ids(file, others, truth):
        return None
    crossings = next(
        filter(None, (_crossings(file, own, voter, spared) for own in _items(file, key, voter, truth, spared))), []
    )
    if voter is None:
        crossings = [one for one in crossings if not _identifies_rows(one, others, truth)]
    if file.truth is not None:
        crossings = [one for one in crossings if _mostly_determines(one.items, file.truth)]
    crossings = narrowed(
        crossings,
        lambda one: one.is_beyond_chance,
        lambda one: count_distinct([one.pairs]) == file.n_lines,
        lambda one: _has_ids_of(truth, one.item),
        lambda one: all(is_id(column.name) for column in one.item),
        lambda one: (
            truth and any(ids.labels.categories <= one.item[0].labels.categories for ids in possible_ids(truth))
        ),
        lambda one: not file.has_header and [*one.item, one.voter] == list(file.free.values())[:-1],
        lambda one: one.is_the_right_way_round,
    )
    crossings = _distinct(crossings)
    is_said = voter is not None or (format.layout == "long" and not others)
    is_bare = len(file.free) == 3
    sure = [
        one
        for one in crossings
        if is_said or one.is_beyond_chance or (not one.shares_labels_with_votes and (is_bare or _is_named(one, truth)))
    ]
    possible = sure or [one for one in crossings if one.votes_agree and not one.shares_labels_with_votes]
    possible = possible or [one for one in crossings if is_bare and not file.has_header]
    if len(sure) == 1 or not possible:
        return sure[0] if sure else None
    raise Question(
        f"{file.path} {'has' if sure else 'may have'} a line for each vote, in the columns {preview(file.names, 12)}.",
        [one.answer for one in possible]
        + ([] if sure else [Answer("each line is a row", {"layout": "files" if others else "wide"})]),
    )


def _items(
    file: Contents, key: list[Column], voter: Column | None, truth: Contents | None, spared: Collection[str]
) -> Iterator[list[list[Column]]]:
    """The columns that may name an item: first the likely ones, then any two, as with stores by dates."""
    if key:
        yield [key]
        return
    recurring = [column for column in _recurring(file, spared) if column is not voter]
    in_truth = [column for column in recurring if truth and truth.has_header and same_names([column], truth)]
    named = [column for column in recurring if may_be_id(column.name)]
    items = [[column] for column in (recurring if len(recurring) <= MAX_SEARCHED_COLUMNS else named)]
    items += [several for several in (in_truth, named) if len(several) > 1]
    yield items + ([recurring[:-2]] if not file.has_header and len(recurring) > 3 else [])
    if len(recurring) <= MAX_PAIRED_COLUMNS:
        yield [list(pair) for pair in combinations(recurring, 2)]


def _crossings(
    file: Contents, items: list[list[Column]], voter: Column | None, spared: Collection[str]
) -> list[Crossing]:
    crossings = [
        Crossing(file, item, other)
        for item, other in product(items, [voter] if voter else _recurring(file, spared))
        if other not in item and np.prod([float(one.n_values) for one in (*item, other)]) >= file.n_lines / 2
    ]
    return [one for one in crossings if one.fits]


def _recurring(file: Contents, spared: Collection[str]) -> list[Column]:
    return [one for one in possible_ids(file, spared) if 1 < one.n_values <= file.n_lines / MIN_LINES_PER_VALUE]


def _has_row_ids(file: Contents, others: list[Contents], truth: Contents | None) -> bool:
    """Whether one column tells the lines apart, and another member or the truth has a line for each of its values."""
    unique = [column for column in possible_ids(file) if column.n_values == file.n_lines]
    witnesses = [other for other in [*others[:1], truth] if other and other.table]
    twins = ((column, twin) for column in unique for other in witnesses for twin in same_names([column], other))
    return any(column.labels.categories == twin.labels.categories for column, twin in twins)


def _identifies_rows(crossing: Crossing, others: list[Contents], truth: Contents | None) -> bool:
    """Whether another file has the same pairs, as with stores by dates."""
    columns = [*crossing.item, crossing.voter]
    witnesses = [*others[:3], *([truth] if truth and truth.n_open > len(columns) else [])]
    witnesses = [other for other in witnesses if other is truth or 2 * other.n_lines > crossing.file.n_lines]
    twins = filter(None, (same_names(columns, other) for other in witnesses))
    return any(shared_ids(columns, twin) > 0.5 for twin in twins)


def _has_ids_of(truth: Contents | None, item: Sequence[Column]) -> bool:
    """Whether the truth has these columns, or one with much the same values."""
    if truth is None or truth.table is None:
        return False
    own = item[0].labels.categories
    theirs = (column.labels.categories for column in possible_ids(truth) if 2 * column.n_values > len(own))
    is_alike = len(item) == 1 and any(len(own & ids) > 0.9 * len(own | ids) for ids in theirs)
    twin = same_names(item, truth) if truth.has_header else []
    return is_alike or bool(twin and count_distinct(column.labels.codes for column in twin) > truth.n_lines / 2)


def _is_named(crossing: Crossing, truth: Contents | None) -> bool:
    return all(is_id(column.name) for column in crossing.item) or _has_ids_of(truth, crossing.item)


def _mostly_determines(codes: np.ndarray, column: Column) -> bool:
    """A few items with two truths are reported later."""
    return count_distinct([codes, column.labels.codes]) <= MIN_LINES_PER_VALUE * count_distinct([codes])


def _distinct(crossings: list[Crossing]) -> list[Crossing]:
    """Of columns that group the lines alike, such as an item's id and its text, the one named like an id."""
    found: dict[tuple[bytes, ...], Crossing] = {}
    for one in sorted(crossings, key=lambda one: (len(one.item), not may_be_id(one.item[0].name))):
        found.setdefault(tuple(in_order_of_appearance(codes).tobytes() for codes in (one.items, one.voter.codes)), one)
    return list(found.values())


def _n_pairs(codes: np.ndarray) -> float:
    counts = np.bincount(codes).astype(np.float64)
    return float(counts @ (counts - 1) / 2)
