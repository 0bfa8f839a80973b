"""Gradients, Hessians and the sampling of rows, against NumPy."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from fewvote.shrinking.students import loss


def test_rescale_and_add_derivatives_match_numpy(rng):
    proba, targets = rng.dirichlet(np.ones(16), (2, 50)).astype(np.float32)
    weights = rng.random(50, np.float32)
    factors = rng.uniform(0.2, 5, (2, 4, 16)).astype(np.float32)
    leaves = rng.integers(4, size=(2, 50), dtype=np.uint16)
    wanted = proba * factors[0, leaves[0]] * factors[1, leaves[1]]
    wanted /= wanted.sum(axis=1, keepdims=True)
    derivatives = weights[:, None] * np.c_[targets - wanted, wanted * (1 - wanted)]

    sums = np.zeros((2, 4, 32), np.float32)
    influences = np.empty(50, np.float32)
    changes = leaves[0], factors[0], leaves[1], factors[1]
    loss.rescale(proba, np.zeros(16, np.float32), targets, weights, *changes, sums[0], influences)
    loss.add_derivatives(proba, targets, np.arange(50), weights, leaves[1], sums[1])
    assert_allclose(proba, wanted, rtol=1e-5)
    assert_allclose(influences, np.abs(derivatives).sum(axis=1), rtol=1e-5)
    assert_allclose(sums, [np.eye(4)[leaves[1]].T @ derivatives] * 2, atol=1e-5)


def test_draw_takes_rows_in_line_with_their_influence():
    influences = np.array([0, 1, 9, 0.5, 2, 1.5], np.float32)
    drawn = np.concatenate([loss.draw(influences, 2.0, offset) for offset in np.arange(8) / 8])
    assert_array_equal(np.bincount(drawn) / 8, np.minimum(influences / 2, 1))


def test_the_squared_loss_sums_each_leafs_weighted_residuals():
    squared = loss.SquaredLoss(np.float32([[1], [2], [6]]), np.float32([2, 1, 1]), None)
    assert squared.intercepts.tolist() == [2.5]
    leaves = np.array([0, 0, 1], np.uint16)
    sums = squared.add(leaves, np.float32([[-1], [2]]))
    assert sums[:, [0, squared.width]].tolist() == [[2 * -0.5 + 0.5, 3], [1.5, 1]]
