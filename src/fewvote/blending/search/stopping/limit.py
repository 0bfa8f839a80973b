"""The cheapest policy whose drop in score is within a limit.

A drop of 0.002 is a handful of rows, too few to count. So it is taken as a multiple of the regret, which is smooth;
the hasty policies, whose drops are large, show which multiple.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

DEFAULT_DROP = 0.002
CLEAR = 1.5  # standard errors by which a measured drop overrules the fitted one
UNSEEN_CHANGES = 2
SLOPE_SPREAD = 0.25
SLOPE_STRIDE = 4  # the slope is fitted to every fourth policy


@dataclass
class Trial:
    """Some policies on rows that they have not seen. The last one never stops."""

    costs: np.ndarray
    regrets: np.ndarray
    drop: Callable[[int], float]  # measured, and only on demand, since scoring is slow
    error: Callable[[int], float]  # of that drop
    n_changed: Callable[[int], int]  # answers that differ from the whole blend's
    drops_are_regrets: bool  # if the whole blend is calibrated

    def cheapest(self, max_drop: float, is_allowed: Callable[[int], bool] = lambda _: True) -> int:
        if not self.regrets.any():
            return int(self.costs.argmin())
        hastiest = int(self.regrets.argmax())
        # As in conformal risk control, more rows are taken to change: few rows cannot vouch for a small drop.
        one_change = self.regrets[hastiest] / max(self.n_changed(hastiest), 1)
        savings = (self.costs[-1] - self.costs).clip(min=0) / (self.costs[-1] or 1)
        expected = self.slope() * (self.regrets + UNSEEN_CHANGES * one_change * savings)
        for policy in np.lexsort((self.regrets, self.costs)).tolist():
            is_within = expected[policy] <= max_drop and self.drop(policy) <= max_drop + CLEAR * self.error(policy)
            if is_within and is_allowed(policy):
                return policy
        return len(self.costs) - 1

    def slope(self) -> float:
        """Of the drop against the regret."""
        shown = np.unique(self.regrets, return_index=True)[1][::-SLOPE_STRIDE].tolist()
        slope = sum(map(self.drop, shown)) / self.regrets[shown].sum()
        error = self.error(shown[0]) / self.regrets[shown[0]]
        if self.drops_are_regrets:
            slope += (1 - slope) * error**2 / (error**2 + SLOPE_SPREAD**2)
        else:  # nothing else says what it is, and too small a one loses more than too large a one saves
            slope += error
        return max(slope, error)  # a drop that is lost in the noise may still be there
