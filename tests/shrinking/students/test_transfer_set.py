"""Synthetic rows, importances and the categories' lookups."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fewvote.shrinking.students.disputes import with_disputed_rows
from fewvote.shrinking.students.embedding import embed_categories
from fewvote.shrinking.students.importances import find_importances
from fewvote.shrinking.students.student import Student
from fewvote.shrinking.students.synthetic import Mixer, mix_sparse
from fewvote.shrinking.students.transfer_set import make_transfer_set
from tests.shrinking.students.teachers import teacher_of


@given(st.integers(0, 1000))
def test_a_value_moves_only_among_the_rows_in_use_and_codes_and_gaps_stay(seed):
    random = np.random.default_rng(seed)
    X = np.c_[random.integers(9, size=200), random.normal(size=200)].astype(np.float32)
    X[::5, 1] = np.nan
    rows = np.arange(100, 200)
    first, second = random.integers(100, size=(2, 300))
    picks = Mixer(X, rows, 2, np.array([1])).picks(first, second, random)
    from_a_parent = (picks == rows[first, None]) | (picks == rows[second, None])
    assert np.isin(picks, rows).all()
    assert from_a_parent[:, 0].all()
    assert from_a_parent[np.isnan(X[picks[:, 1], 1]), 1].all()
    assert from_a_parent[:, 1].mean() < 0.7


@given(st.integers(0, 1000))
def test_each_cell_of_a_sparse_mixture_is_one_parents(seed):
    random = np.random.default_rng(seed)
    first, second = (sparse.random_array((30, 20), density=0.3, format="csr", rng=random) for _ in range(2))
    mixed = mix_sparse(first, second, random).toarray()
    assert ((mixed == first.toarray()) | (mixed == second.toarray())).all()
    assert 0.3 < (mixed == first.toarray())[first.toarray() != second.toarray()].mean() < 0.7


def test_columns_that_matter_only_together_are_important(rng):
    teacher = teacher_of(lambda X: 3 * X[:, 2] * X[:, 5], rng.normal(size=(500, 8)))
    assert find_importances(teacher, np.arange(500), rng)[[2, 5]].sum() > 0.99


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_the_columns_that_matter_are_found_among_thousands(wrap, rng):
    X = 1.0 * (rng.random((600, 2000)) < 0.1)
    transfer = make_transfer_set(teacher_of(lambda X: 4 * (X[:, 7] - X[:, 1500]), wrap(X)), None, np.ones(600), rng)
    assert set(transfer.bins.columns[:2]) == {7, 1500}


def test_rows_are_added_for_the_column_whose_gaps_are_disputed(rng):
    def logit(X):
        return np.nan_to_num(X[:, 0]) + np.where(np.isnan(X[:, 1]), 4, np.nan_to_num(X[:, 1]) / 10)

    transfer = make_transfer_set(teacher_of(logit, rng.normal(size=(500, 2))), None, np.ones(500), rng)
    slopes = np.where(transfer.bins.columns == 0, 1, 0.1)
    term = SimpleNamespace(n_outputs=1, scores=lambda values: np.rint(64 * np.nan_to_num(values) @ slopes)[:, None])
    student = Student(transfer, np.zeros(2, int), 1 / 64, (SimpleNamespace(lower=lambda: term),))
    added = with_disputed_rows(transfer, student, rng).values[len(transfer.values) :]
    n_gaps = np.isnan(added[:, transfer.place_of(1)]).sum()
    assert n_gaps > 2 * np.isnan(transfer.values[:, transfer.place_of(1)]).sum() > 0


def test_a_lookup_holds_a_categorys_own_effect_and_not_its_companions(rng):
    effects = rng.normal(0, 0.4, 150)
    codes = rng.integers(150, size=5000)
    X = np.c_[codes, rng.normal(0, 0.7, 150)[codes] + rng.normal(0, 0.7, 5000)]
    teacher = teacher_of(lambda X: effects[np.nan_to_num(X[:, 0]).astype(int)] + X[:, 1], X, codes=[0])
    (lookup,) = make_transfer_set(teacher, None, np.ones(5000), rng).lookups
    assert abs(np.corrcoef(lookup.values, effects)[0, 1]) > 0.9


def test_a_level_in_one_row_is_not_given_that_rows_whole_effect(rng):
    codes = np.r_[np.arange(1000) % 2, 2].astype(np.float32)
    effects = np.array([-1, 1, 3.0])[codes.astype(int), None]
    (lookup,), _ = embed_categories({0: codes}, np.zeros((len(codes), 0), np.uint8), effects, rng)
    _, common, lone = np.abs(lookup.lower()(np.arange(3.0)))
    assert lone < common / 2
