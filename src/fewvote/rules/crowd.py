"""Votes as a sparse table, so that a pass over them costs no more than they are many."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewvote.profile import Block, DecisionProfile

MAX_VOTES = 2**22  # that are kept; of more, a sample of the rows


class Evidence(NamedTuple):
    """A row's log support is `log_priors` plus `tables[voter, its vote]` of each voter."""

    tables: np.ndarray
    log_priors: np.ndarray


@dataclass
class Crowd:
    votes: sparse.csr_array  # with a column for each voter and class, and a 1 for each vote
    weights: np.ndarray  # of the rows
    n_classes: int

    @classmethod
    def of(cls, profile: DecisionProfile, weights: np.ndarray | None = None, every_row: bool = False) -> "Crowd":
        """Unless `every_row`, it leaves out those with no vote or no weight."""
        n_voters, n_rows, n_classes = profile.shape
        weights = np.ones(n_rows) if weights is None else weights
        is_kept = (weights > 0) | every_row
        n_votes = is_kept.mean() * (n_voters * n_rows if profile.mask is None else int(profile.mask.sum()))
        if n_votes > MAX_VOTES and not every_row:
            is_kept &= np.random.default_rng(0).random(n_rows) < MAX_VOTES / n_votes
        votes = sparse.vstack(profile.blocks.each(_one_hot, is_kept), "csr")
        crowd = cls(votes, weights[is_kept], n_classes)
        return crowd if every_row else crowd.heard()

    @property
    def n_voters(self) -> int:
        return self.votes.shape[1] // self.n_classes

    def joined(self, other: "Crowd") -> "Crowd":
        return Crowd(
            sparse.vstack([self.votes, other.votes], "csr"), np.r_[self.weights, other.weights], self.n_classes
        )

    def heard(self) -> "Crowd":
        rows = np.flatnonzero(np.diff(self.votes.indptr))
        return Crowd(self.votes[rows], self.weights[rows], self.n_classes)

    def select(self, voters: np.ndarray, classes: np.ndarray) -> "Crowd":
        """Other classes' votes abstain."""
        return Crowd(self.votes[:, np.add.outer(voters * self.n_classes, classes).ravel()], self.weights, len(classes))

    def tallies(self, voter_weights: np.ndarray | None = None) -> np.ndarray:
        """Each row's votes for each class."""
        weights = np.ones(self.n_voters) if voter_weights is None else voter_weights
        return self.votes @ np.kron(weights[:, None], np.eye(self.n_classes))

    def usage(self) -> np.ndarray:
        """Each voter's votes for each class."""
        return (self.votes.T @ self.weights).reshape(-1, self.n_classes)

    def logits(self, evidence: Evidence) -> np.ndarray:
        return self.votes @ evidence.tables.reshape(-1, self.n_classes) + evidence.log_priors

    def counts(self, shares: np.ndarray) -> np.ndarray:
        """By voter, vote and class, where `shares` divide each row among the classes."""
        return (self.votes.T @ (shares * self.weights[:, None])).reshape(-1, self.n_classes, self.n_classes)

    def shared_dissent(self, voters: np.ndarray) -> np.ndarray:
        """For each pair, the rows on which both cast the same vote, and it is not the majority's."""
        winners = self.tallies().argmax(axis=1)
        total = np.zeros((len(voters), len(voters)))
        by_column = self.votes.tocsc()
        for code in range(self.n_classes):
            votes = by_column[:, voters * self.n_classes + code]
            total += (votes.T @ sparse.diags_array(self.weights * (winners != code)) @ votes).toarray()
        return total


def _one_hot(block: Block, is_kept: np.ndarray) -> sparse.csr_array:
    voters, rows = np.divmod(np.flatnonzero(block.present & is_kept), block.n_rows)
    places = (is_kept.cumsum() - 1)[rows], voters * block.n_classes + block.votes[voters, rows]
    return sparse.csr_array((np.ones(len(rows)), places), (is_kept.sum(), block.n_members * block.n_classes))
