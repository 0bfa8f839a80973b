"""Scores of adding each member to a selection; smaller is better. A function under `@GreedyMetric` is a new method."""

from math import ceil
from typing import Any, ClassVar

import numpy as np

from fewvote.ensemble.pruning import greedy_kernels as kernels
from fewvote.ensemble.pruning.hooks import Metric, best_first
from fewvote.ensemble.pruning.selection import Selection
from fewvote.errors import InputError
from fewvote.measures.auc import mean_auc
from fewvote.measures.scoring import MIN_PROBABILITY
from fewvote.profile import Block, Labelled


class GreedyMetric(Metric):
    known: ClassVar[dict[str, Any]] = {}
    kind = "greedy metric"

    def __call__(
        self,
        i: int,
        ensemble_proba: Any,
        selected_models: Any,
        target: Any,
        mask: Any = None,
        sample_weight: Any = None,
        **options: Any,
    ) -> float:
        selection = Selection(Labelled.of(ensemble_proba, target, sample_weight, mask))
        selection.chosen = list(selected_models)
        selection.available[[other for other in selection.chosen if other != i]] = False
        return float(self.score_all(selection, **options)[i])


@GreedyMetric
def reduced_error(selection: Selection) -> np.ndarray:
    """The error of the mean of the chosen members and this one."""
    return _errors(selection, selection.data)


@GreedyMetric
def neg_auc(selection: Selection) -> np.ndarray:
    """Minus the ROC AUC of the mean of the chosen members and this one."""

    def auc(block: Block, y: np.ndarray, weights: Any, total: np.ndarray, voters: np.ndarray) -> float:
        joined = total + block.proba[0]
        return mean_auc(selection.mean(joined, voters + block.present[0], out=joined), y, weights)

    data = selection.data
    if np.count_nonzero(selection.prior) < 2:
        raise InputError("neg_auc is undefined: the rows hold one class only.")
    return -np.array(
        data.profile.blocks.each_member(auc, data.y, data.sample_weight, selection.total, selection.voters)
    )


@GreedyMetric
def log_loss(selection: Selection) -> np.ndarray:
    """The log loss of the mean of the chosen members and this one."""
    data = selection.data
    plain = data.profile.mask is None and data.sample_weight is None

    def loss(
        block: Block, y: np.ndarray, weights: np.ndarray, total: np.ndarray, voters: np.ndarray, labels: np.ndarray
    ) -> np.ndarray:
        true = block.proba[:, :, 0] if block.n_classes == 1 else kernels.true_class(block.proba, y)
        if plain:
            return len(y) * np.log(voters[0] + 1) - kernels.log_sums(true, total, MIN_PROBABILITY * (voters + 1))
        now = np.where(voters > 0, total / np.maximum(voters, 1), selection.prior[labels])
        joined = np.where(block.present, (total + true) / (voters + 1), now)
        return -np.einsum("mn,n->m", np.log(np.maximum(joined, MIN_PROBABILITY)), weights)

    return selection.true.sum(loss, selection.true_total, selection.voters, data.y) / data.total_weight


@GreedyMetric
def brier(selection: Selection) -> np.ndarray:
    """The squared error of the mean of the chosen members and this one."""

    def loss(block: Block, y: np.ndarray, weights: np.ndarray, total: np.ndarray, voters: np.ndarray) -> np.ndarray:
        truth = block.one_hot(y)
        share = np.repeat(1 / (voters + 1), block.n_classes).reshape(total.shape)
        gap = total * share - truth
        scaled = weights[:, None] * share
        joined = kernels.quadratic(block.proba, 2 * gap * scaled, scaled * share)
        joined += block.sum_own(np.einsum("nk,nk,n->n", gap, gap, weights))
        if block.mask is None:
            return joined
        now = ((selection.mean(total, voters) - truth) ** 2).sum(axis=1) * weights
        return joined + now.sum() - block.sum_own(now)

    return selection.data.sum(loss, selection.total, selection.voters) / selection.data.total_weight


@GreedyMetric
def complementariness(selection: Selection) -> np.ndarray:
    """Minus the rows that this member gets right and the chosen ones wrong (Martínez-Muñoz and Suárez 2004)."""

    def rescued(block: Block, y: np.ndarray, weights: np.ndarray, wrong: np.ndarray) -> np.ndarray:
        return block.sum_by_vote(block.one_hot(y) * (weights * wrong)[:, None])

    if not selection.chosen:
        return _errors_alone(selection)
    return -selection.votes.sum(rescued, selection.labels() != selection.data.y, lean=True)


@GreedyMetric
def margin_distance(selection: Selection, p: float = 0.075) -> np.ndarray:
    """The squared distance from the chosen members' signatures and this one's, over M, to a small margin `p`."""

    def distance(block: Block, y: np.ndarray, weights: np.ndarray, signature: np.ndarray) -> np.ndarray:
        gap = p - signature / selection.n_members
        step = (2.0 * block.one_hot(y) - 1) / selection.n_members
        return np.sum(weights * gap**2) + block.sum_by_vote(weights[:, None] * step * (step - 2 * gap[:, None]))

    if not -1 <= p <= 1:
        raise InputError(f"p must lie between -1 and 1, as margins do, not {p}.")
    return selection.votes.sum(distance, selection.signature, lean=True)


@GreedyMetric
def drep(selection: Selection, rho: float = 0.25) -> np.ndarray:
    """The reduced error, among the share `rho` of members that agree least with the chosen ones (Li et al. 2012)."""

    def agreement(block: Block, y: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return block.sum_by_vote(block.one_hot(labels) * weights[:, None])

    if not 0 < rho <= 1:
        raise InputError(f"rho must be above 0 and at most 1, not {rho}.")
    if not selection.chosen:
        return _errors_alone(selection)
    own = selection.own_weights
    remaining = np.flatnonzero(selection.available)
    agreed = np.divide(
        selection.votes.sum(agreement, selection.labels(), lean=True), own, out=np.ones_like(own), where=own > 0
    )
    shortlist = remaining[best_first(agreed[remaining])[: ceil(rho * len(remaining) - 1e-9)]]
    scores = np.full(selection.n_members, np.inf)
    scores[shortlist] = _errors(selection, selection.data.select(shortlist))
    return scores


def _errors(selection: Selection, candidates: Labelled) -> np.ndarray:
    def wrong(
        block: Block, y: np.ndarray, weights: np.ndarray, total: np.ndarray, voters: np.ndarray, max_gain: np.ndarray
    ) -> np.ndarray:
        if block.mask is None:
            return kernels.wrong_rows(block.proba, total, max_gain, y, np.array(weights)[None])
        now = (selection.mean(total, voters).argmax(axis=1) != y) * weights
        return (
            kernels.wrong_rows(block.proba, total, max_gain, y, block.mask * weights) + now.sum() - block.sum_own(now)
        )

    return candidates.sum(wrong, selection.total, selection.voters, selection.max_gain) / candidates.total_weight


def _errors_alone(selection: Selection) -> np.ndarray:
    """`_errors` before any member is chosen, from the labels."""

    def wrong(block: Block, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        by_prior = (y != selection.prior.argmax()) * weights
        return block.sum_by_vote(~block.one_hot(y) * weights[:, None]) + (by_prior.sum() - block.sum_own(by_prior))

    return selection.votes.sum(wrong, lean=True) / selection.data.total_weight
