"""A regressor's numbers as a student learns them: standardised, and if they are skewed, as logarithms."""

import math
from dataclasses import dataclass

import numpy as np

from fewvote.model.link import IDENTITY, LOG, MAX_SCORE, MIN_SCALE, Link

SCORE_UNIT = 1 / 1024  # in standard deviations, at most
MIN_SKEW = 1.0
MIN_SKEW_WITH_ORIGIN = 2.0
ORIGIN_GAP = 0.2  # below the least number, as a share of a typical one's distance from it
MAX_ZERO_SHARE = 0.01  # of the numbers that a logarithm cannot take
MIN_MEAN_SHARE = 1e-6  # smaller numbers count as zero
TREND_MARGIN = 8  # ranges of the answers
MAX_LOG_MARGIN = 2.0
ROUNDING = 1e-5  # keeps the rounding of an exponential from passing a bound


@dataclass(frozen=True)
class NumberScale:
    """`low` and `high` bound what the student may say. For a log link, all four figures are of ln(number - origin)."""

    kind: str
    centre: float
    spread: float
    low: float
    high: float
    origin: float = 0.0

    @classmethod
    def linear(cls, numbers: np.ndarray, with_far: np.ndarray | None = None) -> "NumberScale":
        """New rows may lie beyond the known ones, but not beyond 0 or 1 if the teacher never goes there.

        `with_far` adds the answers for far values, if the teacher follows a trend there.
        """
        least, most = np.quantile(numbers if with_far is None else with_far, [0, 1]).tolist()
        margin = (most - least) * (1 if with_far is None else TREND_MARGIN)
        low = least - margin
        high = most + margin
        if least >= 0:
            low = max(low, 0.0)
            high = min(high, 1.0) if most <= 1 else high
        elif most <= 0:
            high = min(high, 0.0)
        return cls(IDENTITY, float(numbers.mean()), _spread(numbers), low, high)

    @classmethod
    def logarithmic(cls, numbers: np.ndarray) -> "NumberScale | None":
        """None unless the numbers have a long tail, as prices and counts do."""
        linear = cls.linear(numbers)
        skewness = np.mean(linear.encode(numbers) ** 3) if np.ptp(numbers) else 0
        median = np.median(numbers)
        is_usable = numbers > MIN_MEAN_SHARE * abs(linear.centre)
        origin = 0.0
        if is_usable.mean() < 1 - MAX_ZERO_SHARE or numbers.max() < 2 * median:
            least = numbers.min()
            origin = float(least - ORIGIN_GAP * max(median - least, ORIGIN_GAP * (linear.centre - least)))
            is_usable = numbers > origin
        if skewness < (MIN_SKEW_WITH_ORIGIN if origin else MIN_SKEW):
            return None
        logs = np.log(numbers[is_usable] - origin)
        low = logs.min() - MAX_LOG_MARGIN
        if linear.low > origin:
            low = max(low, np.log(linear.low - origin) + ROUNDING)
        high = min(logs.max() + MAX_LOG_MARGIN, np.log(linear.high - origin))
        return cls(LOG, float(logs.mean()), _spread(logs), float(low), float(high), origin)

    def encode(self, numbers: np.ndarray) -> np.ndarray:
        values = np.log((numbers - self.origin).clip(min=np.exp(self.low))) if self.kind == LOG else numbers
        return (values - self.centre) / self.spread

    def row_weights(self, numbers: np.ndarray) -> np.ndarray:
        """On logarithms, weights in line with the numbers give a Poisson loss, between relative and absolute errors."""
        if self.kind == IDENTITY:
            return np.ones(len(numbers))
        weights = numbers.clip(min=np.median(numbers)) - self.origin
        return weights / weights.mean()

    def link(self, unit: float) -> tuple[Link, int]:
        """For points of score that are `unit` deviations each, and the score that stands for the centre."""
        fraction, exponent = math.frexp(max(unit * self.spread, MIN_SCALE))
        scale = math.ldexp(np.float32(fraction), exponent)  # few digits, so that C's fixed point holds it exactly
        n_below = min(round((self.centre - self.low) / scale), MAX_SCORE // 4)
        low = max(self.low, self.centre - (n_below + 1) * scale)
        max_score = min(int((self.high - low) / scale), MAX_SCORE)
        return Link(self.kind, scale, low, max_score, self.origin), round((self.centre - low) / scale)


def _spread(values: np.ndarray) -> float:
    return float(values.std()) if np.ptp(values) else 1.0
