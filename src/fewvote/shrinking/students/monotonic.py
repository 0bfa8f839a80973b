"""Keeping a student's score monotonic in some columns, whatever its training does."""

from itertools import pairwise

import numpy as np

from fewvote.shrinking.students.grower import CHILD

MIN_SIGNED_SHARE = 0.4  # of a net's first units; the others read no monotonic input, and so are free


def in_order(nodes: np.ndarray, directions: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A tree's leaf scores, clipped so that below each split that has a direction, one side's never pass the other's.

    All four have a value for each node. Clipping keeps the order of what it clips, so each split is seen to once.
    """
    scores = scores.copy()
    below: dict[int, np.ndarray] = {}
    for node in range(len(nodes))[::-1]:
        child = nodes[node, CHILD]
        if child == node:
            below[node] = np.array([node])
            continue
        sides = below.pop(child), below.pop(child + 1)
        below[node] = np.concatenate(sides)
        lower, upper = sides[:: directions[node] or 1]
        if directions[node] and scores[lower].max() > scores[upper].min():
            crossed = np.r_[lower[scores[lower] > scores[upper].min()], upper[scores[upper] < scores[lower].max()]]
            middle = np.average(scores[crossed], weights=weights[crossed])
            scores[lower] = scores[lower].clip(max=middle)
            scores[upper] = scores[upper].clip(min=middle)
    return scores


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
