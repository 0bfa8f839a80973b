"""A classifier or regressor that stands alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.model.arrays import distinct
from fewvote.model.classes import check_classes
from fewvote.model.columns import Columns
from fewvote.model.firmware import DEFAULT_FIRMWARE, Firmware
from fewvote.model.formula import Formula, Step, with_formulas
from fewvote.model.link import NORMALIZE, Link
from fewvote.model.part import Part, sum_scores
from fewvote.model.trees import Trees

MAX_OFFSET = 2**22


@dataclass(eq=False)
class Model:
    """Columns and steps make features, the parts add up scores, and the link turns those into probabilities.

    The steps' values are further features, after the columns' own. A student's scores are whole numbers.
    A regressor has no classes and one score, which the link turns into its number.
    """

    columns: Columns
    parts: tuple[Part, ...]
    link: Link
    classes: np.ndarray | None
    steps: tuple[Step, ...] = ()
    intercepts: np.ndarray | None = None  # a whole number that each class's score starts from
    decision_offsets: np.ndarray | None = None  # whole numbers added to the scores only to pick the label
    firmware: Firmware = DEFAULT_FIRMWARE

    def __post_init__(self) -> None:
        self._check()

    @property
    def n_scores(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def n_features(self) -> int:
        return self.columns.n_features + len(self.steps)

    @cached_property
    def formulas(self) -> list[Formula]:
        return [step.lower() for step in self.steps]

    @cached_property
    def terms(self) -> list[Any]:
        """With `formulas`, `start` and the columns' own formulas, this is all that a back end prints."""
        return [part.lower() for part in self.parts]

    @property
    def start(self) -> np.ndarray:
        return np.zeros(self.n_scores, np.int64) if self.intercepts is None else self.intercepts

    @property
    def read_features(self) -> np.ndarray:
        return distinct(np.concatenate([term.read_features for term in self.terms]))

    @property
    def has_whole_scores(self) -> bool:
        return all(term.has_whole_scores for term in self.terms if isinstance(term, Trees))

    def scores(self, features: np.ndarray) -> np.ndarray:
        """The plain predictor, which every back end must match. `features` is what the columns encode."""
        if np.isinf(features).any():
            self.check_finite(features)
        return sum_scores(self.terms, self.start, with_formulas(features, self.formulas))

    def check_finite(self, features: np.ndarray) -> None:
        check_finite(features, self.read_features[self.read_features < self.columns.n_features])

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        return self.link(self.scores(features))

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.decide(self.scores(features))

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """A regressor's numbers, or else positions in `classes`. The first of equal classes wins."""
        if self.classes is None:
            return self.link(scores[:, 0])
        return (scores if self.decision_offsets is None else scores + self.decision_offsets).argmax(axis=1)

    def _check(self) -> None:
        n_scores = 1 if self.classes is None else len(check_classes(self.classes))
        if not self.parts:
            raise InputError("the model has neither trees nor a net")
        for part, term in zip(self.parts, self.terms, strict=True):
            n_outputs = n_scores if n_scores != 2 or isinstance(term, Trees) else 1
            if term.n_outputs != n_outputs or term.read_features.max(initial=-1) >= self.n_features:
                name = "sum of trees" if isinstance(part, Trees) else type(part).__name__.lower()
                raise InputError(f"the {name} does not match the model's classes or columns")
        if any(isinstance(term, Trees) and term.n_features != self.n_features for term in self.terms):
            raise InputError("the trees do not match the model's columns")
        if not all(0 <= formula.source < self.columns.n_features for formula in self.formulas):
            raise InputError("the model looks up a column that it does not have")
        offsets = [offsets for offsets in (self.intercepts, self.decision_offsets) if offsets is not None]
        for values in offsets:
            if values.shape != (n_scores,) or values.dtype.kind != "i" or np.abs(values * 1.0).max() > MAX_OFFSET:
                raise InputError("the model has impossible offsets")
        if self.link.gives_numbers != (self.classes is None):
            raise InputError("the link does not match the model's classes")
        if self.classes is None and (self.decision_offsets is not None or not self.has_whole_scores):
            raise InputError("the regressor has impossible scores")
        are_shares = not offsets and all(isinstance(term, Trees) and term.values.min() >= 0 for term in self.terms)
        if self.link.kind == NORMALIZE and not are_shares:
            raise InputError("the model has an impossible leaf share")


def check_finite(features: np.ndarray, used: np.ndarray) -> None:
    for row, place in np.argwhere(np.isinf(features[:, used]))[:1]:
        raise InputError(f"X holds infinity, or a value too large for float32, in row {row}, column {used[place]}.")
