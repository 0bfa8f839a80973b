"""Ask a blend's members in turn, each only about the rows that are still open."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.profile import Block, DecisionProfile
from fewvote.profile.sources import holding, values_of
from fewvote.rules.cascade import Cascade, Walk, evidence
from fewvote.rules.decisions import Decision

Answers = dict[Any, tuple[np.ndarray, Any]]  # for each member, the rows that it was asked about and what it said
Read = Callable[[Any, Any], Block]  # one member's outputs, as the blend reads them


def collect(
    get: Callable[[Any, np.ndarray], Any], walk: Walk, members: list[Any], read: Read, answers: Answers
) -> DecisionProfile:
    """The profile of all that was heard. `answers` is filled in on the way; what it holds is not asked again."""
    cascade = walk.cascade
    n_rows, n_classes = walk.proba.shape
    mask = np.zeros((len(members), n_rows), bool)
    values = None
    for stage, place in enumerate(cascade.order):
        rows = np.flatnonzero(walk.is_open)
        if not len(rows):
            break
        block = _answer(get, members[place], rows, read, answers)
        if values is None:
            values = np.zeros(mask.shape, np.int16) if block.hard else np.zeros((*mask.shape, n_classes))
        values[place, rows] = values_of(block)[0]
        mask[place, rows] = block.present[0]
        heard = np.flatnonzero(block.present[0])
        walk.hear(stage, rows[heard], evidence(cascade.tables, stage, block, 0, heard))
    assert values is not None
    return DecisionProfile(holding(values, n_classes), mask=mask)


def _answer(
    get: Callable[[Any, np.ndarray], Any], member: Any, rows: np.ndarray, read: Read, answers: Answers
) -> Block:
    if member in answers:
        asked_rows, outputs = answers[member]
        if not np.array_equal(asked_rows, rows):
            raise InputError(f"The answers of {member!r} are for other rows than this blend needs. Leave them out.")
    else:
        outputs = get(member, rows.copy())
    try:
        length = len(outputs) if hasattr(outputs, "__len__") and not isinstance(outputs, str) else None
        if length != len(rows):
            given = f"a {type(outputs).__name__}" if length is None else f"{length:,} outputs"
            raise InputError(f"get gave {given} for {member!r}, but was asked about {len(rows):,} rows.")
        block = read(member, outputs)
    except InputError as error:
        vars(error)["rejected"] = (rows, outputs)
        raise
    answers[member] = (rows, outputs)
    return block


def next_members(cascade: Cascade, decision: Decision, block: Block, asked: Collection[int]) -> np.ndarray:
    """For each row, the place of the member to ask next, or -1.

    A member with no output on a row has abstained if it is one of `asked`, or if a later member has an output there.
    """
    present = block.present[cascade.order]
    is_behind = np.logical_or.accumulate(present[::-1])[::-1]
    needed = np.full(block.n_rows, -1)
    walk = Walk(cascade, decision, block.n_rows)
    for stage, member in enumerate(cascade.order):
        if member not in asked:
            needed[walk.is_open & ~is_behind[stage] & (needed < 0)] = member
        walk.hear_in(block, stage)
    return needed
