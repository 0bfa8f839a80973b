"""The ten diversity measures of Kuncheva and Whitaker (2003), from which members are right on which rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.measures.cooccurrence import cooccurrence
from fewvote.measures.kappa import kappa_matrix
from fewvote.profile import Block, Labelled
from fewvote.runtime.checks import look_up


def ratio(numerator: Any, denominator: Any) -> np.ndarray:
    """0/0 is 0."""
    is_defined = np.abs(denominator) > 1e-15
    return np.where(is_defined, numerator, 0) / np.where(is_defined, denominator, 1)


# a: both right, b: only the first, c: only the second, d: neither
PAIRWISE: dict[str, Callable[..., np.ndarray]] = {
    "Q": lambda a, b, c, d: ratio(a * d - b * c, a * d + b * c),
    "correlation": lambda a, b, c, d: ratio(a * d - b * c, np.sqrt((a + b) * (c + d) * (a + c) * (b + d))),
    "disagreement": lambda a, b, c, d: b + c,
    "double_fault": lambda a, b, c, d: d,
}


def pairwise(profile: Any, y: Any, measure: str = "disagreement", sample_weight: Any = None) -> np.ndarray:
    """A members by members matrix of Q, correlation, disagreement, double_fault, or kappa between their labels.

    A pair is compared on the rows that both have, and is NaN if there are none.
    """
    formula = look_up(measure, {**PAIRWISE, "kappa": None}, "pairwise measure")
    data = Labelled.of(profile, y, sample_weight)
    return kappa_matrix(data) if formula is None else of_pairs(formula, pair_shares(data))


def diversity(profile: Any, y: Any, sample_weight: Any = None) -> dict[str, float]:
    """All ten measures; the pairwise ones are means over pairs. Rows with fewer than two voters are left out."""
    return diversity_of(Labelled.of(profile, y, sample_weight))


def diversity_of(data: Labelled) -> dict[str, float]:
    if data.profile.n_members < 2:
        raise InputError("Diversity needs at least two members.")
    total, *sums = data.sum(_row_terms, lean=True)
    if total == 0:
        raise InputError("Diversity needs rows on which at least two members vote.")
    right, squared, split, split_pairs, entropy, both_fail, failing, rescue = np.array(sums) / total
    shares = pair_shares(data)
    pairs = np.triu_indices(data.profile.n_members, 1)
    measures = {name: np.nanmean(of_pairs(formula, shares)[pairs]) for name, formula in PAIRWISE.items()} | {
        "entropy": entropy,
        "kohavi_wolpert": split,
        "interrater_kappa": 1 - ratio(split_pairs, right * (1 - right)),
        "difficulty": max(squared - right**2, 0),
        "generalized_diversity": ratio(1 - right - both_fail, 1 - right),
        "coincident_failure": ratio(rescue, failing),
    }
    return {name: float(value) for name, value in measures.items()}


def pair_shares(data: Labelled) -> np.ndarray:
    """The shares a, b, c and d for every pair, stacked."""
    weighted = data.sample_weight is not None

    def tally(block: Block, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        right = block.votes == y
        row_weights = weights if weighted else None
        both = cooccurrence(right, None, row_weights)
        if block.mask is None:
            first = np.broadcast_to(both.diagonal()[:, None], both.shape)
            shared = np.full_like(both, weights.sum())
        else:
            first = cooccurrence(right, block.mask, row_weights)
            shared = cooccurrence(block.mask, None, row_weights)
        return np.array([both, first, shared])

    both, first, shared = data.sum_pairs(tally, of_votes=True)
    counts = np.array([both, first - both, first.T - both, shared - first - first.T + both])
    return np.where(counts > 1e-12 * shared, counts, 0) / np.where(shared > 0, shared, np.nan)


def of_pairs(formula: Callable[..., np.ndarray], shares: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(shares[0]), np.nan, formula(*shares))


def _row_terms(block: Block, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    voters = block.voters()
    right = block.counts()[np.arange(block.n_rows), y]
    weights = weights * (voters > 1)
    voters = np.maximum(voters, 2)
    wrong = voters - right
    pairs = voters * (voters - 1)
    terms = [
        np.ones(block.n_rows),
        right / voters,
        (right / voters) ** 2,
        right * wrong / voters**2,
        right * wrong / pairs,
        np.minimum(right, wrong) / (voters // 2),
        wrong * (wrong - 1) / pairs,
        wrong > 0,
        (wrong > 0) * right / (voters - 1),
    ]
    return np.einsum("tn,n->t", np.array(terms), weights)
