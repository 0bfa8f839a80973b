"""Votes that no confusion matrix describes: typos, copies of a voter, and voters whose silence is not at random."""

import numpy as np

from fewvote.rules.crowd import Crowd, Evidence

MAX_STRAY_SHARE = 0.1  # of the votes that a typical vote's class gets
STRAY_EVIDENCE = 5.0  # in log odds
MIN_MISSING_VOTES = 3  # for classes that a voter never names; fewer may be missing by luck
MAX_SELECTIVE_COVERAGE = 0.9
MAX_PAIRED_VOTERS = 48
COPY_POWER = 8  # of two voters' similarity, which leaves only near copies


def supported_classes(crowd: Crowd, y: np.ndarray) -> np.ndarray:
    """All but the strays, such as typos: classes of few votes that are never true, nor lead a row with two or more."""
    tallies = crowd.tallies()
    votes = crowd.weights @ tallies
    leads = crowd.weights @ (tallies >= np.maximum(tallies.max(axis=1, keepdims=True), 2))
    typical = votes @ votes / votes.sum()
    return np.flatnonzero((leads > 0) | (votes > MAX_STRAY_SHARE * typical) | np.isin(np.arange(len(votes)), y))


def with_stray_classes(evidence: Evidence, classes: np.ndarray, n_classes: int) -> Evidence:
    """A stray class needs at least two votes to win a row."""
    strays = np.setdiff1d(np.arange(n_classes), classes)
    tables = np.zeros((len(evidence.tables), n_classes, n_classes))
    tables[:, classes] = evidence.tables.min(axis=2, keepdims=True)
    tables[:, classes[:, None], classes] = evidence.tables
    tables[:, strays, strays] = STRAY_EVIDENCE
    log_priors = np.full(n_classes, evidence.log_priors.max() - 1.5 * STRAY_EVIDENCE)
    log_priors[classes] = evidence.log_priors
    return Evidence(tables, log_priors)


def are_selective(crowd: Crowd) -> np.ndarray:
    """Voters who abstain and never name some class, as labelling functions do: their silence is not at random."""
    tallies = crowd.tallies()
    class_weights = crowd.weights / tallies.sum(axis=1).clip(min=1) @ tallies
    votes = crowd.usage()
    own = votes.sum(axis=1)
    missing = own * ((votes == 0) @ class_weights) / class_weights.sum()
    selective = (missing >= MIN_MISSING_VOTES) & (own < MAX_SELECTIVE_COVERAGE * class_weights.sum())
    if own[selective].sum() > own.sum() / 2:
        return selective
    # Among ordinary voters, the model can still learn from one who names several classes.
    return selective & ((votes > 0).sum(axis=1) == 1)


def effective_copies(crowd: Crowd) -> np.ndarray:
    """For each voter, about how many voters, itself included, depart from the majority just as it does."""
    paired = np.argsort(-crowd.usage().sum(axis=1), kind="stable")[:MAX_PAIRED_VOTERS]
    dissent = crowd.shared_dissent(paired)
    norms = np.sqrt(dissent.diagonal() + 1)
    similarity = dissent / np.outer(norms, norms)
    np.fill_diagonal(similarity, 1)
    copies = np.ones(crowd.n_voters)
    copies[paired] = (similarity**COPY_POWER).sum(axis=1)
    return copies
