"""A bound on what one row can cost in all the trees together."""

import numpy as np

from fewvote.model.trees import Trees


def costliest_row(trees: Trees, path_sums: np.ndarray) -> float:
    return float(np.maximum.reduceat(path_sums, trees.roots).sum())
