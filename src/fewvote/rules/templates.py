"""Rules that compare a row's profile with each class's mean profile."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from fewvote.measures.confusion import check_class_tables
from fewvote.profile import Block, Labelled
from fewvote.rules.array_spec import ArraySpec
from fewvote.rules.base import TrainedRule
from fewvote.rules.power import log_product


class TemplateRule(TrainedRule, abstract=True):
    """`templates_[k]` is the mean profile, members by classes, of the rows of class k."""

    array_specs = MappingProxyType(
        {"templates_": ArraySpec(("classes", "members", "classes")), "known_": ArraySpec(("classes",))}
    )

    def _learn(self, data: Labelled) -> None:
        def sums(block: Block, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            by_class = block.one_hot(y).T * weights
            return by_class @ block.proba, block.present @ by_class.T

        check_class_tables(data.profile)
        totals, counts = data.sum(sums)
        blank = np.full_like(totals, 1 / data.profile.n_classes)
        means = np.divide(totals, counts[:, :, None], out=blank, where=counts[:, :, None] > 0)
        self.templates_ = np.ascontiguousarray(means.swapaxes(0, 1))
        self.known_ = data.class_weights() > 0

    def _distances(self, block: Block) -> np.ndarray:
        """Squared, from each member's output on each row to its part of each template."""
        proba = block.proba.astype(np.float64)
        templates = self.templates_.transpose(1, 2, 0)
        distances = proba @ (-2 * templates)
        distances += np.einsum("mnc,mnc->mn", proba, proba)[:, :, None]
        distances += (templates**2).sum(axis=1, keepdims=True)
        return distances


@dataclass(eq=False)
class DecisionTemplates(TemplateRule):
    """One minus the mean squared distance to each class's template."""

    def _support(self, block: Block) -> np.ndarray:
        total = np.einsum("mnk,mn->nk", self._distances(block), block.present)
        n_cells = block.n_classes * np.maximum(block.voters(), 1)
        similarity = 1 - total / n_cells[:, None]
        return similarity.clip(min=0) * self.known_


@dataclass(eq=False)
class DempsterShafer(TemplateRule):
    """The product of the members' beliefs, each from its proximity to the templates."""

    logarithmic = True

    def _support(self, block: Block) -> np.ndarray:
        proximity = self.known_ / (1 + self._distances(block))
        proximity /= proximity.sum(axis=2, keepdims=True)
        remoteness = np.maximum(1 - proximity, 1e-100)
        others_remoteness = remoteness.prod(axis=2, keepdims=True) / remoteness
        belief = proximity * others_remoteness / (1 - proximity * (1 - others_remoteness))
        belief[~block.present] = 1
        return log_product(belief)
