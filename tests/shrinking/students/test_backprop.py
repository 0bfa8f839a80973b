"""The net's training kernels against plain NumPy."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from fewvote.shrinking.students import backprop


def plain_loss(parameters, widths, inputs, targets):
    values = inputs.astype(float)
    at = 0
    for layer, (n_in, n_out) in enumerate(pairwise(widths)):
        block = parameters[at : at + (n_in + 1) * n_out].reshape(n_in + 1, n_out)
        at += block.size
        values = (np.maximum(values, 0) if layer else values) @ block[:-1] + block[-1]
    if targets.shape[1] == 1:
        return ((values - targets) ** 2).mean() / 2
    logits = np.c_[np.zeros(len(values)), values] if widths[-1] == 1 else values
    return -(targets * log_softmax(logits, axis=1)).sum(axis=1).mean()


@pytest.mark.parametrize(
    ("widths", "n_scores"), [((3, 5, 1), 2), ((4, 6, 5, 3), 3), ((1, 9, 9, 11), 11), ((3, 5, 1), 1)], ids=str
)
def test_the_gradient_is_the_slope_of_the_loss(widths, n_scores, rng):
    inputs = rng.normal(size=(40, widths[0])).astype(np.float32)
    targets = rng.dirichlet(np.ones(n_scores), 40).astype(np.float32)
    parameters = rng.normal(0, 0.4, sum((n_in + 1) * n_out for n_in, n_out in pairwise(widths))).astype(np.float32)
    rows = rng.integers(40, size=16)
    room = np.zeros((2, len(widths), 16 * max(widths)), np.float32)
    found = np.zeros_like(parameters)
    backprop.gradient(parameters, np.array(widths), inputs, targets, rows, room[0], room[1], found)

    def loss(change):
        return plain_loss(parameters + change, widths, inputs[rows], targets[rows])

    slopes = [(loss(change) - loss(-change)) / 2e-6 for change in 1e-6 * np.eye(len(parameters))]
    assert_allclose(found, slopes, atol=2e-3)


def test_a_step_is_adamw_and_rounds_only_the_weights_that_have_a_step(rng):
    latent, gradients, means = rng.normal(size=(3, 50)).astype(np.float32)
    squares, decays = rng.random((2, 50), np.float32)
    steps = np.where(np.arange(50) < 30, 0.1, 0).astype(np.float32)
    new_means = 0.9 * means + 0.1 * gradients
    new_squares = 0.99 * squares + 0.01 * gradients**2
    moved = latent - 0.01 * (new_means / np.sqrt(new_squares) + decays * latent)

    moments = np.array([means, squares])
    parameters = np.zeros_like(latent)
    backprop.adam_step(
        latent,
        parameters,
        gradients,
        moments,
        0.01,
        decays,
        np.float32([[-np.inf], [np.inf]]).repeat(len(latent), axis=1),
        steps,
        7.0,
    )
    assert_allclose(moments, [new_means, new_squares], rtol=1e-5)
    assert_allclose(parameters[30:], moved[30:], rtol=1e-5)
    assert_allclose(parameters[:30], np.rint(moved[:30] / 0.1).clip(-8, 7) * 0.1, atol=1e-6)
