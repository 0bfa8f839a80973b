"""Small trees on blocks of rows: each feature is binned into a byte, and each split is applied to the whole block.

A row's place in a tree is a byte too: the number of the leftmost leaf below its node. It changes only on going right.
"""

import numpy as np

from fewvote.backends.blocks.features import aligned, feature_sources, read_feature, u
from fewvote.model.model import Model
from fewvote.model.trees import LEAF, Trees
from fewvote.runtime._simd.lanes import CACHE_LINE, WIDTH, add_double_to, add_pair_to, add_to, aligned_zeros
from fewvote.runtime._simd.rows import BYTE_LANES, FLOAT_LANES, count_above, load, move_above, store, zeros
from fewvote.runtime.jit import kernel

BLOCK = BYTE_LANES
MAX_SLOT_THRESHOLDS = 127  # a bin is a signed byte; a feature with more thresholds takes several slots
MAX_FLOAT32_SUM = 2**24  # it holds every whole number up to this
MIN_BLOCK_ROWS = 8  # fewer are sooner walked one by one, with no binning

SLOT = np.dtype([("first", np.int32), ("stop", np.int32), ("missing", np.float32)])  # its thresholds, and NaN's value
SPLIT = np.dtype(
    [
        ("slot_start", np.int32),
        ("left", np.int32),  # the next split, or LEAF
        ("right", np.int32),
        ("threshold", np.float32),
        ("last_left_bin", np.int8),
        ("place", np.int8),
        ("right_place", np.int8),
    ],
    align=True,
)


class BlockTrees:
    def __init__(self, model: Model, trees: Trees) -> None:
        is_split = trees.features != LEAF
        keys = 2 * trees.features[is_split].astype(np.int64) + ~trees.missing_left
        pairs = keys.astype(complex)  # which sort by key, and then by threshold
        pairs.imag = np.minimum(trees.thresholds, np.finfo(np.float32).max)  # infinity stands for NaN that goes right
        tests, test_of_split = np.unique(pairs, return_inverse=True)
        bins = (np.arange(len(tests)) - np.searchsorted(tests.real, tests.real)) % MAX_SLOT_THRESHOLDS
        firsts = np.flatnonzero(bins == 0)
        slot_keys = tests.real[firsts].astype(np.int64)

        slots = np.zeros(len(firsts), SLOT)
        slots["first"] = firsts
        slots["stop"] = np.r_[firsts, len(tests)][1:]
        slots["missing"] = np.where(slot_keys % 2, np.inf, -np.inf)

        places = _leftmost_leaves(trees)
        split_of_node = np.where(is_split, is_split.cumsum() - 1, LEAF)
        splits = np.zeros(len(keys), SPLIT)
        splits["slot_start"] = BLOCK * (np.cumsum(bins == 0) - 1)[test_of_split]
        splits["left"] = split_of_node[trees.left_children]
        splits["right"] = split_of_node[trees.left_children + 1]
        splits["threshold"] = pairs.imag
        splits["last_left_bin"] = bins[test_of_split]
        splits["place"] = places[is_split]
        splits["right_place"] = places[trees.left_children + 1]

        is_exact = trees.has_whole_scores and trees.n_trees * np.abs(trees.values * 1.0).max() <= MAX_FLOAT32_SUM
        dtype = np.float32 if is_exact else np.float64
        width = next((width for width in (2, WIDTH) if trees.n_outputs <= width), 2 * WIDTH)
        values = np.zeros((len(trees.leaf_rows), trees.n_outputs + -trees.n_outputs % width), dtype)
        n_leaves = trees.tree_sizes.astype(np.int64) // 2 + 1
        first_leaves = np.repeat(n_leaves.cumsum() - n_leaves, n_leaves)
        values[first_leaves + places[~is_split], : trees.n_outputs] = trees.values[trees.leaf_rows]
        in_groups = aligned_zeros(values.shape[1] // width, len(values), width, dtype=dtype)
        in_groups[:] = values.reshape(len(values), -1, width).swapaxes(0, 1)
        first_splits = np.r_[0, np.cumsum(n_leaves - 1)]
        inputs = *feature_sources(model, slot_keys // 2), slots, tests.imag.astype(np.float32)
        self._tables = *inputs, splits, first_splits, in_groups, float(trees.step)
        n_floats = BLOCK * (1 + values[0].nbytes // 4)  # for a feature and the sums
        n_bytes = BLOCK * (1 + len(slots))  # for the leaves and the bins
        self._space = 2 * ((4 * n_floats + n_bytes + CACHE_LINE) // 8)

    def add_scores(self, features: np.ndarray, scores: np.ndarray) -> bool:
        """Return False if a tested value is infinite."""
        return bool(_add_trees(features, scores, np.empty(self._space, np.float32), *self._tables))


def _leftmost_leaves(trees: Trees) -> np.ndarray:
    """For each node, that leaf's number within its tree, counted so that the root's is zero."""
    is_split = trees.features != LEAF
    leftmost = np.arange(trees.n_nodes)
    leftmost[is_split] = trees.left_children
    while is_split[leftmost].any():
        leftmost = leftmost[leftmost]
    numbers = np.cumsum(~is_split)[leftmost]
    sizes = trees.tree_sizes.astype(np.int64)
    return (numbers - np.repeat(numbers[trees.roots], sizes)) % np.repeat(sizes // 2 + 1, sizes)


@kernel
def _add_trees(
    X: np.ndarray,
    scores: np.ndarray,
    space: np.ndarray,
    sources: np.ndarray,
    looked_up: np.ndarray,
    slots: np.ndarray,
    thresholds: np.ndarray,
    splits: np.ndarray,
    first_splits: np.ndarray,
    values: np.ndarray,
    step: float,
) -> bool:
    n_groups, n_leaves, width = values.shape  # a group of classes fills a vector
    feature = aligned(space)
    sums = feature[BLOCK:].view(values.dtype)
    leaves = sums[n_groups * BLOCK * width :].view(np.int8)
    bins = leaves[BLOCK:]
    unbinned = bins.view(np.float32)  # the values of a few rows fit in the place of a block's bins
    is_finite = True
    for start in range(0, len(X), BLOCK):
        count = min(BLOCK, len(X) - start)
        for slot in range(len(slots)):
            is_finite &= read_feature(X, start, count, sources[slot], looked_up, feature)
            missing = slots[slot]["missing"]
            for row in range(count):
                value = feature[u(row)]
                feature[u(row)] = value if value == value else missing
            if count < MIN_BLOCK_ROWS:
                for row in range(count):
                    unbinned[u(slot * BLOCK // 4 + row)] = feature[u(row)]
            else:
                for row in range(0, count, FLOAT_LANES):
                    part = load(feature, row)
                    counts = zeros(np.int32)
                    for test in range(np.int64(slots[slot]["first"]), slots[slot]["stop"]):
                        counts = count_above(counts, part, thresholds[u(test)])
                    store(bins, slot * BLOCK + row, counts)

        for cell in range(n_groups * count * width):
            sums[u(cell)] = 0
        for tree in range(len(first_splits) - 1):
            first = first_splits[tree]
            stop = first_splits[tree + 1]
            if count < MIN_BLOCK_ROWS and first < stop:
                for row in range(count):
                    leaves[row] = 0
                    index = first
                    while index != LEAF:
                        split = splits[u(index)]
                        index = split["left"]
                        if unbinned[u(split["slot_start"] // 4 + row)] > split["threshold"]:
                            leaves[row] = split["right_place"]
                            index = split["right"]
            else:
                places = zeros(np.int8)
                for index in range(first, stop):
                    split = splits[u(index)]
                    tested = load(bins, split["slot_start"])
                    places = move_above(places, split["place"], split["right_place"], tested, split["last_left_bin"])
                store(leaves, 0, places)
            for group in range(n_groups):
                first_leaf = group * n_leaves + first + tree
                if width == 2:
                    for row in range(count):
                        add_pair_to(sums, 2 * row, values, 2 * (first_leaf + np.uint8(leaves[u(row)])))
                    continue
                for row in range(count):
                    leaf = first_leaf + np.uint8(leaves[u(row)])
                    if width == WIDTH:
                        add_to(sums, (group * count + row) * WIDTH, values, leaf * WIDTH)
                    else:
                        add_double_to(sums, (group * count + row) * 2 * WIDTH, values, leaf * 2 * WIDTH)

        for k in range(scores.shape[1]):
            first_cell = k // width * count * width + k % width
            for row in range(count):
                scores[u(start + row), u(k)] += sums[u(first_cell + row * width)] * step
    return is_finite
