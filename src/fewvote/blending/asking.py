"""Ask a blend's members in turn, each only about the rows that are still open."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from fewvote.data.labels import is_missing
from fewvote.errors import InputError
from fewvote.profile import Block, DecisionProfile
from fewvote.profile.sources import Source, holding, values_of
from fewvote.rules.cascade import Cascade, Walk, evidence
from fewvote.rules.decisions import Decision
from fewvote.text import preview

ROW_TYPES = (list, tuple, np.ndarray)
Answers = dict[Any, tuple[np.ndarray, Any]]  # for each member, the rows that it was asked about and what it said
Read = Callable[[Any, Any], Block]  # one member's outputs, as the blend reads them


@dataclass
class HeardSource(Source):
    """Each member's outputs on just the rows that it answered, since most rows hear few members."""

    heard: list[tuple[np.ndarray, np.ndarray]]  # ascending rows, and the values on them
    n_rows: int
    n_classes: int
    hard: bool = False

    def __post_init__(self) -> None:
        self.shape = (len(self.heard), self.n_rows, self.n_classes)

    def read(self, rows: slice, mask: np.ndarray | None) -> Block:
        start, stop, _ = rows.indices(self.n_rows)
        shape = (len(self.heard), stop - start)
        values = np.zeros(shape, np.int16) if self.hard else np.zeros((*shape, self.n_classes))
        for member, (own_rows, own_values) in enumerate(self.heard):
            first, last = own_rows.searchsorted((start, stop))
            if last > first:
                values[member, own_rows[first:last] - start] = own_values[first:last]
        return holding(values, self.n_classes).read(slice(0, stop - start), mask)

    def select(self, members: Sequence[int]) -> Source:
        return replace(self, heard=[self.heard[member] for member in members])


def collect(
    get: Callable[[Any, np.ndarray], Any], walk: Walk, members: list[Any], read: Read, answers: Answers
) -> DecisionProfile:
    """The profile of all that was heard. `answers` is filled in on the way; what it holds is not asked again."""
    cascade = walk.cascade
    n_rows, n_classes = walk.proba.shape
    mask = np.zeros((len(members), n_rows), bool)
    heard = [(np.arange(0), np.arange(0))] * len(members)
    for stage, place in enumerate(cascade.order):
        rows = np.flatnonzero(walk.is_open)
        if not len(rows):
            break
        block = _answer(get, members[place], rows, read, answers, n_classes)
        present = np.flatnonzero(block.present[0])
        answered = rows[present]
        heard[place] = (answered, values_of(block)[0].take(present, axis=0))
        mask[place, answered] = True
        walk.hear(stage, answered, evidence(cascade.tables, stage, block, 0, present))
    return DecisionProfile(HeardSource(heard, n_rows, n_classes, block.hard), mask=mask)


def _answer(
    get: Callable[[Any, np.ndarray], Any], member: Any, rows: np.ndarray, read: Read, answers: Answers, n_classes: int
) -> Block:
    if member in answers:
        asked_rows, outputs = answers[member]
        if not np.array_equal(asked_rows, rows):
            raise InputError(f"The answers of {member!r} are for other rows than this blend needs. Leave them out.")
    else:
        outputs = get(member, rows.copy())
    try:
        if isinstance(outputs, Iterator):
            stream = outputs
            outputs = []
            outputs.extend(stream)  # which keeps what came before an error
        block = read(member, _one_for_each_row(outputs, member, rows, n_classes))
    except BaseException as error:
        vars(error)["rejected"] = (rows, outputs)
        raise
    answers[member] = (rows, copy(outputs))  # `get` may fill the same array again
    return block


def _one_for_each_row(outputs: Any, member: Any, rows: np.ndarray, n_classes: int) -> Any:
    if isinstance(outputs, Mapping):
        if unknown := outputs.keys() - set(rows.tolist()):
            raise InputError(f"get gave a dict for {member!r} whose keys are not its rows: {preview(list(unknown))}.")
        outputs = [outputs.get(row) for row in rows.tolist()]
    is_sized = hasattr(outputs, "__len__") and not isinstance(outputs, str) and getattr(outputs, "ndim", 1) > 0
    if not is_sized or len(outputs) != len(rows):
        given = f"{len(outputs):,} outputs" if is_sized else f"a {type(outputs).__name__}"
        raise InputError(f"get gave {given} for {member!r}, but was asked about {len(rows):,} rows.")
    if isinstance(outputs, list | tuple) or (getattr(outputs, "dtype", None) == np.dtype(object) and outputs.ndim == 1):
        return _with_gaps_filled(list(outputs), member, n_classes)
    return outputs


def _with_gaps_filled(cells: list[Any], member: Any, n_classes: int) -> Any:
    """Among rows of probabilities, a lone None or NaN stands for a row of them."""
    is_gap = is_missing(np.fromiter((0 if isinstance(cell, ROW_TYPES) else cell for cell in cells), object))
    widths = {len(cell) if isinstance(cell, ROW_TYPES) else 1 for cell in compress(cells, ~is_gap)}
    if len(widths) > 1:
        raise InputError(f"get gave outputs of different lengths for {member!r}: {preview(sorted(widths))}.")
    if widths == {1}:
        return cells
    filled = np.full((len(cells), max(widths, default=n_classes)), np.nan)
    filled[~is_gap] = np.reshape(list(compress(cells, ~is_gap)), (-1, filled.shape[1]))
    return filled


def walk_rows(
    cascade: Cascade, decision: Decision, profile: DecisionProfile, asked: Collection[int]
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its probabilities if it stops early or else NaN, and the place of the member to ask next or -1.

    A member with no output on a row has abstained if it is one of `asked`, or if it has answered some row and a
    later member has an output on this one.
    """
    has_answered: Any = np.ones(profile.n_members, bool) if profile.mask is None else profile.mask.any(axis=1)

    def walked(block: Block) -> np.ndarray:
        is_behind = np.logical_or.accumulate(block.present[cascade.order[::-1]])[::-1]
        needed = np.full(block.n_rows, -1)
        walk = Walk(cascade, decision, block.n_rows)
        for stage, member in enumerate(cascade.order):
            if not walk.is_open.any():
                break
            if member not in asked:
                has_abstained = is_behind[stage] & has_answered[member]
                needed[walk.is_open & ~has_abstained & (needed < 0)] = member
            walk.hear_in(block, stage)
        return np.column_stack([np.where(walk.is_open[:, None], np.nan, walk.proba), needed])

    table = profile.blocks.stack(walked)
    return table[:, :-1].copy(), table[:, -1].astype(np.intp)
