"""A regressor's link in 64-bit fixed point, from which the C export builds a double without floating-point routines."""

import math
from dataclasses import dataclass

import numpy as np

from fewvote.model.derived import input_type
from fewvote.model.link import LOG, Link
from fewvote.model.model import Model

EXPONENT_BIAS = 1023
MANTISSA_BITS = 52
SERIES_TERMS = 10  # of 2 ** x - 1, which give nine digits
MAX_FLOAT = 1e37
MIN_FLOAT_STEPS = 256  # that a 32-bit float must have between the least and the greatest prediction


@dataclass(frozen=True)
class FixedPointLink:
    """`start + step * score`, modulo 2 ** 64, is the number, or under a log link a biased binary logarithm."""

    start: int
    step: int
    origin: int
    exponent: int  # of a double whose leading bit is the top one of a number here, less the 1 that this bit adds
    coefficients: list[int]  # of the series for a log link, highest first
    may_be_negative: bool
    needs_double: bool

    @classmethod
    def of(cls, link: Link) -> "FixedPointLink":
        low, high = link(np.array([0, link.max_score])).tolist()
        magnitude = max(abs(low), abs(high), abs(link.origin))
        n_places = 61 - math.frexp(magnitude)[1]
        if link.kind == LOG:
            start = _fixed(link.offset / math.log(2) + EXPONENT_BIAS, MANTISSA_BITS)
            step = _fixed(link.scale / math.log(2), MANTISSA_BITS)
        else:
            start = _fixed(link.offset, n_places)
            step = _fixed(link.scale, n_places) if link.max_score else 0
        powers = range(SERIES_TERMS if link.kind == LOG else 0, 0, -1)
        is_blurred = 0 < high - low < MIN_FLOAT_STEPS * magnitude * 2.0**-23
        return cls(
            start=start,
            step=step,
            origin=_fixed(link.origin, n_places),
            exponent=EXPONENT_BIAS + 62 - n_places,
            coefficients=[_fixed(math.log(2) ** power / math.factorial(power), 32) for power in powers],
            may_be_negative=min(low, link.origin) < 0,
            needs_double=is_blurred or magnitude > MAX_FLOAT or link.scale < 1 / MAX_FLOAT,
        )


def why_double_is_needed(model: Model) -> str | None:
    """None if the model is right where `double` has 32 bits, as on AVR."""
    classes = model.classes
    if input_type(model.columns.derived) == np.float64:
        return "This model's times or large numbers need a 64-bit double."
    if not model.has_whole_scores:
        return "This model's leaves hold fractions, whose sums need a 64-bit double. Shrink it to a student instead."
    if classes is None and FixedPointLink.of(model.link).needs_double:
        return "This model's predictions need a 64-bit double. Train it on a target that is nearer to zero."
    if classes is not None and classes.dtype.kind == "f" and np.abs(classes).max() > 2**24:
        return "This model's labels need a 64-bit double. Train it on integer labels."
    return None


def _fixed(value: float, n_places: int) -> int:
    """Rounded down, so that no bound is passed."""
    return math.floor(math.ldexp(value, n_places)) % 2**64
