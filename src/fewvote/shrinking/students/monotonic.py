"""Keeping a student's score monotonic in some columns, whatever its training does."""

from itertools import pairwise

import numpy as np

from fewvote.shrinking.students.grower import CHILD, COLUMN, LAST_LEFT, MISSING_LEFT

MAX_ORDERED_LEAVES = 1024  # of a tree, since each pair of them is compared
MIN_SIGNED_SHARE = 0.4  # of a net's first units; the others read no monotonic input, and so are free


def in_order(nodes: np.ndarray, directions: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A tree's scores, with leaves that are out of order pooled (Burdakov et al. 2006). All four are by node."""
    leaves, is_below = _partial_order(nodes, directions)
    pooled = scores[leaves].astype(np.float64)
    weights = weights[leaves].astype(np.float64)
    pools = np.arange(len(leaves))  # each goes by its last leaf
    for leaf, is_lower in enumerate(is_below.T):
        while (rivals := is_lower & (pooled > pooled[leaf])).any():
            rival = pools[rivals][pooled[rivals].argmax()]
            pools[pools == rival] = leaf
            is_lower |= is_below[:, rival]
            weights[leaf] += weights[rival]
            pooled[pools == leaf] = pooled[leaf] + (pooled[rival] - pooled[leaf]) * weights[rival] / weights[leaf]
    scores = scores.copy()
    scores[leaves] = pooled
    return scores


def _partial_order(nodes: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leaves, lower ones first, and for each pair whether a row can rise from the one to the other."""
    columns, places = np.unique(nodes[:, COLUMN], return_inverse=True)
    lows = np.zeros((len(nodes), len(columns)), np.int16)  # of the bins that reach each node
    highs = np.full_like(lows, np.iinfo(np.int16).max)
    takes_gaps = np.ones(lows.shape, bool)
    for node, (child, place) in enumerate(zip(nodes[:, CHILD], places, strict=True)):
        if child != node:
            for side in lows, highs, takes_gaps:
                side[child : child + 2] = side[node]
            highs[child, place] = min(highs[node, place], nodes[node, LAST_LEFT])
            lows[child + 1, place] = max(lows[node, place], nodes[node, LAST_LEFT] + 1)
            takes_gaps[child + nodes[node, MISSING_LEFT], place] = False

    is_below = np.zeros((len(nodes),) * 2, bool)
    under: dict[int, np.ndarray] = {}
    for node, child in reversed(list(enumerate(nodes[:, CHILD]))):
        if child == node:
            under[node] = np.array([node])
            continue
        lower, upper = (under.pop(child), under.pop(child + 1))[:: directions[node] or 1]
        under[node] = np.r_[lower, upper]
        if directions[node]:
            first, second = np.ix_(lower, upper)
            overlap = (lows[first] <= highs[second]) & (lows[second] <= highs[first])
            overlap |= takes_gaps[first] & takes_gaps[second]
            overlap[:, :, places[node]] = True
            is_below[first, second] = overlap.all(axis=2)
    return under[0], is_below[np.ix_(under[0], under[0])]


def weight_bounds(directions: np.ndarray, widths: np.ndarray) -> list[np.ndarray]:
    """For each layer the least and the greatest weights, with shape (2, inputs, outputs). `directions` are the inputs'.

    Each unit rises with the score, or falls with it, or is free. Having both signs lets the net bend both ways.
    """
    signs = [directions]
    for layer, width in enumerate(widths[1:]):
        share = max(np.mean(directions != 0), MIN_SIGNED_SHARE) if layer == 0 < len(widths) - 2 else 1
        signs.append((-1) ** np.arange(width) * (np.arange(width) < share * width))
    bounds = []
    for below, above in pairwise(signs):
        is_free = (below == 0)[:, None]
        products = np.outer(below, above)
        bounds.append(np.array([np.where(is_free | (sign * products > 0), sign * np.inf, 0) for sign in (-1, 1)]))
    return bounds
