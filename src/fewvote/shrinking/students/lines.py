"""The straight lines along which a regressor carries on beyond its rows, and the part of a student that holds them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewvote.model.net import MAX_CENTRE, MAX_EXPONENT
from fewvote.model.trend import MAX_REACH, MAX_SLOPES, Trend
from fewvote.shrinking.students.responses import Response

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


def lines_of(response: Response, spread: float) -> Iterator[Line]:
    """From each end of the column, as far in toward its median as the mean answer keeps that slope."""
    means = response.answers[..., 0].mean(axis=1)
    for side, end in (-1, response.low), (1, response.high):
        is_outer = side * (response.values - response.median) >= 0
        values, answers = (own[is_outer][::-side].astype(np.float64) for own in (response.values, means))
        if len(values) < 2:
            continue
        slopes = np.diff(answers) / np.diff(values)
        n_straight = np.cumprod(np.abs(slopes - slopes[0]) <= MAX_BEND * abs(slopes[0])).sum()
        if abs(answers[0] - answers[n_straight]) > MIN_RISE * spread and not _is_step(response, values[:2]):
            reach = REACH * max(abs(float(end) - float(response.median)), abs(values[0] - end) / 4)
            yield Line(response.column, values[n_straight], side, slopes[0], reach)


def _is_step(response: Response, outermost: np.ndarray) -> bool:
    """Without two values beyond an end, as below a price of zero, only a wholly straight answer shows a trend."""
    return not np.isin(outermost, response.far_values).all() and not _is_straight(response)


def _is_straight(response: Response) -> bool:
    slopes = np.diff(response.answers[..., 0].mean(axis=1)) / np.diff(response.values.astype(np.float64))
    return len(slopes) > 1 and bool(np.ptp(slopes) <= MAX_BEND * np.abs(slopes).max())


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
