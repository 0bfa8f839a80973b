"""From how the members did on a row's neighbours to their weights on that row."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from fewvote.ensemble.dynamic.region import Region, Regions, padded
from fewvote.profile import Block
from fewvote.runtime.threads import one_blas_thread, thread_map

MAX_BATCH_ROWS = 512
MAX_BATCH_CELLS = 2**20  # neighbours by rows by members


class Method:
    """`known` holds the members' outputs on the rows that judge them, and `y` the truth there, as class codes."""

    picks_one: ClassVar[bool] = False
    reads_proba: ClassVar[bool] = False

    def __init__(self, known: Block, y: np.ndarray, points: Any, k: int) -> None:
        self.regions = Regions(points, k, known.mask)
        self.right = padded((known.votes == y).T)
        self.y = padded(y, blank=-1)
        self.n_classes = known.n_classes

    def weights(self, block: Block, rows: np.ndarray, points: Any) -> np.ndarray:
        """For these rows of the block, which lie at `points`: rows by members. If none is competent, all count."""

        def weigh(batch: slice) -> np.ndarray:
            return self._weights(self.regions.around(points[batch]), block, rows[batch])

        weights = np.concatenate(self._in_batches(weigh, len(rows)))
        return weights + ~weights.any(axis=1, keepdims=True)

    def _in_batches(self, function: Callable[[slice], Any], n_rows: int) -> list[Any]:
        size = min(MAX_BATCH_ROWS, MAX_BATCH_CELLS // (self.regions.k * self.right.shape[1]) + 1)
        with one_blas_thread():  # the batches have the threads, and their products are too small to share
            return list(thread_map(function, [slice(start, start + size) for start in range(0, n_rows, size)]))

    def _weights(self, region: Region, block: Block, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _n_right(self, region: Region) -> np.ndarray:
        return _count(region.of(self.right))


class KnoraUnion(Method):
    """A member has a vote for each neighbour that it gets right."""

    def _weights(self, region: Region, block: Block, rows: np.ndarray) -> np.ndarray:
        return self._n_right(region)


class KnoraEliminate(Method):
    """The members that get the longest run of neighbours right, from the nearest on."""

    def _weights(self, region: Region, block: Block, rows: np.ndarray) -> np.ndarray:
        unbroken = region.of(self.right)
        for place in range(1, len(unbroken)):
            unbroken[place] &= unbroken[place - 1]
        runs = _count(unbroken)
        return runs == runs.max(axis=1, keepdims=True)


class DesPerformance(Method):
    """The members that beat a random guess."""

    def _weights(self, region: Region, block: Block, rows: np.ndarray) -> np.ndarray:
        return self._n_right(region) > self.regions.k // self.n_classes


class OverallLocalAccuracy(Method):
    """The member that gets most neighbours right."""

    picks_one = True

    def _weights(self, region: Region, block: Block, rows: np.ndarray) -> np.ndarray:
        return _first_best(self._n_right(region))


class LocalClassAccuracy(Method):
    """The member that is most accurate on the neighbours of the class that it names."""

    picks_one = True

    def _weights(self, region: Region, block: Block, rows: np.ndarray) -> np.ndarray:
        alike = self.y[region.rows] == block.votes.T[rows]
        return _first_best(_count(alike & region.of(self.right)) / np.maximum(_count(alike), 1))


def _count(flags: np.ndarray) -> np.ndarray:
    return flags.view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(len(flags)))


def _first_best(competence: np.ndarray) -> np.ndarray:
    return competence.argmax(axis=1)[:, None] == np.arange(competence.shape[1])
