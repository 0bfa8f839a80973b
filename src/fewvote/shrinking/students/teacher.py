"""What distillation asks of the model that teaches."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fewvote.errors import InputError
from fewvote.model.formula import Formula
from fewvote.shrinking.students.task import CLASSES, NUMBERS, StudentTask

UNKNOWN = np.inf  # as an edited cell: a category that no real row has

Edit = tuple[int, np.ndarray]  # one of the teacher's columns, and the numbers that its cells become; NaN is a gap


@dataclass
class Teacher:
    """Anything that predicts, with the real rows that a student starts from.

    A synthetic row takes each column's value from some real row, so the teacher never meets a new value or type
    unless there is an `Edit`.
    `predict(features, picks, edit)` gets such rows in two forms, and reads the one that suits it: the student's
    features, and for each of the teacher's own columns the position of the real row that gives its value. For sparse
    rows, `features` is sparse too and `picks` is None. It returns probabilities, or a regressor's numbers as a column.
    """

    predict: Callable[[Any, np.ndarray | None, Edit | None], np.ndarray]
    features: Any  # the real rows as the student reads them: float32, dense or CSR
    sources: np.ndarray  # for each feature, the teacher's column that it comes from; the first ones are 0, 1, 2...
    is_code: np.ndarray  # for each feature, whether it holds category codes 0, 1, 2...
    n_scores: int  # one for each class, or for a regressor just one
    decision_offsets: np.ndarray | None = None  # added to its log probabilities to pick a label, if it has a threshold
    is_read: np.ndarray | None = None  # for each feature, whether the teacher reads it at all
    formulas: list[Formula] = field(default_factory=list)  # of the derived features
    dates: set[int] = field(default_factory=set)  # the columns that hold them
    unknown_codes: dict[int, float] = field(default_factory=dict)  # the student's, if the teacher can be given one
    directions: dict[int, int] | None = None  # in which a student must be monotonic; None means as the teacher is

    # What a forest can add.
    importances: np.ndarray | None = None  # of the features
    splits: tuple[np.ndarray, np.ndarray] | None = None  # the features that it tests, and their thresholds
    n_rows: int | None = None  # that it was trained on, roughly
    prior: np.ndarray | None = None  # the classes' shares in its training, after class weights and resampling
    accuracy: float | None = None  # on rows that it has not seen

    @property
    def n_columns(self) -> int:
        return int(self.sources.max()) + 1

    @property
    def is_regressor(self) -> bool:
        return self.n_scores == 1

    @property
    def task(self) -> StudentTask:
        return NUMBERS if self.is_regressor else CLASSES

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.features, np.ndarray)

    def without_doubles(self) -> "Teacher":
        """Its students read no feature that is derived from a fraction or from more digits than float32 has."""
        is_single = np.r_[np.ones(self.n_columns, bool), [formula.is_whole for formula in self.formulas]] > 0
        return replace(self, is_read=is_single if self.is_read is None else self.is_read * is_single)

    def on_picks(self, picks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features of these synthetic rows, and the outputs for them."""
        features = np.ascontiguousarray(np.take_along_axis(self.features, picks[:, self.sources], axis=0))
        return features, self.predict(features, picks, None)

    def on_real_rows(self, rows: np.ndarray) -> np.ndarray:
        return self.predict(self.features[rows], self._picks(rows), None)

    def on_swapped(self, rows: np.ndarray, donors: np.ndarray, columns: list[int]) -> np.ndarray:
        """The outputs for real rows that take their donors' values in these columns. No gap comes or goes."""
        is_swapped = np.isin(np.arange(self.n_columns), columns)
        own, given = self.features[rows], self.features[donors]
        if self.is_sparse:
            return self.predict(own.multiply(~is_swapped).tocsr() + given.multiply(is_swapped).tocsr(), None, None)
        are_known = ~(np.isnan(own) | np.isnan(given))[:, : self.n_columns]
        return self.on_picks(np.where(is_swapped & are_known, donors[:, None], rows[:, None]))[1]

    def on_edited(self, rows: np.ndarray, column: int, cells: np.ndarray) -> tuple[Any, np.ndarray]:
        """The features of real rows whose cells in one column are changed, and the outputs for them."""
        features = self.features[rows]
        if self.is_sparse:
            places = np.arange(len(rows)), np.full(len(rows), column)
            old, new = (
                csr_array((np.float32(own), places), features.shape) for own in (self.column(column)[rows], cells)
            )
            features = features - old + new
        else:
            features[:, column] = np.where(cells == UNKNOWN, self.unknown_codes.get(column, np.nan), cells)
            for feature, formula in enumerate(self.formulas, self.n_columns):
                if formula.source == column:
                    features[:, feature] = formula(features[:, column].astype(np.float64))
        return features, self.predict(features, self._picks(rows), (column, cells))

    def try_edit(self, rows: np.ndarray, column: int, cells: Any) -> tuple[Any, np.ndarray] | None:
        """As `on_edited`, or None if the teacher refuses."""
        try:
            features, outputs = self.on_edited(rows, column, np.broadcast_to(cells, len(rows)))
        except InputError:
            return None
        return (features, outputs) if np.isfinite(outputs).all() else None

    def column(self, column: int) -> np.ndarray:
        return self.features[:, [column]].toarray()[:, 0] if self.is_sparse else self.features[:, column]

    def is_number(self, column: int) -> bool:
        return not self.is_code[column] and column not in self.dates

    def _picks(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.is_sparse else rows[:, None].repeat(self.n_columns, axis=1)
