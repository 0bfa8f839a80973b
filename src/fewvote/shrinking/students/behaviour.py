"""What a student must know of its teacher that mixtures of real rows do not show. All of it is found by asking."""

from dataclasses import dataclass, field

import numpy as np

from fewvote.runtime.threads import thread_map
from fewvote.shrinking.students.lines import Line, lines_of
from fewvote.shrinking.students.responses import Response, answers_to, response_of
from fewvote.shrinking.students.teacher import Teacher

MAX_COLUMNS = 256  # that are asked about, the most important first
ASKED_ROWS = 2000  # over all columns; each is asked with a dozen values
MIN_ROWS, MAX_ROWS = 12, 200
CONFIRMING_ROWS, CONFIRMING_VALUES = 300, 16  # for a column that seems monotonic
MAX_SHUFFLED_CELLS = 2**21
ROUNDING = 1e-6  # of an answer, as a share of the largest
MAX_ROUNDING = 1e-4  # as a share of their range
MAX_STAND_IN_DISTANCE = 0.04
MAX_DISTANCE_WITH_REAL_GAPS = 0.002
MIN_JUMP = 0.1


@dataclass
class Behaviour:
    """All is by the teacher's columns."""

    directions: dict[int, int] = field(default_factory=dict)  # 1 where it only rises, -1 where it only falls
    idle: set[int] = field(default_factory=set)  # columns whose values never move it, nor may labels teach them
    stand_ins: dict[int, float] = field(default_factory=dict)  # the value that is most like a gap
    telling_gaps: set[int] = field(default_factory=set)  # columns whose gaps are like no value
    refused_gaps: set[int] = field(default_factory=set)
    open_columns: set[int] = field(default_factory=set)  # whose unknown categories differ from gaps
    jumps: list[tuple[int, float, float]] = field(default_factory=list)  # a column, and two values on either side
    lines: list[Line] = field(default_factory=list)
    flat_beyond: dict[int, tuple[float, float]] = field(default_factory=dict)  # the ends of a regressor's changes
    responses: list[Response] = field(default_factory=list)


def behaviour_of(teacher: Teacher, columns: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> Behaviour:
    """`columns` come in the order of their importance, and `rows` are the real rows that may be used."""
    columns = columns[:MAX_COLUMNS]
    asked = random.choice(rows, np.clip(ASKED_ROWS // max(len(columns), 1), MIN_ROWS, MAX_ROWS))
    confirming = random.choice(rows, CONFIRMING_ROWS)
    spread = float(teacher.on_real_rows(confirming).std()) if teacher.is_regressor else 1.0

    def distance(answers: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The mean over the rows, in probability or in standard deviations."""
        differences = np.abs(answers - others).sum(axis=-1).mean(axis=-1)
        return differences / (spread or 1.0) if teacher.is_regressor else differences / 2

    def real(column: int) -> np.ndarray:
        return teacher.column(column)[rows]

    found = Behaviour()
    found.responses = list(
        thread_map(lambda column: response_of(teacher, column, real(column), asked), columns.tolist())
    )
    for response in found.responses:
        column = response.column
        gap = response.gap
        if gap is None and not teacher.is_sparse:
            found.refused_gaps.add(column)
        if gap is not None and response.unknown is not None and distance(gap, response.unknown) > ROUNDING:
            found.open_columns.add(column)
        if gap is not None and not teacher.is_code[column]:
            distances = distance(response.answers, gap)
            limit = MAX_DISTANCE_WITH_REAL_GAPS if np.isnan(real(column)).any() else MAX_STAND_IN_DISTANCE
            if len(distances):
                found.stand_ins[column] = response.values[distances.argmin()]
            if distances.min(initial=np.inf) > limit:
                found.telling_gaps.add(column)
        pairs = [pair for pair in response.masses if distance(*map(response.answer_to, pair)) > MIN_JUMP]
        found.jumps += [(column, min(pair), max(pair)) for pair in pairs]
    if teacher.directions is not None:
        found.directions = teacher.directions
    elif teacher.n_scores <= 2:
        _find_directions(found, teacher, rows, confirming, random)
    for response in found.responses if teacher.is_regressor else ():
        found.lines += lines_of(response, spread, found.directions.get(response.column, 0))
        found.flat_beyond[response.column] = response.flat_beyond(ROUNDING * spread)
    return found


def _find_directions(
    found: Behaviour, teacher: Teacher, rows: np.ndarray, confirming: np.ndarray, random: np.random.Generator
) -> None:
    """A few rows rule out most columns. The others are asked about on many."""
    suspects = [one for one in found.responses if len(one.values) > 1 and len(_moves(one.answers)) < 2]

    def moves(task: tuple[Response, np.ndarray]) -> set[int]:
        response, drawn = task
        values = np.unique(np.r_[teacher.column(response.column)[drawn], response.low, response.high])
        answers = answers_to(teacher, response.column, values[np.isfinite(values)], confirming)
        return {-1, 1} if answers is None else _moves(answers) | _moves(response.answers)

    tasks = [(one, random.choice(rows, CONFIRMING_VALUES - 2)) for one in suspects]
    for response, signs in zip(suspects, thread_map(moves, tasks), strict=True):
        if len(signs) == 1:
            found.directions[response.column] = signs.pop()
        elif not signs:
            found.idle.add(response.column)
    if not found.directions:
        may_drop = 0 < len(found.idle) < len(found.responses)
        found.idle = _never_read(teacher, sorted(found.idle), rows, random) if may_drop else set()


def _never_read(teacher: Teacher, columns: list[int], rows: np.ndarray, random: np.random.Generator) -> set[int]:
    """Those that move no real row when they are shuffled. The few rows asked so far may have missed a rare class."""
    cells_per_row = teacher.features.size / teacher.features.shape[0]  # of sparse rows, those that are stored
    rows = random.permutation(rows)[: int(MAX_SHUFFLED_CELLS / max(cells_per_row, 1))]
    donors = random.permutation(rows)
    answers = teacher.on_real_rows(rows)

    def are_moved(shuffled: list[int], asked: np.ndarray) -> np.ndarray:
        changes = teacher.on_swapped(rows[asked], donors[asked], shuffled) - answers[asked]
        return np.abs(changes).max(axis=1) > _rounding(answers)

    moved = np.flatnonzero(are_moved(columns, np.arange(len(rows))))[:CONFIRMING_ROWS]
    return {column for column in columns if not (len(moved) and are_moved([column], moved).any())}


def _moves(answers: np.ndarray) -> set[int]:
    """The signs of the last score's steps."""
    scores = answers[..., -1]
    steps = np.diff(scores, axis=0)
    return {sign for sign in (-1, 1) if (sign * steps > _rounding(scores)).any()}


def _rounding(answers: np.ndarray) -> float:
    """Numbers that are far from zero may still differ in ways that matter."""
    return float(min(ROUNDING * np.abs(answers).max(), MAX_ROUNDING * np.ptp(answers)))
