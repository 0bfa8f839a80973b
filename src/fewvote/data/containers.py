"""Rows of whatever the members take: arrays, sparse matrices, data frames or lists."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from scipy.sparse import issparse, vstack

from fewvote.errors import InputError


def is_frame(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and is_into_dataframe(X)  # narwhals is slow to say no


def as_rows(X: Any) -> Any:
    """X in a form whose rows can be taken."""
    if issparse(X):
        return X.tocsr()
    if hasattr(X, "detach"):  # a PyTorch tensor
        return X.detach().cpu().numpy()
    return X if hasattr(X, "__getitem__") else np.asarray(X)


def check_not_flat(X: Any) -> None:
    if getattr(X, "ndim", 2) == 1:
        raise InputError(f"X must be rows by columns, but has shape {X.shape}. Reshape your data.")


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Any) -> Any:
    if is_frame(X):
        return nw.from_native(X, eager_only=True)[rows].to_native()
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def join_rows(parts: Sequence[Any]) -> Any:
    if is_frame(parts[0]):
        return nw.concat([nw.from_native(part, eager_only=True) for part in parts]).to_native()
    return vstack(parts, "csr") if issparse(parts[0]) else np.concatenate(parts)
