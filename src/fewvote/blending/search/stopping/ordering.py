"""The order in which to ask: forward selection of the members that best explain the whole blend, for their cost."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

MAX_STARTS = 5
COST_POWERS = (0.5, 1.0)
MAX_HELPERS = 3  # members that the whole blend lacks, which may come first if they are cheap
TRIAL_STAGES = 5
MAX_SELECTED = 256  # beyond these, members keep the order of their gain at that point
MAX_CANDIDATES = 1024


@dataclass
class Candidates:
    outputs: Any  # members by rows times classes, dense or sparse: departures from the whole blend's mean, or zero
    whole: np.ndarray
    costs: np.ndarray  # for an average row
    in_whole: np.ndarray
    max_helpers: int

    def __post_init__(self) -> None:
        departures = (self.whole - self.whole.mean(axis=0)).astype(np.float32)
        self.products = (self.outputs @ departures.ravel()).astype(np.float64)
        gram = self.outputs @ self.outputs.T if issparse(self.outputs) or len(self.costs) <= MAX_CANDIDATES else None
        norms = np.einsum("mi,mi->m", self.outputs, self.outputs) if gram is None else gram.diagonal()
        self.norms = norms.astype(np.float64)
        self._gram = None if gram is None else gram.astype(np.float64)

    def gram_row(self, member: int) -> np.ndarray:
        if self._gram is None:
            return self.outputs @ self.outputs[member]
        return self._gram[[member]].toarray()[0] if issparse(self._gram) else self._gram[member]


def best_order(candidates: Candidates, price: Callable[[np.ndarray, np.ndarray], float] | None) -> np.ndarray:
    """`price` takes the first members of an order and rough guesses after each. Without it, only one order is made."""
    if price is None:
        return _forward(candidates, cost_power=1, first=None)
    orders = [_forward(candidates, power, first) for first in _starts(candidates) for power in COST_POWERS]
    by_start = {tuple(order[:TRIAL_STAGES]): order for order in orders}
    return min(by_start.values(), key=lambda order: price(order[:TRIAL_STAGES], _guesses(candidates, order)))


def _gains(products: np.ndarray, norms: np.ndarray, scale: float) -> np.ndarray:
    return products.clip(min=0) ** 2 / (norms.clip(min=0) + 1e-6 * scale + 1e-300)


def _starts(candidates: Candidates) -> np.ndarray:
    """The members that no cheaper one beats."""
    gains = _gains(candidates.products, candidates.norms, candidates.norms.max())
    gains[~candidates.in_whole & (candidates.max_helpers == 0)] = -1
    by_cost = np.lexsort((-gains, candidates.costs))
    is_record = np.diff(np.maximum.accumulate(gains[by_cost]), prepend=-1) > 0
    records = by_cost[is_record]
    return records[np.unique(np.linspace(0, len(records) - 1, MAX_STARTS).round().astype(np.intp))]


def _forward(candidates: Candidates, cost_power: float, first: int | None) -> np.ndarray:
    products = candidates.products.copy()
    norms = candidates.norms.copy()
    scale = norms.max()
    prices = (candidates.costs + 1e-6 * candidates.costs.mean() + 1e-300) ** cost_power
    is_left = np.ones(len(norms), bool)
    order: list[int] = []
    directions = np.zeros((0, len(norms)))  # the chosen members, made orthogonal, against every member
    while (is_left & candidates.in_whole).any():
        if len(order) >= candidates.max_helpers:
            is_left &= candidates.in_whole
        values = np.where(is_left, _gains(products, norms, scale) / prices, -1)
        if len(order) == MAX_SELECTED:
            return np.r_[order, np.argsort(-values, kind="stable")[: is_left.sum()]]
        member = int(values.argmax()) if order or first is None else first
        length = np.sqrt(max(norms[member], 0) + 1e-6 * scale + 1e-300)
        direction = (candidates.gram_row(member) - directions[:, member] @ directions) / length
        products -= direction * products[member] / length
        norms -= direction**2
        directions = np.vstack([directions, direction])
        is_left[member] = False
        order.append(member)
    return np.array(order)


def _guesses(candidates: Candidates, order: np.ndarray) -> np.ndarray:
    """The whole blend's probabilities, as least squares predicts them from each of the first prefixes."""
    first = order[:TRIAL_STAGES]
    gram = np.array([candidates.gram_row(member)[first] for member in first])
    weights = np.zeros((len(first), len(first)), np.float32)
    for size in range(1, len(first) + 1):
        weights[size - 1, :size] = np.linalg.lstsq(gram[:size, :size], candidates.products[first[:size]])[0]
    guesses = (weights @ candidates.outputs[first]).reshape(-1, *candidates.whole.shape) + candidates.whole.mean(axis=0)
    return guesses.clip(1e-3, 1)
