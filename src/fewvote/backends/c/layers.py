"""Layers in C. Two units are summed at a time, since a byte holds a weight of each."""

import numpy as np

from fewvote.backends.c.features import in_c
from fewvote.backends.c.tables import Code, Table
from fewvote.model.layers import DISTANCE, Layers
from fewvote.model.net import SQUASH

WEIGHT_OFFSET = 8  # makes a weight of 4 bits positive
MAX_AVR_ARRAY = 2**15 - 1  # in bytes
MAX_AVR_INPUTS = 256  # of a layer, for the AVR's own loop, which counts in a byte and sums in three
MAX_AVR_SUM = 2**23 - 2**13


class LayersCode(Code):
    template = "layers.h.jinja"

    def __init__(self, layers: Layers, name: str) -> None:
        super().__init__("net" if layers.inputs.shape is SQUASH else "line")
        self.name = name
        self.layers = layers
        inputs = layers.inputs
        self.reads = inputs.features.tolist()
        n_inputs = len(self.reads)

        for field in ("features", "exponents", "centres", "signs", "fills"):
            self.add_table(f"{name}_{field}", getattr(inputs, field), n_inputs)
        self.use("input", n_inputs)
        if inputs.limits is not None:
            self.add_table(f"{name}_limits", inputs.limits, n_inputs)
            self.use("limit", n_inputs)
        self.shape = None if inputs.shape is SQUASH else in_c(inputs.shape, self, n_inputs, distance=DISTANCE)
        self.use("squash" if self.shape is None else "shape", n_inputs)
        self.is_line = len(layers.weights) == layers.n_outputs == 1
        self.fits_avr = False
        if self.is_line:
            self.add_table(f"{name}_weights", layers.weights[0], n_inputs)
            self.use("weight of a line", n_inputs)
            self.use("shift by one", layers.shifts[0], n_copies=0)
        else:
            self._add_layers(layers, name)

    def _add_layers(self, layers: Layers, name: str) -> None:
        widths = [layer.shape[1] for layer in layers.weights]
        self.n_values = self.stack["int"] = max(map(len, layers.weights))
        self.n_sums = self.stack["int32_t"] = max(widths) + max(widths) % 2
        pairs = [np.pad(layer, [(0, 0), (0, layer.shape[1] % 2)]) for layer in layers.weights]
        weights = np.concatenate([layer.reshape(len(layer), -1, 2).swapaxes(0, 1).ravel() for layer in pairs])
        is_small = -WEIGHT_OFFSET <= weights.min() <= weights.max() < WEIGHT_OFFSET
        self.is_packed = is_small and weights.size <= 2 * MAX_AVR_ARRAY and self.shape is None
        self.fits_avr = self.is_packed and max(map(len, pairs)) <= MAX_AVR_INPUTS and layers.largest_sum <= MAX_AVR_SUM
        if self.is_packed:
            self.tables[f"{name}_weights"] = Table(weights.astype(np.int64), 4, base=-WEIGHT_OFFSET)
            self.near.append(f"{name}_weights")
            self.use("packed weight" if self.fits_avr else "packed weight of a wide layer", weights.size)
        else:
            self.add_table(f"{name}_weights", weights, weights.size, n_copies=2)
            self.use("weight", weights.size)

        n_hidden = sum(widths[:-1])
        self.add_table(f"{name}_widths", widths, len(widths))
        self.add_table(f"{name}_shifts", layers.shifts, len(widths))
        self.add_table(f"{name}_biases", np.concatenate([np.zeros(0), *layers.biases]), n_hidden)
        self.use("layer", len(widths))
        self.use("pair of units", sum(layer.shape[1] for layer in pairs) // 2)
        self.use("hidden unit", n_hidden, n_copies=int(n_hidden > 0))
        self.use("output unit", widths[-1], n_copies=int(widths[-1] > 1))
        self.use("shift by one", int(np.dot(widths, layers.shifts)), n_copies=0)
