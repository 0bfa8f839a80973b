"""A list of fitted models, and what any ensemble has in common with one."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch

from fewvote.data.containers import as_rows
from fewvote.ensemble.pool.lazy import is_lazy, prepared_lazily
from fewvote.ensemble.pool.member import Member
from fewvote.ensemble.pool.models import is_sampler
from fewvote.ensemble.pool.names import in_order
from fewvote.ensemble.pool.source import ModelSource
from fewvote.errors import InputError
from fewvote.profile import DecisionProfile
from fewvote.profile.sources import Source
from fewvote.rules import Majority, Mean, Rule
from fewvote.runtime.distributed import Chunks


@dataclass
class Pool:
    members: list[Member]
    classes: np.ndarray
    weights: np.ndarray
    hard: bool = False  # members give labels only
    parent: Any = None  # the scikit-learn ensemble that holds just these members
    steps: Sequence[tuple[str, Any]] = ()  # a Pipeline's steps, the ensemble's own left empty
    columns: list[str] | None = None  # the order in which a list's members take a frame's columns

    ordered: ClassVar[bool] = False  # each member was fitted to mend those before it
    bagged: ClassVar[bool] = False  # each member was fitted on a draw of the rows

    @property
    def models(self) -> list[Any]:
        return [member.model for member in self.members]

    @property
    def has_plain_trees(self) -> bool:
        """Whether `prepare` leaves rows that trees can read with no further check."""
        return False

    @property
    def n_training_rows(self) -> int | None:
        return getattr(self.parent, "_n_samples", None)  # no public attribute counts rows that no member drew

    @property
    def transformers(self) -> list[Any]:
        # Samplers act only in fit, and have no transform.
        return [step for _, step in self.steps[:-1] if hasattr(step, "transform")]

    def transform(self, X: Any) -> Any:
        if self.columns is not None:
            X = in_order(X, self.columns)
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X

    def prepare(self, X: Any) -> Any:
        """The rows as the members see them. Rows on disk or on Dask's workers stay there."""
        return prepared_lazily(X, self._prepare) if is_lazy(X) else self._prepare(X)

    def _prepare(self, X: Any) -> Any:
        return as_rows(self.transform(X))

    def profile(self, prepared: Any, in_bag: np.ndarray | None = None) -> DecisionProfile:
        remote = isinstance(prepared, Chunks)
        source: Source = ModelSource(
            self.members, [] if remote else prepared, len(self.classes), self.has_plain_trees, self.hard
        )
        if remote:
            from fewvote.profile.chunked import ChunkedSource

            source = ChunkedSource(source, prepared)
        names = [member.name for member in self.members]
        profile = DecisionProfile(source, self.classes, names, None if in_bag is None else ~in_bag)
        profile.out_of_bag = in_bag is not None
        return profile

    def bags(self) -> list[np.ndarray] | None:
        """The training rows that each member drew, if the parent can tell. It may know only the last members'."""
        if hasattr(self.parent, "samplers_"):  # imbalanced-learn
            return [sampler.sample_indices_ for sampler in self.parent.samplers_]
        return getattr(self.parent, "estimators_samples_", None)

    def default_rule(self) -> Rule:
        return Majority() if self.hard else Mean()

    def select(self, indices: Sequence[int], models: Sequence[Any]) -> Self:
        """A pool of these members alone, played by `models`. It holds nothing of the others."""
        members = [replace(self.members[i], model=model) for i, model in zip(indices, models, strict=True)]
        steps = deepcopy(self._predicting_steps())
        kept = replace(self, members=members, weights=self.weights[list(indices)], steps=steps)
        kept.parent = kept._rebuild_parent()
        return kept

    def to_sklearn(self, rule: Rule) -> Any:
        model = self._express(rule)
        steps = self._predicting_steps()
        return deepcopy(Pipeline([*steps[:-1], (steps[-1][0], model)]) if steps else model)

    def _predicting_steps(self) -> list[tuple[str, Any]]:
        """A sampler may hold the training rows, and scikit-learn's Pipeline cannot pass through one."""
        return [(name, step) for name, step in self.steps if not is_sampler(step)]

    def _rebuild_parent(self) -> Any:
        return None

    def _voters(self) -> list[Any]:
        """The members as models that stand alone."""
        if any(not np.array_equal(member.codes, np.arange(len(self.classes))) for member in self.members):
            raise InputError("scikit-learn cannot combine members whose classes differ; pickle the pruner instead.")
        return self.models

    def _express(self, rule: Any) -> Any:
        voters = self._voters()
        # A Bagging of one member that gives only labels turns them into probabilities.
        averages = (type(rule) is Mean and not self.hard) or (
            self.hard and self.bagged and type(rule) in (Mean, Majority)
        )
        soft = averages and all(hasattr(voter, "predict_proba") for voter in voters)
        coded = all(
            voter.classes_.dtype.kind in "iu" and np.array_equal(voter.classes_, range(len(self.classes)))
            for voter in voters
        )
        if not (soft or (type(rule) is Majority and coded)):
            raise InputError(
                f"scikit-learn cannot express the {rule.name} rule ({type(rule).__name__}) over these members; "
                "pickle the pruner instead."
            )
        named = Bunch(**{member.name: voter for member, voter in zip(self.members, voters, strict=True)})
        voting = VotingClassifier(
            [(name, FrozenEstimator(voter)) for name, voter in named.items()],
            voting="soft" if soft else "hard",
            weights=None if rule.weights is None else list(rule.weights),
        )
        voting.estimators_ = voters
        voting.named_estimators_ = named
        voting.le_ = LabelEncoder().fit(self.classes)
        voting.classes_ = self.classes
        return voting
