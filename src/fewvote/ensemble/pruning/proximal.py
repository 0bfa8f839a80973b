"""Fit sparse weights for the members."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fewvote.ensemble.pruning import mixture
from fewvote.ensemble.pruning.base import BuiltInPruner, Choice
from fewvote.ensemble.pruning.costs import member_costs, node_regularizer
from fewvote.errors import InputError
from fewvote.profile import Labelled
from fewvote.runtime.checks import look_up

LOSSES = {
    **dict.fromkeys(["squared", "mse"], mixture.squared),
    **dict.fromkeys(["log", "cross-entropy"], mixture.log),
    **dict.fromkeys(["squared_hinge", "hinge2"], mixture.squared_hinge),
}
SHARE_KEPT_PER_ROUND = 0.8
REWEIGHTINGS = 4


class _SparseFit(NamedTuple):
    members: np.ndarray  # those that keep some weight, heaviest first
    weights: np.ndarray
    loss: float


class ProxPruningClassifier(BuiltInPruner):
    """Weights that sum to 1 and minimise `loss` plus `l_reg` times the members' weighted cost.

    `loss` is "squared", "log" or "squared_hinge", and `regularizer` a cost a member or a function of one.
    `ensemble_regularizer` makes the weights sparse: "hard-L0" keeps at most `n_estimators` (or `l_ensemble_reg`,
    if set), "L0" charges `l_ensemble_reg` a member, and "L1" is a reweighted L1 penalty of that strength.
    The fit runs to convergence, so `step_size`, `normalize_weights`, `batch_size`, `epochs`, `verbose` and
    `optimizer`, which PyPruning's programs pass, change nothing.
    """

    def __init__(
        self,
        loss: str = "squared",
        step_size: float = 0.1,
        ensemble_regularizer: str | None = "hard-L0",
        l_ensemble_reg: float = 0,
        regularizer: Any = node_regularizer,
        l_reg: float = 0,
        normalize_weights: bool = True,
        batch_size: int = 256,
        epochs: int = 1,
        verbose: bool = False,
        optimizer: str = "adam",
        n_estimators: int = 5,
        n_jobs: int | None = None,
        estimator: Any = None,
        rule: Any = None,
        validation_fraction: float = 0.25,
        random_state: Any = None,
    ) -> None:
        super().__init__(estimator, rule, validation_fraction, random_state)
        self.loss = loss
        self.step_size = step_size
        self.ensemble_regularizer = ensemble_regularizer
        self.l_ensemble_reg = l_ensemble_reg
        self.regularizer = regularizer
        self.l_reg = l_reg
        self.normalize_weights = normalize_weights
        self.batch_size = batch_size
        self.epochs = epochs
        self.verbose = verbose
        self.optimizer = optimizer
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs

    def chooser(self, data: Labelled, models: list[Any] | None) -> Callable[[int], Choice]:
        loss = look_up(self.loss, LOSSES, "loss")
        n_members = data.profile.n_members
        strength = self.l_ensemble_reg
        kind = look_up(
            str(self.ensemble_regularizer),
            {"None": "none"} | {name: name for name in ("hard-L0", "L0", "L1", "none")},
            "ensemble_regularizer",
        )
        if not (0 <= self.l_reg < np.inf and 0 <= strength < np.inf):
            raise InputError(f"l_reg and l_ensemble_reg must be finite and not negative: {self.l_reg}, {strength}.")
        if kind == "hard-L0" and strength % 1:
            raise InputError(f'With "hard-L0", l_ensemble_reg must be a whole number of members, not {strength}.')
        costs = np.zeros(n_members)
        data = data.cached()
        if self.l_reg and self.regularizer is not None:
            costs = self.l_reg * member_costs(self.regularizer, n_members, models)

        def fit(members: np.ndarray, start: np.ndarray, extra_costs: Any = 0) -> _SparseFit:
            own_costs = costs[members] + extra_costs
            weights, value = mixture.best_weights(data.select(members).cached(), loss, own_costs, start)
            order = np.argsort(-weights, kind="stable")[: (weights > 1e-9).sum()]
            return _SparseFit(members[order], weights[order] / weights[order].sum(), value)

        def drop_lightest(last: _SparseFit, min_size: int) -> _SparseFit:
            """Dropping a few at a time lets a member inherit the weight of its near copy."""
            size = max(min_size, int(SHARE_KEPT_PER_ROUND * len(last.members)))
            return fit(last.members[:size], last.weights[:size])

        dense = fit(np.arange(n_members), np.ones(n_members))

        def choose(size: int) -> Choice:
            path = [dense]
            if kind == "L1":
                for _ in range(REWEIGHTINGS):  # on the simplex a plain L1 penalty is constant
                    last = path[-1]
                    path.append(fit(last.members, last.weights, extra_costs=strength / (1 + n_members * last.weights)))
            elif kind != "none":
                min_size = 1 if kind == "L0" else int(strength) or size
                while len(path[-1].members) > min_size:
                    path.append(drop_lightest(path[-1], min_size))
            best = min(path, key=lambda point: point.loss + strength * len(point.members)) if kind == "L0" else path[-1]
            self.loss_ = best.loss
            return best.members, best.weights

        return choose
