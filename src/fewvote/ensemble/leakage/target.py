"""Target leakage: members that are the truth, or are made from it."""

from typing import NamedTuple

import numpy as np

from fewvote.ensemble.leakage.numbers import leaking_numbers, leaking_probabilities
from fewvote.errors import Argument, InputError
from fewvote.names import may_be_truth
from fewvote.profile import Block, Labelled

# A flawless member is believed unless the best of the others would make more errors on its rows. Flawless
# probabilities that never vary within a class are less likely than flawless votes.
MAX_BELIEVED_ERRORS = 4
MAX_BELIEVED_VOTE_ERRORS = 12
MIN_ROWS = 20  # on fewer, a member is flawless by luck
MIN_MARKED_ROWS = 2  # one row may match another member's error by luck


class Tallies(NamedTuple):
    """Sums over each member's own rows. A code stands for a member's output, and a key for a row."""

    rows: np.ndarray  # these three are by member and true class
    codes: np.ndarray
    squared_codes: np.ndarray
    right: np.ndarray
    right_keys: np.ndarray
    with_crowd: np.ndarray  # rows on which it votes as the mean of all does
    unsure: np.ndarray  # rows on which it gives more than a label
    votes: np.ndarray  # these two are by member, for the first two classes, which a 0 and a 1 would be read as
    vote_keys: np.ndarray


def find_target_leakage(data: Labelled, is_kept: np.ndarray) -> np.ndarray:
    """For each member, whether it knows the truth. Those that the user has said to keep do not, and some is left."""
    if data.profile.holds_numbers:
        leaks = leaking_numbers(data, is_kept)
    else:
        tallies = _tally(data)
        leaks = _copies_truth(data, tallies) | _marks_errors(tallies)
        leaks |= leaking_probabilities(data, is_kept, leaks)
    leaks &= ~is_kept
    if leaks.all():
        raise InputError(
            "Every member is the truth or is made from it, so there is nothing to blend. Name any that is not in ",
            Argument("keep"),
            ".",
        )
    return leaks


def _tally(data: Labelled) -> Tallies:
    random = np.random.default_rng(0)
    class_codes = random.permutation(np.linspace(1, 2, data.profile.n_classes))
    row_keys = random.integers(2**30, size=len(data.y)).astype(np.float64)  # whole, so that their sums are exact

    def tally(block: Block, y: np.ndarray, _: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, ...]:
        truth = block.one_hot(y).astype(np.float64)
        if block.hard:
            codes = class_codes[block.votes] * block.present
            unsure = np.zeros(block.n_members)
        else:
            codes = block.proba @ class_codes
            unsure = ((block.proba > 1e-6) & (block.proba < 1 - 1e-6)).sum(axis=(1, 2))
        right = block.votes == y
        first_two = block.votes[:, None] == np.arange(2)[:, None]
        return Tallies(
            rows=block.present @ truth,
            codes=codes @ truth,
            squared_codes=codes**2 @ truth,
            right=right.sum(axis=1),
            right_keys=right @ keys,
            with_crowd=(block.votes == block.total().argmax(axis=1)).sum(axis=1),
            unsure=unsure,
            votes=first_two.sum(axis=2),
            vote_keys=first_two @ keys,
        )

    return Tallies(*data.sum(tally, row_keys))


def _copies_truth(data: Labelled, tallies: Tallies) -> np.ndarray:
    """Members whose output depends on the true class alone, where the problem is not so easy as to explain that."""
    rows = tallies.rows.sum(axis=1)
    squares = tallies.squared_codes.sum(axis=1)
    within_classes = squares - (tallies.codes**2 / np.maximum(tallies.rows, 1)).sum(axis=1)
    overall = squares - tallies.codes.sum(axis=1) ** 2 / np.maximum(rows, 1)
    rounding = 1e-12 * squares
    flawless = (within_classes <= rounding) & (overall > 1e3 * rounding)
    named = flawless & np.array([may_be_truth(name) for name in data.profile.names])
    others = ~flawless & (rows >= MIN_ROWS)
    # Where most members are flawless, the problem is easy.
    if not others.any() or (flawless & ~named).sum() > max(others.sum() - 1, 1):
        return named
    least_error = (1 - tallies.right[others] / rows[others]).min()
    believed = MAX_BELIEVED_VOTE_ERRORS if data.profile.source.hard else MAX_BELIEVED_ERRORS
    return named | (flawless & (least_error * rows > believed))


def _marks_errors(tallies: Tallies) -> np.ndarray:
    """Members, such as a column "correct", that name one class on just the rows where another member is right."""
    rows = tallies.rows.sum(axis=1)
    is_varied = np.minimum(tallies.votes, rows[:, None] - tallies.votes) >= MIN_MARKED_ROWS
    matches = np.isin(tallies.vote_keys, tallies.right_keys) & is_varied & (tallies.unsure == 0)[:, None]
    # Of two classes, each of the pair marks the other's errors. The real one is nearer to the crowd and the truth.
    merit = tallies.with_crowd + tallies.right + np.where(tallies.unsure > 0, np.inf, 0)
    marks = np.zeros(len(rows), bool)
    for member, k in np.argwhere(matches & (rows >= MIN_ROWS)[:, None]):
        marked = (tallies.right_keys == tallies.vote_keys[member, k]) & is_varied.any(axis=1)
        marks[member] |= (merit[marked] > merit[member]).any()
    return marks
