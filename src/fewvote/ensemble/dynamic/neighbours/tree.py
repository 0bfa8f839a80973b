"""Nearest neighbours among many rows of few columns."""

from typing import Any

import numpy as np

from fewvote.ensemble.dynamic.neighbours.shortlist import insert, none_found, squared_distance
from fewvote.runtime.jit import inline, kernel

LEAF_ROWS = 24


class TreeSearch:
    """A k-d tree. Each node has a run of the reordered rows, and the box around them."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = np.array(points, np.float64, order="C")
        self.order = np.arange(len(points))
        self.nodes, self.boxes = _grow_tree(self.points, self.order)

    def nearest(self, queries: np.ndarray, count: int) -> np.ndarray:
        queries = np.ascontiguousarray(queries, np.float64)
        found, distances = none_found(len(queries), count)
        _search_tree(self.nodes, self.boxes, queries, self.points, found, distances)
        return self.order[found]


@inline
def _partition(points: np.ndarray, order: np.ndarray, start: int, stop: int, column: int, cut: float) -> int:
    """Move the rows below the cut to the front, and return where the others start."""
    middle = start
    for row in range(start, stop):
        is_below = points[row, column] < cut
        # Swapping every row does no harm, and spares a branch that cannot be foreseen.
        for other in range(points.shape[1]):
            points[row, other], points[middle, other] = points[middle, other], points[row, other]
        order[row], order[middle] = order[middle], order[row]
        middle += is_below
    return middle


@kernel
def _grow_tree(points: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes hold a start, a stop and the first of two children, or 0. Boxes hold a low and a high corner."""
    nodes = np.empty((2 * len(points), 3), np.intp)
    nodes[0] = 0, len(points), 0
    boxes = np.empty((len(nodes), 2, points.shape[1]))
    n_nodes = 1
    node = 0
    while node < n_nodes:
        start, stop, _ = nodes[node]
        widest = 0
        for column in range(points.shape[1]):
            low = high = points[start, column]
            for row in range(start, stop):
                low = min(low, points[np.uint64(row), column])
                high = max(high, points[np.uint64(row), column])
            boxes[node, 0, column] = low
            boxes[node, 1, column] = high
            if high - low > boxes[node, 1, widest] - boxes[node, 0, widest]:
                widest = column
        if stop - start > LEAF_ROWS:
            cut = boxes[node, 0, widest] / 2 + boxes[node, 1, widest] / 2
            middle = _partition(points, order, start, stop, widest, cut)
            if middle == start:  # they are all alike
                middle = (start + stop) // 2
            nodes[node, 2] = n_nodes
            nodes[n_nodes] = start, middle, 0
            nodes[n_nodes + 1] = middle, stop, 0
            n_nodes += 2
        node += 1
    return nodes[:n_nodes].copy(), boxes[:n_nodes].copy()


@inline
def _squared_distance_to_box(queries: np.ndarray, i: int, boxes: np.ndarray, node: Any) -> float:
    total = 0.0
    for column in range(queries.shape[1]):
        value = queries[i, column]
        total += (value - min(max(value, boxes[node, 0, column]), boxes[node, 1, column])) ** 2
    return total


@kernel
def _search_tree(
    nodes: np.ndarray,
    boxes: np.ndarray,
    queries: np.ndarray,
    points: np.ndarray,
    found: np.ndarray,
    distances: np.ndarray,
) -> None:
    waiting = np.empty(len(nodes), np.uint64)
    bounds = np.empty(len(nodes))
    for i in range(len(queries)):
        waiting[0] = 0
        bounds[0] = 0
        top = 0
        while top >= 0:
            node = waiting[top]
            if bounds[top] >= distances[i, -1]:
                top -= 1
            elif nodes[node, 2] == 0:
                for row in range(nodes[node, 0], nodes[node, 1]):
                    distance = squared_distance(queries, i, points, np.uint64(row))
                    if distance < distances[i, -1]:
                        insert(found, distances, i, row, distance)
                top -= 1
            else:
                left = nodes[node, 2]
                to_left = _squared_distance_to_box(queries, i, boxes, np.uint64(left))
                to_right = _squared_distance_to_box(queries, i, boxes, np.uint64(left + 1))
                waiting[top] = left + (to_left <= to_right)
                bounds[top] = max(to_left, to_right)
                top += 1  # the nearer child is next
                waiting[top] = left + (to_left > to_right)
                bounds[top] = min(to_left, to_right)
