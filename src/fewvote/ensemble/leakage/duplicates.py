"""Whether one set of rows repeats another."""

from itertools import pairwise
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import csr_array, issparse

from fewvote.data.containers import is_frame
from fewvote.ensemble.pool.names import frame_names, in_order

MIN_REPEATS = 5


def are_duplicates(rows: Any, others: Any) -> bool | None:
    """Whether `rows` occur in `others` far more often than those occur twice among themselves.

    None if there is no telling, because `rows` are very few or nearly all of `others` occur twice.
    Give rows as the user has them: a fitted transformer, such as a vocabulary, can make new rows equal to old ones.
    """
    rows = in_order(rows, frame_names(others) or [])
    if issparse(rows) != issparse(others):
        rows = csr_array(rows)
        others = csr_array(others)
    known, counts = np.unique(_fingerprints(others), return_counts=True)
    expected = 1 - (counts == 1).sum() / counts.sum()
    found = np.isin(_fingerprints(rows), known)
    noise = np.sqrt(expected * (1 - expected) * (1 / len(found) + 2 / counts.sum()))
    limit = expected + 0.03 + 4 * noise
    if found.any() and (limit >= 1 or len(found) < MIN_REPEATS):
        return None
    return bool(found.mean() > limit and found.sum() >= MIN_REPEATS)


def _fingerprints(X: Any) -> list[int]:
    """Numbers count as float32, so that a copy in another type still matches."""
    if issparse(X):
        X = csr_array(X, dtype=np.float32).sorted_indices()
        columns = X.indices.astype(np.int64)
        return [hash((columns[a:b].tobytes(), X.data[a:b].tobytes())) for a, b in pairwise(X.indptr)]
    if is_frame(X):
        X = nw.from_native(X, eager_only=True).to_numpy()
    elif isinstance(X, list | tuple) and not isinstance(X[0], list | tuple | np.ndarray):
        return [hash(repr([row])) for row in X]  # NumPy would pad every text to the longest
    X = np.asarray(X)
    if X.dtype.kind in "biuf":
        return [hash(row.astype(np.float32).tobytes()) for row in X]
    return [hash(repr(np.ravel(row).tolist())) for row in X]
