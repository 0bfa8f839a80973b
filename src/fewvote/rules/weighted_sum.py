"""A mean whose weights are learned."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from fewvote.errors import InputError
from fewvote.profile import Block, Labelled
from fewvote.rules.array_spec import MEMBER_WEIGHTS
from fewvote.rules.base import TrainedRule
from fewvote.rules.simplex import least_squares_on_simplex


@dataclass(eq=False)
class WeightedSum(TrainedRule):
    """`sum of w_i p_i`, with the weights of least squared error among those that are non-negative and sum to 1.

    `penalty` times the sum of the squared weights is added to the rows' total error, so few rows give about the mean.
    """

    penalty: float = 1.0
    array_specs = MappingProxyType({"weights_": MEMBER_WEIGHTS})

    def importances(self, n_members: int) -> np.ndarray:
        return self.weights_

    def _learn(self, data: Labelled) -> None:
        self.weights_ = self.best_weights(data.sum_pairs(error_products))

    def best_weights(self, products: np.ndarray) -> np.ndarray:
        """From `error_products`. As the weights sum to 1, the sum's squared error is `w @ products @ w`."""
        if not 0 <= self.penalty < np.inf:
            raise InputError(f"penalty must be finite and not negative, not {self.penalty}.")
        n_members = len(products)
        return least_squares_on_simplex(products + self.penalty * np.eye(n_members), np.zeros(n_members))

    def _support(self, block: Block) -> np.ndarray:
        return block.mean(self.weights_)


def error_products(block: Block, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each pair of members, the product of their errors, summed over the rows and classes."""
    proba = block.proba.astype(np.float64)
    if block.mask is not None:  # an absent member's say goes to the others
        proba = np.where(block.mask[:, :, None], proba, block.mean())
    errors = (proba - block.one_hot(y)) * np.sqrt(weights)[:, None]
    errors = errors.reshape(block.n_members, -1)
    return errors @ errors.T
