"""One feature of a block of rows, read from its column or through its lookup."""

import numpy as np

from fewvote.model.model import Model
from fewvote.runtime._simd.lanes import CACHE_LINE
from fewvote.runtime.jit import inline, kernel

SOURCE = np.dtype([("column", np.int64), ("first_code", np.int64), ("n_codes", np.int64)])  # no codes: no lookup
u = np.uint64  # unsigned indices skip Numba's test for negative ones


def are_read_inline(model: Model) -> bool:
    """Whether the kernels work out the model's formulas themselves, as they do lookups."""
    return all(formula.table is not None for formula in model.formulas)


def feature_sources(model: Model, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each of `features` comes from, and the values of all the lookups, end to end."""
    sources = [(column, 0, 0) for column in range(model.n_features)]
    looked_up: list[int] = []
    for feature, formula in enumerate(model.formulas if are_read_inline(model) else (), model.columns.n_features):
        assert formula.table is not None
        sources[feature] = formula.source, len(looked_up), len(formula.table)
        looked_up += formula.table.tolist()
    return np.array(sources, SOURCE)[features], np.array(looked_up, np.float32)


@kernel
def read_feature(
    X: np.ndarray, start: int, count: int, source: np.void, looked_up: np.ndarray, values: np.ndarray
) -> bool:
    """Fill `values` for `count` rows from `start`; return False if one is infinite."""
    column = u(source["column"])
    n_codes = source["n_codes"]
    is_finite = True
    for row in range(count):
        value = X[u(start + row), column]
        if n_codes:
            value = looked_up[u(source["first_code"] + int(value))] if 0 <= value < n_codes else np.float32(np.nan)
        values[u(row)] = value
        is_finite &= abs(value) != np.inf
    return is_finite


@inline
def aligned(space: np.ndarray) -> np.ndarray:
    """From its first cache line on, since a vector across two lines costs double."""
    return space[(CACHE_LINE - np.int64(space.ctypes.data) % CACHE_LINE) // space.itemsize :]
