"""Members as points, for clustering."""

from collections.abc import Callable

import numpy as np

from fewvote.measures.cooccurrence import cooccurrence
from fewvote.profile import Block, Labelled

# Each gives, for members, rows and some columns, numbers that are zero where a member is absent.
MODES: dict[str, Callable[[Block, np.ndarray], np.ndarray]] = {
    "probabilities": lambda block, y: block.proba,
    "predictions": lambda block, y: block.votes[:, :, None] == np.arange(block.n_classes),
    "accuracy": lambda block, y: (block.votes == y)[:, :, None],
}


def flattened(data: Labelled, mode: str) -> np.ndarray:
    """A row for each member, with all its outputs side by side."""
    return data.profile.blocks.stack(MODES[mode], data.y, axis=1).reshape(data.profile.n_members, -1).astype(np.float64)


def embedded(data: Labelled, mode: str) -> np.ndarray:
    """Points as far apart as the flattened members are, in no more dimensions than there are members.

    This is classical multidimensional scaling. The distances are sums over rows, so the flattened profile is
    never built.
    """
    weighted = data.sample_weight is not None

    def sums(block: Block, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        values = MODES[mode](block, y)
        row_weights = weights if weighted else None
        if values.dtype == bool:
            products = cooccurrence(values.swapaxes(1, 2), None, row_weights)
        else:
            flat = (values * np.sqrt(weights)[:, None]).reshape(block.n_members, -1)
            products = flat @ flat.T
        if block.mask is None:
            squares = np.broadcast_to(products.diagonal()[:, None], products.shape)
            shared = np.full_like(products, weights.sum())
        else:
            squares = np.einsum("mnk,mnk,n->mn", values, values, weights, dtype=np.float64) @ block.mask.T
            shared = cooccurrence(block.mask, None, row_weights)
        return np.array([products, squares, shared])

    products, squares, shared = data.sum_pairs(sums)
    distances = np.divide(squares + squares.T - 2 * products, shared, out=np.zeros_like(shared), where=shared > 0)
    distances[shared == 0] = distances.max()
    np.fill_diagonal(distances, 0)
    centred = distances - distances.mean(axis=0) - distances.mean(axis=1)[:, None] + distances.mean()
    eigenvalues, eigenvectors = np.linalg.eigh(-centred / 2)
    n_dimensions = max(1, (eigenvalues > 1e-12).sum())
    points = eigenvectors * np.sqrt(eigenvalues.clip(min=0))
    points = points[:, ::-1][:, :n_dimensions]
    return points[(distances < 1e-12).argmax(axis=1)]  # identical members get the very same point
