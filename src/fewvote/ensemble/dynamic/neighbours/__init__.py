"""Exact nearest neighbours by Euclidean distance."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.neighbors import NearestNeighbors

from fewvote.ensemble.dynamic.neighbours.scan import ScanSearch
from fewvote.ensemble.dynamic.neighbours.tree import TreeSearch

MIN_ROWS_PER_CORNER = 24  # a k-d tree beats a scan only with many more rows than the 2^d corners of its space


class SparseSearch:
    def __init__(self, points: Any) -> None:
        self.model = NearestNeighbors(algorithm="brute").fit(points)

    def nearest(self, queries: Any, count: int) -> np.ndarray:
        return self.model.kneighbors(queries, count, return_distance=False)


def search_among(points: Any) -> TreeSearch | ScanSearch | SparseSearch:
    """Its `nearest(queries, count)` gives the positions of each query's neighbours, nearest first."""
    if issparse(points):
        return SparseSearch(points)
    n_rows, n_columns = points.shape
    return TreeSearch(points) if n_rows >= MIN_ROWS_PER_CORNER * 2**n_columns else ScanSearch(points)
