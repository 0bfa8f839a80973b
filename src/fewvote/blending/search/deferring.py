"""Which rows a blend can answer at a promised rate of errors, by learn-then-test (Angelopoulos et al. 2021)."""

import math

import numpy as np
from scipy.stats import binom

from fewvote.blending.truth_report import Deferring
from fewvote.measures.scoring import effective_rows
from fewvote.rules.decisions import LIKELIEST, Decision

STARTS = (0, 0.25, 0.5)  # shares of the rows, from which to walk through the thresholds; an early error ends one walk
RISK = 0.1 / len(STARTS)  # that a walk passes a bad threshold
NEVER = 2.0  # a confidence that no row has
CURVE_POINTS = 100


def answers_of(decision: Decision | None, proba: np.ndarray) -> np.ndarray:
    """For each row, its class code and its confidence, from the rule's probabilities."""
    decision = decision or LIKELIEST
    reported = decision.reported(proba)
    codes = decision.codes(reported)
    return np.c_[codes, reported[np.arange(len(codes)), codes]]


def promise(
    max_error: float, answers: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
) -> Deferring:
    """From cross-fitted answers."""
    codes, confidences = answers.T
    is_wrong = codes != y
    n_rows = effective_rows(len(weights), weights) / _design_effect(is_wrong, weights, groups)
    surest = np.argsort(-confidences, kind="stable")
    shares = weights[surest].cumsum() / weights.sum()
    errors = (weights * is_wrong)[surest].cumsum() / weights[surest].cumsum()
    counts = shares * n_rows
    # Nothing is gained by testing between the sizes at which one more error would pass.
    allowed = binom.ppf(RISK, np.floor(counts + 1e-9), max_error) - 1  # the most errors that pass an exact test
    steps = np.unique(np.r_[np.flatnonzero(np.diff(allowed, prepend=-1) > 0), len(counts) - 1])
    passes = errors[steps] * counts[steps] <= allowed[steps] + 1e-9
    starts = np.searchsorted(shares[steps], STARTS).clip(max=len(steps) - 1)
    ends = [steps[start + np.append(passes[start:], False).argmin() - 1] for start in starts if passes[start]]
    last = max(ends, default=None)
    shown = np.unique(np.linspace(0, len(shares) - 1, CURVE_POINTS + 1)[1:].astype(int))
    return Deferring(
        max_error=max_error,
        answered=0.0 if last is None else float(shares[last]),
        error=None if last is None else float(errors[last]),
        least_rows=least_rows(max_error),
        n_rows=round(n_rows),
        curve=list(zip(shares[shown].tolist(), errors[shown].tolist(), strict=True)),
    )


def least_rows(max_error: float) -> int:
    return math.ceil(math.log(RISK) / math.log1p(-max_error))


def _design_effect(is_wrong: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> float:
    """How many rows are worth one, where those of a group err together."""
    terms = weights * (is_wrong - np.average(is_wrong, weights=weights))
    if groups is None or not terms.any():
        return 1.0
    return max(float((np.bincount(groups, terms) ** 2).sum() / (terms**2).sum()), 1.0)


def min_confidence(share: float, confidences: np.ndarray, weights: np.ndarray) -> float:
    """The threshold at which a blend answers at most that share of these rows.

    The final blend is another than those of the folds, so their share carries over to it, and their threshold does not.
    """
    values, places = np.unique(-confidences.round(9), return_inverse=True)
    n_answered = np.searchsorted(np.bincount(places, weights).cumsum() / weights.sum(), share + 1e-9)
    return NEVER if n_answered == 0 else float(-values[n_answered - 1] - 1e-9)
