"""A classifier or regressor that stands alone."""

from dataclasses import dataclass

import numpy as np

from fewvote.errors import InputError
from fewvote.model.classes import check_classes
from fewvote.model.columns import Columns
from fewvote.model.link import NORMALIZE, Link
from fewvote.model.lookup import Lookup, with_lookups
from fewvote.model.net import Net
from fewvote.model.trees import Trees

MAX_OFFSET = 2**22
NET_BLOCK_ROWS = 512


@dataclass(eq=False)
class Model:
    """Columns and lookups make features, trees and a net add up scores, and the link turns those into probabilities.

    The lookups' values are further features, after the columns' own. A student's scores are whole numbers.
    A regressor has no classes and one score, which the link turns into its number.
    """

    columns: Columns
    trees: Trees | None
    link: Link
    classes: np.ndarray | None
    net: Net | None = None
    lookups: tuple[Lookup, ...] = ()
    intercepts: np.ndarray | None = None  # a whole number that each class's score starts from
    decision_offsets: np.ndarray | None = None  # whole numbers added to the scores only to pick the label

    def __post_init__(self) -> None:
        self._check()

    @property
    def n_scores(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def used_features(self) -> np.ndarray:
        """Those of the columns' features that the trees or the net read themselves."""
        tested = np.zeros(0, np.intp) if self.trees is None else self.trees.tested_features
        used = tested if self.net is None else np.union1d(tested, self.net.inputs.features)
        return used[used < self.columns.n_features]

    def scores(self, features: np.ndarray) -> np.ndarray:
        """The plain predictor, which every back end must match. `features` is what the columns encode."""
        if np.isinf(features).any():
            check_finite(features, self.used_features)
        features = with_lookups(features, self.lookups)
        scores = np.zeros((len(features), self.n_scores))
        if self.intercepts is not None:
            scores += self.intercepts
        if self.trees is not None:
            scores += self.trees.scores(features)
        if self.net is not None:
            for start in range(0, len(features), NET_BLOCK_ROWS):
                rows = slice(start, start + NET_BLOCK_ROWS)
                scores[rows, -self.net.n_outputs :] += self.net.scores(features[rows])
        return scores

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
        n_classes = 1 if self.classes is None else len(check_classes(self.classes))
        n_features = self.columns.n_features + len(self.lookups)
        trees = self.trees
        net = self.net
        offsets = [offsets for offsets in (self.intercepts, self.decision_offsets) if offsets is not None]
        if trees is not None and (trees.n_classes, trees.n_features) != (n_classes, n_features):
            raise InputError("the trees do not match the model's classes or columns")
        n_outputs = 1 if n_classes == 2 else n_classes
        if net is not None and (net.n_outputs != n_outputs or net.inputs.features.max() >= n_features):
            raise InputError("the net does not match the model's classes or columns")
        if not all(0 <= lookup.feature < self.columns.n_features for lookup in self.lookups):
            raise InputError("the model looks up a column that it does not have")
        for values in offsets:
            if values.shape != (n_classes,) or values.dtype.kind != "i" or np.abs(values * 1.0).max() > MAX_OFFSET:
                raise InputError("the model has impossible offsets")
        if self.link.gives_numbers != (self.classes is None):
            raise InputError("the link does not match the model's classes")
        if self.classes is None and (self.decision_offsets is not None or (trees and not trees.has_whole_scores)):
            raise InputError("the regressor has impossible scores")
        if trees is None and net is None:
            raise InputError("the model has neither trees nor a net")
        if self.link.kind == NORMALIZE and (net or offsets or trees is None or trees.values.min() < 0):
            raise InputError("the model has an impossible leaf share")


def check_finite(features: np.ndarray, used: np.ndarray) -> None:
    for row, place in np.argwhere(np.isinf(features[:, used]))[:1]:
        raise InputError(f"X holds infinity, or a value too large for float32, in row {row}, column {used[place]}.")
