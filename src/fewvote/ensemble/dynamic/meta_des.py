"""META-DES: a meta-classifier learns, from the known rows, when a member is right."""

from typing import Any

import numpy as np

from fewvote.ensemble.dynamic.methods import Method
from fewvote.ensemble.dynamic.region import Region, Regions, padded
from fewvote.ensemble.dynamic.space import output_points
from fewvote.profile import Block

N_SIMILAR_OUTPUTS = 5
MAX_TRAINING_ROWS = 2000  # each gives an example for every member, and there are only a few dozen weights to learn
RIDGE = 1e-4  # for features that never vary, or that repeat others, as a full tree's support repeats its being right


class MetaDes(Method):
    """The members that a linear discriminant finds more likely right than wrong."""

    reads_proba = True

    def __init__(self, known: Block, y: np.ndarray, points: Any, k: int) -> None:
        super().__init__(known, y, points, k)
        self.support = padded(known.proba[:, np.arange(len(y)), y].T.astype(np.float32))
        self.out_of_bag = known.mask is not None
        outputs = output_points(known, np.arange(len(y)), self.out_of_bag)
        self.output_regions = Regions(outputs, N_SIMILAR_OUTPUTS, known.mask)
        self.coefficients = np.zeros(2 * k + N_SIMILAR_OUTPUTS + 1)
        self.intercept = 0.0
        n_right = self.right[:-1].sum(axis=1)
        disputed = np.flatnonzero((n_right > 0) & (n_right < known.voters()))
        if len(disputed):
            self._learn(known, points, np.random.default_rng(0).permutation(disputed)[:MAX_TRAINING_ROWS])

    def _learn(self, known: Block, points: Any, rows: np.ndarray) -> None:
        def moments(batch: slice) -> np.ndarray:
            own = rows[batch]
            features = self._features(self.regions.around(points[own], own), known, own, own_rows=own)
            outcomes = np.stack([~self.right[own], self.right[own]])
            examples = np.concatenate([outcomes, features], dtype=np.float64)
            examples *= known.present.T[own]
            examples = examples.reshape(len(examples), -1)
            return examples @ examples.T

        self.coefficients, self.intercept = _linear_discriminant(np.sum(self._in_batches(moments, len(rows)), axis=0))

    def _weights(self, region: Region, block: Block, rows: np.ndarray) -> np.ndarray:
        features = self._features(region, block, rows, own_rows=None)
        return np.einsum("f,frm->rm", self.coefficients, features) + self.intercept > 0

    def _features(self, region: Region, block: Block, rows: np.ndarray, own_rows: np.ndarray | None) -> np.ndarray:
        """Features by rows by members. The paper's local accuracy is left out, being a sum of the first k."""
        similar = self.output_regions.around(output_points(block, rows, self.out_of_bag), own_rows)
        confidence = np.maximum.reduce([block.proba[:, rows, code] for code in range(self.n_classes)]).T
        return np.concatenate([region.of(self.right), region.of(self.support), similar.of(self.right), [confidence]])


def _linear_discriminant(moments: np.ndarray) -> tuple[np.ndarray, float]:
    """The log odds of being right, from summed products of a flag for wrong, a flag for right, and the features."""
    counts = moments.diagonal()[:2]
    means = moments[:2, 2:] / counts[:, None]
    covariance = (moments[2:, 2:] - means.T * counts @ means) / counts.sum()
    coefficients = np.linalg.solve(covariance + RIDGE * np.eye(len(covariance)), means[1] - means[0])
    return coefficients, float(np.log(counts[1] / counts[0]) - coefficients @ means.mean(axis=0))
