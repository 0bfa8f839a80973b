"""The baseline that any method should beat."""

from collections.abc import Callable
from typing import Any

from sklearn.utils import check_random_state

from fewvote.ensemble.pruning.base import BuiltInPruner, Choice, with_equal_weights
from fewvote.profile import Labelled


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

    def chooser(self, data: Labelled, models: list[Any] | None) -> Callable[[int], Choice]:
        random = check_random_state(self.random_state if self.seed is None else self.seed)
        order = random.permutation(data.profile.check().n_members)
        return lambda size: with_equal_weights(order[:size])
