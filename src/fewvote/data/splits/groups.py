"""Rows that belong together, and so must stay on one side of a split.

Copies of a row leak its label across a split. But coarse columns repeat by nature, and new rows will repeat them
too, so keeping those together would understate the score. Only repeats that chance does not explain are grouped.
"""

from collections.abc import Iterator
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from scipy.sparse import csr_array, issparse
from scipy.sparse.csgraph import connected_components
from scipy.special import gammainc

from fewvote.data.labels import as_labels, is_missing
from fewvote.errors import InputError

MAX_GROUP_SHARE = 0.2  # of the rows, for a group that was found and not given
MIN_DISTINCT_ROWS = 20
MAX_MEAN_COPIES = 20  # beyond it, the table has seen all that its columns can spell
MAX_OCCUPANCY = 0.5  # beyond it, a new row is more likely than not to repeat an old one
SIGNIFICANCE = 0.05
MAX_MIXED_SHARE = 0.1  # of repeated rows whose labels disagree, as those of copies do not
MAX_PARENTS = 8  # columns that are tried as the source of another
SPARSE_COLUMNS = 64
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def group_codes(groups: Any, n_rows: int, used: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Integer codes for the groups that a user gives, on the rows that are used. A gap among those is an error."""
    groups = as_labels(groups)
    rule = f"groups must give a group for each of the {n_rows} rows"
    if groups.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"{rule}, but has shape {groups.shape}.")
    groups = groups.ravel()[used]
    if (gaps := is_missing(groups)).any():
        raise InputError(f"{rule}, with no gaps, but {gaps.sum():,} have none. Fill them in or remove those rows.")
    return np.unique(groups.astype(str) if groups.dtype == object else groups, return_inverse=True)[1]


def join_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    """Groups that keep both kinds together, or None if they cross, and so chain too many rows into one."""
    n_first = first.max() + 1
    n_nodes = n_first + second.max() + 1
    links = csr_array((np.ones(len(first)), (first, n_first + second)), shape=(n_nodes, n_nodes))
    joined = in_order_of_appearance(connected_components(links, directed=False)[1][first])
    largest = max(np.bincount(first).max(), MAX_GROUP_SHARE * len(first))
    return joined if np.bincount(joined).max() <= largest else None


def groups_with_copies(X: Any, y: np.ndarray, groups: Any = None) -> np.ndarray | None:
    """The groups that a user gives, if any, joined with those of `duplicate_groups`."""
    copies = duplicate_groups(X, y)
    if groups is None:
        return copies
    groups = group_codes(groups, len(y))
    joined = None if copies is None else join_groups(groups, copies)
    return groups if joined is None else joined


def duplicate_groups(X: Any, y: np.ndarray | None = None) -> np.ndarray | None:
    """A code for each row, which its copies share, or None if there are no copies. Labels sharpen the test."""
    patterns = row_codes(X)
    counts = np.bincount(patterns)
    n_rows = len(patterns)
    if not max(MIN_DISTINCT_ROWS, n_rows / MAX_MEAN_COPIES) <= len(counts) < n_rows:
        return None
    labels = np.zeros(n_rows, np.intp) if y is None else np.unique(y, return_inverse=True)[1]
    kinds, kind_counts = np.unique(labels * n_rows + patterns, return_counts=True)
    is_mixed = np.bincount(kinds % n_rows) > 1
    times = np.gcd.reduce(kind_counts)  # that the whole table was written out
    first_rows = np.unique(patterns, return_index=True)[1]
    is_copied = _beyond_chance(X, first_rows, counts // times, is_mixed)
    if times == 1 and not is_copied.any():
        return None
    places = np.lexsort((labels, patterns)).argsort()
    return in_order_of_appearance(np.where(is_copied[patterns], -1 - patterns, places // times))


def row_codes(X: Any) -> np.ndarray:
    """A code for each row, which equal rows share."""
    hashes: Any = np.uint64(0)
    for column in _columns(X):
        hashes = (hashes ^ column) * _MIXER
        hashes ^= hashes >> np.uint64(29)
    return in_order_of_appearance(hashes)


def _beyond_chance(X: Any, first_rows: np.ndarray, counts: np.ndarray, is_mixed: np.ndarray) -> np.ndarray:
    """Which of the distinct rows occur too often for a Poisson count with the mean that their values suggest."""
    occupancy, n_own_values = _occupancy(X, first_rows)
    is_rare = occupancy < MAX_OCCUPANCY
    expected = -np.log1p(-np.minimum(occupancy, MAX_OCCUPANCY))
    surprising = is_rare & (counts > 1) & (gammainc(np.maximum(counts - 1, 1), expected) < SIGNIFICANCE)
    if surprising.sum() <= 2 * np.minimum(expected[is_rare], SIGNIFICANCE).sum():
        return np.zeros(len(counts), bool)
    if is_mixed[surprising].mean() > MAX_MIXED_SHARE:  # columns that go together, or one item labelled several times
        return surprising & (n_own_values > 1)
    return surprising


def _occupancy(X: Any, first_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct row, how many others would equal it if columns were independent, and its unshared values."""
    n_distinct = len(first_rows)
    columns = [np.unique(column[first_rows], return_inverse=True)[1].astype(np.int32) for column in _columns(X)]
    occupancy = np.full(n_distinct, float(n_distinct))
    n_own_values = np.zeros(n_distinct, np.intp)
    parents: list[np.ndarray] = []
    for column in sorted(_with_one_hot_merged(columns), key=np.max, reverse=True):
        if any(is_function_of(parent, column) for parent in parents):  # as a product's price is of the product
            continue
        sizes = np.bincount(column)
        n_others = sizes[column] - 1
        occupancy *= n_others / (n_distinct - 1)
        n_own_values += n_others == 0
        if len(parents) < MAX_PARENTS and 2 * len(sizes) <= n_distinct:
            parents.append(column)
    return occupancy, n_own_values


def _with_one_hot_merged(columns: list[np.ndarray]) -> list[np.ndarray]:
    """Neighbouring flags that are never set together are one category, and far from independent."""
    merged: list[np.ndarray] = []
    is_open = False
    for column in columns:
        is_flag = column.max() <= 1
        if is_flag and is_open and not merged[-1][column > 0].any():
            merged[-1] = merged[-1] + column * (merged[-1].max() + 1)
        else:
            merged.append(column)
        is_open = is_flag
    return merged


def is_function_of(codes: np.ndarray, values: np.ndarray) -> bool:
    """Whether rows with the same code have the same value."""
    value_of = np.empty(codes.max() + 1, values.dtype)
    value_of[codes] = values
    return bool((value_of[codes] == values).all())


def _columns(X: Any) -> Iterator[np.ndarray]:
    """Each column as 64-bit words, which are equal where its values are."""
    if issparse(X):
        X = _sketch(X)
    if not isinstance(X, np.ndarray) and is_into_dataframe(X):
        columns = (column.to_numpy() for column in nw.from_native(X, eager_only=True).iter_columns())
    else:
        X = np.asarray(X, object if isinstance(X, list | tuple) else None)
        columns = (column for column in X.reshape(len(X), -1).T)
    for column in columns:
        if column.dtype.kind == "f":
            column = np.where(np.isnan(column), np.nan, column + np.float64(0)).view(np.uint64)  # -0.0 is 0.0
        elif column.dtype.kind not in "biumM":
            column = np.array([hash(_spelling(value)) for value in column.tolist()], np.int64)
        yield column.astype(np.uint64)


def _spelling(value: Any) -> Any:
    return value.tobytes() if isinstance(value, np.ndarray) else repr(value)


def _sketch(X: Any) -> np.ndarray:
    """A few dense columns, each a random sum of some of the sparse ones."""
    sources = np.arange(X.shape[1])
    weights = np.random.default_rng(0).uniform(1, 2, len(sources))
    return (X.tocsr().sorted_indices() @ csr_array((weights, (sources, sources % SPARSE_COLUMNS)))).toarray()


def in_order_of_appearance(values: np.ndarray) -> np.ndarray:
    """Codes that do not depend on how the values sort, since hashes of text differ between runs."""
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return first.argsort().argsort()[codes]
