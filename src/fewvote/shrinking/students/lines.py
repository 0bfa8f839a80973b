"""The straight lines along which a regressor carries on beyond its rows, and the part of a student that holds them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewvote.model.net import MAX_CENTRE, MAX_EXPONENT
from fewvote.model.trend import MAX_REACH, MAX_SLOPES, Trend
from fewvote.shrinking.students.responses import FAR, Response

MIN_RISE = 0.02  # along the far values, in standard deviations of the answers
MAX_BEND = 0.1  # the share by which the slope may differ, along the stretch that a line covers
REACH = 16  # of a line, in distances from the column's median to its end
MAX_SHIFT = 23


@dataclass(frozen=True)
class Line:
    column: int
    hinge: float
    side: int
    slope: float
    reach: float


def lines_of(response: Response, spread: float, direction: int) -> Iterator[Line]:
    """With the slope just beyond each end of the column, from as far in toward its median as the mean answer has it.

    In a column with a `direction`, the other parts can only add to a line, so there every row must have the slope.
    """
    values = response.values.astype(np.float64)
    row_slopes = np.diff(response.answers[..., 0], axis=0) / np.diff(values)[:, None]
    slopes = row_slopes.mean(axis=1)
    shortfalls = (direction * (slopes[:, None] - row_slopes)).max(axis=1, initial=0)
    is_straight = len(slopes) > 1 and np.ptp(slopes) <= MAX_BEND * np.abs(slopes).max()
    for side, end in (-1, float(response.low)), (1, float(response.high)):
        # From the median outward.
        starts, stops, own = (
            (values[:-1], values[1:], slopes) if side > 0 else (values[:0:-1], values[-2::-1], slopes[::-1])
        )
        is_outer = side * (starts - response.median) >= 0
        is_far = side * (starts - end) >= 0
        # One step beyond the end shows no trend, and nor do steps that die away.
        goes_on = is_far.sum() > 1 and own[is_far][-1] * own[is_far][0] > own[is_far][0] ** 2 / 2
        if not (is_outer.any() and (goes_on or is_straight)):
            continue
        slope = own[is_far][0] if goes_on else own[-1]
        is_bent = ~is_far & (~is_outer | (np.abs(own - slope) + shortfalls[::side] > MAX_BEND * abs(slope)))
        hinge = stops[is_bent][-1] if is_bent.any() else starts[0]
        reach = max(abs(end - float(response.median)), abs(stops[-1] - end) / FAR[-1])
        if abs(slope * (stops[-1] - hinge)) > MIN_RISE * spread and slope * direction >= 0:
            yield Line(response.column, hinge, side, slope, REACH * reach)


def trend_of(lines: Sequence[Line], features: Sequence[int], unit: float) -> Trend:
    """`features` are where the lines' columns stand, and `unit` is the number that a point of score stands for."""
    hinges, reaches, slopes = np.array([(line.hinge, line.reach, line.slope * line.side) for line in lines]).T
    finest = np.minimum(MAX_REACH / reaches, MAX_CENTRE / 2 / np.maximum(np.abs(hinges), 1e-30))
    exponents = np.floor(np.log2(finest)).clip(-MAX_EXPONENT, MAX_EXPONENT)
    slopes = slopes / unit / 2**exponents
    room = (MAX_SLOPES - len(lines)) / np.abs(slopes).sum()
    shift = int(np.clip(np.floor(np.log2(room)), 0, MAX_SHIFT))
    return Trend(
        features=np.array(features),
        exponents=exponents.astype(np.int64),
        hinges=np.rint(hinges * 2**exponents).clip(-MAX_CENTRE, MAX_CENTRE).astype(np.int64),
        sides=np.array([line.side for line in lines]),
        slopes=np.rint(slopes * min(2**shift, room)).astype(np.int64),
        shift=shift,
    )
