"""Grow one tree with a vector in each leaf, best split first, from histograms of a loss's derivatives.

A row of `derivatives` holds the gradients of all outputs and then their Hessians, each padded to whole lanes.
A histogram holds one such row for each bin of each column; a column's last bin is for missing values.
"""

import numpy as np

from fewvote.runtime._simd.lanes import WIDTH, add_double_to, broadcast, load, store, total
from fewvote.runtime.jit import kernel

COLUMN, LAST_LEFT, MISSING_LEFT, CHILD = range(4)  # a node's fields; a leaf's CHILD is itself
MIN_GAIN = 1e-6


@kernel
def _fill_histogram(
    bins: np.ndarray, derivatives: np.ndarray, rows: np.ndarray, starts: np.ndarray, histogram: np.ndarray
) -> None:
    width = derivatives.shape[1]
    for at in range(0, histogram.size, WIDTH):
        store(histogram, at, broadcast(0))
    for place in range(len(rows)):
        row = np.uint64(rows[place])
        for lane in range(0, width, 2 * WIDTH):
            start = rows[place] * width + lane
            for column in range(bins.shape[1]):
                add_double_to(histogram, (starts[column] + bins[row, column]) * width + lane, derivatives, start)


@kernel
def _best_split(
    histogram: np.ndarray,
    starts: np.ndarray,
    l2: float,
    prices: np.ndarray,
    directions: np.ndarray,
    node: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Write the best split into `node` and return its gain. `sums` is room for the whole's and the left's sums."""
    width = histogram.shape[1]
    half = width // 2
    penalty = broadcast(l2)
    for lane in range(0, width, WIDTH):
        running = broadcast(0)
        for bin_ in range(starts[1]):
            running = running + load(histogram, bin_ * width + lane)
        store(sums, lane, running)
    unsplit = broadcast(0)
    for lane in range(0, half, WIDTH):
        unsplit = unsplit + load(sums, lane) * load(sums, lane) / (load(sums, half + lane) + penalty)
    best = 0.0
    for column in range(len(starts) - 1):
        missing = starts[column + 1] - 1
        has_missing = histogram[missing, half] > 1e-5 * sums[half]
        for missing_left in range(1 + has_missing):
            for lane in range(0, width, WIDTH):
                store(sums, width + lane, load(histogram, missing * width + lane) * broadcast(missing_left))
            # The last value bin can go left only if NaN is there to go right.
            end = missing if has_missing and not missing_left else missing - 1
            for bin_ in range(starts[column], end):
                gain = broadcast(0) - unsplit
                for lane in range(0, half, WIDTH):
                    left_gradient = load(sums, width + lane) + load(histogram, bin_ * width + lane)
                    left_hessian = load(sums, width + half + lane) + load(histogram, bin_ * width + half + lane)
                    store(sums, width + lane, left_gradient)
                    store(sums, width + half + lane, left_hessian)
                    right_gradient = load(sums, lane) - left_gradient
                    right_hessian = load(sums, half + lane) - left_hessian
                    gain = gain + left_gradient * left_gradient / (left_hessian + penalty)
                    gain = gain + right_gradient * right_gradient / (right_hessian + penalty)
                side = missing_left if has_missing else int(prices[bin_, 1] < prices[bin_, 0])
                if total(gain) - prices[bin_, side] > best:
                    left_step = sums[width] / (sums[width + half] + l2)
                    right_step = (sums[0] - sums[width]) / (sums[half] - sums[width + half] + l2)
                    if directions[bin_] * (right_step - left_step) < 0:
                        continue
                    best = total(gain) - prices[bin_, side]
                    node[COLUMN] = column
                    node[LAST_LEFT] = bin_ - starts[column]
                    node[MISSING_LEFT] = side
    return best


@kernel
def _partition(bins: np.ndarray, starts: np.ndarray, node: np.ndarray, rows: np.ndarray, spare: np.ndarray) -> int:
    """Put the rows that go left first, and count them."""
    column = node[COLUMN]
    missing = starts[column + 1] - starts[column] - 1
    n_left = n_right = 0
    for place in range(len(rows)):
        row = rows[place]
        bin_ = bins[row, column]
        goes_left = (bin_ <= node[LAST_LEFT]) | ((bin_ == missing) & (node[MISSING_LEFT] != 0))
        rows[n_left] = spare[n_right] = row  # no branch, since the side is hard to predict
        n_left += goes_left
        n_right += 1 - goes_left
    for place in range(n_right):
        rows[n_left + place] = spare[place]
    return n_left


@kernel
def grow(
    bins: np.ndarray,
    derivatives: np.ndarray,
    starts: np.ndarray,
    n_leaves: int,
    max_depth: int,
    l2: float,
    prices: np.ndarray,
    directions: np.ndarray,
    histograms: np.ndarray,
) -> tuple[np.ndarray, float]:
    """The nodes, in the order made, and the last split's gain.

    A split's gain is less `prices[its bin, whether gaps go left]`; where it meets no gaps, they take the cheaper side.
    The first score may only step in its bin's direction.
    `histograms` is room for one a leaf.
    """
    nodes = np.zeros((2 * n_leaves - 1, 4), np.int32)
    gains = np.zeros(len(nodes))
    depths = np.zeros(len(nodes), np.int64)
    first_row = np.zeros(len(nodes), np.int64)
    end_row = np.zeros(len(nodes), np.int64)
    histogram_of = np.zeros(len(nodes), np.int64)
    rows = np.empty(len(bins), np.int64)
    spare = np.empty(len(bins), np.int64)
    sums = np.zeros(2 * derivatives.shape[1], np.float32)
    for row in range(len(bins)):
        rows[row] = row
    end_row[0] = len(bins)
    n_nodes = 1
    last_gain = 0.0
    _fill_histogram(bins, derivatives, rows, starts, histograms[0])
    gains[0] = _best_split(histograms[0], starts, l2, prices, directions, nodes[0], sums)
    while n_nodes < len(nodes):
        parent = 0
        for node in range(n_nodes):
            if gains[node] > gains[parent]:
                parent = node
        if gains[parent] <= MIN_GAIN:
            break
        last_gain = gains[parent]
        gains[parent] = 0
        n_left = _partition(bins, starts, nodes[parent], rows[first_row[parent] : end_row[parent]], spare)
        n_right = end_row[parent] - first_row[parent] - n_left
        if n_left == 0 or n_right == 0:
            continue
        left = n_nodes
        right = n_nodes + 1
        n_nodes += 2
        nodes[parent, CHILD] = left
        first_row[left] = first_row[parent]
        end_row[left] = first_row[right] = first_row[parent] + n_left
        end_row[right] = end_row[parent]
        if n_left > n_right:
            smaller, larger = right, left
        else:
            smaller, larger = left, right
        # The larger child's histogram is its parent's less the smaller one's.
        histogram_of[smaller] = right // 2
        histogram_of[larger] = histogram_of[parent]
        part = histograms[histogram_of[smaller]]
        whole = histograms[histogram_of[larger]]
        _fill_histogram(bins, derivatives, rows[first_row[smaller] : end_row[smaller]], starts, part)
        for at in range(0, whole.size, WIDTH):
            store(whole, at, load(whole, at) - load(part, at))
        for child in range(left, n_nodes):
            nodes[child, CHILD] = child
            depths[child] = depths[parent] + 1
            if depths[child] < max_depth:
                histogram = histograms[histogram_of[child]]
                gains[child] = _best_split(histogram, starts, l2, prices, directions, nodes[child], sums)
    return nodes[:n_nodes], last_gain


@kernel
def route(bins: np.ndarray, starts: np.ndarray, nodes: np.ndarray, leaves: np.ndarray) -> None:
    """Each row's leaf. Rows still on their way move down together, so that their loads overlap."""
    tests = np.empty((len(nodes), 4), np.uint32)  # as `nodes`, but MISSING_LEFT is the bin that goes left regardless
    for node in range(len(nodes)):
        column = nodes[node, COLUMN]
        tests[node, COLUMN] = column
        tests[node, LAST_LEFT] = nodes[node, LAST_LEFT] if nodes[node, CHILD] != node else 255
        tests[node, MISSING_LEFT] = starts[column + 1] - starts[column] - 1 if nodes[node, MISSING_LEFT] else 256
        tests[node, CHILD] = nodes[node, CHILD]
    moving = np.empty(1024, np.uint64)
    for start in range(0, len(bins), len(moving)):
        count = min(len(moving), len(bins) - start)
        for place in range(count):
            moving[place] = start + place
            leaves[start + place] = 0
        while count:
            n_moving = 0
            for place in range(count):
                row = moving[place]
                at = leaves[row]
                bin_ = bins[row, tests[at, COLUMN]]
                goes_right = (bin_ > tests[at, LAST_LEFT]) & (bin_ != tests[at, MISSING_LEFT])
                below = tests[at, CHILD] + np.uint32(goes_right)
                leaves[row] = below
                moving[np.uint64(n_moving)] = row
                n_moving += tests[below, CHILD] != below
            count = n_moving
