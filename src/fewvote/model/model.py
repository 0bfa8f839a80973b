"""A classifier that stands alone."""

from dataclasses import dataclass

import numpy as np

from fewvote.errors import InputError
from fewvote.model.classes import check_classes
from fewvote.model.columns import Columns
from fewvote.model.link import NORMALIZE, Link
from fewvote.model.trees import Trees


@dataclass(eq=False)
class Model:
    """Columns turn rows into features, trees turn features into scores, and the link turns those into probabilities."""

    columns: Columns
    trees: Trees
    link: Link
    classes: np.ndarray

    def __post_init__(self) -> None:
        n_classes = len(check_classes(self.classes))
        if n_classes != self.trees.n_classes or self.columns.n_features != self.trees.n_features:
            raise InputError("the trees do not match the model's classes or columns")
        if self.link.kind == NORMALIZE and self.trees.values.min() < 0:
            raise InputError("the trees have an impossible leaf share")

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        """The plain predictor, which every back end must match. `features` is what the columns encode."""
        check_finite(features, self.trees.tested_features)
        return self.link(self.trees.scores(features))


def check_finite(features: np.ndarray, used: np.ndarray) -> None:
    for row, place in np.argwhere(np.isinf(features[:, used]))[:1]:
        raise InputError(f"X holds infinity, or a value too large for float32, in row {row}, column {used[place]}.")
