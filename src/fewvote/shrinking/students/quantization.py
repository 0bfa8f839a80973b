"""Quantisation: real numbers as small integers times a step."""

import numpy as np

from fewvote.model.layers import MAX_ACTIVATION
from fewvote.model.net import BIAS_STEP, Net, NetInputs
from fewvote.shrinking.students.student import score_unit, whole_offsets

MAX_LEVEL = 7  # of a net's weights, which have 4 bits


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
    all_biases = []
    shifts = []
    for (weights, biases), step in zip(layers[:-1], steps, strict=False):
        probes = np.maximum(probes @ weights + biases, 0)
        least_unit = max(probes.max() / MAX_ACTIVATION, np.abs(biases).max() / (126 * BIAS_STEP))
        shifts.append(_shift(least_unit, unit * step))
        unit *= step * 2.0 ** shifts[-1]
        all_biases.append(to_levels(biases + unit / 2, unit * BIAS_STEP, 127).astype(np.int8))
    shifts.append(_shift(score_unit(n_scores) / 2, unit * steps[-1]))
    unit *= steps[-1] * 2.0 ** shifts[-1]
    all_weights = [
        to_levels(layer[0], step, MAX_LEVEL).astype(np.int8) for layer, step in zip(layers, steps, strict=True)
    ]
    logits = layers[-1][1]
    intercepts = whole_offsets(np.r_[0, logits] if n_scores == 2 else logits, unit)
    return Net(inputs, all_weights, all_biases, shifts), intercepts, unit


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
