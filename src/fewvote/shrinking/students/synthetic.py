"""Synthetic rows between real rows and their nearest neighbours, after MUNGE (Bucilua et al. 2006)."""

from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from fewvote.runtime.threads import thread_map

NEIGHBOURHOOD = 16_000  # rows that are searched together
MAX_NEIGHBOUR_COLUMNS = 128
SPARSE_PATTERNS = 64


def nearest_neighbours(
    binned: np.ndarray, importances: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """By rank in the columns that matter, so that units and outliers do not count."""
    n_rows = len(binned)
    if n_rows < 2:
        return np.zeros((n_rows, 1), np.intp)
    ranks = np.empty((n_rows, min(binned.shape[1], MAX_NEIGHBOUR_COLUMNS)), np.float32)
    for j in range(ranks.shape[1]):
        counts = np.bincount(binned[:, j])
        rank_of_bin = (counts.cumsum() - counts / 2) * np.sqrt(importances[j]) / n_rows
        ranks[:, j] = rank_of_bin[binned[:, j]]
    neighbours = np.empty((n_rows, min(count, n_rows - 1)), np.intp)

    def search(group: np.ndarray) -> None:
        index = NearestNeighbors(n_neighbors=neighbours.shape[1], algorithm="brute").fit(ranks[group])
        with threadpool_limits(1, "openmp"):  # its threads ignore n_jobs, and hang after a fork
            neighbours[group] = group[index.kneighbors(return_distance=False)]

    # Searching within random groups keeps the time linear.
    list(thread_map(search, np.array_split(random.permutation(n_rows), -(-n_rows // NEIGHBOURHOOD))))
    return neighbours


class Mixer:
    """Makes a row of two parents. Each column's value is one of a real row, so it is given as that row's position."""

    def __init__(self, features: np.ndarray, rows: np.ndarray, n_columns: int, blurred: np.ndarray) -> None:
        """Only `rows` of `features` are used. `blurred` are the columns that may take values near their parents'."""
        self.rows = rows
        self.n_columns = n_columns
        self.blurred = blurred
        self.ranks = []
        self.holders = []  # for each blurred column, a row with each of its distinct values, in their order
        for column in blurred:
            values, holders, ranks = np.unique(features[rows, column], return_index=True, return_inverse=True)
            self.ranks.append(np.where(np.isnan(values)[ranks], np.nan, ranks).astype(np.float32))
            self.holders.append(holders[~np.isnan(values)])

    def picks(self, first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Each value comes from one parent, and moves among the column's values by as much as the parents differ."""
        picks = np.where(random.integers(2, size=(self.n_columns, len(first)), dtype=bool), first, second)
        for column, ranks, holders in zip(self.blurred, self.ranks, self.holders, strict=True):
            own = ranks[picks[column]]
            blur = np.abs(ranks[first] - ranks[second]) / 2 * random.standard_normal(len(first), np.float32)
            moved = np.rint(own + blur).clip(0, len(holders) - 1)
            moves = np.abs(moved - own) > 0  # false for NaN, which stays
            picks[column, moves] = holders[moved[moves].astype(np.intp)]
        return self.rows[picks.T]


def mix_sparse(first: Any, second: Any, random: np.random.Generator) -> Any:
    """CSR rows that take each column from one of two parents."""
    patterns = random.integers(2, size=(SPARSE_PATTERNS, first.shape[1]), dtype=bool)
    pattern_of_row = random.integers(SPARSE_PATTERNS, size=first.shape[0])
    halves = first.copy(), second.copy()
    for side, half in enumerate(halves):
        half.data *= patterns[pattern_of_row.repeat(np.diff(half.indptr)), half.indices] == side
    return halves[0] + halves[1]
