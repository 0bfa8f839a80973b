"""What the report of `blend` says about each member."""

import numpy as np

from fewvote.measures.auc import mean_auc
from fewvote.measures.scoring import Z95, Scorer
from fewvote.profile import Block, DecisionProfile, Labelled
from fewvote.rules import Rule

MIN_ROWS = 20  # on fewer, members agree or fail by luck


def first_duplicates(profile: DecisionProfile, costs: np.ndarray | None = None) -> np.ndarray:
    """For each member, the first or cheapest with the same outputs on the same rows, which may be itself."""
    directions = np.random.default_rng(0).standard_normal((2, profile.n_classes))
    signs = np.random.default_rng(1).standard_normal(profile.n_samples)

    def fingerprint(block: Block, signs: np.ndarray) -> np.ndarray:
        tables = (signs[:, None] * directions[0], np.cos(100 * signs)[:, None] * directions[1])
        return np.array([*map(block.sum_by_proba, tables), block.sum_own(np.ones(block.n_rows))]).T

    fingerprints = profile.blocks.sum(fingerprint, signs, lean=True)
    fingerprints = fingerprints if profile.holds_numbers else fingerprints.round(8)  # numbers may be of any size
    members = np.arange(profile.n_members)
    order = members if costs is None else np.argsort(costs, kind="stable")
    _, first, groups = np.unique(fingerprints[order], axis=0, return_index=True, return_inverse=True)
    return np.where(fingerprints[:, 2] >= MIN_ROWS, order[first][groups.ravel()][order.argsort()], members)


def own_figures(data: Labelled, scorer: Scorer) -> list[tuple[int, float, bool]]:
    """For each member: its rows, its score on them, and whether it is no better than chance there."""

    def figures(block: Block, y: np.ndarray, weights: np.ndarray | None) -> tuple[int, float, bool]:
        own = np.flatnonzero(block.present[0] if weights is None else block.present[0] & (weights > 0))
        if len(own) < 2 or y[own].min() == y[own].max():
            return len(own), np.nan, False
        proba = block.proba[0, own]
        votes = block.votes[0, own] if block.has_own_votes else None
        y = y[own]
        weights = None if weights is None else weights[own]
        if data.profile.holds_numbers:
            useless = len(own) >= MIN_ROWS and not _correlates(proba[:, 0], y)
            return len(own), scorer(proba, y, weights), useless
        useless = len(own) >= MIN_ROWS and mean_auc(proba, y, weights) < 0.5 + len(own) ** -0.5
        if useless and (proba == proba[0]).all():  # it speaks through the rows that it picks
            only_vote = proba[0].argmax()
            useless = not _beats_base_rate(y == only_vote, weights, data.class_weights()[only_vote] / data.total_weight)
        return len(own), scorer(proba, y, weights, votes=votes), bool(useless)

    return data.profile.blocks.each_member(figures, data.y, data.sample_weight)


def _correlates(numbers: np.ndarray, y: np.ndarray) -> bool:
    return bool(np.ptp(numbers) > 0 and np.corrcoef(numbers, y)[0, 1] > Z95 / np.sqrt(len(y)))


def _beats_base_rate(right: np.ndarray, weights: np.ndarray | None, base_rate: float) -> bool:
    standard_error = np.sqrt(base_rate * (1 - base_rate) / len(right))
    return bool(np.average(right, weights=weights) > base_rate + Z95 * standard_error)


def importance_shares(rule: Rule, n_members: int) -> np.ndarray:
    """The members' importances, scaled so that their sizes sum to 1."""
    importances = rule.importances(n_members)
    if not importances.any():
        return np.full(n_members, 1 / n_members)
    return importances / np.abs(importances).sum()
