"""When to stop: a range of policies, each a threshold on the margin at every stage, from hasty to never."""

from dataclasses import dataclass

import numpy as np

from fewvote.rules.cascade import NEVER

PRICES = np.geomspace(0.1, 3e-5, 28)  # the regret that is worth as much as asking a typical member
COMMON_MARGINS = np.r_[np.linspace(0, 0.9, 19), 1 - np.geomspace(0.07, 1e-4, 10), NEVER]


@dataclass
class Stages:
    """What would happen on each row if it stopped at each stage. The arrays are stages by rows."""

    margins: np.ndarray  # minus infinity where the member is absent, since a row does not stop there
    regrets: np.ndarray  # how much worse than the whole blend's its answer looks to that blend
    costs: np.ndarray  # of that stage alone

    def stops(self, thresholds: np.ndarray) -> np.ndarray:
        """Each row's last stage, or the number of stages if it goes on to the whole blend."""
        is_sure = self.margins >= thresholds[:, None]
        return np.where(is_sure.any(axis=0), is_sure.argmax(axis=0), len(thresholds))


def policies(stages: Stages, weights: np.ndarray, has_own_thresholds: bool) -> np.ndarray:
    """Policies by stages. A stage needs many rows to learn a threshold of its own."""
    found = np.repeat(COMMON_MARGINS[:, None], len(stages.margins), axis=1)
    if has_own_thresholds:
        found = np.vstack([backward_induction(stages, weights, PRICES)[0], found])
    found[:, -1] = NEVER  # all are heard by then, so the whole blend may as well answer
    return found


def backward_induction(
    stages: Stages, weights: np.ndarray, prices: np.ndarray, cost_of_rest: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """For each price, the thresholds with the least regret plus price times cost, and that least sum.

    From the last stage back, each threshold takes the later ones as given.
    """
    thresholds = np.full((len(prices), len(stages.margins)), NEVER)
    to_come = np.outer(weights, prices * cost_of_rest)  # for each row and price, if the row goes on
    for stage in reversed(range(len(stages.margins))):
        margins = stages.margins[stage].round(9)
        surest = np.argsort(-margins)[: np.isfinite(margins).sum()]
        regrets = (weights * stages.regrets[stage])[:, None]
        if len(surest):
            # A threshold lies between two distinct margins, well clear of rounding.
            ranked = np.r_[margins[surest], -margins[surest[-1]] - 2e-9]
            ends = np.flatnonzero(ranked[:-1] > ranked[1:])
            savings = (to_come - regrets).take(surest, axis=0).cumsum(axis=0).take(ends, axis=0)
            best = ends[savings.argmax(axis=0)]
            thresholds[:, stage] = np.where(savings.max(axis=0) > 0, (ranked[best] + ranked[best + 1]) / 2, NEVER)
        np.copyto(to_come, regrets, where=margins[:, None] >= thresholds[:, stage])
        to_come += np.outer(weights * stages.costs[stage], prices)
    return thresholds, to_come.sum(axis=0)
