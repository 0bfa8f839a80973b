"""A regressor's link in 64-bit fixed point, from which the C export builds a double without floating-point routines."""

import math
from dataclasses import dataclass

from fewvote.model.link import LOG, Link

EXPONENT_BIAS = 1023
MANTISSA_BITS = 52
SERIES_TERMS = 10  # of 2 ** x - 1, which give nine digits
MAX_FLOAT = 1e37
MIN_FLOAT_STEPS = 256  # that a 32-bit float must have between the least and the greatest prediction


@dataclass(frozen=True)
class FixedPointLink:
    """`start + step * score`, modulo 2 ** 64, is the number or its biased binary logarithm."""

    start: int
    step: int
    needs_double: bool
    exponent: int = 0  # of a double whose leading bit is the top one here, less the 1 that this bit adds
    coefficients: tuple[int, ...] = ()  # of the series, highest first

    @classmethod
    def of(cls, link: Link) -> "FixedPointLink":
        if link.kind == LOG:
            powers = range(SERIES_TERMS, 0, -1)
            return cls(
                start=_fixed(link.offset / math.log(2) + EXPONENT_BIAS, MANTISSA_BITS),
                step=_fixed(link.scale / math.log(2), MANTISSA_BITS),
                needs_double=link.magnitude > math.log(MAX_FLOAT),
                coefficients=tuple(_fixed(math.log(2) ** power / math.factorial(power), 32) for power in powers),
            )
        n_places = 62 - math.frexp(link.magnitude)[1]
        is_blurred = 0 < link.scale * link.max_score < MIN_FLOAT_STEPS * link.magnitude * 2.0**-23
        return cls(
            start=_fixed(link.offset, n_places),
            step=_fixed(link.scale, n_places) if link.max_score else 0,
            needs_double=is_blurred or link.magnitude > MAX_FLOAT or link.scale < 1 / MAX_FLOAT,
            exponent=EXPONENT_BIAS + 62 - n_places,
        )


def _fixed(value: float, n_places: int) -> int:
    """Rounded down, so that no bound is passed."""
    return math.floor(math.ldexp(value, n_places)) % 2**64
