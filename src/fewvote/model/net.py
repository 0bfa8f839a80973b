"""A small ReLU net with weights of 4 bits."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from fewvote.errors import InputError
from fewvote.model.arrays import Arrays, Fields, cut, is_within
from fewvote.model.layers import DISTANCE, Inputs, Layers
from fewvote.model.part import Part

MAX_INPUT = 2047
KNEE = 32  # the scaled distance from its centre at which an input reaches half of MAX_INPUT
FRACTION_BITS = 4  # a scaled value is rounded down to this many binary places
MAX_CENTRE = 2**24
MAX_EXPONENT = 120  # in size; denormal numbers then need no code of their own in C
BIAS_STEP = 32
FILL_STEP = 16
NO_LIMITS = (-128, 127)
MAX_WEIGHT = 8  # in size
MAX_WIDTH = 2**13  # which keeps every sum within 30 bits

FIXED_KNEE = KNEE << FRACTION_BITS
SATURATION = FIXED_KNEE * MAX_INPUT  # the distance from which an input is MAX_INPUT
_NEAR = DISTANCE.clip(-SATURATION, SATURATION)
SQUASH = _NEAR * (MAX_INPUT + 1) // (abs(_NEAR) + FIXED_KNEE)


@dataclass(eq=False)
class NetInputs:
    """Each input is a feature, scaled by a power of two, centred and squashed; or it shows that one is missing."""

    features: np.ndarray
    exponents: np.ndarray
    centres: np.ndarray
    is_indicator: np.ndarray
    stand_ins: np.ndarray  # the input for a missing value, in steps of FILL_STEP
    limits: np.ndarray  # the least and the most of each, in those steps

    @property
    def has_limits(self) -> bool:
        return bool((self.limits != NO_LIMITS).any())

    def lower(self) -> Inputs:
        return Inputs(
            features=self.features,
            exponents=self.exponents.astype(np.int64) + FRACTION_BITS,
            centres=self.centres.astype(np.int64) << FRACTION_BITS,
            signs=1 - self.is_indicator.astype(np.int64),
            fills=np.where(self.is_indicator, MAX_INPUT // 2, self.stand_ins.astype(np.int64) * FILL_STEP),
            shape=SQUASH,
            limits=self.limits.astype(np.int64) * FILL_STEP if self.has_limits else None,
        )


def no_limits(n_inputs: int) -> np.ndarray:
    return np.tile(np.array(NO_LIMITS, np.int8), (n_inputs, 1))


@dataclass(eq=False)
class Net(Part):
    """For two classes it has one output, the second's score."""

    inputs: NetInputs
    weights: list[np.ndarray]  # for each layer, inputs by outputs
    biases: list[np.ndarray]  # for each hidden layer, in steps of BIAS_STEP
    shifts: list[int]

    def __post_init__(self) -> None:
        self._check()

    @property
    def n_weights(self) -> int:
        return sum(layer.size for layer in self.weights)

    def __str__(self) -> str:
        return f"a net of {self.n_weights} weights"

    def lower(self) -> Layers:
        biases = [layer.astype(np.int64) * BIAS_STEP for layer in self.biases]
        return Layers(self.inputs.lower(), self.weights, biases, self.shifts)

    def renumbered(self, feature_of: np.ndarray, n_features: int) -> Self:
        return replace(self, inputs=replace(self.inputs, features=feature_of[self.inputs.features]))

    def to_fields(self) -> tuple[Fields, Arrays]:
        inputs = self.inputs
        optional = {"stand_ins": inputs.stand_ins} if inputs.stand_ins.any() else {}
        optional |= {"limits": inputs.limits} if inputs.has_limits else {}
        return {"widths": [layer.shape[1] for layer in self.weights], "shifts": list(self.shifts)}, {
            "is_indicator": inputs.is_indicator,
            "inputs": inputs.features,
            "exponents": inputs.exponents,
            "centres": inputs.centres,
            "biases": np.concatenate([np.zeros(0, np.int8), *self.biases]),
            "weights": np.concatenate([layer.ravel() for layer in self.weights]),
        } | optional

    @classmethod
    def from_fields(cls, manifest: Fields, arrays: Arrays, n_features: int, n_scores: int) -> Self | None:
        if "weights" not in arrays:
            return None
        inputs = NetInputs(
            features=arrays["inputs"],
            exponents=arrays["exponents"],
            centres=arrays["centres"],
            is_indicator=arrays["is_indicator"],
            stand_ins=arrays.get("stand_ins", np.zeros_like(arrays["inputs"])),
            limits=arrays.get("limits", no_limits(arrays["inputs"].size)),
        )
        widths = manifest["widths"]
        shapes = list(pairwise([len(inputs.features), *widths]))
        layers = cut(arrays["weights"], [int(n_in) * int(n_out) for n_in, n_out in shapes], "weights")
        weights = [layer.reshape(shape) for layer, shape in zip(layers, shapes, strict=True)]
        return cls(inputs, weights, cut(arrays["biases"], widths[:-1], "biases"), manifest["shifts"])

    def _check(self) -> None:
        inputs = self.inputs
        vectors = [inputs.features, inputs.exponents, inputs.centres, inputs.stand_ins]
        is_sound = (
            all(vector.ndim == 1 and vector.dtype.kind == "i" for vector in (*vectors, *self.biases))
            and all(layer.ndim == 2 and layer.dtype.kind == "i" and layer.size for layer in self.weights)
            and len(self.weights) == len(self.shifts) == len(self.biases) + 1
            and inputs.is_indicator.dtype == bool
            and {part.shape for part in (*vectors, inputs.is_indicator)} == {self.weights[0].shape[:1]}
            and inputs.limits.shape == (len(inputs.features), 2)
            and inputs.limits.dtype.kind == "i"
            and (inputs.limits.clip(*NO_LIMITS) == inputs.limits).all()
            and (inputs.limits[:, 0] <= 0).all()
            and (inputs.limits[:, 1] >= 0).all()
            and all(layer.shape[1] == len(following) for layer, following in pairwise(self.weights))
            and all(layer.shape[1:] == biases.shape for layer, biases in zip(self.weights, self.biases, strict=False))
            and all(len(layer) <= MAX_WIDTH and is_within(layer, MAX_WEIGHT) for layer in self.weights)
            and all(is_within(biases, 128) for biases in self.biases)
            and all(type(shift) is int and 0 <= shift < 24 for shift in self.shifts)
            and is_within(inputs.exponents, MAX_EXPONENT)
            and is_within(inputs.centres, MAX_CENTRE)
            and is_within(inputs.stand_ins, MAX_INPUT // FILL_STEP)
            and inputs.features.min() >= 0
        )
        if not is_sound:
            raise InputError("the net has an impossible layer")
