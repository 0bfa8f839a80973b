"""Cohen's kappa between the labels of every two members."""

import numpy as np

from fewvote.measures.cooccurrence import cooccurrence
from fewvote.profile import Block, Labelled

MIN_SHARED_ROWS = 10


def kappa_matrix(data: Labelled) -> np.ndarray:
    """Each pair is compared on the rows that both have, and is NaN if there are too few. 0/0 is 1."""
    weighted = data.sample_weight is not None
    masked = data.profile.mask is not None

    def tally(block: Block, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        row_weights = weights if weighted else None
        one_hot_votes = block.votes[:, None, :] == np.arange(block.n_classes, dtype=np.int16)[:, None]
        partners = block.present if masked else block.present[:1]
        counts = cooccurrence(one_hot_votes.reshape(-1, block.n_rows), partners, row_weights)
        return cooccurrence(one_hot_votes, None, row_weights), counts.reshape(block.n_members, block.n_classes, -1)

    # counts[i, k, j] is how often i says k on the rows where j is present.
    agreed, counts = data.sum_pairs(tally, of_votes=True)
    shared = counts.sum(axis=1)
    chance = np.einsum("ikj,jki->ij", counts, counts) if masked else counts[:, :, 0] @ counts[:, :, 0].T
    above_chance = shared**2 - chance
    kappa = np.divide(
        agreed * shared - chance, above_chance, out=np.ones_like(above_chance), where=above_chance > 1e-12 * shared**2
    )
    return np.where(shared >= min(MIN_SHARED_ROWS, data.total_weight / 4), kappa, np.nan)
