"""Regions of competence: the known rows on which each member is judged for a new row."""

from dataclasses import dataclass
from math import ceil, sqrt
from typing import Any

import numpy as np

from fewvote.ensemble.dynamic.neighbours import search_among
from fewvote.runtime.jit import kernel

REACH_DEVIATIONS = 4  # so that hardly any member runs out of neighbours that it did not train on


@dataclass
class Region:
    rows: np.ndarray  # (k, queries, members or 1), nearest first; -1 where a member has fewer

    def of(self, table: np.ndarray) -> np.ndarray:
        """From a `padded` table of known rows by members, the values with shape (k, queries, members)."""
        if self.rows.shape[2] == 1:
            return table.take(self.rows[:, :, 0], axis=0)
        return table[self.rows, np.arange(table.shape[1])]


class Regions:
    """Finds each member's `k` nearest rows among those where the `mask`, of members by rows, lets it be judged."""

    def __init__(self, points: Any, k: int, mask: np.ndarray | None) -> None:
        self.search = search_among(points)
        self.n_rows = points.shape[0]
        self.k = k
        self.allowed = None if mask is None else np.ascontiguousarray(mask.T)
        self.reach = k if mask is None else ceil((k + REACH_DEVIATIONS * sqrt(k)) / mask.mean())

    def around(self, queries: Any, own_rows: np.ndarray | None = None) -> Region:
        """Known rows, whose positions are `own_rows`, are not their own neighbours."""
        count = min(self.reach + (own_rows is not None), self.n_rows)
        nearest = self.search.nearest(queries, count)
        if self.allowed is None and own_rows is None and count == self.k:
            return Region(nearest.T[:, :, None])
        allowed = np.ones((self.n_rows, 1), bool) if self.allowed is None else self.allowed
        return Region(
            _first_allowed(nearest, allowed, np.full(len(nearest), -1) if own_rows is None else own_rows, self.k)
        )


def padded(table: np.ndarray, blank: int = 0) -> np.ndarray:
    """The table with a last row for the neighbours that a member lacks."""
    return np.concatenate([table, np.full((1, *table.shape[1:]), blank, table.dtype)])


@kernel
def _first_allowed(nearest: np.ndarray, allowed: np.ndarray, own_rows: np.ndarray, k: int) -> np.ndarray:
    n_members = allowed.shape[1]
    rows = np.full((k, len(nearest), n_members), -1, np.int32)
    for query in range(len(nearest)):
        for member in range(n_members):
            n_found = 0
            for row in nearest[query]:
                if allowed[row, member] and row != own_rows[query]:
                    rows[n_found, query, member] = row
                    n_found += 1
                    if n_found == k:
                        break
    return rows
