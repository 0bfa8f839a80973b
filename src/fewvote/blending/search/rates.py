"""Each class's share of all the rows, from the members' outputs on all and the truth on some.

The truth is regressed on the outputs, as in prediction-powered inference (Angelopoulos et al. 2023).
"""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from fewvote.blending.truth_report import Rate
from fewvote.measures.scoring import effective_rows
from fewvote.profile import Labelled

PRIOR_ROWS = 1.0  # that pull the slopes toward taking the members at their word
UNSEEN_ERRORS = 1.0  # added to those of each class, since a few rows may show none by luck
FALSE_ALARMS = 0.01  # the chance that rows drawn at random are said not to be


def true_rates(
    data: Labelled, has_truth: np.ndarray, guesses: np.ndarray, groups: np.ndarray | None
) -> dict[Any, Rate]:
    """`guesses` are rows by classes by kinds of guess, none learned from the truth. `groups` are of its rows."""
    weights = data.weights[has_truth] / data.weights[has_truth].sum()
    n_rows = effective_rows(len(weights), weights)
    truth = data.y[has_truth, None] == np.arange(data.profile.n_classes)
    of_labels = weights @ truth
    of_members = np.average(guesses, axis=0, weights=data.weights)
    mean_guess = np.tensordot(weights, guesses[has_truth], 1)
    departures = guesses[has_truth] - mean_guess

    # All classes share their slopes, so that the rates sum to 1.
    n_kinds = guesses.shape[2]
    gram = np.einsum("n,nki,nkj->ij", weights, departures, departures) + PRIOR_ROWS / n_rows * np.eye(n_kinds)
    moments = np.einsum("n,nki,nk->i", weights, departures, truth) + PRIOR_ROWS / n_rows / n_kinds
    slopes = np.linalg.solve(gram, moments)
    rates = (of_labels + (of_members - mean_guess) @ slopes).clip(min=0)
    rates /= rates.sum()

    terms = weights[:, None] * (truth - of_labels - departures @ slopes)
    terms = terms if groups is None else np.array([np.bincount(groups, own) for own in terms.T]).T
    freedom = max(min(n_rows, len(terms)) - n_kinds - 1, 1)
    known_share = data.weights[has_truth].sum() / data.total_weight
    variances = ((terms**2).sum(axis=0) + UNSEEN_ERRORS / n_rows**2) * (1 + (n_kinds + 1) / freedom) * (1 - known_share)
    halves = stdtrit(freedom, 0.975) * np.sqrt(variances)
    least = known_share * of_labels
    lows, rates, highs = np.clip([rates - halves, rates, rates + halves], least, least + 1 - known_share).tolist()
    figures = zip(rates, zip(lows, highs, strict=True), of_labels.tolist(), of_members[:, 0].tolist(), strict=True)
    return {label: Rate(*own) for label, own in zip(data.profile.classes.tolist(), figures, strict=True)}


def seem_drawn_at_random(has_truth: np.ndarray, proba: np.ndarray, groups: np.ndarray | None) -> bool:
    """Whether the rows with a truth get the same classes as the others, as surely. `groups` are of those rows."""
    figures = np.c_[proba, proba.max(axis=1)]
    figures = figures - figures.mean(axis=0)
    sizes = np.ones(has_truth.sum()) if groups is None else np.bincount(groups)
    errors = figures.std(axis=0) * np.linalg.norm(sizes) * np.sqrt(1 - has_truth.mean())
    # The largest figure stands for one row more, without which a rare class would often seem favoured.
    limits = -ndtri(FALSE_ALARMS / 2 / figures.shape[1]) * errors + np.abs(figures).max(axis=0)
    return bool((np.abs(figures[has_truth].sum(axis=0)) <= limits + 1e-9).all())
