"""A classifier trained on the members' outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewvote.profile import Block, Labelled
from fewvote.rules.base import TrainedRule


@dataclass(eq=False)
class Stacking(TrainedRule):
    """A scikit-learn classifier on the flattened profile."""

    estimator: Any = None
    takes_out_of_bag = False

    def _learn(self, data: Labelled) -> None:
        from sklearn.base import clone

        options = {} if data.sample_weight is None else {"sample_weight": data.sample_weight}
        self.estimator_ = clone(self.estimator).fit(data.profile.blocks.stack(_features), data.y, **options)

    def _support(self, block: Block) -> np.ndarray:
        support = np.zeros((block.n_rows, block.n_classes))
        if hasattr(self.estimator_, "predict_proba"):
            support[:, self.estimator_.classes_] = self.estimator_.predict_proba(_features(block))
        else:
            support[np.arange(block.n_rows), self.estimator_.predict(_features(block))] = 1
        return support


def _features(block: Block) -> np.ndarray:
    proba = block.proba[:, :, 1:] if block.n_classes == 2 and block.mask is None else block.proba
    return proba.transpose(1, 0, 2).reshape(block.n_rows, -1)
