"""The model of the voters as a recipe. It alone learns from the rows that have no truth."""

from dataclasses import dataclass

import numpy as np

from fewvote.blending.search.recipe import Recipe, heaviest
from fewvote.profile import DecisionProfile, Labelled
from fewvote.rules import DawidSkene
from fewvote.rules.crowd import Crowd

MAX_CELLS = 2**22  # in the confusion matrices of one fit
TOLERANCE = 1e-3


@dataclass
class Voters:
    unlabelled: Crowd

    @classmethod
    def of(cls, profile: DecisionProfile, is_unlabelled: np.ndarray, weights: np.ndarray | None) -> "Voters | None":
        """None for probabilities, and for too many classes."""
        if not profile.source.hard or profile.n_members * profile.n_classes**2 > MAX_CELLS:
            return None
        return cls(Crowd.of(profile, is_unlabelled * (1.0 if weights is None else weights)))

    def recipe(self, data: Labelled, max_members: int) -> Recipe:
        """Of all the voters, or of those that move the most rows the farthest."""
        crowd, y = self._with_truth(data)
        rule = DawidSkene(tol=TOLERANCE)
        rule.learn_from(crowd, y)
        members = np.arange(crowd.n_voters)
        if max_members < len(members):
            n_votes = crowd.usage().sum(axis=1)
            members = np.sort(heaviest(rule.importances(len(members)) * n_votes, max_members))
            rule.learn_from(crowd.select(members, np.arange(crowd.n_classes)), y)
        rule.by_position(data.profile.classes, len(members))
        return Recipe(f"dawid skene of {max_members}", members, rule, max_members, is_favourite=True)

    def learn(self, data: Labelled | None) -> tuple[DawidSkene, np.ndarray]:
        """The rule of all the voters, and their estimated accuracies."""
        rule = DawidSkene(tol=TOLERANCE)
        known = (self.unlabelled, np.full(len(self.unlabelled.weights), -1)) if data is None else self._with_truth(data)
        accuracies = rule.learn_from(*known).accuracies
        return rule, accuracies if data is None else _corrected(accuracies, data)

    def _with_truth(self, data: Labelled) -> tuple[Crowd, np.ndarray]:
        labelled = Crowd.of(data.profile, data.sample_weight, every_row=True)
        return self.unlabelled.joined(labelled), np.r_[np.full(len(self.unlabelled.weights), -1), data.y]


def _corrected(accuracies: np.ndarray, data: Labelled) -> np.ndarray:
    """Moved toward those on the rows with a truth, as far as the model misses those by more than chance would."""
    labelled = Crowd.of(data.profile, data.weights / data.weights.mean(), every_row=True)
    counts = labelled.counts(data.y[:, None] == np.arange(labelled.n_classes))
    n_votes = counts.sum(axis=(1, 2))
    is_seen = n_votes > 0
    n_votes, n_right = n_votes[is_seen], counts.trace(axis1=1, axis2=2)[is_seen]
    misses = n_right / n_votes - accuracies[is_seen]
    smoothed = (n_right + 1) / (n_votes + 2)
    noise = smoothed * (1 - smoothed) / n_votes
    misfit = max(np.average(misses**2 - noise, weights=n_votes**2), 0) if is_seen.any() else 0
    corrected = accuracies.copy()
    corrected[is_seen] += misses * misfit / (misfit + noise)
    return corrected
