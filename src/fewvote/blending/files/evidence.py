"""What a column could be as a prediction, and whether it behaves like one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from fewvote.blending.files.column import Column
from fewvote.blending.files.contents import Contents
from fewvote.blending.files.format import PredictionFormat
from fewvote.data.dependence import are_dependent
from fewvote.data.files.spelling import canonical
from fewvote.data.find_task import FEW_VALUES, are_bounded
from fewvote.data.task import CLASSIFICATION, REGRESSION
from fewvote.text import folded

SIGNIFICANCE = 0.01  # a column that passes by chance only raises a question
MAX_ERROR_RATIO = 2  # of a squared error to the truth's variance, which a random draw from the truth reaches

Kind = Literal["labels", "probabilities", "numbers"]


@dataclass
class Evidence:
    """The options and the truth, once the files are joined."""

    format: PredictionFormat
    n_rows: int
    truth: Contents | None

    @cached_property
    def classes(self) -> frozenset[str]:
        """As far as they are known, in one letter case."""
        known = self.format.classes
        if known is None and self.truth and self.truth.truth and not self.is_quantity:
            known = list(self.truth.truth.labels.categories)
        return frozenset(folded(canonical(label.strip())) for label in known or ())

    @cached_property
    def is_quantity(self) -> bool:
        column = self.truth.truth if self.truth else None
        if self.format.task is not None or column is None:
            return self.format.task == REGRESSION
        return column.has_fractions and column.n_values > 2

    @property
    def may_be_numbers(self) -> bool:
        column = self.truth.truth if self.truth else None
        if self.format.task == CLASSIFICATION or self.is_quantity or column is None:
            return self.format.task != CLASSIFICATION
        return column.is_numeric and column.n_values > 2

    def kind_of(self, column: Column) -> Kind | None:
        """None if it could be no prediction of this truth."""
        values = self.format.values
        if self.is_quantity:
            return "numbers" if column.is_numeric else None
        may_be_labels = values == "labels" or (values != "logits" and not column.has_fractions)
        if may_be_labels and self._holds_classes(column):
            return "labels"
        if not column.is_numeric or values == "labels":
            return None
        if len(self.classes) <= 2 and (values == "logits" or are_bounded(column.numbers)):
            return "probabilities"
        return "numbers" if self.may_be_numbers else None

    def true_values(self, file: Contents, as_numbers: bool = False) -> np.ndarray | None:
        """The truth on each line of the file."""
        if self.truth is None or self.truth.truth is None:
            return None
        column = self.truth.truth
        return self.truth.by_row(column.numbers if as_numbers else column.measured, self.n_rows)[file.rows]

    def predicts(self, column: Column, file: Contents, peers: Sequence[np.ndarray]) -> bool:
        """Whether it says anything about the truth or, with no truth, about one of its `peers`."""
        truth = self.true_values(file)
        if truth is not None:
            return are_dependent(truth, column.measured, SIGNIFICANCE)
        return any(are_dependent(peer, column.measured, SIGNIFICANCE / len(peers)) for peer in peers)

    def _holds_classes(self, column: Column) -> bool:
        if not self.classes:
            repeats = column.n_values <= max(2, len(column.codes) // 2)
            return repeats or (not column.is_numeric and column.n_values <= FEW_VALUES)
        return share_among(column, self.classes) > 0.5


def share_among(column: Column, classes: frozenset[str]) -> float:
    """Of the cells that are not empty."""
    labels = column.labels
    is_class = np.array([folded(word) in classes for word in labels.values])[labels.codes]
    n_filled = np.count_nonzero(~labels.gaps())
    return float(is_class.sum() / n_filled) if n_filled else 1.0


def is_on_scale(values: np.ndarray, truth: np.ndarray) -> bool:
    """However poor a model is, it predicts in the truth's units."""
    known = np.isfinite(values) & np.isfinite(truth)
    return not known.any() or bool(np.mean((values - truth)[known] ** 2) <= MAX_ERROR_RATIO * truth[known].var())
