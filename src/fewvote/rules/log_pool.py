"""A fitted, weighted geometric mean."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from threadpoolctl import threadpool_limits

from fewvote.errors import InputError
from fewvote.profile import Block, Labelled
from fewvote.profile.kernels import sum_products, weighted_total
from fewvote.rules.array_spec import CLASS_LOGITS, MEMBER_WEIGHTS
from fewvote.rules.base import TrainedRule
from fewvote.runtime.threads import thread_map

PART_CELLS = 2**21


@dataclass(eq=False)
class LogPool(TrainedRule):
    """`softmax(sum of w_i ln max(p_i, floor) + b)`, with w >= 0 and b fitted by log loss.

    `penalty` pulls toward the plain geometric mean, with the force of that many rows.
    """

    floor: float = 1e-6
    penalty: float = 1.0
    logarithmic = True
    array_specs = MappingProxyType({"weights_": MEMBER_WEIGHTS, "intercepts_": CLASS_LOGITS})

    def importances(self, n_members: int) -> np.ndarray:
        return self.weights_

    def _learn(self, data: Labelled) -> None:
        from scipy.optimize import minimize

        if not (0 < self.floor < 1 and self.penalty >= 0):
            raise InputError(
                f"floor must lie between 0 and 1 and penalty not be negative: got {self.floor}, {self.penalty}."
            )
        data = data.sample()
        n_members, n_rows, n_classes = data.profile.shape
        logs = data.profile.blocks.stack(lambda block: self._logs(block).astype(np.float32, copy=False), axis=1)
        start = np.r_[np.full(n_members, 1 / n_members), np.zeros(n_classes)]
        shares = data.weights / data.total_weight
        step = max(1, PART_CELLS // (n_members * n_classes))
        l2_strength = self.penalty / data.total_weight
        parts = [slice(first, first + step) for first in range(0, n_rows, step)]

        def loss_on(rows: slice, point: np.ndarray) -> np.ndarray:
            true = np.arange(len(data.y[rows])), data.y[rows]
            pooled = _log_softmax(weighted_total(logs[:, rows], point[:n_members]) + point[n_members:])
            gradient = np.exp(pooled)
            gradient[true] -= 1
            gradient *= shares[rows, None]
            value = -np.sum(pooled[true] * shares[rows])
            return np.r_[value, sum_products(logs[:, rows], gradient), gradient.sum(axis=0)]

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            total = np.sum(list(thread_map(lambda rows: loss_on(rows, point), parts)), axis=0)
            offset = point - start
            value = total[0] + l2_strength * (offset**2).sum() / 2
            gradient = total[1:] + l2_strength * offset
            return value, gradient

        bounds = [(0, None)] * n_members + [(None, None)] * n_classes
        options = {"maxiter": 300, "ftol": 1e-8}
        with threadpool_limits(1, "blas"):  # its idle threads would spin against ours
            best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        self.weights_ = best[:n_members]
        self.intercepts_ = best[n_members:]

    def _support(self, block: Block) -> np.ndarray:
        return _log_softmax(weighted_total(self._logs(block), self.weights_) + self.intercepts_)

    def _logs(self, block: Block) -> np.ndarray:
        """Rows with absent members are scaled up, so that their evidence is as strong as a full row's."""
        logs = np.log(np.maximum(block.proba, self.floor))
        if block.mask is not None:
            logs *= (block.mask * (block.n_members / np.maximum(block.voters(), 1)))[:, :, None]
        return logs


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    by_class = logits.T.copy()  # NumPy is slow along a short last axis
    by_class -= by_class.max(axis=0)
    by_class -= np.log(np.exp(by_class).sum(axis=0))
    return np.ascontiguousarray(by_class.T)
