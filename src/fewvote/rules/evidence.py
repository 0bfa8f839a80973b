"""The loops over tables of votes by classes. A negative vote abstains."""

import numpy as np

from fewvote.runtime.jit import inline, kernel


def logit_spread(tables: np.ndarray) -> np.ndarray:
    """How far each member's vote can move the logits, from tables of members by votes by classes."""
    over_classes = tables - tables.mean(axis=2, keepdims=True)
    over_votes = over_classes - over_classes.mean(axis=1, keepdims=True)
    return np.linalg.norm(over_votes, axis=(1, 2))


@kernel
def soft_confusion(votes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each member, vote and class, the sum of `shares[row, class]` over the rows with that vote."""
    counts = np.zeros((len(votes), shares.shape[1], shares.shape[1]))
    for i in range(len(votes)):
        for row in range(votes.shape[1]):
            if votes[i, row] >= 0:
                for k in range(shares.shape[1]):
                    counts[i, votes[i, row], k] += shares[row, k]
    return counts


@inline
def _add_member(votes: np.ndarray, table: np.ndarray, n_classes: int, logs: np.ndarray) -> None:
    for row in range(len(votes)):
        if votes[row] >= 0:
            target = np.uint64(row * n_classes)
            source = np.uint64(votes[row] * n_classes)
            for k in range(n_classes):
                logs[target + np.uint64(k)] += table[source + np.uint64(k)]


@kernel
def add_evidence(votes: np.ndarray, tables: np.ndarray, start: np.ndarray) -> np.ndarray:
    """For each row, `start` plus `tables[member, its vote]` of each member that votes."""
    n_classes = len(start)
    logs = np.empty((votes.shape[1], n_classes))
    for row in range(len(logs)):
        for k in range(n_classes):
            logs[row, k] = start[k]
    for i in range(len(votes)):
        if n_classes == 2:  # a constant width lets the compiler unroll
            _add_member(votes[i], tables[i].reshape(-1), 2, logs.reshape(-1))
        else:
            _add_member(votes[i], tables[i].reshape(-1), n_classes, logs.reshape(-1))
    return logs
