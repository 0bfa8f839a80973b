"""Rows that came with the model, or that are to judge it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewvote.data.containers import count_rows
from fewvote.data.labels import as_target, encode
from fewvote.data.splits.groups import group_codes
from fewvote.data.task import as_numbers
from fewvote.ensemble.pool.lazy import is_lazy, sampled
from fewvote.errors import InputError
from fewvote.profile import Labelled
from fewvote.runtime.checks import check_weights
from fewvote.runtime.distributed import Chunks, is_dask


@dataclass
class Rows:
    X: Any
    y: np.ndarray | None  # class codes, or numbers
    sample_weight: np.ndarray | None = None
    groups: np.ndarray | None = None  # an integer code for each row
    kept: Any = None  # which of the given rows these are, since lazy ones are sampled
    unseen: bool = False  # verified to be new to every member, or declared so by the caller

    # Only where members can be kept whole.
    prepared: Any = None
    data: Any = None  # `Labelled`; rows without labels get the original's

    @classmethod
    def of(
        cls,
        classes: np.ndarray | None,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        y_name: str = "y",
    ) -> "Rows":
        if not (hasattr(X, "__len__") or hasattr(X, "__array__")) or isinstance(X, str):
            raise InputError(f"X must hold rows, but is a {type(X).__name__}.")
        X = X if hasattr(X, "__len__") or is_lazy(X) else np.asarray(X)
        n_rows = count_rows(Chunks.of(X) if is_dask(X) else X)
        if y is not None:
            y = as_numbers(y, y_name) if classes is None else encode(as_target(y), classes)
        if y is not None and len(y) != n_rows:
            raise InputError(f"The lengths differ: X has {n_rows} rows and y has {len(y)}.")
        if n_rows == 0:
            raise InputError("There are no rows to learn from: X is empty.")
        if sample_weight is not None:
            sample_weight = check_weights(sample_weight, n_rows, "sample_weight", "rows")
        X, kept, sample_weight = sampled(X, np.arange(n_rows), sample_weight)
        return cls(
            X=X.tocsr() if hasattr(X, "tocsr") else X,  # not every sparse format can be sliced
            y=None if y is None else y[kept],
            sample_weight=sample_weight,
            kept=kept,
            groups=None if groups is None else group_codes(groups, n_rows)[kept],
        )

    def __len__(self) -> int:
        return count_rows(self.X)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight

    def profile_with(self, pool: Any, labels: np.ndarray) -> None:
        self.prepared = pool.prepare(self.X)
        self.data = Labelled(pool.profile(self.prepared), labels, self.sample_weight)


def split_validation(validation: Any, X: Any) -> tuple[Any, ...]:
    """Its rows, and then its labels, weights and groups if it has them. `X` shows what rows look like."""
    holds_tables = isinstance(validation, list | tuple) and validation and _n_axes(validation[0]) >= _n_axes(X)
    parts = tuple(validation) if holds_tables or isinstance(validation, tuple) else (validation,)
    if not 1 <= len(parts) <= 4 or _n_axes(parts[0]) != _n_axes(X):
        raise InputError("validation must be X, (X, y), (X, y, sample_weight) or (X, y, sample_weight, groups).")
    return parts


def _n_axes(rows: Any) -> int:
    if isinstance(rows, list | tuple):
        return 1 + (_n_axes(rows[0]) if rows else 0)
    return len(getattr(rows, "shape", ()))
