"""Cross-fitted choice, and the coding of groups, which all the jobs share."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewvote as fv
from fewvote.data.splits.cross_fitting import cross_fitted
from fewvote.data.splits.groups import group_codes
from fewvote.studying.verdict import verdict_of


@given(st.integers(0, 999))
def test_each_row_gets_the_choice_of_the_other_folds(seed):
    random = np.random.default_rng(seed)
    folds = random.permutation(np.arange(23) % 4) * 2
    scores = random.normal(size=(6, 23))  # candidates by rows
    expected = [max(scores, key=lambda own: sum(own[folds != folds[row]]))[row] for row in range(23)]
    assert cross_fitted(folds, lambda rows: scores[scores[:, rows].sum(axis=1).argmax()]).tolist() == expected


@pytest.mark.parametrize("groups", [["b", "a", "b"], [7.5, 2, 7.5], [[7], [2], [7]], np.array(["x", 1, "x"], object)])
def test_groups_of_any_type_become_codes(groups):
    assert group_codes(groups, 3).tolist() == [1, 0, 1]


@pytest.mark.parametrize("groups", [["b", None, "a"], [7, np.nan, 2]])
def test_a_gap_in_groups_is_an_error_on_a_row_that_is_used(groups):
    with pytest.raises(fv.InputError, match="no gaps"):
        group_codes(groups, 3)
    assert group_codes(groups, 3, used=np.array([True, False, True])).tolist() == [1, 0]


def test_a_tie_in_a_study_goes_to_the_first_candidate():
    scores = np.array([[[0.3, 0.0, 0.5]], [[0.1, 0.2, 0.0]]])  # 0.1 + 0.2 exceeds 0.3 by rounding alone
    assert verdict_of(scores, scores, perfect=1).best_member == pytest.approx(0.8 / 3)
