"""The searches find what sorting all distances finds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from fewvote.ensemble.dynamic.neighbours import ScanSearch, TreeSearch, search_among
from fewvote.ensemble.dynamic.region import Regions, padded

SHAPES = {
    "plain": lambda X: X,
    "copies": lambda X: X.round(),
    "constant": lambda X: 0 * X,
    "far from zero": lambda X: X + 1e12,
    "tiny": lambda X: X * 1e-40,
    "two tight clusters": lambda X: X + 1e5 * (np.arange(len(X)) % 2)[:, None],
    "outliers": lambda X: X * np.where(np.arange(len(X)) % 97 == 96, 1e22, 1)[:, None],
    "a speck between two rows": lambda X: np.r_[np.ones_like(X[:1]), -np.ones_like(X[:1]), X[2:] * 1e-23],
    "late outliers": lambda X: X * np.where(np.arange(len(X)) > 600, 1e40, 1)[:, None],
}


@pytest.mark.parametrize("search", [ScanSearch, TreeSearch])
@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(n_rows=st.sampled_from([1, 7, 33, 1100]), n_columns=st.sampled_from([1, 3, 20]), k=st.integers(1, 40))
def test_the_nearest_rows_come_in_order(search, shape, n_rows, n_columns, k):
    X = SHAPES[shape](np.random.default_rng(k).standard_normal((n_rows + 20, n_columns)))
    k = min(k, n_rows)
    found = search(X[:n_rows]).nearest(X[-30:], k)
    distances = cdist(X[-30:], X[:n_rows])
    assert_allclose(np.take_along_axis(distances, found, axis=1), np.sort(distances)[:, :k], rtol=1e-12)
    assert all(len(set(own)) == k for own in found)


def test_sparse_rows_have_the_neighbours_of_dense_ones():
    X = np.random.default_rng(0).standard_normal((60, 9)).clip(min=0)
    assert_array_equal(search_among(csr_array(X)).nearest(csr_array(X), 4), search_among(X).nearest(X, 4))


def test_a_member_skips_the_rows_that_it_trained_on_and_a_row_skips_itself():
    X = np.arange(5.0)[:, None]
    mask = np.array([[1, 1, 1, 1, 1], [0, 1, 0, 1, 1], [1, 0, 0, 0, 1]], bool)
    region = Regions(X, 2, mask).around(X[:1], own_rows=np.array([0]))
    assert region.of(padded(np.tile(10 * X, 3), blank=-1))[:, 0].T.tolist() == [[10, 20], [10, 30], [40, -1]]
