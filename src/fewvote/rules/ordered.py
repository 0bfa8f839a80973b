"""Rules that weigh the supports by their rank."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np

from fewvote import owa
from fewvote.errors import InputError
from fewvote.profile import Block, Labelled
from fewvote.rules.array_spec import MEMBER_WEIGHTS, NO_ARRAYS, ArraySpec
from fewvote.rules.base import Rule, TrainedRule
from fewvote.rules.simplex import least_squares_on_simplex
from fewvote.rules.sorting import ordered_sum
from fewvote.runtime.checks import check_weights

_from_orness = lru_cache(maxsize=16)(owa.from_orness)


class OrderedRule(Rule, abstract=True):
    array_specs: ClassVar[Mapping[str, ArraySpec]] = NO_ARRAYS

    def _rank_weights(self, n_present: int, n_members: int) -> np.ndarray:
        raise NotImplementedError

    def _support(self, block: Block) -> np.ndarray:
        # Absent members hold zeros, which sort last and get no weight.
        counts, kinds = _distinct_voter_counts(block)
        weights = np.zeros((len(counts), block.n_members))
        for own, count in zip(weights, counts, strict=True):
            own[:count] = self._rank_weights(max(count, 1), block.n_members)[:count]
        return ordered_sum(block.proba, weights, kinds)


@dataclass(eq=False)
class Median(OrderedRule):
    """The median of the members' probabilities."""

    takes_numbers = True

    def _rank_weights(self, n_present: int, n_members: int) -> np.ndarray:
        return _trimmed(n_present, (n_present - 1) // 2)


@dataclass(eq=False)
class TrimmedMean(OrderedRule):
    """The mean after dropping `floor(share * n_members)` values at each end."""

    share: float = 0.2
    takes_numbers = True

    def _rank_weights(self, n_present: int, n_members: int) -> np.ndarray:
        if not 0 <= self.share < 0.5:
            raise InputError(f"share must be at least 0 and below 0.5, which would trim everything, not {self.share}.")
        return _trimmed(n_present, min(int(self.share * n_present + 1e-9), (n_present - 1) // 2))


@dataclass(eq=False)
class OWA(OrderedRule, TrainedRule):
    """An ordered weighted average: by `weights`, by the most dispersed weights for an `orness`, or fitted."""

    weights: Any = None
    orness: float | None = None
    array_specs = MappingProxyType({"weights_": MEMBER_WEIGHTS})

    @property
    def learns(self) -> bool:
        return self.weights is None and self.orness is None

    def _required_specs(self) -> Mapping[str, ArraySpec]:
        return super()._required_specs() if self.learns else NO_ARRAYS

    def _rank_weights(self, n_present: int, n_members: int) -> np.ndarray:
        if self.weights is not None and self.orness is not None:
            raise InputError("Give OWA either weights or an orness, not both.")
        if self.orness is not None:
            return _resample(_from_orness(n_members, self.orness), n_present)
        weights = check_weights(self.weights_ if self.learns else self.weights, n_members, "weights", "members")
        return _resample(weights / weights.sum(), n_present)

    def _learn(self, data: Labelled) -> None:
        """Least squares against the one-hot truth."""

        def moments(block: Block, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            ranked = np.sort(block.proba, axis=0)[::-1].astype(np.float64)
            counts, kinds = _distinct_voter_counts(block)
            for kind, count in enumerate(counts):
                if 0 < count < block.n_members:
                    interpolation = np.array([_resample(unit, count) for unit in np.eye(block.n_members)])
                    ranked[:, kinds == kind] = np.tensordot(interpolation, ranked[:count, kinds == kind], 1)
            weighted = (ranked * weights[:, None]).reshape(block.n_members, -1)
            return weighted @ ranked.reshape(block.n_members, -1).T, weighted @ block.one_hot(y).ravel()

        self.weights_ = least_squares_on_simplex(*data.sum(moments))


def _distinct_voter_counts(block: Block) -> tuple[list[int], np.ndarray]:
    """The numbers of members present that occur, and which of them each row has."""
    if block.mask is None:
        return [block.n_members], np.zeros(0, np.intp)
    counts, kinds = np.unique(block.voters().astype(np.intp), return_inverse=True)
    return counts.tolist(), kinds


def _trimmed(n: int, dropped: int) -> np.ndarray:
    weights = np.zeros(n)
    weights[dropped : n - dropped] = 1 / (n - 2 * dropped)
    return weights


def _resample(weights: np.ndarray, n: int) -> np.ndarray:
    if n == len(weights):
        return weights
    cumulative = np.append(0, weights.cumsum())
    return np.diff(np.interp(np.linspace(0, 1, n + 1), np.linspace(0, 1, len(cumulative)), cumulative))
