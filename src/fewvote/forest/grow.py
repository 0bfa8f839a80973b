"""Grow one tree with a vector in each leaf, best split first, from histograms of gradients.

A row of `slopes` holds the gradients of all classes and then their curvatures, each padded to whole lanes.
A histogram holds one such row for each bin of each column; a column's last bin is for missing values.
"""

import numpy as np

from fewvote.runtime.jit import kernel
from fewvote.runtime.lanes import WIDTH, add_double_to, load, spread, store, total

COLUMN, LAST_LEFT, MISSING_LEFT, CHILD = range(4)  # a node's fields; a leaf's CHILD is itself


@kernel
def _tally(bins: np.ndarray, slopes: np.ndarray, rows: np.ndarray, starts: np.ndarray, histogram: np.ndarray) -> None:
    width = slopes.shape[1]
    for at in range(0, histogram.size, WIDTH):
        store(histogram, at, spread(0))
    for place in range(len(rows)):
        row = np.uint64(rows[place])
        for lane in range(0, width, 2 * WIDTH):
            start = rows[place] * width + lane
            for column in range(bins.shape[1]):
                add_double_to(histogram, (starts[column] + bins[row, column]) * width + lane, slopes, start)


@kernel
def _best_split(histogram: np.ndarray, starts: np.ndarray, ridge: float, node: np.ndarray, sums: np.ndarray) -> float:
    """Write the best split into `node` and return its gain. `sums` is room for the whole's and the left's sums."""
    width, damping = histogram.shape[1], spread(ridge)
    half, unsplit, best = width // 2, spread(0), 0.0
    for lane in range(0, width, WIDTH):
        running = spread(0)
        for bin_ in range(starts[1]):
            running = running + load(histogram, bin_ * width + lane)
        store(sums, lane, running)
    for lane in range(0, half, WIDTH):
        unsplit = unsplit + load(sums, lane) * load(sums, lane) / (load(sums, half + lane) + damping)
    for column in range(len(starts) - 1):
        missing = starts[column + 1] - 1
        has_missing = histogram[missing, half] > 1e-5 * sums[half]
        for missing_left in range(1 + has_missing):
            for lane in range(0, width, WIDTH):
                store(sums, width + lane, load(histogram, missing * width + lane) * spread(missing_left))
            for bin_ in range(starts[column], missing - 1 + (has_missing and not missing_left)):
                score = spread(0) - unsplit
                for lane in range(0, half, WIDTH):
                    slope = load(sums, width + lane) + load(histogram, bin_ * width + lane)
                    curve = load(sums, width + half + lane) + load(histogram, bin_ * width + half + lane)
                    store(sums, width + lane, slope)
                    store(sums, width + half + lane, curve)
                    other_slope, other_curve = load(sums, lane) - slope, load(sums, half + lane) - curve
                    score = (
                        score + slope * slope / (curve + damping) + other_slope * other_slope / (other_curve + damping)
                    )
                if total(score) > best:
                    best = total(score)
                    node[COLUMN], node[LAST_LEFT], node[MISSING_LEFT] = column, bin_ - starts[column], missing_left
    return best


@kernel
def grow(
    bins: np.ndarray, slopes: np.ndarray, starts: np.ndarray, n_leaves: int, ridge: float, histograms: np.ndarray
) -> np.ndarray:
    """The nodes, in the order made. `histograms` is room for one a leaf."""
    nodes, gains = np.zeros((2 * n_leaves - 1, 4), np.int32), np.zeros(2 * n_leaves - 1)
    spans = np.zeros((len(nodes), 3), np.int64)  # first row, end of rows, histogram
    rows, spare, sums = (
        np.empty(len(bins), np.int64),
        np.empty(len(bins), np.int64),
        np.zeros(2 * slopes.shape[1], np.float32),
    )
    for row in range(len(bins)):
        rows[row] = row
    spans[0, 1], n_nodes = len(bins), 1
    _tally(bins, slopes, rows, starts, histograms[0])
    gains[0] = _best_split(histograms[0], starts, ridge, nodes[0], sums)
    while n_nodes < len(nodes):
        parent = 0
        for node in range(n_nodes):
            parent = node if gains[node] > gains[parent] else parent
        if gains[parent] <= 1e-6:
            break
        first, end, shared = spans[parent, 0], spans[parent, 1], spans[parent, 2]
        column, middle, n_right = nodes[parent, COLUMN], first, 0
        missing, any_missing = starts[column + 1] - starts[column] - 1, False
        for place in range(first, end):
            row = rows[place]
            bin_ = bins[row, column]
            left = (bin_ <= nodes[parent, LAST_LEFT]) | ((bin_ == missing) & (nodes[parent, MISSING_LEFT] != 0))
            any_missing |= bin_ == missing
            rows[middle] = spare[n_right] = row
            middle, n_right = middle + left, n_right + 1 - left
        for place in range(n_right):
            rows[middle + place] = spare[place]
        gains[parent] = 0
        if middle in (first, end):
            continue
        nodes[parent, CHILD] = n_nodes
        if not any_missing:  # NaN follows the larger side, as in scikit-learn
            nodes[parent, MISSING_LEFT] = middle - first > n_right
        spans[n_nodes, 0], spans[n_nodes, 1], spans[n_nodes + 1, 0], spans[n_nodes + 1, 1] = first, middle, middle, end
        small = n_nodes + (middle - first > n_right)
        large, fresh = 2 * n_nodes + 1 - small, (n_nodes + 1) // 2
        spans[small, 2], spans[large, 2] = fresh, shared
        # The larger child's histogram is its parent's less the smaller one's.
        part, whole = histograms[fresh], histograms[shared]
        _tally(bins, slopes, rows[spans[small, 0] : spans[small, 1]], starts, part)
        for at in range(0, whole.size, WIDTH):
            store(whole, at, load(whole, at) - load(part, at))
        for child in range(n_nodes, n_nodes + 2):
            nodes[child, CHILD] = child
            gains[child] = _best_split(histograms[spans[child, 2]], starts, ridge, nodes[child], sums)
        n_nodes += 2
    return nodes[:n_nodes]


@kernel
def route(bins: np.ndarray, starts: np.ndarray, nodes: np.ndarray, leaves: np.ndarray) -> None:
    """Each row's leaf. Rows still on their way move down together, so that their loads overlap."""
    goes = np.empty((len(nodes), 4), np.uint32)
    for node in range(len(nodes)):
        column, is_split = nodes[node, COLUMN], nodes[node, CHILD] != node
        goes[node, 0], goes[node, 1], goes[node, 3] = (
            column,
            nodes[node, LAST_LEFT] if is_split else 255,
            nodes[node, CHILD],
        )
        goes[node, 2] = starts[column + 1] - starts[column] - 1 if nodes[node, MISSING_LEFT] else 256
    moving = np.empty(1024, np.uint64)
    for start in range(0, len(bins), len(moving)):
        count = min(len(moving), len(bins) - start)
        for place in range(count):
            moving[place], leaves[start + place] = start + place, 0
        while count:
            still = 0
            for place in range(count):
                row = moving[place]
                at = leaves[row]
                bin_ = bins[row, goes[at, 0]]
                below = goes[at, 3] + np.uint32((bin_ > goes[at, 1]) & (bin_ != goes[at, 2]))
                leaves[row], moving[np.uint64(still)] = below, row
                still += goes[below, 3] != below
            count = still
