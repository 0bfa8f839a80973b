"""Binning the columns."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fewvote.shrinking.students.bins import MAX_BINS, Bins, _edges


@pytest.mark.parametrize(
    "values",
    [[], [1], [1, np.nextafter(np.float32(1), 2)], [-3e38, 3e38, 3.4e38], np.r_[np.zeros(5000), np.arange(999)]],
    ids=["none", "constant", "adjacent", "huge", "mostly zero"],
)
def test_bins_divide_rows_as_their_thresholds_do(values):
    column = np.append(values, np.nan).astype(np.float32)
    bins = Bins(np.arange(1), [_edges(column, column[:0])])
    *placed, missing = bins.place(column[:, None])[:, 0]
    assert missing == bins.starts[1] - 1
    assert min(len(set(values)), 0.9 * MAX_BINS) <= len(set(placed)) <= MAX_BINS
    for last_left in range(missing):
        assert_array_equal(np.less_equal(placed, last_left), column[:-1] <= bins.thresholds(0, last_left))


def test_a_narrow_column_far_from_zero_keeps_its_bins(rng):
    values = rng.normal(1000, 1, (5000, 1)).astype(np.float32)
    assert len(Bins.of(values, np.arange(1), None, {}).edges[0]) > 50
