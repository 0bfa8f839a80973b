"""A net on blocks of rows. A vector holds one unit's activations for a whole block, so narrow layers waste nothing."""

import numpy as np

from fewvote.backends.blocks.features import aligned, feature_sources, read_feature, u
from fewvote.model.layers import MAX_ACTIVATION, MAX_FIXED, Layers
from fewvote.model.model import Model
from fewvote.model.net import FIXED_KNEE, MAX_INPUT
from fewvote.runtime._simd.lanes import CACHE_LINE
from fewvote.runtime._simd.rows import FLOAT_LANES, add_product, floor_and_clip, load, store, zeros
from fewvote.runtime.jit import kernel

BLOCK = FLOAT_LANES
GROUP = 4  # units whose sums stay in registers together

INPUT = np.dtype([(name, np.float64) for name in ("scale", "centre", "sign", "fill", "least", "most")])
LAYER = np.dtype([("n_inputs", np.int32), ("n_units", np.int32), ("low", np.float32), ("high", np.float32)])


class BlockNet:
    def __init__(self, model: Model, net: Layers) -> None:
        inputs = np.zeros(len(net.inputs.features), INPUT)
        inputs["scale"] = net.inputs.scales
        inputs["centre"] = net.inputs.centres
        inputs["sign"] = net.inputs.signs
        inputs["fill"] = net.inputs.fills
        inputs["least"], inputs["most"] = (-np.inf, np.inf) if net.inputs.limits is None else net.inputs.limits.T

        layers = np.array([(*layer.shape, 0, MAX_ACTIVATION) for layer in net.weights], LAYER)
        layers["low"][-1] = -np.inf
        layers["high"][-1] = np.inf
        all_biases = [*net.biases, np.zeros(net.n_outputs)]
        parameters = np.concatenate(list(map(_in_groups, net.weights, all_biases, net.shifts)))
        self._tables = *feature_sources(model, net.inputs.features), inputs, layers, parameters
        self._layer_floats = BLOCK * (max(max(layer.shape) for layer in net.weights) + GROUP)

    def add_scores(self, features: np.ndarray, scores: np.ndarray) -> bool:
        """Return False if an input is infinite."""
        space = np.zeros(BLOCK + 2 * self._layer_floats + CACHE_LINE, np.float32)
        return bool(_add_net(features, *self._tables, space, self._layer_floats, scores))


def _in_groups(weights: np.ndarray, biases: np.ndarray, shift: int) -> np.ndarray:
    """Each group's weights, input by input, and then its biases. Scaling by a power of two leaves the sums exact."""
    table = np.vstack([weights * 2.0**-shift, biases])
    table = np.pad(table, [(0, 0), (0, -len(biases) % GROUP)])
    return table.reshape(len(table), -1, GROUP).swapaxes(0, 1).astype(np.float32).ravel()


@kernel
def _add_net(
    X: np.ndarray,
    sources: np.ndarray,
    looked_up: np.ndarray,
    inputs: np.ndarray,
    layers: np.ndarray,
    parameters: np.ndarray,
    space: np.ndarray,
    layer_floats: int,
    scores: np.ndarray,
) -> bool:
    feature = aligned(space)
    activations = feature[BLOCK:]
    is_finite = True
    for start in range(0, len(X), BLOCK):
        count = min(BLOCK, len(X) - start)
        for index in range(len(inputs)):
            is_finite &= read_feature(X, start, count, sources[index], looked_up, feature)
            scale = inputs[index]["scale"]
            centre = inputs[index]["centre"]
            sign = inputs[index]["sign"]
            fill = inputs[index]["fill"]
            least = inputs[index]["least"]
            most = inputs[index]["most"]
            for row in range(BLOCK):
                value = feature[u(row)]
                distance = sign * (min(max(np.floor(value * scale), -MAX_FIXED), MAX_FIXED) - centre)
                squashed = np.trunc((MAX_INPUT + 1) * distance / (FIXED_KNEE + abs(distance)))
                activations[u(index * BLOCK + row)] = min(max(squashed, least), most) if value == value else fill

        at = 0
        below = 0  # the layers take turns in the two halves of `activations`
        for layer in layers:
            above = layer_floats - below
            low = layer["low"]
            high = layer["high"]
            for unit in range(0, layer["n_units"], GROUP):
                a = b = c = d = zeros(np.float32)
                for index in range(layer["n_inputs"]):
                    values = load(activations, below + index * BLOCK)
                    a = add_product(a, values, parameters[u(at)])
                    b = add_product(b, values, parameters[u(at + 1)])
                    c = add_product(c, values, parameters[u(at + 2)])
                    d = add_product(d, values, parameters[u(at + 3)])
                    at += GROUP
                for offset, sums in enumerate((a, b, c, d)):
                    bias = parameters[u(at + offset)]
                    store(activations, above + (unit + offset) * BLOCK, floor_and_clip(sums, bias, low, high))
                at += GROUP
            below = above

        n_outputs = layers[-1]["n_units"]
        for k in range(n_outputs):
            column = u(scores.shape[1] - n_outputs + k)
            for row in range(count):
                scores[u(start + row), column] += activations[u(below + k * BLOCK + row)]
    return is_finite
