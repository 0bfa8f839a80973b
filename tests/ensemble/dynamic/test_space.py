"""Rows with text, gaps and columns of any size, as points."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from fewvote.ensemble.dynamic.space import Space, are_plain_numbers

COLUMNS = {
    "pay": [100.0, 300.0, None, 100.0, 300.0, None],
    "town": ["a", "a", "b", "b", None, None],
    "member": [True, False, True, False, False, False],
    "id": list("uvwxyz"),
}
STEP = 1.5**0.5
POINTS = [  # pay, member, a gap in pay, and three towns
    [1 * STEP, 1, 0, 1, 0, 0],
    [3 * STEP, 0, 0, 1, 0, 0],
    [2 * STEP, 1, 1, 0, 1, 0],
    [1 * STEP, 0, 0, 0, 1, 0],
    [3 * STEP, 0, 0, 0, 0, 1],
    [2 * STEP, 0, 1, 0, 0, 1],
]


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).astype({"town": "category"}),
        pd.DataFrame(COLUMNS).to_numpy(),
        pl.DataFrame(COLUMNS),
        list(zip(*COLUMNS.values(), strict=True)),
    ],
)
def test_every_form_of_a_table_gives_the_same_points_together_or_alone(X):
    space = Space(X, scale=True)
    assert not are_plain_numbers(X)
    assert_allclose(space.points(X), POINTS)
    assert_allclose(np.vstack([space.points(X[row : row + 1]) for row in range(6)]), POINTS)


def test_numbered_categories_are_not_ordered_and_new_ones_match_none():
    space = Space(pd.DataFrame({"shop": pd.Categorical([1, 1, 50, 50])}), scale=True)
    assert space.points(pd.DataFrame({"shop": [50, 7, None]})).tolist() == [[0, 1], [0, 0], [0, 0]]


def test_dates_are_near_if_they_are_close_in_time():
    X = pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2020-01-03", None], utc=True)})
    assert_allclose(np.diff(Space(X, scale=True).points(X)[:, 0]), [2 * STEP, -STEP])


def test_sparse_columns_are_scaled_unless_they_are_flags_or_word_weights():
    X = csr_array(np.array([[0, 0.2, 1], [400, 0, 0]]))
    assert_allclose(Space(X, scale=True).points(X).toarray(), [[0, 0.2, 1], [2, 0, 0]])


def test_text_in_a_column_of_numbers_is_refused():
    with pytest.raises(ValueError, match="Column 0 of X holds text"):
        Space(pd.DataFrame({"pay": [1, 2]}), scale=True).points(pd.DataFrame({"pay": ["high"]}))
