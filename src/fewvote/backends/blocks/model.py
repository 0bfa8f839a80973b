"""A model's terms, added up on blocks of rows."""

from dataclasses import dataclass

import numpy as np

from fewvote.backends.blocks.features import are_read_inline
from fewvote.backends.blocks.net import BlockNet
from fewvote.backends.blocks.trees import BlockTrees
from fewvote.backends.compiled import apply_link
from fewvote.model.formula import with_formulas
from fewvote.model.layers import Layers
from fewvote.model.model import Model
from fewvote.model.net import SQUASH
from fewvote.model.trees import Trees


class BlockModel:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._formulas = [] if are_read_inline(model) else model.formulas
        self._start = model.start.astype(np.float64)
        self._terms = list(map(self._kernel_for, model.terms))

    def fill(self, features: np.ndarray, scores: np.ndarray, as_proba: bool) -> bool:
        """Return False if a value that the model reads is infinite."""
        features = with_formulas(features, self._formulas)
        scores[:] = self._start
        is_finite = True
        for term in self._terms:
            is_finite &= term.add_scores(features, scores)
        if as_proba:
            apply_link(scores, self._model.link)
        return is_finite

    def _kernel_for(self, term: Trees | Layers) -> "BlockTrees | BlockNet | PlainLayers":
        if isinstance(term, Trees):
            return BlockTrees(self._model, term)
        is_net = term.inputs.shape is SQUASH and term.dtype == np.float32
        return BlockNet(self._model, term) if is_net else PlainLayers(self._model, term)


@dataclass
class PlainLayers:
    model: Model
    layers: Layers

    def add_scores(self, features: np.ndarray, scores: np.ndarray) -> bool:
        if self.layers.read_features.max() >= features.shape[1]:
            features = with_formulas(features, self.model.formulas)
        return self.layers.add_scores(features, scores)
