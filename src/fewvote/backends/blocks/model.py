"""The block kernel for each of a model's terms."""

from dataclasses import dataclass

import numpy as np

from fewvote.backends.blocks.net import BlockNet
from fewvote.backends.blocks.trees import BlockTrees
from fewvote.model.formula import with_formulas
from fewvote.model.layers import Layers
from fewvote.model.model import Model
from fewvote.model.net import SQUASH
from fewvote.model.trees import Trees


@dataclass
class PlainLayers:
    model: Model
    layers: Layers

    def add_scores(self, features: np.ndarray, scores: np.ndarray) -> bool:
        if self.layers.read_features.max() >= features.shape[1]:
            features = with_formulas(features, self.model.formulas)
        return self.layers.add_scores(features, scores)


def block_term(model: Model, term: Trees | Layers) -> BlockTrees | BlockNet | PlainLayers:
    if isinstance(term, Trees):
        return BlockTrees(model, term)
    is_net = term.inputs.shape is SQUASH and term.dtype == np.float32
    return BlockNet(model, term) if is_net else PlainLayers(model, term)
