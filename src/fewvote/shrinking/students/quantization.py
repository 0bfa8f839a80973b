"""Quantisation: real numbers as small integers times a step."""

import numpy as np

from fewvote.model.layers import MAX_ACTIVATION
from fewvote.model.net import BIAS_STEP, Net, NetInputs
from fewvote.shrinking.students.student import score_unit, whole_offsets

MAX_LEVEL = 7  # of a net's weights, which have 4 bits
DAMPING = 0.01  # keeps a correction to the biases small enough to be linear


def weight_step(weights: np.ndarray) -> float:
    """The step with the least squared error."""
    steps = max(float(weights.std()), 1e-3) * np.linspace(1, 8, 29) / (MAX_LEVEL + 1)
    return float(min(steps, key=lambda step: ((step * to_levels(weights, step, MAX_LEVEL) - weights) ** 2).sum()))


def quantize_net(
    inputs: NetInputs,
    layers: list[tuple[np.ndarray, np.ndarray]],
    steps: list[float],
    probes: np.ndarray,
    n_scores: int,
) -> tuple[Net, np.ndarray, float]:
    """The integer net, its intercepts and the logit of one point. `probes` are some rows' inputs."""
    unit = 1.0
    units = []
    shifts = []
    are_active = []
    for (weights, biases), step in zip(layers[:-1], steps, strict=False):
        probes = np.maximum(probes @ weights + biases, 0)
        least_unit = max(probes.max() / MAX_ACTIVATION, np.abs(biases).max() / (126 * BIAS_STEP))
        shifts.append(_shift(least_unit, unit * step))
        unit *= step * 2.0 ** shifts[-1]
        units.append(unit)
        are_active.append(probes > 0)
    all_biases, logits = _rounded_biases(layers, units, are_active)
    shifts.append(_shift(score_unit(n_scores) / 2, unit * steps[-1]))
    unit *= steps[-1] * 2.0 ** shifts[-1]
    all_weights = [
        to_levels(layer[0], step, MAX_LEVEL).astype(np.int8) for layer, step in zip(layers, steps, strict=True)
    ]
    intercepts = whole_offsets(np.r_[0, logits] if n_scores == 2 else logits, unit)
    return Net(inputs, all_weights, all_biases, shifts), intercepts, unit


def _rounded_biases(
    layers: list[tuple[np.ndarray, np.ndarray]], units: list[float], are_active: list[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray]:
    """The hidden layers' biases as levels, and the output's as they then must be.

    They are rounded in turn, and those that are left make up for each error (Frantar et al. 2022).
    """
    slopes = [np.random.default_rng(0).choice([-1.0, 1.0], (len(are_active[0]), len(layers[-1][1])))]
    for (weights, _), is_active in zip(layers[:0:-1], are_active[::-1], strict=True):
        slopes.insert(0, slopes[0] @ weights.T * is_active)
    jacobian = np.hstack(slopes)  # of a random sum of each row's outputs
    hessian = jacobian.T @ jacobian
    hessian += np.diag(DAMPING * hessian.diagonal() + 1e-9 * hessian.max())
    shares = np.linalg.cholesky(np.linalg.inv(hessian))
    widths = [len(biases) for _, biases in layers[:-1]]
    steps = BIAS_STEP * np.repeat(units, widths)
    biases = np.concatenate([biases for _, biases in layers], dtype=np.float64)
    levels = np.zeros(len(steps), np.int8)
    for at, step in enumerate(steps):
        half_unit = step / BIAS_STEP / 2  # that a shift cuts off, on average
        levels[at] = to_levels(biases[at] + half_unit, step, 127)
        biases += (levels[at] * step - half_unit - biases[at]) * shares[:, at] / shares[at, at]
    return np.split(levels, np.cumsum(widths)[:-1]), biases[len(steps) :]


def leaf_step(leaves: np.ndarray, n_trees: int, noise: float, n_bits: int | None) -> float:
    """With `n_bits`, a step that leaves few values out of their range; else one whose rounding adds only `noise`."""
    fine = noise * (12 / n_trees) ** 0.5 / 2
    if n_bits is None:
        return float(max(np.abs(leaves).max() / 127, fine))
    return float(max(np.quantile(np.abs(leaves).max(axis=1), 0.98) / 2 ** (n_bits - 1), fine))


def shifted_leaves(leaves: np.ndarray) -> np.ndarray:
    """Softmax ignores a shift, and one that makes values zero makes the model small."""
    n_classes = leaves.shape[1]
    if n_classes == 1:  # a number
        return leaves.copy()
    return leaves - (leaves[:, :1] if n_classes == 2 else np.sort(leaves, axis=1)[:, [(n_classes - 1) // 2]])


def round_leaves(leaves: np.ndarray, step: float, n_bits: int | None) -> np.ndarray:
    return to_levels(shifted_leaves(leaves), step, 2 ** ((n_bits or 8) - 1) - 1).astype(np.int8)


def to_levels(values: np.ndarray, step: float, max_level: int) -> np.ndarray:
    return np.rint(values / step).clip(-max_level - 1, max_level)


def _shift(least_unit: float, unit: float) -> int:
    """The fewest doublings of `unit` that reach `least_unit`."""
    return int(np.clip(np.ceil(np.log2(max(least_unit, unit) / unit)), 0, 23))
