"""How a teacher answers when one column of a row changes: along its range, beyond it, and to a gap."""

from dataclasses import dataclass

import numpy as np

from fewvote.shrinking.students.teacher import UNKNOWN, Teacher

N_QUANTILES = 7
FAR = (1, 4)  # beyond each end of a column's range, in distances from its median to that end
MAX_MASSES = 2
MIN_VALUES_WITH_MASS = 32
MIN_MASS_SHARE = 0.005
MIN_MASS_RATIO = 8  # of a point mass's rows to those of the column's typical value


@dataclass
class Response:
    """Each answer has a line for each of the same few rows. One that the teacher refuses is None."""

    column: int
    values: np.ndarray  # ascending; none for categories and dates
    answers: np.ndarray  # values by rows by scores
    low: float  # the ends and the middle of the real values
    median: float
    high: float
    masses: list[tuple[float, float]]  # a point mass, and the nearest other value on one side
    gap: np.ndarray | None
    unknown: np.ndarray | None

    def answer_to(self, value: float) -> np.ndarray:
        return self.answers[np.searchsorted(self.values, value)]

    def flat_beyond(self, rounding: float) -> tuple[float, float]:
        """The values below and above which no answer moves, outside the real ones. Infinite where answers go on."""
        moves = np.flatnonzero(np.abs(np.diff(self.answers, axis=0)).max(axis=(1, 2), initial=0) > rounding)
        below = self.values[moves].min(initial=self.low)
        above = self.values[moves + 1].max(initial=self.high)
        return below if (self.values < below).any() else -np.inf, above if (self.values > above).any() else np.inf

    @property
    def far_values(self) -> np.ndarray:
        return self.values[(self.values < self.low) | (self.values > self.high)]


def response_of(teacher: Teacher, column: int, real: np.ndarray, rows: np.ndarray) -> Response:
    """`real` are the column's values, and `rows` the real rows whose cell is changed."""
    real = real[np.isfinite(real)]
    is_number = teacher.is_number(column) and len(real) > 0
    low, median, high = np.quantile(real, [0, 0.5, 1], method="nearest") if is_number else np.zeros(3)
    masses = _point_masses(real) if is_number else []
    values = np.zeros(0, np.float32)
    answers = np.zeros((0, len(rows), teacher.n_scores))
    if is_number:
        quantiles = np.quantile(real, np.linspace(0, 1, N_QUANTILES), method="nearest")
        usual = np.r_[quantiles, np.ravel(masses)]
        # Imputers put in the mean or zero, which the teacher may refuse, as it may any value that no row has.
        unusual = np.r_[real.mean(dtype=np.float64), 0, _far_values(real, low, median, high)]
        for asked in (np.unique(np.float32(own)) for own in (np.r_[usual, unusual], usual)):
            if (given := answers_to(teacher, column, asked[np.isfinite(asked)], rows)) is not None:
                values, answers = asked[np.isfinite(asked)], given
                break
    gap, unknown = (
        answers_to(teacher, column, np.array([value]), rows) if is_asked else None
        for value, is_asked in ((np.nan, not teacher.is_sparse), (UNKNOWN, column in teacher.unknown_codes))
    )
    gap, unknown = (None if answer is None else answer[0] for answer in (gap, unknown))
    return Response(column, values, answers, low, median, high, masses if len(values) else [], gap, unknown)


def answers_to(teacher: Teacher, column: int, values: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """Values by rows by scores, or None if the teacher refuses them."""
    answers = teacher.try_edit(np.tile(rows, len(values)), column, values.repeat(len(rows)))
    return None if answers is None else answers[1].reshape(len(values), len(rows), -1)


def _far_values(real: np.ndarray, low: float, median: float, high: float) -> np.ndarray:
    """A flag has none, and what never changes sign is taken to keep it."""
    if np.isin(real, [low, high]).all():
        return np.zeros(0)
    steps = np.array(FAR, np.float64)
    low, median, high = map(float, (low, median, high))
    far = np.r_[low - steps * (median - low), high + steps * ((high - median) or (high - low))]
    far = far if (real % 1).any() else np.rint(far)
    with np.errstate(over="ignore"):
        return far.clip(0 if low >= 0 else -np.inf, 0 if high <= 0 else np.inf).astype(np.float32)


def _point_masses(real: np.ndarray) -> list[tuple[float, float]]:
    """Among a few values, each is set apart as it is."""
    values, counts = np.unique(real, return_counts=True)
    is_mass = counts >= max(MIN_MASS_SHARE * len(real), MIN_MASS_RATIO * np.median(counts))
    is_mass &= len(values) >= MIN_VALUES_WITH_MASS
    places = [place for place in np.argsort(-counts, kind="stable")[:MAX_MASSES] if is_mass[place]]
    return [(values[at], values[beside]) for at in places for beside in (at - 1, at + 1) if 0 <= beside < len(values)]
