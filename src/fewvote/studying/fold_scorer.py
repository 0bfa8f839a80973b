"""Scores of a rule over some members, fold by fold, from the members' out-of-fold outputs."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewvote.data.splits.class_shift import ClassShift, find_class_shift
from fewvote.data.splits.folds import Split
from fewvote.errors import InputError
from fewvote.measures.scoring import Scorer
from fewvote.profile import DecisionProfile
from fewvote.profile.block import ProbaBlock
from fewvote.rules.base import Rule
from fewvote.rules.decide import decide
from fewvote.rules.weighted_sum import WeightedSum, error_products
from fewvote.studying.plan import Plan
from fewvote.studying.report import Entry


def takes_every_combination(rule: Rule) -> bool:
    """Given weights belong to the full set of members, and other trained rules are slow to fit."""
    return type(rule) is WeightedSum or not (rule.learns or getattr(rule, "weights", None) is not None)


@dataclass
class FoldScorer:
    profiles: list[DecisionProfile]
    plan: Plan
    y: np.ndarray
    weights: np.ndarray | None
    scorers: list[Scorer]

    def entry(self, lineup: tuple[int, ...], name: str | None, rule: Rule) -> tuple[Entry, np.ndarray]:
        """The entry, and its scores with shape (repeats, folds, scorers)."""
        by_fold = []
        for repeat, tests in enumerate(self._tests):
            profile = self.profiles[repeat].select(lineup)
            proba = self._predict(rule, repeat, lineup)
            votes = profile.votes[0] if len(lineup) == 1 and profile.source.has_own_votes else None
            by_fold.append(
                [[score(proba, self.y, self.weights, test, votes) for score in self.scorers] for test in tests]
            )
        scores = np.array(by_fold)
        titles = [scorer.name for scorer in self.scorers]
        mean, variance = (
            dict(zip(titles, values.tolist(), strict=True))
            for values in (scores.mean((0, 1)), scores.var((0, 1), ddof=1))
        )
        return Entry(profile.names, name, mean, variance), scores

    def class_shift(self, members: list[str], rule: Rule) -> ClassShift | None:
        """Between the scored rows and all the rows, on which the user will train."""
        profile = self.profiles[0]
        proba = self._predict(rule, 0, tuple(profile.names.index(name) for name in members))
        scored = np.concatenate(self._tests[0])
        return find_class_shift(self.plan.y, self.y[scored], proba[scored].argmax(axis=1), profile.classes)

    @property
    def can_learn_in_every_fold(self) -> bool:
        return all(len(learn) for splits in self._rule_splits for learn, _ in splits)

    def _predict(self, rule: Rule, repeat: int, lineup: tuple[int, ...]) -> np.ndarray:
        if type(rule) is WeightedSum:
            return self._weighted_sum(rule, repeat, list(lineup))
        profile = self.profiles[repeat].select(lineup)
        if not rule.learns:
            return rule.predict_proba(profile)
        if not self.can_learn_in_every_fold:
            raise InputError("A trained rule needs two groups a fold. Ask for fewer folds, or for fixed rules.")
        proba = np.zeros(profile.shape[1:])
        for learn, apply in self._rule_splits[repeat]:
            weights = None if self.weights is None else self.weights[learn]
            fitted = deepcopy(rule).fit(profile.take(learn), profile.classes[self.y[learn]], weights)
            proba[apply] = fitted.predict_proba(profile.take(apply))
        return proba

    def _weighted_sum(self, rule: WeightedSum, repeat: int, members: list[int]) -> np.ndarray:
        """What fitting the rule on each split would give, but all combinations share one pass over the rows."""
        proba = self.profiles[repeat].proba[members]
        products = self._error_products[repeat][:, members][:, :, members]
        support = np.zeros(proba.shape[1:])
        for (_, apply), own in zip(self._rule_splits[repeat], products, strict=True):
            support[apply] = np.einsum("m,mnk->nk", rule.best_weights(own), proba[:, apply])
        return decide(support, ProbaBlock(proba), logarithmic=False)

    @cached_property
    def _tests(self) -> list[list[np.ndarray]]:
        return [self.plan.tests(splits) for splits in self.plan.repeats]

    @cached_property
    def _rule_splits(self) -> list[list[Split]]:
        return [list(self.plan.rule_splits(splits)) for splits in self.plan.repeats]

    @cached_property
    def _error_products(self) -> list[np.ndarray]:
        """For each repeat, an array of rule splits by members by members."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights

        def on_rows(proba: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return error_products(ProbaBlock(proba[:, rows]), self.y[rows], weights[rows])

        return [
            np.array([on_rows(profile.proba, learn) for learn, _ in splits])
            for profile, splits in zip(self.profiles, self._rule_splits, strict=True)
        ]
