"""Cohen's kappa between the labels of every two members."""

import numpy as np

from fewvote.measures.cooccurrence import overlap
from fewvote.profile import Block, Labelled

FEWEST_SHARED_ROWS = 10


def kappa_matrix(data: Labelled) -> np.ndarray:
    """Each pair is compared on the rows that both have, and is NaN if there are too few. 0/0 is 1."""
    weighted, masked = data.sample_weight is not None, data.profile.mask is not None

    def tally(block: Block, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        row_weights = weights if weighted else None
        said = block.votes[:, None, :] == np.arange(block.n_classes, dtype=np.int16)[:, None]
        company = block.present if masked else block.present[:1]
        counts = overlap(said.reshape(-1, block.n_rows), company, row_weights)
        return overlap(said, None, row_weights), counts.reshape(block.n_members, block.n_classes, -1)

    # counts[i, k, j] is how often i says k on the rows where j is present.
    agreed, counts = data.sum_pairs(tally, of_votes=True)
    shared = counts.sum(axis=1)
    chance = np.einsum("ikj,jki->ij", counts, counts) if masked else counts[:, :, 0] @ counts[:, :, 0].T
    room = shared**2 - chance
    kappa = np.divide(agreed * shared - chance, room, out=np.ones_like(room), where=room > 1e-12 * shared**2)
    return np.where(shared >= min(FEWEST_SHARED_ROWS, data.total_weight / 4), kappa, np.nan)
