"""AdamW on a small ReLU net under the cross-entropy or the squared error, with weights rounded in the forward pass.

All parameters lie in one vector. A layer's are its weights, inputs by outputs, and then its biases.
"""

import numpy as np

from fewvote.runtime.jit import kernel, summing_kernel

MOMENTUM = 0.9
SQUARES_MOMENTUM = 0.99
f32 = np.float32


@summing_kernel
def _loss_gradient(logits: np.ndarray, targets: np.ndarray, rows: np.ndarray) -> None:
    """In place. A lone target is a number. Otherwise a lone logit is the second class's, against zero."""
    n_outputs = logits.shape[1]
    share = f32(1 / len(rows))
    for i in range(len(rows)):
        if targets.shape[1] == 1:
            logits[i, 0] = (logits[i, 0] - targets[rows[i], 0]) * share
            continue
        if n_outputs == 1:
            logits[i, 0] = (f32(1) / (f32(1) + np.exp(-logits[i, 0])) - targets[rows[i], 1]) * share
            continue
        top = logits[i, 0]
        for k in range(n_outputs):
            top = max(top, logits[i, k])
        mass = f32(0)
        for k in range(n_outputs):
            # (1 + x / 256) ** 256 is near enough to exp(x), and vectorises.
            power = f32(1) + max(logits[i, k] - top, f32(-20)) / f32(256)
            for _ in range(8):
                power *= power
            logits[i, k] = power
            mass += power
        for k in range(n_outputs):
            logits[i, k] = (logits[i, k] / mass - targets[rows[i], k]) * share


@summing_kernel
def _add_biases(sums: np.ndarray, biases: np.ndarray, floor: float) -> None:
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            sums[i, j] = max(sums[i, j] + biases[j], f32(floor))


@summing_kernel
def gradient(
    parameters: np.ndarray,
    widths: np.ndarray,
    inputs: np.ndarray,
    targets: np.ndarray,
    rows: np.ndarray,
    activations: np.ndarray,
    errors: np.ndarray,
    result: np.ndarray,
) -> None:
    """Of the mean loss on these rows. `activations` and `errors` have room for a batch at each layer."""
    n_rows = len(rows)
    n_layers = len(widths) - 1
    below = activations[0, : n_rows * widths[0]].reshape(n_rows, widths[0])
    for i in range(n_rows):
        row = inputs[rows[i]]
        for j in range(len(row)):
            below[i, j] = row[j]
    at = 0
    for layer in range(n_layers):
        n_in = widths[layer]
        n_out = widths[layer + 1]
        above = activations[layer + 1, : n_rows * n_out].reshape(n_rows, n_out)
        np.dot(below, parameters[at : at + n_in * n_out].reshape(n_in, n_out), above)
        at += (n_in + 1) * n_out
        _add_biases(above, parameters[at - n_out : at], 0.0 if layer < n_layers - 1 else -1e30)
        below = above
    error = below
    _loss_gradient(error, targets, rows)
    for layer in range(n_layers - 1, -1, -1):
        n_in = widths[layer]
        n_out = widths[layer + 1]
        biases = result[at - n_out : at]
        for j in range(n_out):
            biases[j] = 0
        for i in range(n_rows):
            for j in range(n_out):
                biases[j] += error[i, j]
        at -= (n_in + 1) * n_out
        below = activations[layer, : n_rows * n_in].reshape(n_rows, n_in)
        np.dot(below.T, error, result[at : at + n_in * n_out].reshape(n_in, n_out))
        if layer:
            earlier = errors[layer, : n_rows * n_in].reshape(n_rows, n_in)
            np.dot(error, parameters[at : at + n_in * n_out].reshape(n_in, n_out).T, earlier)
            for i in range(n_rows):
                for j in range(n_in):
                    earlier[i, j] = earlier[i, j] if below[i, j] > 0 else f32(0)
            error = earlier


@summing_kernel
def adam_step(
    latent: np.ndarray,
    parameters: np.ndarray,
    gradients: np.ndarray,
    moments: np.ndarray,
    rate: float,
    decays: np.ndarray,
    bounds: np.ndarray,
    steps: np.ndarray,
    max_level: float,
) -> None:
    """Move `latent` within `bounds`, and set `parameters` to it, rounded to multiples of `steps` that are not zero."""
    means = moments[0]
    squares = moments[1]
    lows = bounds[0]
    highs = bounds[1]
    for i in range(len(latent)):
        value = gradients[i] + f32(1e-12)  # keeps a dead unit's moments clear of denormal numbers, which are slow
        means[i] = f32(MOMENTUM) * means[i] + f32(1 - MOMENTUM) * value
        squares[i] = f32(SQUARES_MOMENTUM) * squares[i] + f32(1 - SQUARES_MOMENTUM) * value * value
        moved = latent[i] - f32(rate) * (means[i] / (np.sqrt(squares[i]) + f32(1e-7)) + decays[i] * latent[i])
        moved = min(max(moved, lows[i]), highs[i])
        level = min(max(moved / steps[i], f32(-max_level - 1.49)), f32(max_level + 0.49))
        latent[i] = level * steps[i] if steps[i] > 0 else moved
        parameters[i] = np.rint(level) * steps[i] if steps[i] > 0 else moved


@kernel
def train(
    latent: np.ndarray,
    parameters: np.ndarray,
    moments: np.ndarray,
    widths: np.ndarray,
    inputs: np.ndarray,
    targets: np.ndarray,
    batches: np.ndarray,
    rates: np.ndarray,
    decays: np.ndarray,
    bounds: np.ndarray,
    steps: np.ndarray,
    max_level: int,
    room: np.ndarray,
    gradients: np.ndarray,
) -> None:
    for step in range(len(rates)):
        gradient(parameters, widths, inputs, targets, batches[step], room[0], room[1], gradients)
        adam_step(latent, parameters, gradients, moments, rates[step], decays, bounds, steps, max_level)
