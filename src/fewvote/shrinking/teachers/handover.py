"""Where a student takes over from the original: at the raw columns, or behind a front end that it cannot replace."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewvote.data.containers import take_rows
from fewvote.ensemble.pool import Pool
from fewvote.ensemble.pool.models import unwrap
from fewvote.errors import InputError
from fewvote.model.columns import Columns
from fewvote.model.model import check_finite
from fewvote.shrinking.students.teacher import Teacher
from fewvote.shrinking.teachers.any_model import model_teacher
from fewvote.shrinking.teachers.date_probe import drop_ignored_date_parts
from fewvote.shrinking.teachers.forest import forest_teacher, is_forest, training_shares, training_size
from fewvote.shrinking.teachers.inference import UnreadableError
from fewvote.shrinking.teachers.inputs import ArrayInputs, Inputs, SparseInputs, inputs_of
from fewvote.shrinking.teachers.predictor import PROBED_ROWS, Predictor


@dataclass
class Handover:
    inputs: Inputs
    predictor: Predictor  # that takes those inputs
    pool: Pool | None
    front_end: list[Any] = field(default_factory=list)  # the transformers that stay before the student
    forest: Pool | None = None  # if its trees read the student's own features
    obstacle: str = ""  # why the front end stays

    def teacher(self) -> Teacher:
        features = self.inputs.features
        if not issparse(features):
            check_finite(features, self.inputs.is_read.nonzero()[0])
        if self.forest is None:
            teacher = model_teacher(self.predictor, self.inputs)
        else:
            teacher = forest_teacher(self.forest, self.inputs)
        columns = self.inputs.columns
        teacher.formulas = columns.formulas
        teacher.dates = set(map(columns.place_of, columns.dates))
        if self.pool is not None and is_forest(self.pool):
            teacher.n_rows = training_size(self.pool)
            teacher.prior = training_shares(self.pool)
        return teacher


def find_handover(
    model: Any, predictor: Predictor, pool: Pool | None, X: Any, columns: Columns, encoding: Columns | None
) -> Handover:
    """`columns` are the model's own, and `encoding` is what X was encoded with, if it was."""
    if predictor.classes is not None and len(predictor.classes) < 2:
        raise InputError(f"{predictor.title} knows only one class, so a student would have nothing to learn.")
    if pool is not None and is_forest(pool) and not pool.transformers:
        return Handover(_tree_inputs(pool.prepare(X), columns), predictor, pool, forest=pool)
    try:
        return Handover(_asked_inputs(model, predictor, X, encoding), predictor, pool)
    except UnreadableError as error:
        obstacle = str(error)
        steps, final = unwrap(model)
        front_end = [step for _, step in steps[:-1] if hasattr(step, "transform")]
        if not front_end:
            raise InputError(
                f"No student can stand in for {predictor.title}: {error}. Pass one Pipeline whose first steps turn "
                "the rows into numbers, and those steps will be kept."
            ) from None
    if pool is not None and is_forest(pool):
        prepared = pool.prepare(X)
        inputs = _tree_inputs(prepared, Columns(prepared.shape[1]))
        return Handover(inputs, predictor, pool, front_end, forest=pool, obstacle=obstacle)
    transformed = X
    for step in front_end:
        transformed = step.transform(transformed)
    last = type(predictor)(final)
    probed = slice(0, PROBED_ROWS)
    expected = predictor.outputs(take_rows(X, probed))
    if not np.allclose(last.outputs(take_rows(transformed, probed)), expected, atol=1e-5):
        raise InputError(f"This {type(model).__name__} predicts otherwise than its steps, so they cannot be kept.")
    return Handover(_asked_inputs(final, last, transformed, None), last, pool, front_end, obstacle=obstacle)


def _asked_inputs(model: Any, predictor: Predictor, X: Any, encoding: Columns | None) -> Inputs:
    inputs = inputs_of(model, X, encoding)
    if inputs.columns is not encoding:  # rows that came encoded hold no dates to shift
        drop_ignored_date_parts(inputs, predictor)
    return inputs


def _tree_inputs(prepared: Any, columns: Columns) -> Inputs:
    if not issparse(prepared):
        return ArrayInputs(prepared, columns)
    inputs = SparseInputs(prepared)
    inputs.columns = columns
    return inputs
