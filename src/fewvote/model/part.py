"""What a model adds up."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Protocol, Self

import numpy as np

from fewvote.model.arrays import Arrays, Fields


class Term(Protocol):
    """What a part lowers to, and the back ends run: `Trees` or `Layers`."""

    @property
    def read_features(self) -> np.ndarray: ...

    @property
    def n_outputs(self) -> int:
        """They are added to the last of the model's scores. Of two classes, a term may score the second alone."""

    def scores(self, features: np.ndarray) -> np.ndarray: ...


class Part(ABC):
    """`file_format.PARTS` lists the kinds, of which a model has at most one each."""

    n_members = property(lambda self: 1)
    n_nodes = property(lambda self: 0)
    n_weights = property(lambda self: 0)

    @abstractmethod
    def lower(self) -> Any:
        """The `Term` that gives its scores."""

    @abstractmethod
    def renumbered(self, feature_of: np.ndarray, n_features: int) -> Self:
        """For rows whose features stand elsewhere."""

    @abstractmethod
    def to_fields(self) -> tuple[Fields, Arrays]: ...

    @classmethod
    @abstractmethod
    def from_fields(cls, manifest: Fields, arrays: Arrays, n_features: int, n_scores: int) -> Self | None:
        """None if the file has no such part."""


def sum_scores(terms: Iterable[Term], start: np.ndarray, features: np.ndarray) -> np.ndarray:
    scores = np.tile(start.astype(np.float64), (len(features), 1))
    for term in terms:
        scores[:, -term.n_outputs :] += term.scores(features)
    return scores
