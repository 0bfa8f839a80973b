"""Rows that production will bring though the real ones lack them: gaps, unknown categories and far values."""

from dataclasses import dataclass

import numpy as np

from fewvote.runtime.threads import thread_map
from fewvote.shrinking.students.behaviour import Behaviour
from fewvote.shrinking.students.responses import Response
from fewvote.shrinking.students.teacher import UNKNOWN, Teacher

FAR_SHARE = 0.25  # of a column's odd rows, if it has gaps too


@dataclass
class OddRows:
    parents: np.ndarray  # positions among the real rows that may be used
    values: np.ndarray
    outputs: np.ndarray

    def __getitem__(self, rows: slice) -> "OddRows":
        return OddRows(self.parents[rows], self.values[rows], self.outputs[rows])


def odd_rows(
    teacher: Teacher,
    behaviour: Behaviour,
    rows: np.ndarray,
    features: np.ndarray,
    shares: np.ndarray,
    count: int,
    random: np.random.Generator,
) -> list[OddRows]:
    """About `count` real rows with one odd cell each. `shares` says how much each of the teacher's columns matters."""
    responses = behaviour.responses
    weights = np.sqrt([shares[response.column] for response in responses])

    def ask(task: tuple[Response, float, np.random.Generator]) -> OddRows | None:
        response, weight, own_random = task
        cells = _odd_cells(response, behaviour, round(count * weight / weights.sum()), own_random)
        parents = own_random.integers(len(rows), size=len(cells))
        if not len(cells) or (answers := teacher.try_edit(rows[parents], response.column, cells)) is None:
            return None
        edited, outputs = answers
        values = edited[:, features].toarray() if teacher.is_sparse else edited[:, features]
        if response.column not in behaviour.open_columns:
            values[np.ix_(cells == UNKNOWN, features == response.column)] = np.nan
        return OddRows(parents, values, outputs)

    return list(filter(None, thread_map(ask, list(zip(responses, weights, random.spawn(len(responses)), strict=True)))))


def _odd_cells(response: Response, behaviour: Behaviour, count: int, random: np.random.Generator) -> np.ndarray:
    absent = [np.nan] if response.gap is not None else []
    if response.unknown is not None and (not absent or response.column in behaviour.open_columns):
        absent.append(UNKNOWN)
    has_trend = any(line.column == response.column for line in behaviour.lines)  # which then sees to far values
    far = response.far_values[: 0 if has_trend else None]
    n_far = round(FAR_SHARE * count) if len(far) else 0
    far = random.choice(far, n_far) if n_far else far[:0]
    ends = far.clip(response.low, response.high)
    far = ends + (far - ends.astype(np.float64)) * random.random(n_far) ** 2  # most are near
    is_whole = not (response.far_values % 1).any() and not (np.array([response.low, response.high]) % 1).any()
    return np.r_[np.resize(absent, (count - n_far) * bool(absent)), np.rint(far) if is_whole else np.float32(far)]
