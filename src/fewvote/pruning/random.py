"""The baseline that any method should beat."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fewvote.profile import Labelled
from fewvote.pruning.base import BuiltInPruner, with_equal_weights


class RandomPruningClassifier(BuiltInPruner):
    """Keep `n_estimators` members chosen at random. `seed` is PyPruning's name for `random_state`."""

    def __init__(
        self,
        n_estimators: int = 5,
        seed: Any = None,
        estimator: Any = None,
        rule: Any = None,
        validation_fraction: float = 0.25,
        random_state: Any = None,
    ) -> None:
        super().__init__(estimator, rule, validation_fraction, random_state)
        self.n_estimators = n_estimators
        self.seed = seed

    def _choose(self, data: Labelled, models: list[Any] | None) -> tuple[np.ndarray, np.ndarray]:
        random = check_random_state(self.random_state if self.seed is None else self.seed)
        return with_equal_weights(random.permutation(data.profile.check().n_members)[: self._size(data)])
