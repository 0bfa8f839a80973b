"""Synthetic rows between real rows and their nearest neighbours, after MUNGE (Bucilua et al. 2006)."""

import numpy as np
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

NEIGHBOURHOOD = 16_000  # rows that are searched together
MAX_NEIGHBOUR_COLUMNS = 128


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
    # Searching within random groups keeps the time linear.
    for group in np.array_split(random.permutation(n_rows), -(-n_rows // NEIGHBOURHOOD)):
        search = NearestNeighbors(n_neighbors=neighbours.shape[1], algorithm="brute").fit(ranks[group])
        with threadpool_limits(1, "openmp"):  # its threads ignore n_jobs, and hang after a fork
            neighbours[group] = group[search.kneighbors(return_distance=False)]
    return neighbours


def mix(first: np.ndarray, second: np.ndarray, is_code: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each value comes from one parent, and is blurred by as much as the parents differ."""
    blur = np.nan_to_num(np.abs(first / 2 - second / 2), copy=False) * ~is_code
    with np.errstate(over="ignore"):
        rows = np.where(random.random(first.shape, np.float32) < 0.5, first, second)
        rows += blur * random.standard_normal(first.shape, np.float32)
    largest = np.finfo(np.float32).max
    return np.ascontiguousarray(rows.clip(-largest, largest))
