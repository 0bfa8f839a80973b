"""Quantisation: real numbers as small integers times a scale."""

import numpy as np

ROUNDING_NOISE = 0.1  # the standard deviation that rounding all the leaves adds to a logit
NOISE_A_GAP = 0.03  # less where the classes' logits lie close, or rounding would move the operating point


def quantize_leaves(leaves: np.ndarray, n_trees: int, logits: np.ndarray) -> tuple[np.ndarray, float]:
    """8-bit leaves and their scale. `logits` are the model's own on some rows."""
    # Softmax ignores a shift, and one that makes values zero makes the file small.
    leaves = leaves - np.sort(leaves, axis=1)[:, [(leaves.shape[1] - 1) // 2]]
    noise = np.clip(NOISE_A_GAP * np.ptp(logits, axis=1).mean(), ROUNDING_NOISE / 10, ROUNDING_NOISE)
    scale = float(max(float(np.abs(leaves).max()) / 127, noise * (12 / n_trees) ** 0.5 / 2))
    return np.round(leaves / scale).astype(np.int8), scale
