"""Nearest neighbours by comparing each query with every row."""

from typing import Any

import numpy as np

from fewvote.ensemble.dynamic.neighbours.shortlist import insert, none_found, squared_distance
from fewvote.runtime._simd import lanes
from fewvote.runtime.jit import inline, summing_kernel

TILE_ROWS = 512  # the products of a batch of queries with so many rows stay in the cache
RUN = 32  # products that one vector pass rules out together
MAX_SQUARE = 1e30  # float32 holds it, and its inverse bounds what is lost of products that underflow


class ScanSearch:
    """A float32 matrix product rules out most rows, with room for its rounding. The others are measured in full.

    Of rows that are equally near, the earlier comes first.
    """

    def __init__(self, points: np.ndarray) -> None:
        self.points = np.array(points, np.float64, order="C")
        self.centre = self.points[:TILE_ROWS].mean(axis=0)
        self.unit = float(np.abs(self.points[:TILE_ROWS] - self.centre).max()) or 1.0
        self.rough = _roughen(self.points, self.centre, self.unit, are_queries=False)

    def nearest(self, queries: np.ndarray, count: int) -> np.ndarray:
        queries = np.ascontiguousarray(queries, np.float64)
        rough = _roughen(queries, self.centre, self.unit, are_queries=True)
        found, distances = none_found(len(queries), count)
        for start in range(0, len(self.points), TILE_ROWS):
            closeness = rough @ self.rough[start : start + TILE_ROWS].T
            _scan(closeness, queries, self.points, start, self.unit, found, distances)
        return found


@summing_kernel
def _roughen(points: np.ndarray, centre: np.ndarray, unit: float, are_queries: bool) -> np.ndarray:
    """Points in float32, with two more columns that make a query's product with a row at least -distance^2 / 2."""
    n_rows, n_columns = points.shape
    rounding = (n_columns + 8) * 2.0**-22
    rough = np.ones((n_rows, n_columns + 2), np.float32)
    inverse = 1 / unit
    for row in range(n_rows):
        square = 0.0
        for column in range(n_columns):
            value = (points[row, column] - centre[column]) * inverse
            rough[row, column] = value
            square += value * value
        offset = 1 / MAX_SQUARE - square / 2 * (1 - rounding)
        if not square < MAX_SQUARE:  # products would overflow, so nothing is ruled out for this point
            rough[row, :n_columns] = 0
            offset = MAX_SQUARE
        rough[row, n_columns + are_queries] = offset
    return rough


@inline
def _any_above(values: np.ndarray, start: int, limit: Any) -> bool:
    """For a run of values."""
    floor = lanes.broadcast(limit)
    top = floor
    for step in range(0, RUN, lanes.WIDTH):
        top = lanes.maximum(top, lanes.load(values, start + step))
    return lanes.total(top - floor) != 0


@summing_kernel
def _scan(
    closeness: np.ndarray,
    queries: np.ndarray,
    points: np.ndarray,
    first_row: int,
    unit: float,
    found: np.ndarray,
    distances: np.ndarray,
) -> None:
    factor = -0.5 / unit / unit
    n_rows = closeness.shape[1]
    for i in range(len(queries)):
        limit = np.float32(distances[i, -1] * factor)
        for start in range(0, n_rows, RUN):
            if start + RUN <= n_rows and not _any_above(closeness, i * n_rows + start, limit):
                continue
            for row in range(start, min(start + RUN, n_rows)):
                if closeness[i, np.uint64(row)] <= limit:
                    continue
                distance = squared_distance(queries, i, points, first_row + row)
                if distance < distances[i, -1]:
                    insert(found, distances, i, first_row + row, distance)
                    limit = np.float32(distances[i, -1] * factor)
