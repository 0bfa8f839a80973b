"""The bytes that a model's C export takes in firmware."""

import numpy as np

from fewvote.model.model import Model
from fewvote.model.trees import LEAF


def flash_bytes(model: Model) -> int:
    """The tables and code of an object that calls NAME_predict, built for a Cortex-M0 with -Os."""
    code = 110 + 110 * bool(model.lookups) + 150 * bool(model.columns.derived)
    bits = 16 * len(model.classes) + sum(
        24 + _width(np.ptp(one.values * 1.0)) * len(one.values) for one in model.lookups
    )
    feature_bits = _width(model.columns.n_features + len(model.lookups) - 1)
    if (trees := model.trees) is not None:
        n_tests = len(np.unique(trees.features[trees.features != LEAF] + 1j * trees.thresholds.clip(-1e38, 1e38)))
        leaf_bits = _width(np.ptp(trees.values * 1.0)) * (1 if trees.n_classes == 2 else trees.n_classes)
        bits += trees.n_nodes + len(trees.thresholds) * _width(n_tests) + len(trees.leaf_rows) * leaf_bits
        bits += n_tests * (feature_bits + 12)
        code += 160
    if (net := model.net) is not None:
        bits += 4 * net.n_weights + 8 * sum(map(len, net.biases)) + len(net.inputs.features) * (feature_bits + 14)
        code += 280
    return code + bits // 8


def _width(largest: float) -> int:
    return int(largest).bit_length()
