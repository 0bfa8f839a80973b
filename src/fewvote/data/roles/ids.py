"""Telling a repeated id, such as a patient's, from a category, such as a store.

New rows fall into old categories, but bring new ids. So an id has many values, and either each has few rows, or its
rows are more alike than a category would make them.
"""

from collections.abc import Sequence

import numpy as np

from fewvote.data.splits.groups import MAX_GROUP_SHARE, is_function_of

MIN_IDS = 20
MIN_GROUPS = 5
MAX_MEAN_ROWS = 10  # up to which the name alone makes an id
MIN_PAIRS = 20
MAX_PAIRS = 2000
MAX_COMPARED_COLUMNS = 16
MAX_DISTANCE_RATIO = 0.4


def may_be_groups(codes: np.ndarray) -> bool:
    return _has_levels(codes, MIN_GROUPS)


def are_ids(codes: np.ndarray, y: np.ndarray, others: Sequence[np.ndarray]) -> bool:
    """Whether a column that is named as an id plainly is one."""
    if not _has_levels(codes, MIN_IDS):
        return False
    has_few_rows = len(codes) <= MAX_MEAN_ROWS * (codes.max() + 1)
    return bool(has_few_rows or is_function_of(codes, y) or are_near_copies(codes, others))


def are_near_copies(codes: np.ndarray, others: Sequence[np.ndarray], min_levels: int = MIN_IDS) -> bool:
    """Whether rows with one code are far closer in most of the other columns than rows with neighbouring codes.

    A measurement fails this test, however it correlates with the others, since its neighbouring values are alike too.
    """
    if not _has_levels(codes, min_levels):
        return False
    shuffled = np.random.default_rng(0).permutation(len(codes))
    order = shuffled[np.argsort(codes[shuffled], kind="stable")]
    pairs = np.column_stack([order[:-1], order[1:]])
    is_same = codes[pairs[:, 0]] == codes[pairs[:, 1]]
    if is_same.sum() < MIN_PAIRS:
        return False
    inside = _thinned(pairs[is_same])
    across = _thinned(pairs[~is_same])
    compared = others[:: len(others) // MAX_COMPARED_COLUMNS + 1]
    distances = [(_mean_distance(values, inside), _mean_distance(values, across)) for values in compared]
    # What never varies within a code, as a product's price, describes a category just as well.
    is_close = [within < MAX_DISTANCE_RATIO * between for within, between in distances if within > 0]
    return 2 * sum(is_close) > len(is_close)


def _has_levels(codes: np.ndarray, min_levels: int) -> bool:
    sizes = np.bincount(codes)
    return bool(
        min_levels <= len(sizes) < len(codes) and sizes.max() <= max(MAX_GROUP_SHARE, 2 / len(sizes)) * len(codes)
    )


def _thinned(pairs: np.ndarray) -> np.ndarray:
    return pairs[:: len(pairs) // MAX_PAIRS + 1]


def _mean_distance(values: np.ndarray, pairs: np.ndarray) -> float:
    return float(np.nansum(np.abs(np.diff(values[pairs])))) / len(pairs)
