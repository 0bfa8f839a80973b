"""The cheapest policy whose drop in score is within a limit.

A drop of 0.002 is a handful of rows, too few to count. So it is taken as a multiple of the regret, which is smooth;
the hasty policies, whose drops are large, show which multiple.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

DEFAULT_DROP = 0.002
WORTH_ONE_ERROR = 0.25  # a saving of this share of the cost may add one standard error to a limit that nobody set
MAX_DEFAULT_DROP = 0.01  # however large that error is, as with few rows or a rare class
CLEAR = 1.5  # standard errors by which a measured drop overrules the fitted one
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

    def cheapest(self, max_drop: float | None) -> int:
        if not self.regrets.any():
            return int(self.costs.argmin())
        limit = DEFAULT_DROP if max_drop is None else max_drop
        hastiest = int(self.regrets.argmax())
        # As in conformal risk control, one more row is taken to change: few rows cannot vouch for a small drop.
        one_change = self.regrets[hastiest] / max(self.n_changed(hastiest), 1)
        expected = self.slope() * (self.regrets + one_change * self._savings(-1))

        def room(forgiven: float) -> float:
            return limit + min(forgiven, MAX_DEFAULT_DROP - DEFAULT_DROP)

        def first_within(forgiven: np.ndarray) -> int:
            for policy in np.lexsort((self.regrets, self.costs)).tolist():
                if expected[policy] <= room(forgiven[policy] * self.error(hastiest)):
                    allowed = room(forgiven[policy] * self.error(policy))
                    if expected[policy] <= allowed and self.drop(policy) <= allowed + CLEAR * self.error(policy):
                        return policy
            return len(self.costs) - 1

        strict = first_within(forgiven=np.zeros(len(self.costs)))
        if max_drop is not None:
            return strict
        return first_within(forgiven=(self._savings(strict) / WORTH_ONE_ERROR).clip(max=1))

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

    def _savings(self, policy: int) -> np.ndarray:
        """As shares of that policy's cost."""
        return (self.costs[policy] - self.costs).clip(min=0) / (self.costs[policy] or 1)
