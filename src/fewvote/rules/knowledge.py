"""A look-up table over patterns of votes."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from fewvote.profile import Block, Labelled
from fewvote.rules.array_spec import ArraySpec
from fewvote.rules.base import TrainedRule


@dataclass(eq=False)
class BehaviorKnowledgeSpace(TrainedRule):
    """Class counts among the training rows with the same votes. Unseen votes fall back on the majority."""

    reads_votes = True
    takes_out_of_bag = False
    array_specs = MappingProxyType(
        {"patterns_": ArraySpec(("patterns", "members")), "counts_": ArraySpec(("patterns", "classes"))}
    )

    def _learn(self, data: Labelled) -> None:
        data = data.sample()
        votes = data.profile.votes.T
        n_classes = data.profile.n_classes
        _, first, cells = np.unique(_keys(votes), return_index=True, return_inverse=True)
        self.patterns_ = np.ascontiguousarray(votes[first])
        counts = np.bincount(cells * n_classes + data.y, weights=data.weights, minlength=len(first) * n_classes)
        self.counts_ = counts.reshape(-1, n_classes)

    def _support(self, block: Block) -> np.ndarray:
        known = _keys(self.patterns_)
        keys = _keys(block.votes.T)
        cells = np.searchsorted(known, keys).clip(max=len(known) - 1)
        counts = self.counts_[cells]
        is_known = (known[cells] == keys) & counts.any(axis=1)
        return np.where(is_known[:, None], counts, block.counts())


def _keys(votes: np.ndarray) -> np.ndarray:
    """Each row of votes as one sortable value."""
    return np.ascontiguousarray(votes, "<i2").view(f"V{2 * votes.shape[1]}")[:, 0]
