"""Sums over the rows of votes that have no truth beside them."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from fewvote.profile import Block, Labelled
from fewvote.profile.block import VoteBlock
from fewvote.rules.evidence import add_evidence, soft_confusion


class Evidence(NamedTuple):
    """A row's log support is `log_priors` plus `tables[voter, its vote]` of each voter."""

    tables: np.ndarray
    log_priors: np.ndarray


@dataclass
class Crowd:
    """The votes for some of the classes, which are numbered anew. Other votes abstain."""

    data: Labelled
    classes: np.ndarray

    def select(self, voters: np.ndarray) -> "Crowd":
        return Crowd(self.data.select(voters.tolist()).cached(), self.classes)

    def expected_counts(self, evidence: Evidence | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Counts by voter, vote and class, and by class alone. A row's class is its posterior, or its vote shares."""
        return self.data.sum(partial(_expected_counts, self._codes, evidence), lean=True)

    def shared_dissent(self, voters: np.ndarray) -> np.ndarray:
        """For each pair, the rows on which both cast the same vote, and it is not the majority's."""
        return self.data.sum(partial(_shared_dissent, self._codes, voters), lean=True)

    def agreement(self, voters: np.ndarray, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, the rows on which they agree; and for each class and pair, the rows on which both vote."""
        return self.data.sum(partial(_agreement, self._codes, voters, evidence), lean=True)

    @property
    def _codes(self) -> np.ndarray:
        codes = np.full(self.data.profile.n_classes + 1, -1, np.int16)  # the last is for a vote of -1
        codes[self.classes] = np.arange(len(self.classes))
        return codes


def _recoded(block: Block, codes: np.ndarray) -> Block:
    n_classes = int(codes.max()) + 1
    return VoteBlock(block.votes if n_classes == block.n_classes else codes[block.votes], n_classes)


def _class_shares(block: Block, evidence: Evidence | None, weights: np.ndarray) -> np.ndarray:
    """Each row's weight, shared among the classes. A row with no vote has none."""
    if evidence is None:
        counts = block.counts()
        return counts * (weights / np.maximum(counts.sum(axis=1), 1))[:, None]
    has_votes = block.votes.max(axis=0) >= 0
    return softmax(add_evidence(block.votes, *evidence), axis=1) * (weights * has_votes)[:, None]


def _expected_counts(
    codes: np.ndarray, evidence: Evidence | None, block: Block, _: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    block = _recoded(block, codes)
    shares = _class_shares(block, evidence, weights)
    return soft_confusion(block.votes, shares), shares.sum(axis=0)


def _shared_dissent(
    codes: np.ndarray, voters: np.ndarray, block: Block, _: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    block = _recoded(block, codes)
    votes = block.votes[voters]
    return _matches(np.where(votes == block.counts().argmax(axis=1), -1, votes), weights)


def _agreement(
    codes: np.ndarray, voters: np.ndarray, evidence: Evidence, block: Block, _: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    block = _recoded(block, codes)
    votes = block.votes[voters]
    present = (votes >= 0).astype(np.float64)
    shared = [(present * share) @ present.T for share in _class_shares(block, evidence, weights).T]
    return _matches(votes, weights), np.array(shared)


def _matches(votes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.array([(votes == own) @ (weights * (own >= 0)) for own in votes])
