"""A fitted, weighted geometric mean."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from fewvote.errors import InputError
from fewvote.profile import Block, Labelled
from fewvote.profile.kernels import weighted_total
from fewvote.rules.array_spec import CLASS_LOGITS, MEMBER_WEIGHTS
from fewvote.rules.base import TrainedRule
from fewvote.rules.pool_weights import fit_pool
from fewvote.runtime.threads import one_blas_thread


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
        if not (0 < self.floor < 1 and self.penalty >= 0):
            raise InputError(
                f"floor must lie between 0 and 1 and penalty not be negative: got {self.floor}, {self.penalty}."
            )
        data = data.sample()
        logs = data.profile.blocks.stack(lambda block: self._logs(block).astype(np.float32, copy=False), axis=1)
        targets = data.y[:, None] == np.arange(data.profile.n_classes)
        with one_blas_thread():  # its idle threads would spin against ours
            self.weights_, self.intercepts_ = fit_pool(logs, targets, data.weights, self.penalty)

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
