"""Scores of single members; smaller is better. A function under `@RankMetric` is a new method."""

from typing import Any, ClassVar

import numpy as np

from fewvote.ensemble.pruning.hooks import Metric
from fewvote.ensemble.pruning.mixture import squared
from fewvote.errors import InputError
from fewvote.measures.auc import mean_auc
from fewvote.measures.kappa import kappa_matrix
from fewvote.profile import Block, Labelled
from fewvote.runtime.checks import look_up


class RankMetric(Metric):
    known: ClassVar[dict[str, Any]] = {}
    kind = "rank metric"

    def __call__(
        self,
        i: int,
        ensemble_proba: Any,
        target: Any,
        mask: Any = None,
        sample_weight: Any = None,
        **options: Any,
    ) -> float:
        return float(self.of(Labelled.of(ensemble_proba, target, sample_weight, mask), **options)[i])

    def scores(self, profile: Any, target: Any, sample_weight: Any = None, **options: Any) -> np.ndarray:
        """Every member's score, in one pass."""
        return self.of(Labelled.of(profile, target, sample_weight), **options)

    def of(self, data: Labelled, **options: Any) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):
            scores = self.score_all(data, **options)
        unknown = np.isnan(scores) | (data.own_weights() == 0)
        if unknown.all():
            raise InputError(f"{self} is undefined for every member: the rows hold one class only, or no votes.")
        return np.where(unknown, scores[~unknown].mean(), scores)


@RankMetric
def individual_error(data: Labelled) -> np.ndarray:
    """The share of rows that the member gets wrong."""

    def wrong(block: Block, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return block.sum_by_vote(~block.one_hot(y) * weights[:, None])

    return data.sum(wrong, lean=True) / data.own_weights()


@RankMetric
def individual_neg_auc(data: Labelled) -> np.ndarray:
    """Minus the ROC AUC of the member's probabilities; with more classes, the mean of one against the rest."""

    def auc(block: Block, y: np.ndarray, weights: np.ndarray | None) -> float:
        own = slice(None) if block.mask is None else np.flatnonzero(block.mask[0])
        return mean_auc(block.proba[0, own], y[own], None if weights is None else weights[own])

    return -np.array(data.profile.blocks.each_member(auc, data.y, data.sample_weight))


@RankMetric
def individual_kappa_statistic(data: Labelled) -> np.ndarray:
    """The least Cohen's kappa between the member's labels and another's (Margineantu and Dietterich 1997)."""
    kappa = kappa_matrix(data)
    np.fill_diagonal(kappa, 1)
    return np.nanmin(kappa, axis=1)


@RankMetric
def individual_contribution(data: Labelled) -> np.ndarray:
    """Minus a reward that is largest for being right where most are wrong (Lu et al. 2010)."""

    def reward(block: Block, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        counts = block.counts()
        rows = np.arange(block.n_rows)
        true = counts[rows, y]
        leader = counts.argmax(axis=1)
        first = counts[rows, leader]
        table = (true - first)[:, None] - counts
        table[rows, y] = np.where(true < first, 2 * first - true, _most_votes_besides(leader, counts))
        return block.sum_by_vote(table * weights[:, None])

    return -data.sum(reward, lean=True) * (data.total_weight / data.own_weights())


@RankMetric
def individual_margin_diversity(data: Labelled, alpha: float = 0.2) -> np.ndarray:
    """Rewards being right where the margin is thin and few others are right (Guo et al. 2018)."""
    if not 0 <= alpha <= 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha}.")

    def cost(block: Block, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        counts = block.counts()
        voters = np.maximum(block.voters(), 1)
        true = counts[np.arange(block.n_rows), y]
        margin = np.abs(true - _most_votes_besides(y, counts))
        value = alpha * np.log(np.maximum(margin, 1) / voters) + (1 - alpha) * np.log(np.maximum(true, 1) / voters)
        return block.sum_by_vote(block.one_hot(y) * (value * weights)[:, None])

    return data.sum(cost, lean=True) * (data.total_weight / data.own_weights())


@RankMetric
def reference_vector(data: Labelled, reference: str = "orthogonal") -> np.ndarray:
    """One minus the cosine between the member's signature and a reference (Martínez-Muñoz and Suárez 2006)."""
    return 1 - look_up(reference, {"orthogonal": _cosine_to_gap, "ensemble": _cosine_to_vote}, "reference")(data)


@RankMetric
def error_ambiguity(data: Labelled, loss: str = "squared") -> np.ndarray:
    """The member's loss less its ambiguity; the mean is the ensemble's loss (Krogh and Vedelsby 1995)."""
    loss_and_gradient = look_up(loss, {"squared": squared, "exponential": _exponential}, "loss")

    def tangent(block: Block, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        mean = block.mean()
        value, gradient = loss_and_gradient(mean, block.one_hot(y))
        intercept = value - np.einsum("nk,nk->n", gradient, mean)
        return block.sum_own(intercept * weights) + block.sum_by_proba(gradient * weights[:, None])

    return data.sum(tangent, lean=True) / data.own_weights()


def _most_votes_besides(codes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    others = counts.T.copy()
    others[codes, np.arange(len(codes))] = 0
    return others.max(axis=0)


def _cosine_to_gap(data: Labelled) -> np.ndarray:
    """The reference is what is left of all ones after taking out the ensemble's mean signature."""

    def moments(block: Block, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        voters = block.voters()
        sign = 2.0 * block.one_hot(y) - 1
        mean = (2 * block.counts()[np.arange(block.n_rows), y] - voters) / np.maximum(voters, 1)
        powers = [weights * (voters > 0), weights * mean, weights * mean**2]
        by_member = [block.sum_by_vote(sign * power[:, None]) for power in powers[:2]]
        return np.sum(powers, axis=1), np.array(by_member + [block.sum_own(power) for power in powers])

    overall, by_member = data.sum(moments, lean=True)
    ones, means, squares = overall
    signed_ones, signed_means, own_ones, own_means, own_squares = by_member
    projection = means / squares if squares > 0 else 0.0
    if ones - projection * means <= 1e-12 * ones:
        projection = 0.0
    length = own_ones - 2 * projection * own_means + projection**2 * own_squares
    return np.where(
        length > 1e-12 * own_ones, (signed_ones - projection * signed_means) / np.sqrt(own_ones * length), 0
    )


def _cosine_to_vote(data: Labelled) -> np.ndarray:
    def agreement(block: Block, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        reference = np.where(block.total().argmax(axis=1) == y, weights, -weights)
        return block.sum_by_vote((2.0 * block.one_hot(y) - 1) * reference[:, None])

    return data.sum(agreement, lean=True) / data.own_weights()


def _exponential(mean: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_classes = mean.shape[1]
    scale = max(n_classes - 1, 1) ** 2
    value = np.exp(-(n_classes * mean[truth] - 1) / scale)
    return value, truth * (-n_classes / scale * value)[:, None]
