"""Rules that treat the votes as independent evidence, given the class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from fewvote.errors import InputError
from fewvote.measures.confusion import check_class_tables, tally_confusion
from fewvote.profile import Block, DecisionProfile, Labelled, as_profile
from fewvote.profile.sources import VoteSource
from fewvote.rules.array_spec import CLASS_LOGITS, MEMBER_WEIGHTS, ArraySpec
from fewvote.rules.base import TrainedRule
from fewvote.rules.consensus import Consensus, Settings, fit_consensus
from fewvote.rules.crowd import Crowd
from fewvote.rules.evidence import add_evidence, logit_spread, soft_confusion
from fewvote.runtime.checks import check_count, check_weights, look_up


@dataclass(eq=False)
class NaiveBayes(TrainedRule):
    """The prior times each member's chance of its vote, from confusion matrices smoothed by `smoothing`.

    `priors` is "data", "uniform", or a number a class.
    """

    smoothing: float = 1.0
    priors: Any = "data"
    logarithmic = True
    reads_votes = True
    array_specs = MappingProxyType(
        {"log_chances_": ArraySpec(("members", "classes", "classes"), holds_logs=True), "log_priors_": CLASS_LOGITS}
    )

    @classmethod
    def from_confusion(
        cls, matrices: Any, smoothing: float = 1.0, priors: Any = "data", classes: Any = None, names: Any = None
    ) -> Self:
        """From each member's counts, true by predicted. No data is needed."""
        matrices = np.asarray(matrices, np.float64)
        if matrices.ndim != 3 or matrices.shape[1] != matrices.shape[2]:
            raise InputError(f"Confusion matrices have shape (n_members, n_classes, n_classes), not {matrices.shape}.")
        check_weights(matrices.ravel(), matrices.size, "The confusion matrices' content", "cells")
        rule = cls(smoothing, priors)
        rule._set_parameters(matrices, matrices.sum(axis=(0, 2)))
        no_rows = VoteSource(np.zeros((len(matrices), 0), np.int16), matrices.shape[1])
        return rule._remember(DecisionProfile(no_rows, classes, names))

    def importances(self, n_members: int) -> np.ndarray:
        return logit_spread(self.log_chances_)

    def _learn(self, data: Labelled) -> None:
        check_class_tables(data.profile)
        self._set_parameters(data.sum(tally_confusion, lean=True), data.class_weights())

    def _set_parameters(self, confusion: np.ndarray, class_weights: np.ndarray) -> None:
        n_classes = len(class_weights)
        _check_smoothing(self.smoothing)
        priors = self._fixed_priors(n_classes)
        if priors is None:
            priors = class_weights / class_weights.sum()
        totals = confusion.sum(axis=2, keepdims=True) + self.smoothing
        with np.errstate(divide="ignore", invalid="ignore"):
            likelihoods = np.where(totals > 0, (confusion + self.smoothing / n_classes) / totals, 1 / n_classes)
            self.log_priors_ = np.log(priors)
            self.log_chances_ = np.ascontiguousarray(np.log(likelihoods).swapaxes(1, 2))

    def _fixed_priors(self, n_classes: int) -> np.ndarray | None:
        """None, if they are to be learned."""
        if isinstance(self.priors, str):
            named = {"data": None, "uniform": np.full(n_classes, 1 / n_classes)}
            return look_up(self.priors, named, "value of priors")
        return check_weights(self.priors, n_classes, "priors", "classes")

    def _support(self, block: Block) -> np.ndarray:
        return add_evidence(block.votes, self.log_chances_, self.log_priors_)


@dataclass(eq=False)
class DawidSkene(NaiveBayes):
    """Naive Bayes fitted with no labels, by expectation-maximisation from the vote shares.

    Its confusion matrices are held back from explaining errors that voters share. `robust=False` leaves them free.
    """

    max_iter: int = 100
    tol: float = 1e-6
    robust: bool = True

    def fit(self, profile: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is ignored."""
        profile = as_profile(profile)
        dummy_labels = np.broadcast_to(profile.classes[0], profile.n_samples)
        data = Labelled.of(profile, dummy_labels, sample_weight)
        check_class_tables(profile)
        check_count(self.max_iter, "max_iter")
        _check_smoothing(self.smoothing)
        if not data.own_weights().any():
            raise InputError("There are no votes to learn from.")
        if self.robust:
            crowd = Crowd.of(profile, data.sample_weight)
            self.learn_from(crowd, np.full(len(crowd.weights), -1))
        else:
            self._maximise_likelihood(data.as_votes())
        return self._remember(profile)

    def learn_from(self, crowd: Crowd, y: np.ndarray) -> Consensus:
        """y holds each row's class code, or -1 where that is unknown."""
        settings = Settings(self.smoothing, self._fixed_priors(crowd.n_classes), self.max_iter, self.tol)
        consensus = fit_consensus(crowd, y, settings)
        self.log_chances_, self.log_priors_ = consensus.evidence
        return consensus

    def _maximise_likelihood(self, data: Labelled) -> None:
        posterior: Callable[[Block], np.ndarray] = Block.counts
        previous = np.inf
        for _ in range(self.max_iter):
            confusion, class_weights = data.sum(partial(_expected_counts, posterior), lean=True)
            self._set_parameters(confusion, class_weights)
            if np.abs(confusion - previous).sum() <= self.tol * confusion.sum():
                break
            posterior = self._proba
            previous = confusion


@dataclass(eq=False)
class WeightedMajority(TrainedRule):
    """Votes weighted by the log odds of each member's accuracy, plus the log prior. Its support is that sum."""

    smoothing: float = 1.0
    logarithmic = True
    reads_votes = True
    array_specs = MappingProxyType({"weights_": MEMBER_WEIGHTS, "log_priors_": CLASS_LOGITS})

    def support(self, profile: Any) -> np.ndarray:
        return self.log_support(profile)

    def importances(self, n_members: int) -> np.ndarray:
        return self.weights_

    def _learn(self, data: Labelled) -> None:
        _check_smoothing(self.smoothing)
        n_classes = data.profile.n_classes
        own = data.own_weights() + self.smoothing
        right = data.sum(lambda block, y, weights: block.sum_by_vote(block.one_hot(y) * weights[:, None]), lean=True)
        with np.errstate(divide="ignore", invalid="ignore"):
            # Smoothing pulls toward chance, where a member's weight is zero.
            accuracy = np.where(own > 0, (right + self.smoothing / n_classes) / own, 1 / n_classes)
            self.log_priors_ = np.log(data.class_weights() / data.total_weight)
        accuracy = accuracy.clip(1e-12, 1 - 1e-12)
        self.weights_ = np.log(accuracy / (1 - accuracy) * max(n_classes - 1, 1))

    def _support(self, block: Block) -> np.ndarray:
        return block.counts(self.weights_) + self.log_priors_


def _check_smoothing(smoothing: float) -> None:
    if not smoothing >= 0:
        raise InputError(f"smoothing must not be negative, but is {smoothing}.")


def _expected_counts(posterior: Any, block: Block, _: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shares = posterior(block)
    shares *= (weights * (block.voters() > 0) / np.maximum(shares.sum(axis=1), 1e-300))[:, None]
    return soft_confusion(block.votes, shares).swapaxes(1, 2), shares.sum(axis=0)
