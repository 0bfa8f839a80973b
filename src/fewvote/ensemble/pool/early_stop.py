"""The labels of a mean or a majority, with each row put only to the members that could still change it."""

from dataclasses import replace
from typing import Any

import numpy as np

from fewvote.data.containers import take_rows
from fewvote.ensemble.pool.source import ModelBlock
from fewvote.errors import Argument, InputError
from fewvote.model.classes import MAX_PROBABILITY
from fewvote.profile import Block, DecisionProfile
from fewvote.rules import Majority, Mean, Rule
from fewvote.rules.decide import TIE_TOLERANCE, break_ties
from fewvote.runtime.checks import check_weights
from fewvote.runtime.jit import kernel

MIN_LEAD = 100 * TIE_TOLERANCE  # of the total weight; a smaller lead may yet count as a tie
MIN_TREE_ANSWERS = 8192  # in a step; trees give fewer in less time than it takes to look at the leads


def check_can_stop(rule: Rule) -> None:
    if type(rule) not in (Mean, Majority):
        raise InputError(
            Argument("early_stop", True),
            f" needs the mean or majority rule, where it is known how far a member can move a row, not {rule.name}.",
        )


def predict_early(rule: Any, profile: DecisionProfile) -> np.ndarray:
    """What `rule.predict` gives for the profile of a pool."""
    check_can_stop(rule)
    weights = check_weights(rule.importances(profile.n_members), profile.n_members, "weights", "members")
    classes = profile.classes

    def labels(block: Block) -> np.ndarray:
        if not isinstance(block, ModelBlock):  # the made-up row by which Dask learns the type of the labels
            return classes[:1]
        return classes[_winners(block, weights, rule.reads_votes)]

    return profile.blocks.rows(labels)


def _winners(block: ModelBlock, weights: np.ndarray, by_votes: bool) -> np.ndarray:
    order = np.argsort(-weights, kind="stable")  # the heaviest members settle a row soonest
    weights = weights[order]
    spent = np.concatenate([[0], weights.cumsum()])
    # For each number of members asked, the lead that the others cannot undo.
    safe_leads = (spent[-1] - spent) * (1 if by_votes else MAX_PROBABILITY) + MIN_LEAD * spent[-1]
    reach = spent * MAX_PROBABILITY  # and the greatest lead that they can give
    surplus = reach - safe_leads

    codes = np.empty(block.n_rows, np.intp)
    support = np.zeros((block.n_rows, block.n_classes))
    rows = np.arange(block.n_rows)
    X = block.X
    asked = []
    start = 0
    best_lead = 0.0
    while len(rows) and start < len(order):
        # No row can stop before the best lead, with all the weight to come on its side, is safe.
        stop = max(start + 1, int(surplus.searchsorted(reach[start] - best_lead)))
        if block.source.has_plain_trees:
            stop = max(stop, start + MIN_TREE_ANSWERS // len(rows))
        part = _part(block, order[start:stop], X)
        try:
            gains = part.counts(weights[start:stop]) if by_votes else part.total(weights[start:stop])
        except InputError:
            block.total()  # the same error, with the row's number among all rows
            raise
        asked.append((part, rows))
        start = min(stop, len(order))
        still_open, best_lead = _settle(support, rows, gains, safe_leads[start], codes)
        if 0 < len(still_open) < len(rows) and start < len(order):
            X = take_rows(X, still_open)
        rows = rows[still_open]
    if len(rows):
        tied = support[rows] / spent[-1]
        break_ties(tied, np.arange(len(rows)), sum(part.total_on(own.searchsorted(rows)) for part, own in asked))
        codes[rows] = tied.argmax(axis=1)
    return codes


def _part(block: ModelBlock, members: np.ndarray, X: Any) -> ModelBlock:
    source = replace(block.source, members=[block.source.members[i] for i in members], X=X)
    return ModelBlock(source, slice(0, source.shape[1]), None)


@kernel
def _settle(
    support: np.ndarray, rows: np.ndarray, gains: np.ndarray, safe_lead: float, codes: np.ndarray
) -> tuple[np.ndarray, float]:
    """Add `gains` to these rows and note their leaders. Returns the places of those still open, and their best lead."""
    still_open = np.empty(len(rows), np.intp)
    n_open = 0
    best_lead = 0.0
    for place, row in enumerate(rows):
        top = second = 0.0
        leader = 0
        for k in range(support.shape[1]):
            value = support[row, k] + gains[place, k]
            support[row, k] = value
            leader = k if value > top else leader
            second = max(second, min(top, value))
            top = max(top, value)
        codes[row] = leader
        if top - second <= safe_lead:
            still_open[n_open] = place
            n_open += 1
            best_lead = max(best_lead, top - second)
    return still_open[:n_open], best_lead
