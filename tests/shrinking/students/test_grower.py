"""The tree grower, against brute force."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fewvote.shrinking.students.grower import CHILD, COLUMN, LAST_LEFT, MISSING_LEFT, grow, route

STARTS = np.array([0, 6, 9, 20])  # three columns, each with a last bin for NaN


def binned_rows(rng, n_rows, width=8):
    bins = rng.integers(np.diff(STARTS), size=(n_rows, 3)).astype(np.uint8)
    return bins, np.c_[rng.normal(size=(n_rows, width)), rng.uniform(0.1, 1, (n_rows, width))].astype(np.float32)


def grown(bins, derivatives, n_leaves, prices=0, max_depth=99, direction=0):
    histograms = np.empty((n_leaves, STARTS[-1], derivatives.shape[1]), np.float32)
    rules = np.full((STARTS[-1], 2), prices, np.float32), np.full(STARTS[-1], direction, np.int8)
    return grow(bins, derivatives, STARTS, n_leaves, max_depth, 1.0, *rules, histograms)[0]


def goes_left(bins, column, last_left, missing_left):
    return np.where(bins[:, column] == np.diff(STARTS)[column] - 1, bool(missing_left), bins[:, column] <= last_left)


def plain_leaves(bins, nodes):
    leaves = np.zeros(len(bins), int)
    for index, node in enumerate(nodes):
        if node[CHILD] != index:
            right = ~goes_left(bins, node[COLUMN], node[LAST_LEFT], node[MISSING_LEFT])
            leaves = np.where(leaves == index, node[CHILD] + right, leaves)
    return leaves


def fit_of(derivatives, groups):
    sums = [np.split(derivatives[groups == group].sum(axis=0, dtype=float), 2) for group in np.unique(groups)]
    return sum((gradient**2 / (hessian + 1)).sum() for gradient, hessian in sums)


@pytest.mark.parametrize("width", [8, 24])
def test_each_split_is_the_best_by_brute_force(width, rng):
    bins, derivatives = binned_rows(rng, 300, width)
    splits = [(j, last, nan) for j in range(3) for last in range(np.diff(STARTS)[j] - 1) for nan in (0, 1)]
    groups = np.zeros(len(bins), int)
    for n_leaves in range(2, 7):
        choices = [np.where((groups == g) & goes_left(bins, *s), n_leaves, groups) for g in set(groups) for s in splits]
        groups = max(choices, key=partial(fit_of, derivatives))
        leaves = plain_leaves(bins, grown(bins, derivatives, n_leaves))
        assert fit_of(derivatives, leaves) == pytest.approx(fit_of(derivatives, groups))


@pytest.mark.parametrize("n_leaves", [1, 2, 40])
def test_route_matches_a_plain_walk(n_leaves, rng):
    bins, derivatives = binned_rows(rng, 2500)
    nodes = grown(bins, derivatives, n_leaves)
    leaves = np.empty(len(bins), np.uint16)
    route(bins, STARTS, nodes, leaves)
    assert len(nodes) == 2 * n_leaves - 1
    assert_array_equal(leaves, plain_leaves(bins, nodes))


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_only_a_free_test_is_worth_a_high_price(side, has_gaps, rng):
    prices = np.full((STARTS[-1], 2), 1e6)
    prices[STARTS[2] + 3, side] = 0
    bins, derivatives = binned_rows(rng, 300)
    nodes = grown(bins if has_gaps else bins.clip(max=9), derivatives, 5, prices)
    splits = nodes[nodes[:, CHILD] != np.arange(len(nodes))]
    assert {tuple(split[[COLUMN, LAST_LEFT, MISSING_LEFT]]) for split in splits} == {(2, 3, side)}
