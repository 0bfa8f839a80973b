"""Fit a cascade to imitate a whole blend. No label is used, so the noise in labels does not enter it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fewvote.jobs.stopping.ordering import MAX_HELPERS, Candidates, best_order
from fewvote.jobs.stopping.thresholds import Stages, backward_induction, policies
from fewvote.profile import Block
from fewvote.rules.cascade import FLOOR, NEVER, Cascade, Walk, evidence
from fewvote.rules.decisions import Decision
from fewvote.rules.evidence import soft_confusion
from fewvote.rules.pool_weights import fit_pool

MAX_OWN_POOLS = 16
MAX_POOL_MEMBERS = 256  # more voters than this all keep the weight 1, as in naive Bayes
TRIAL_PRICE = np.array([0.005])
SMOOTHING = 1.0  # rows

Keeps = Literal["labels", "agreement", "probabilities"]


@dataclass
class Goal:
    """What a cascade must keep of the whole blend, and at what costs."""

    keeps: Keeps
    costs: np.ndarray  # of each member
    max_members: int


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


def fit_cascade(
    block: Block, weights: np.ndarray, whole: Whole, goal: Goal, is_sparse: bool
) -> tuple[Cascade, np.ndarray]:
    """A cascade that never stops, and the policies that it may be given."""
    tables = (
        _vote_tables(block, weights, whole.proba) if block.hard else np.zeros((0, block.n_classes, block.n_classes))
    )
    order = _order(block, weights, whole, goal, tables, is_sparse)
    tables = np.log(tables[order] / np.average(whole.proba + FLOOR, axis=0, weights=weights)) if block.hard else tables
    pool_weights, intercepts = _pools(block, weights, whole, order, tables, is_sparse)
    cascade = Cascade(
        order=order,
        in_whole=np.isin(order, whole.members),
        tables=tables,
        weights=pool_weights,
        intercepts=intercepts,
        thresholds=np.full(len(order), NEVER),
    )
    stages, _ = rehearse(cascade, block, whole, goal)
    stages = replace(stages, costs=stages.costs / _typical_cost(goal))
    return cascade, policies(stages, weights, has_own_thresholds=not is_sparse)


def rehearse(cascade: Cascade, block: Block, whole: Whole, goal: Goal) -> tuple[Stages, np.ndarray]:
    """Take every row through every stage. Also gives the probabilities after each, and then the whole blend's."""
    present = block.present[cascade.order]
    stages = Stages(np.full(present.shape, -np.inf), np.zeros(present.shape), present * goal.costs[cascade.order, None])
    guesses = np.empty((len(present) + 1, block.n_rows, block.n_classes))
    walk = Walk(cascade, whole.decision, block.n_rows)
    for stage, own in enumerate(present):
        rows = np.flatnonzero(own)
        walk.hear_in(block, stage)
        guesses[stage] = walk.proba
        proba = walk.proba.take(rows, axis=0)
        stages.margins[stage, rows] = whole.decision.margins(proba)
        stages.regrets[stage, rows] = whole.regrets(proba, goal, rows)
    guesses[-1] = whole.proba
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
    outputs = tables[members[:, None], block.votes[members]] if block.hard else block.proba[members]
    outputs = (outputs - whole.proba.mean(axis=0)).astype(np.float32) * block.present[members, :, None]
    costs = goal.costs[members] * block.present[members].mean(axis=1) / _typical_cost(goal)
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
