"""A mean of ranks, in a form that applies to one new row."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from fewvote.profile import Block, DecisionProfile, Labelled
from fewvote.profile.block import ProbaBlock
from fewvote.rules.array_spec import CLASS_LOGITS, MEMBER_WEIGHTS, ArraySpec
from fewvote.rules.base import TrainedRule, WeightedRule
from fewvote.rules.log_pool import LogPool
from fewvote.runtime.jit import inline, kernel

N_QUANTILES = 129
LEVELS = np.linspace(0, 1, N_QUANTILES)
MIN_SLOPE = 1e-3  # a flat link would lose the order of the rows


@dataclass(eq=False)
class RankAverage(WeightedRule, TrainedRule):
    """The weighted mean of the probabilities' ranks among the training rows, made a probability by a logistic link."""

    logarithmic = True
    array_specs = MappingProxyType(
        {
            "weights": MEMBER_WEIGHTS,
            "quantiles_": ArraySpec(("members", "classes", "quantiles")),
            "slope_": ArraySpec(()),
            "intercepts_": CLASS_LOGITS,
        }
    )

    def _learn(self, data: Labelled) -> None:
        data = data.sample()
        self.quantiles_ = quantiles_of(data)
        one_member = DecisionProfile(data.profile.blocks.stack(self._mean_rank)[None])
        link = LogPool().fit(one_member, data.y, data.sample_weight)
        self.slope_ = np.maximum(link.weights_[0], MIN_SLOPE)
        self.intercepts_ = link.intercepts_

    def _support(self, block: Block) -> np.ndarray:
        return self.slope_ * np.log(self._mean_rank(block)) + self.intercepts_

    def _mean_rank(self, block: Block) -> np.ndarray:
        return ranked(block, self.quantiles_).mean(self._weights(block)).clip(min=1e-6)


def quantiles_of(data: Labelled) -> np.ndarray:
    """Of each member's probability of each class, on its own rows."""

    def own_quantiles(block: Block, weights: np.ndarray | None) -> np.ndarray:
        own = block.present[0] if weights is None else block.present[0] & (weights > 0)
        if not own.any():
            return np.tile(LEVELS, (block.n_classes, 1))
        by_class = block.proba[0].compress(own, axis=0).T
        if weights is None:  # one sort is much quicker than NumPy's partition at so many places
            return np.sort(by_class)[:, np.ceil(LEVELS * by_class.shape[1] - 1).clip(min=0).astype(np.intp)]
        return np.quantile(by_class, LEVELS, axis=1, weights=weights[own], method="inverted_cdf").T

    return np.array(data.profile.blocks.each_member(own_quantiles, data.sample_weight), np.float64)


def ranked(block: Block, quantiles: np.ndarray) -> Block:
    """The block with ranks between 0 and 1 in place of its probabilities."""
    return ProbaBlock(_ranks(block.proba, quantiles), block.mask)


@kernel
def _ranks(proba: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Linear between the quantiles, and on out to 0 and 1, so that new extremes keep their order. Ties share a rank."""
    n_members, n_rows, n_classes = proba.shape
    n_knots = quantiles.shape[2] + 2
    ranks = np.empty(proba.shape)
    knots = np.empty(n_knots)
    first_equal = np.zeros(n_knots, np.intp)
    knots[0] = -1e-9
    knots[-1] = 1.01
    for i in range(n_members):
        for k in range(n_classes):
            knots[1:-1] = quantiles[i, k]
            for knot in range(1, n_knots):
                first_equal[knot] = first_equal[knot - 1] if knots[knot] == knots[knot - 1] else knot
            for row in range(n_rows):
                value = proba[i, row, k]
                below = _last_at_most(knots, value)
                place = below + (value - knots[below]) / (knots[below + 1] - knots[below])
                tied_place = (first_equal[below] + below) / 2
                ranks[i, row, k] = (tied_place if value == knots[below] else place) / (n_knots - 1)
    return ranks


@inline
def _last_at_most(knots: np.ndarray, value: Any) -> int:
    """A bisection with no branch to mispredict. The last knot is never the answer."""
    start = 0
    length = len(knots) - 1
    while length > 1:
        half = length // 2
        start += half * (knots[np.uint64(start + half)] <= value)
        length -= half
    return start
