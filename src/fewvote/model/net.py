"""A small ReLU net in integer arithmetic, so that every back end gives the same scores."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fewvote.errors import InputError

MAX_INPUT = 2047
MAX_ACTIVATION = 4095
KNEE = 32  # the scaled distance from its centre at which an input reaches half of MAX_INPUT
FRACTION_BITS = 4  # a scaled value is rounded down to this many binary places
MAX_FIXED = 2**29  # in those places' units; any farther value gives the same input, whatever the centre
MAX_CENTRE = 2**24
MAX_EXPONENT = 120  # in size; denormal numbers then need no code of their own in C
BIAS_STEP = 32
MAX_WEIGHT = 8  # in size; with MAX_WIDTH, this keeps every sum exact in float32
MAX_WIDTH = 512


@dataclass(eq=False)
class NetInputs:
    """Each input is a feature, scaled by a power of two, centred and squashed; or it shows that one is missing."""

    features: np.ndarray
    exponents: np.ndarray
    centres: np.ndarray
    is_indicator: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Whole numbers in float32, as integer arithmetic gives them. A missing value is at the centre."""
        values = features[:, self.features]
        is_missing = np.isnan(values)
        unit = 2.0**FRACTION_BITS
        fixed = np.floor(values * np.ldexp(unit, self.exponents.astype(np.int32))).clip(-MAX_FIXED, MAX_FIXED)
        distances = np.where(is_missing, 0, fixed - self.centres.astype(np.float64) * unit)
        squashed = np.trunc((MAX_INPUT + 1) * distances / (KNEE * unit + np.abs(distances))).astype(np.float32)
        return np.where(self.is_indicator, is_missing * np.float32(MAX_INPUT // 2), squashed)


@dataclass(eq=False)
class Net:
    """Each layer's sums are shifted right, rounding down. Hidden layers then add their biases and are clipped."""

    inputs: NetInputs
    weights: list[np.ndarray]  # for each layer, inputs by outputs
    biases: list[np.ndarray]  # for each hidden layer, in steps of BIAS_STEP
    shifts: list[int]

    def __post_init__(self) -> None:
        self._check()

    @property
    def n_weights(self) -> int:
        return sum(layer.size for layer in self.weights)

    @property
    def n_outputs(self) -> int:
        """For two classes there is one, the second's score."""
        return int(self.weights[-1].shape[1])

    def scores(self, features: np.ndarray) -> np.ndarray:
        activations = self.inputs(features)
        for weights, biases, shift in zip(self.weights, [*self.biases, None], self.shifts, strict=True):
            activations = np.floor(activations @ weights.astype(np.float32) * np.float32(2.0**-shift))
            if biases is not None:
                activations = (activations + biases.astype(np.float32) * BIAS_STEP).clip(0, MAX_ACTIVATION)
        return activations

    def _check(self) -> None:
        inputs = self.inputs
        vectors = [inputs.features, inputs.exponents, inputs.centres, *self.biases]
        is_sound = (
            all(vector.ndim == 1 and vector.dtype.kind == "i" for vector in vectors)
            and all(layer.ndim == 2 and layer.dtype.kind == "i" and layer.size for layer in self.weights)
            and len(self.weights) == len(self.shifts) == len(self.biases) + 1
            and inputs.is_indicator.dtype == bool
            and {part.shape for part in vars(inputs).values()} == {self.weights[0].shape[:1]}
            and all(layer.shape[1] == len(following) for layer, following in pairwise(self.weights))
            and all(layer.shape[1:] == biases.shape for layer, biases in zip(self.weights, self.biases, strict=False))
            and all(len(layer) <= MAX_WIDTH and _within(layer, MAX_WEIGHT) for layer in self.weights)
            and all(_within(biases, 128) for biases in self.biases)
            and all(type(shift) is int and 0 <= shift < 24 for shift in self.shifts)
            and _within(inputs.exponents, MAX_EXPONENT)
            and _within(inputs.centres, MAX_CENTRE)
            and inputs.features.min() >= 0
        )
        if not is_sound:
            raise InputError("the net has an impossible layer")


def _within(values: np.ndarray, limit: int) -> bool:
    return -limit <= int(values.min()) <= int(values.max()) <= limit
