"""The nearest rows found so far for each query, and their squared distances."""

from typing import Any

import numpy as np

from fewvote.runtime.jit import inline


def none_found(n_queries: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros((n_queries, count), np.intp), np.full((n_queries, count), np.inf)


@inline
def squared_distance(queries: np.ndarray, i: int, points: np.ndarray, row: Any) -> float:
    total = 0.0
    for column in range(points.shape[1]):
        total += (queries[i, column] - points[row, column]) ** 2
    return total


@inline
def insert(found: np.ndarray, distances: np.ndarray, i: int, row: int, distance: float) -> None:
    place = found.shape[1] - 1
    while place > 0 and distances[i, place - 1] > distance:
        found[i, place] = found[i, place - 1]
        distances[i, place] = distances[i, place - 1]
        place -= 1
    found[i, place] = row
    distances[i, place] = distance
