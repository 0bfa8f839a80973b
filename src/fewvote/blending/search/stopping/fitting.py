"""Fit a cascade to imitate a whole blend. No label is used, so the noise in labels does not enter it."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.sparse import bsr_array

from fewvote.blending.search.stopping.ordering import MAX_HELPERS, Candidates, best_order
from fewvote.blending.search.stopping.thresholds import Stages, backward_induction, common_policies, fitted_policies
from fewvote.profile import Block, Labelled
from fewvote.rules.cascade import FLOOR, NEVER, Cascade, Walk, evidence
from fewvote.rules.decisions import LIKELIEST, Decision, Offsets
from fewvote.rules.evidence import soft_confusion
from fewvote.rules.pool_weights import fit_pool

MAX_OWN_POOLS = 16
MAX_POOL_MEMBERS = 256  # more voters than this all keep the weight 1, as in naive Bayes
MAX_SPARSE_CELLS = 2**21  # stages by rows
TRIAL_PRICE = np.array([0.005])
SMOOTHING = 1.0  # rows

Keeps = Literal["labels", "agreement", "probabilities"]


@dataclass
class Goal:
    """What a cascade must keep of the whole blend, and at what costs."""

    keeps: Keeps
    costs: np.ndarray  # of each member
    max_members: int
    max_error: float | None = None  # if it defers rows


@dataclass
class Whole:
    """The whole blend, on some rows."""

    members: np.ndarray
    decision: Decision
    proba: np.ndarray

    def regrets(self, guesses: np.ndarray, goal: Goal, rows: np.ndarray) -> np.ndarray:
        proba = self.proba.take(rows, axis=0)
        if goal.keeps == "probabilities":  # the Kullback-Leibler divergence
            return np.einsum("nk,nk->n", proba, np.log((proba + FLOOR) / (guesses + FLOOR)))
        codes = self.decision.final_codes(guesses)
        differs = np.flatnonzero(codes != self.decision.final_codes(proba))
        regrets = np.zeros(len(rows))
        regrets[differs] = 1 if goal.keeps == "agreement" else self.decision.margins(proba[differs])
        return regrets


@dataclass
class Choices:
    """A cascade that never stops, and its best thresholds for each budget.

    A threshold or a price means something else under each whole blend, and the folds may choose different ones.
    A budget means the same in all, so that is what they choose among.
    """

    cascade: Cascade
    policies: np.ndarray  # budgets by stages
    own_costs: np.ndarray  # on the rows that it was fitted to


def fit_cascade(data: Labelled, whole: Whole, goal: Goal, budgets: np.ndarray, is_sparse: bool) -> Choices:
    block = data.profile.as_block()
    weights = data.weights
    cascade = _cascade(block, weights, whole, goal, is_sparse)
    if is_sparse:  # a stage needs many rows to learn a threshold of its own, and few show what a common one costs
        rows = np.arange(0, block.n_rows, 1 + len(cascade.order) * block.n_rows // MAX_SPARSE_CELLS)
        weights = weights[rows]
        stages, _ = rehearse(cascade, data.profile.take(rows).as_block(), replace(whole, proba=whole.proba[rows]), goal)
        policies = common_policies(stages)
    else:
        stages, _ = rehearse(cascade, block, whole, goal)
        policies = np.vstack([fitted_policies(stages, weights, goal.costs), common_policies(stages)])
    results = stages.follow(policies, weights)
    best = results.best_within(budgets)
    return Choices(cascade, policies[best], results.costs[best])


def _cascade(block: Block, weights: np.ndarray, whole: Whole, goal: Goal, is_sparse: bool) -> Cascade:
    if isinstance(whole.decision, Offsets):
        # The pools must be right near the tuned threshold, which may lie far out in a tail.
        scaled = whole.decision.scaled(whole.proba)
        shifted = Whole(whole.members, LIKELIEST, scaled / scaled.sum(axis=1, keepdims=True))
        cascade = _cascade(block, weights, shifted, goal, is_sparse)
        return replace(cascade, intercepts=cascade.intercepts - whole.decision.offsets)
    tables = (
        _vote_tables(block, weights, whole.proba) if block.hard else np.zeros((0, block.n_classes, block.n_classes))
    )
    order = _order(block, weights, whole, goal, tables, is_sparse)
    tables = np.log(tables[order] / np.average(whole.proba + FLOOR, axis=0, weights=weights)) if block.hard else tables
    pool_weights, intercepts = _pools(block, weights, whole, order, tables, is_sparse)
    return Cascade(
        order=order,
        in_whole=np.isin(order, whole.members),
        tables=tables,
        weights=pool_weights,
        intercepts=intercepts,
        thresholds=np.full(len(order), NEVER),
    )


@dataclass
class Guesses:
    """Each row's probabilities after each stage, and then the whole blend's. An absent member adds none."""

    proba: np.ndarray
    lines: np.ndarray  # stages by rows: where in `proba` each is

    def at(self, stages: np.ndarray | int) -> np.ndarray:
        return self.proba.take(self.lines[stages, np.arange(self.lines.shape[1])], axis=0)


def rehearse(cascade: Cascade, block: Block, whole: Whole, goal: Goal) -> tuple[Stages, Guesses]:
    """Take every row through every stage."""
    present = block.present[cascade.order]
    costs = np.broadcast_to(goal.costs[cascade.order, None], present.shape)  # a member that abstains is paid too
    stages = Stages(np.full(present.shape, -np.inf), np.zeros(present.shape), costs)
    walk = Walk(cascade, whole.decision, block.n_rows)
    is_new = np.vstack([present, np.ones(block.n_rows, bool)])
    lines = np.maximum.accumulate(is_new.cumsum(dtype=np.int32).reshape(is_new.shape) * is_new)
    guesses = Guesses(np.empty((lines[-1, -1] + 1, block.n_classes)), lines)
    guesses.proba[0] = walk.proba[0]  # before any member is heard
    for stage in np.flatnonzero(present.any(axis=1)).tolist():
        rows = np.flatnonzero(present[stage])
        walk.hear_in(block, stage)
        proba = walk.proba.take(rows, axis=0)
        guesses.proba[lines[stage, rows]] = proba
        stages.margins[stage, rows] = whole.decision.margins(proba)
        stages.regrets[stage, rows] = whole.regrets(proba, goal, rows)
    guesses.proba[lines[-1]] = whole.proba
    return stages, guesses


def _typical_cost(goal: Goal) -> float:
    return float(np.exp(np.log(goal.costs[goal.costs > 0]).mean())) if goal.costs.any() else 1.0


def _vote_tables(block: Block, weights: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """For each member and vote, the whole blend's mean probabilities where it votes so."""
    prior = np.average(whole + FLOOR, axis=0, weights=weights)
    totals = soft_confusion(block.votes, whole * weights[:, None]) + SMOOTHING * prior
    return totals / totals.sum(axis=2, keepdims=True)


def _order(
    block: Block, weights: np.ndarray, whole: Whole, goal: Goal, tables: np.ndarray, is_sparse: bool
) -> np.ndarray:
    has_costs = np.ptp(goal.costs) > 0
    max_helpers = min(MAX_HELPERS, goal.max_members - len(whole.members)) if has_costs and not is_sparse else 0
    members = np.arange(block.n_members) if max_helpers else whole.members
    outputs = _departures(block, members, tables, whole.proba.mean(axis=0), is_sparse)
    costs = goal.costs[members] / _typical_cost(goal)
    in_whole = np.isin(members, whole.members)
    rows = np.arange(block.n_rows)

    def price(first: np.ndarray, guesses: np.ndarray) -> float:
        margins = np.array([whole.decision.margins(proba) for proba in guesses])
        regrets = np.array([whole.regrets(proba, goal, rows) for proba in guesses])
        cost_of_rest = costs[in_whole].sum() - costs[first[in_whole[first]]].sum()
        stages = Stages(margins, regrets, costs[first, None])
        return backward_induction(stages, weights, TRIAL_PRICE, cost_of_rest / 2)[1][0]

    candidates = Candidates(outputs, whole.proba, costs, in_whole, max_helpers)
    return members[best_order(candidates, price if has_costs and not is_sparse else None)]


def _departures(block: Block, members: np.ndarray, tables: np.ndarray, mean: np.ndarray, is_sparse: bool) -> Any:
    """From the mean, with a line for each member that holds its rows end to end."""
    present = block.present[members]
    places, rows = present.nonzero()
    own = members[places]
    said = (tables.astype(np.float32)[own, block.votes[own, rows]] if block.hard else block.proba[own, rows]).astype(
        np.float32, copy=False
    )
    said -= mean
    starts = np.r_[0, present.sum(axis=1).cumsum()]
    departures = bsr_array((said[:, None], rows, starts), shape=(len(members), block.n_rows * block.n_classes))
    return departures.tocsr() if is_sparse else departures.toarray()


def _pools(
    block: Block, weights: np.ndarray, whole: Whole, order: np.ndarray, tables: np.ndarray, is_sparse: bool
) -> tuple[np.ndarray, np.ndarray]:
    if block.hard and is_sparse and len(order) > MAX_POOL_MEMBERS:
        return np.ones((1, len(order))), np.log(np.average(whole.proba + FLOOR, axis=0, weights=weights))[None]
    logs = np.zeros((len(order), block.n_rows, block.n_classes), np.float32)
    for stage, member in enumerate(order):
        rows = np.flatnonzero(block.present[member])
        logs[stage, rows] = evidence(tables, stage, block, member, rows)
    sizes = [*range(1, 0 if is_sparse else min(len(order), MAX_OWN_POOLS + 1)), len(order)]
    pool_weights = np.zeros((len(sizes), len(order)))
    intercepts = np.zeros((len(sizes), block.n_classes))
    start = None
    for pool, size in enumerate(sizes):
        if pool:
            start = np.r_[pool_weights[pool - 1, :size], intercepts[pool - 1]]
        pool_weights[pool, :size], intercepts[pool] = fit_pool(
            logs[:size], whole.proba, weights, penalty=1, start=start
        )
    return pool_weights, intercepts
