"""Whether one set of rows repeats another."""

from typing import Any

import numpy as np


def repeats(rows: Any, others: Any) -> bool:
    """Whether `rows` occur in `others` far more often than those occur twice among themselves."""
    known, counts = np.unique(_fingerprints(others), return_counts=True)
    expected, found = 1 - (counts == 1).sum() / counts.sum(), np.isin(_fingerprints(rows), known)
    noise = np.sqrt(expected * (1 - expected) * (1 / len(found) + 2 / counts.sum()))
    return bool(found.mean() > expected + 0.03 + 4 * noise and found.sum() >= 5)


def _fingerprints(X: Any) -> np.ndarray:
    if hasattr(X, "indptr"):
        return np.array(
            [
                hash((X.indices[a:b].tobytes(), X.data[a:b].tobytes()))
                for a, b in zip(X.indptr, X.indptr[1:], strict=False)
            ]
        )
    X = np.asarray(X)
    return np.array([hash(row.tobytes() if X.dtype.kind in "biuf" else repr(np.ravel(row).tolist())) for row in X])
