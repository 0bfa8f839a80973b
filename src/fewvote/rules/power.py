"""The power means, from the minimum to the maximum, and the product."""

from dataclasses import dataclass

import numpy as np

from fewvote.errors import InputError
from fewvote.profile import Block
from fewvote.rules.array_spec import NO_ARRAYS
from fewvote.rules.base import Rule
from fewvote.runtime.jit import kernel

RESCALE_BELOW = 2.0**60  # a product above this cannot underflow in one step
RESCALE_FACTOR = 2.0**900


@dataclass(eq=False)
class Minimum(Rule):
    """The least probability that any member gives."""

    takes_numbers = True
    array_specs = NO_ARRAYS

    def _support(self, block: Block) -> np.ndarray:
        return block.extreme(least=True)


@dataclass(eq=False)
class Maximum(Rule):
    """The greatest probability that any member gives."""

    takes_numbers = True
    array_specs = NO_ARRAYS

    def _support(self, block: Block) -> np.ndarray:
        return block.extreme(least=False)


@dataclass(eq=False)
class Product(Rule):
    """The product of the members' probabilities."""

    logarithmic = True
    array_specs = NO_ARRAYS

    def _support(self, block: Block) -> np.ndarray:
        return log_product(_ones_where_absent(block))


@dataclass(eq=False)
class PowerMean(Rule):
    """`(mean of p^a)^(1/a)`: the minimum at -inf, harmonic at -1, geometric at 0, mean at 1, maximum at inf."""

    a: float = 0.0
    array_specs = NO_ARRAYS

    def _support(self, block: Block) -> np.ndarray:
        if np.isnan(self.a):
            raise InputError("The power a must be a number or infinite, not NaN.")
        if self.a == 1:
            return block.mean()
        voters = block.voters()[:, None]
        if self.a == 0:
            return np.exp(Product()._support(block) / np.maximum(voters, 1)) * (voters > 0)
        extreme = block.extreme(least=self.a < 0).astype(np.float64)
        if np.isinf(self.a):
            return extreme
        # Relative to the extreme no power overflows, and expm1 keeps the digits as a nears 0.
        with np.errstate(all="ignore"):
            excess = np.expm1(self.a * np.log(block.proba / extreme)).sum(axis=0, where=block.present[:, :, None])
            return np.where(extreme > 0, extreme * np.exp(np.log1p(excess / voters) / self.a), 0)


def log_product(factors: np.ndarray) -> np.ndarray:
    """The log of the product along the first axis, with one log a cell instead of one a factor."""
    product, n_rescalings = _rescaled_product(factors)
    with np.errstate(divide="ignore"):
        mantissa, exponent = np.frexp(product)
        return (np.log(mantissa) + (exponent - n_rescalings * np.log2(RESCALE_FACTOR)) * np.log(2)).reshape(
            factors.shape[1:]
        )


def _ones_where_absent(block: Block) -> np.ndarray:
    return block.proba if block.mask is None else block.proba + ~block.mask[:, :, None]


@kernel
def _rescaled_product(factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = factors.shape[1] * factors.shape[2]
    product = np.full(size, RESCALE_FACTOR)
    n_rescalings = np.ones(size)
    for i in range(len(factors)):
        own = np.ascontiguousarray(factors[i]).reshape(-1)
        for cell in range(size):
            value = product[cell] * own[cell]
            count = n_rescalings[cell]
            for _ in range(2):
                count += 1.0 if value < RESCALE_BELOW else 0.0
                value *= RESCALE_FACTOR if value < RESCALE_BELOW else 1.0
            product[cell] = value
            n_rescalings[cell] = count
    return product, n_rescalings
