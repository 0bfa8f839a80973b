"""A student's parts, added up."""

import numpy as np

from fewvote.backends.blocks.net import BlockNet
from fewvote.backends.blocks.trees import BlockTrees
from fewvote.backends.compiled import CompiledTrees
from fewvote.model.model import Model


class BlockStudent:
    def __init__(self, model: Model) -> None:
        self._link = model.link
        self._parts: list[BlockTrees | BlockNet] = []
        self._intercepts = None if model.intercepts is None else model.intercepts.astype(np.float64)
        if model.trees is not None:
            self._parts.append(BlockTrees(model, model.trees))
        if model.net is not None:
            self._parts.append(BlockNet(model, model.net))

    def fill(self, features: np.ndarray, scores: np.ndarray, as_proba: bool) -> bool:
        """`scores` come as zeros. Return False if a value that the model reads is infinite."""
        if self._intercepts is not None:
            scores[:] = self._intercepts
        is_finite = True
        for part in self._parts:
            is_finite &= part.add_scores(features, scores)
        if as_proba:
            CompiledTrees.apply_link(scores, self._link)
        return is_finite
