"""Rules that add up what the members say."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from fewvote.errors import InputError
from fewvote.measures.scoring import MIN_PROBABILITY
from fewvote.profile import Block, Labelled, as_profile
from fewvote.rules.array_spec import MEMBER_WEIGHTS
from fewvote.rules.base import TrainedRule, WeightedRule
from fewvote.runtime.checks import check_count, check_weights
from fewvote.runtime.jit import kernel


@dataclass(eq=False)
class Mean(WeightedRule):
    """The weighted mean of the members' probabilities."""

    takes_numbers = True

    def _support(self, block: Block) -> np.ndarray:
        return block.mean(self._weights(block))

    def _numbers(self, block: Block) -> np.ndarray:
        return np.where(block.voters(self._weights(block)) > 0, self._support(block)[:, 0], np.nan)


@dataclass(eq=False)
class Majority(WeightedRule):
    """The weighted count of the members' votes."""

    reads_votes = True

    def _support(self, block: Block) -> np.ndarray:
        return block.counts(self._weights(block))


@dataclass(eq=False)
class Samme(WeightedRule):
    """AdaBoost's vote: the majority's winner, with the probabilities softmax(vote share * C / (C - 1)^2)."""

    logarithmic = True
    reads_votes = True

    def _support(self, block: Block) -> np.ndarray:
        weights = self._weights(block)
        shares = block.counts(weights) / np.maximum(block.voters(weights), 1e-300)[:, None]
        return shares * block.n_classes / max(block.n_classes - 1, 1) ** 2


@dataclass(eq=False)
class Borda(WeightedRule):
    """C - 1 points for a member's top class, down to 0 for its last. Tied classes share their points."""

    def _support(self, block: Block) -> np.ndarray:
        weights = self._weights(block)
        weights = np.ones(block.n_members) if weights is None else weights
        return _borda_points(block.proba, weights[:, None] * block.present)


@dataclass(eq=False)
class BayesianAverage(TrainedRule):
    """The mean, weighted by `prior * likelihood^(1 / temperature)`.

    The prior is uniform, or given, or inversely proportional to the members' `sizes`. `top` keeps only the
    most probable few. Fitted with no labels, the weights are the prior.
    """

    prior: Any = None
    sizes: Any = None
    temperature: float = 1.0
    top: int | None = None
    array_specs = MappingProxyType({"weights_": MEMBER_WEIGHTS})

    def fit(self, profile: Any, y: Any = None, sample_weight: Any = None) -> Self:
        if y is not None:
            return super().fit(profile, y, sample_weight)
        profile = as_profile(profile)
        self._set_posterior(np.zeros(profile.n_members))
        return self._remember(profile)

    def importances(self, n_members: int) -> np.ndarray:
        return self.weights_

    def _learn(self, data: Labelled) -> None:
        def log_likelihood(block: Block, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
            true = block.proba[:, np.arange(block.n_rows), y].astype(np.float64)
            return (np.log(np.maximum(true, MIN_PROBABILITY)) * block.present) @ weights

        own = data.own_weights()
        scaled = data.sum(log_likelihood) * data.total_weight / np.where(own > 0, own, 1)
        self._set_posterior(np.where(own > 0, scaled, scaled.min()))

    def _set_posterior(self, log_likelihood: np.ndarray) -> None:
        if not self.temperature > 0:
            raise InputError(f"temperature must be above 0, not {self.temperature}.")
        n_members = len(log_likelihood)
        logs = log_likelihood / self.temperature
        if self.sizes is not None:
            sizes = check_weights(self.sizes, n_members, "sizes", "members")
            if not sizes.all():
                raise InputError("sizes must all be above 0.")
            logs = logs - np.log(sizes)
        if self.prior is not None:
            with np.errstate(divide="ignore"):
                logs = logs + np.log(check_weights(self.prior, n_members, "prior", "members"))
        if self.top is not None:
            logs[np.argsort(-logs, kind="stable")[check_count(self.top, "top") :]] = -np.inf
        weights = np.exp(logs - logs.max())
        self.weights_ = weights / weights.sum()

    def _support(self, block: Block) -> np.ndarray:
        return block.mean(self.weights_)


@kernel
def _borda_points(proba: np.ndarray, weights: np.ndarray) -> np.ndarray:
    n_members, n_rows, n_classes = proba.shape
    points = np.zeros((n_classes, n_rows))
    by_class = np.empty((n_classes, n_rows), proba.dtype)
    half_points = np.empty(n_rows, np.int32)
    for i in range(n_members):
        for row in range(n_rows):
            for k in range(n_classes):
                by_class[k, row] = proba[i, row, k]
        for k in range(n_classes):
            half_points[:] = -1  # a class ties with itself
            for other in range(n_classes):
                for row in range(n_rows):
                    beats = np.int32(by_class[k, row] > by_class[other, row])
                    beats_or_ties = np.int32(by_class[k, row] >= by_class[other, row])
                    half_points[row] += beats + beats_or_ties
            for row in range(n_rows):
                points[k, row] += weights[i, row] * half_points[row] / 2
    return np.ascontiguousarray(points.T)
