"""When to stop: a range of policies, each a threshold on the margin at every stage, from hasty to never."""

from dataclasses import dataclass

import numpy as np

from fewvote.rules.cascade import NEVER

# The range of the regret that is worth as much as asking a member.
MAX_REGRET = 0.1
MIN_REGRET = 3e-5
N_PRICES = 28
PRICES_PER_DECADE = 8  # more, for each tenfold span of the costs
MAX_PRICES = 100
N_BUDGETS = 60
MIN_PAID_SHARE = 0.01  # of the rows, that the least budget pays for if some members are free
QUANTILES = np.linspace(0, 1, 41)[1:-1]
COMMON_MARGINS = np.r_[np.linspace(0, 0.9, 10), 1 - np.geomspace(0.07, 1e-4, 10), NEVER]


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

    def follow(self, policies: np.ndarray, weights: np.ndarray) -> "Results":
        spent = self.costs.cumsum(axis=0)
        rows = np.arange(len(weights))
        stops = np.empty((len(policies), len(rows)), np.min_scalar_type(len(spent)))
        costs = np.empty(len(policies))
        regrets = np.empty(len(policies))
        for policy, thresholds in enumerate(policies):
            stops[policy] = self.stops(thresholds)
            last = stops[policy].clip(max=len(spent) - 1)
            costs[policy] = weights @ spent[last, rows]
            regrets[policy] = weights @ (self.regrets[last, rows] * (stops[policy] == last))
        return Results(stops, costs / weights.sum(), regrets / weights.sum())


@dataclass
class Results:
    """Of following each of some policies."""

    stops: np.ndarray  # policies by rows
    costs: np.ndarray  # of an average row, as are the regrets
    regrets: np.ndarray

    def best_within(self, budgets: np.ndarray) -> np.ndarray:
        """For each budget, the policy with the least regret, and of equals the most patient.

        A budget is rounded up to a policy's cost, since the next one down may be far worse than it promises.
        """
        costs = np.sort(self.costs)
        allowed = costs[costs.searchsorted(budgets * (1 - 1e-9)).clip(max=len(costs) - 1)]
        ranked = np.lexsort((-np.arange(len(costs)), -self.costs, self.regrets.clip(min=0)))
        return ranked[(self.costs[ranked] <= allowed[:, None]).argmax(axis=1)]


def budgets_for(costs: np.ndarray, most: float) -> np.ndarray:
    """Costs of an average row, up to `most`, and then no limit."""
    paid = costs[costs > 0] if costs.any() else np.ones(1)
    least = paid.min() * (1 if costs.all() else MIN_PAID_SHARE)
    return np.r_[0, np.geomspace(least, max(most, least), N_BUDGETS), np.inf]


def common_policies(stages: Stages) -> np.ndarray:
    """Policies by stages, with one threshold for all stages. The last policy never stops.

    They follow the margins that occur, which under a timid whole blend are all small.
    """
    records = np.maximum.accumulate(stages.margins)[np.isfinite(stages.margins)]
    usual = np.quantile(records, QUANTILES, method="lower") - 1e-9 if len(records) else []  # clear of rounding
    margins = np.unique(np.r_[usual, COMMON_MARGINS])
    return _to_the_whole_blend(np.repeat(margins[:, None], len(stages.margins), axis=1))


def fitted_policies(stages: Stages, weights: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Likewise, with a threshold for each stage. The prices reach from the cheapest of all `costs` to the dearest."""
    paid = costs[costs > 0] if costs.any() else np.ones(1)
    n_prices = min(N_PRICES + round(PRICES_PER_DECADE * np.log10(paid.max() / paid.min())), MAX_PRICES)
    prices = np.geomspace(MAX_REGRET / paid.min(), MIN_REGRET / paid.max(), n_prices)
    return _to_the_whole_blend(backward_induction(stages, weights, prices)[0])


def _to_the_whole_blend(policies: np.ndarray) -> np.ndarray:
    policies[:, -1] = NEVER  # all are heard by then, so the whole blend may as well answer
    return policies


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
