"""Matrix products of whole numbers: what a net or a trend lowers to. Every back end gives the same scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewvote.model.arrays import distinct
from fewvote.model.expression import NUMPY, Expression, variable

MAX_FIXED = 2**29  # in size; a scaled value is held within this
MAX_ACTIVATION = 4095
MAX_EXACT_FLOAT32 = 2**24
BLOCK_ROWS = 512
DISTANCE = variable("distance")


@dataclass(eq=False)
class Inputs:
    """Each is a feature's DISTANCE from its centre, put through `shape`; or its fill, where the feature is missing.

    The distance is `sign * (floor(feature * 2 ** exponent) - centre)`. An input has at most 16 bits.
    """

    features: np.ndarray
    exponents: np.ndarray
    centres: np.ndarray
    signs: np.ndarray
    fills: np.ndarray
    shape: Expression
    limits: np.ndarray | None = None  # for each, the least and the most that its shape may give

    def __call__(self, features: np.ndarray) -> np.ndarray:
        values = features[:, self.features]
        fixed = np.floor(values * self.scales).clip(-MAX_FIXED, MAX_FIXED)
        shaped = self.shape.fold(NUMPY, {DISTANCE: self.signs * (fixed - self.centres)})
        shaped = shaped if self.limits is None else shaped.clip(*self.limits.T)
        return np.where(np.isnan(values), self.fills, shaped)

    @cached_property
    def scales(self) -> np.ndarray:
        return np.ldexp(1.0, self.exponents.astype(np.int32))

    @property
    def largest(self) -> int:
        """In size. The shape rises with the distance."""
        ends = self.shape.fold(NUMPY, {DISTANCE: np.array([-2.0, 2.0]) * MAX_FIXED})
        return int(np.abs([*ends, *self.fills]).max())


@dataclass(eq=False)
class Layers:
    """Each layer's sums are shifted right, rounding down. Hidden layers then add their biases and are clipped."""

    inputs: Inputs
    weights: list[np.ndarray]  # for each layer, inputs by outputs
    biases: list[np.ndarray]  # for each hidden layer
    shifts: list[int]

    @cached_property
    def read_features(self) -> np.ndarray:
        return distinct(self.inputs.features)

    @property
    def n_outputs(self) -> int:
        return int(self.weights[-1].shape[1])

    @property
    def n_weights(self) -> int:
        return sum(layer.size for layer in self.weights)

    @cached_property
    def largest_sum(self) -> int:
        """In size, before its shift."""
        largest = [self.inputs.largest, *[MAX_ACTIVATION] * len(self.biases)]
        totals = [int(np.abs(layer, dtype=np.int64).sum(axis=0).max()) for layer in self.weights]
        return int(np.multiply(largest, totals).max())

    @property
    def dtype(self) -> type:
        """That holds every sum exactly."""
        return np.float32 if self.largest_sum <= MAX_EXACT_FLOAT32 else np.float64

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Rows go in blocks, which stay in the cache."""
        starts = range(0, max(len(features), 1), BLOCK_ROWS)
        return np.concatenate([self._block_scores(features[start : start + BLOCK_ROWS]) for start in starts])

    def add_scores(self, features: np.ndarray, scores: np.ndarray) -> bool:
        """As the kernels do. Return False if an input is infinite."""
        scores[:, -self.n_outputs :] += self.scores(features)
        return not np.isinf(features[:, self.read_features]).any()

    def _block_scores(self, features: np.ndarray) -> np.ndarray:
        activations: np.ndarray = self.inputs(features).astype(self.dtype)
        for weights, biases in zip(self._shifted_weights, [*self.biases, None], strict=True):
            activations = np.floor(activations @ weights)
            if biases is not None:
                activations = (activations + biases.astype(self.dtype)).clip(0, MAX_ACTIVATION)
        return activations

    @cached_property
    def _shifted_weights(self) -> list[np.ndarray]:
        """Scaling by a power of two leaves the sums exact."""
        return [
            (layer * 2.0**-shift).astype(self.dtype) for layer, shift in zip(self.weights, self.shifts, strict=True)
        ]
