"""Columns cut into a few ranges, so that splits can be found from histograms."""

from dataclasses import dataclass

import numpy as np

from fewvote.runtime.threads import thread_map

MAX_BINS = 128
MAX_ROWS = 50_000  # that the edges are taken from
MIN_KEPT_SHARE = 0.5  # of the edges, that must stay distinct when they are rounded
MAX_SPLITS = 200_000
MIN_EXACT_SHARE = 1 / 32  # of the teacher's splits on a column, from which a threshold is kept exactly


@dataclass
class Bins:
    """A column's bin b holds the values above edge b - 1 and up to edge b; one more bin holds NaN."""

    columns: np.ndarray
    edges: list[np.ndarray]

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        columns: np.ndarray,
        splits: tuple[np.ndarray, np.ndarray] | None,
        forced: dict[int, list[tuple[float, float]]],
    ) -> "Bins":
        """`values` holds just these columns. `splits` are the features that the teacher tests, and their thresholds.

        `forced` gives columns some pairs of values that must fall in different bins.
        """
        values = values[:: -(-len(values) // MAX_ROWS)]
        tested, thresholds = splits or (np.zeros(0), np.zeros(0))
        step = len(thresholds) // MAX_SPLITS + 1
        tested = tested[::step]
        thresholds = thresholds[::step]
        edges = [_edges(values[:, j], thresholds[tested == column]) for j, column in enumerate(columns)]
        pairs = [np.array(forced.get(column, []), np.float32).reshape(-1, 2).T for column in columns.tolist()]
        return cls(columns, [np.union1d(own, _between(*pair)) for own, pair in zip(edges, pairs, strict=True)])

    @property
    def starts(self) -> np.ndarray:
        """Where each column's bins begin in a histogram, and where the last ends."""
        return np.cumsum([0] + [len(edges) + 2 for edges in self.edges])

    def place(self, values: np.ndarray) -> np.ndarray:
        def place_column(j: int) -> np.ndarray:
            # NaN sorts after infinity.
            return np.searchsorted(np.append(self.edges[j], np.float32(np.inf)), values[:, j]).astype(np.uint8)

        return np.stack(list(thread_map(place_column, range(len(self.edges)))), axis=1)

    def thresholds(self, columns: np.ndarray, last_left: np.ndarray) -> np.ndarray:
        """Past a column's last edge, only NaN goes right."""
        edges = np.concatenate([np.r_[edges, np.inf, np.inf] for edges in self.edges]).astype(np.float32)
        return edges[self.starts[columns] + last_left]


def _edges(column: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Half follow the rows and half the teacher's thresholds, which find a rare class in a column's far tail."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(values) <= MAX_BINS:
        return _between(values[:-1], values[1:])
    splits = np.bincount(np.searchsorted(values[1:], thresholds, side="right"), minlength=len(values))
    mass = (_shares(counts) + _shares(splits)).cumsum()
    below = np.searchsorted(mass[:-2], np.arange(1, MAX_BINS) * mass[-1] / MAX_BINS)
    exact = np.flatnonzero(splits[:-1] > MIN_EXACT_SHARE * max(splits.sum(), MAX_BINS))
    return np.union1d(_moved(_between(values[below], values[below + 1])), _between(values[exact], values[exact + 1]))


def _moved(edges: np.ndarray) -> np.ndarray:
    """Among many values an edge may move, so that the file or C holds it in fewer bytes."""
    if len(edges) > 1:
        gaps = np.diff(edges.astype(np.float64))
        edges = np.unique(_shortened(edges, np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]) / 3))
    for n_zeros in 16, 8:
        if len(coarse := np.unique(_rounded(edges, n_zeros))) >= MIN_KEPT_SHARE * len(edges):
            return coarse[np.isfinite(coarse)]
    return edges


def _between(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Near the middle of each pair, a number that is short to store."""
    middles = lows / 2 + highs / 2
    middles = np.where(middles < highs, middles, lows)
    return np.unique(_shortened(middles, (highs / 4 - lows / 4).astype(np.float64)))


def _rounded(numbers: np.ndarray, n_zeros: int) -> np.ndarray:
    """To the nearest float32 that ends in so many zero bits."""
    return ((numbers.view(np.uint32) + np.uint32(1 << n_zeros - 1)) >> n_zeros << n_zeros).view(np.float32)


def _shortened(numbers: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Within `room` of each number, a float32 with the most trailing zero bits."""
    result = numbers.copy()
    for n_zeros in range(1, 24):
        rounded = _rounded(numbers, n_zeros)
        result = np.where(np.abs(rounded.astype(np.float64) - numbers) <= room, rounded, result)
    return result


def _shares(counts: np.ndarray) -> np.ndarray:
    """One very common value, such as zero, must not use up the bins."""
    capped = np.minimum(counts, max(counts.sum() / MAX_BINS, 1))
    return capped / max(capped.sum(), 1)
