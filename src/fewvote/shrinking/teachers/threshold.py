"""A model's decision threshold, read from what it does, so that any way of setting one carries over."""

import numpy as np

MIN_PROBABILITY = 1e-7
TIE = 1e-6
SWEEPS = 8
MIN_EXPLAINED_SHARE = 0.5  # of the labels that are not the likeliest class


def decision_offsets(proba: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """What to add to the log probabilities so that the largest is the label, or None if it is that already."""
    scores = np.log(np.maximum(proba, MIN_PROBABILITY))
    rows = np.arange(len(labels))
    is_odd = scores[rows, labels] < scores.max(axis=1) - TIE
    if not is_odd.any():
        return None
    offsets = np.zeros(proba.shape[1])
    involved = np.union1d(labels[is_odd], scores[is_odd].argmax(axis=1))
    for _ in range(SWEEPS):
        for code in involved:
            others = scores + offsets
            others[:, code] = -np.inf
            # Where another class would wrongly win anyway, this offset changes nothing.
            matters = (labels == code) | (labels == others.argmax(axis=1))
            needed = (others.max(axis=1) - scores[:, code])[matters]
            offsets[code] = _best_cut(needed, labels[matters] == code)
        n_wrong = np.count_nonzero((scores + offsets).argmax(axis=1) != labels)
        if n_wrong == 0:
            break
    return offsets - offsets.min() if n_wrong <= (1 - MIN_EXPLAINED_SHARE) * is_odd.sum() else None


def _best_cut(needed: np.ndarray, is_named: np.ndarray) -> float:
    """The offset that best parts the rows which name the class, each needing at most it, from the others."""
    values, places = np.unique(needed, return_inverse=True)
    gains = np.r_[0, np.bincount(places, np.where(is_named, 1, -1)).cumsum()]
    edges = np.r_[values[0] - 1, values, values[-1] + 1]
    best = gains.argmax()
    return float(edges[best] + edges[best + 1]) / 2
