"""The loss of a weighted mean of members, minimised over the simplex by projected gradient steps."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fewvote.profile import Block, Labelled

LOG_OFFSET = 1e-4  # trees give exact zeros, where the log has no gradient to follow
MARGIN = 0.5
MAX_STEPS = 200
TOLERANCE = 1e-6

Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def squared(mean: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each loss gives its value on each row, and its gradient with respect to the mean."""
    error = mean - truth
    return np.einsum("nk,nk->n", error, error), 2 * error


def log(mean: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    true = mean[truth] + LOG_OFFSET
    return -np.log(true), truth / -true[:, None]


def squared_hinge(mean: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shortfall = (MARGIN + mean - mean[truth][:, None]).clip(min=0) * ~truth
    return np.einsum("nk,nk->n", shortfall, shortfall), 2 * (shortfall - truth * shortfall.sum(axis=1)[:, None])


def best_weights(data: Labelled, loss: Loss, costs: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, float]:
    """Minimise the mean loss plus `costs @ weights`."""
    prior = data.class_weights() / data.total_weight

    def evaluate(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = data.sum(partial(_loss_and_gradient, loss, weights, prior), lean=True)
        return value / data.total_weight + costs @ weights, gradient / data.total_weight + costs

    weights = project_onto_simplex(start / start.sum())
    step = 0.1
    value, gradient = evaluate(weights)
    for _ in range(MAX_STEPS):
        move = project_onto_simplex(weights - step * gradient) - weights
        if gradient @ weights - gradient.min() < TOLERANCE or np.abs(move).max() < 1e-9:
            break
        new_value, new_gradient = evaluate(weights + move)
        if new_value > value + 1e-4 * (gradient @ move):
            step /= 4
            continue
        # The step that fits the curvature just seen (Barzilai and Borwein 1988).
        step = min(move @ move / max(move @ (new_gradient - gradient), 1e-300), 1e3)
        weights = (weights + move).clip(min=0)
        value = new_value
        gradient = new_gradient
    return weights, value


def project_onto_simplex(point: np.ndarray) -> np.ndarray:
    levels = (np.cumsum(np.sort(point)[::-1]) - 1) / np.arange(1, len(point) + 1)
    return (point - levels.max()).clip(min=0)


def _loss_and_gradient(
    loss: Loss, shares: np.ndarray, prior: np.ndarray, block: Block, y: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    # A trace of the prior stands in where no member with weight speaks, and keeps the loss smooth near there.
    prior_weight = 0 if block.mask is None else 0.01
    voters = block.voters(shares) + prior_weight
    mean = (block.total(shares) + prior_weight * prior) / voters[:, None]
    value, gradient = loss(mean, block.one_hot(y))
    gradient *= (weights / voters)[:, None]
    return np.sum(value * weights), block.sum_by_proba(gradient) - block.sum_own(np.einsum("nk,nk->n", gradient, mean))
