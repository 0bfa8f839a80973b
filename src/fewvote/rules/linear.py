"""Fixed rules that add up what the members say."""

from dataclasses import dataclass

import numpy as np

from fewvote.profile import Block
from fewvote.rules.base import WeightedRule


@dataclass(eq=False)
class Mean(WeightedRule):
    """The weighted mean of the members' probabilities."""

    def _support(self, block: Block) -> np.ndarray:
        return block.mean(self._weights(block))


@dataclass(eq=False)
class Majority(WeightedRule):
    """The weighted count of the members' votes."""

    votes_only = True

    def _support(self, block: Block) -> np.ndarray:
        return block.counts(self._weights(block))


@dataclass(eq=False)
class Samme(WeightedRule):
    """AdaBoost's vote: the majority's winner, with the probabilities softmax(vote share * C / (C - 1)^2)."""

    votes_only = logarithmic = True

    def _support(self, block: Block) -> np.ndarray:
        weights = self._weights(block)
        shares = block.counts(weights) / np.maximum(block.voters(weights), 1e-300)[:, None]
        return shares * block.n_classes / max(block.n_classes - 1, 1) ** 2
