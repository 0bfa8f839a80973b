"""Choose a recipe by cross-validation, and score that whole choice on rows that played no part in it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fewvote.blending.search.objective import Objective
from fewvote.blending.search.recipe import Recipe
from fewvote.blending.search.tuning import scored_outputs
from fewvote.data.splits.cross_fitting import cross_fitted
from fewvote.measures.scoring import Scorer
from fewvote.profile import Labelled
from fewvote.rules.decisions import Decision
from fewvote.runtime.progress import track
from fewvote.runtime.threads import thread_map

# A simpler recipe wins if its gap to the best is within this many standard errors. Not blending at all gets more room.
NOISE = 0.25
SINGLE_MEMBER_NOISE = 1.0
MAX_SURPRISE = 5  # so high since on real votes the favourite is often too sure, and still the best
MAX_NESTED_ROWS = 2000
MAX_NESTED_FOLDS = 10
N_FINALISTS = 2  # by each smooth score

Folds = tuple[int, ...]


@dataclass
class Outcome:
    recipe: Recipe
    decision: Decision | None
    outputs: np.ndarray  # for each row, from a recipe chosen and fitted on the other folds
    best_member: np.ndarray  # likewise
    tried: list[tuple[Recipe, np.ndarray]]  # with their out-of-fold outputs
    by_fold: list[tuple[Recipe, Decision | None]]  # what was chosen and fitted without each fold
    nested: bool


@dataclass
class Fit:
    """The recipes, fitted without some folds."""

    recipes: list[Recipe]
    proba: np.ndarray  # each one's, on those folds
    decisions: dict[int, Decision | None]


class Search:
    """With few rows, the choice for a fold is made by models that never saw it, at the price of more fits."""

    def __init__(
        self,
        data: Labelled,
        objective: Objective,
        recipes: Callable[[Labelled], list[Recipe]],
        folds: np.ndarray,
        groups: np.ndarray | None,
    ) -> None:
        self.data = data
        self.objective = objective
        self.recipes = recipes
        self.folds = folds
        self.groups = groups
        self.n_folds = int(folds.max()) + 1
        self.nested = len(folds) <= MAX_NESTED_ROWS and 2 < self.n_folds <= MAX_NESTED_FOLDS
        self.fits: dict[Folds, Fit] = {}
        self._remembered = cache(self._out_of_fold)

    def run(self) -> Outcome:
        each_fold = [(fold,) for fold in range(self.n_folds)]
        left_out = [(), *each_fold, *(combinations(range(self.n_folds), 2) if self.nested else ())]
        with threadpool_limits(1):  # the folds have the threads
            fits = track(thread_map(self._fit, left_out), len(left_out), "Trying blends")
            self.fits = dict(zip(left_out, fits, strict=True))
            everything = self.folds >= 0
            finalists = self._finalists(everything, hidden=())
            chosen = self._choose(everything)
            tried = self.fits[()].recipes
            choices = [self._choose(self.folds != fold) for fold in range(self.n_folds)]
            shown = sorted({0, *finalists}) if self.objective.is_tuned else range(len(tried))
            return Outcome(
                recipe=tried[chosen],
                decision=self._decision(chosen, ()),
                outputs=cross_fitted(self.folds, lambda rows: self._outputs(choices[self.folds[~rows][0]])),
                best_member=self._outputs(0),
                tried=[(tried[place], self._outputs(place)) for place in shown],
                by_fold=[
                    (self.fits[fold,].recipes[place], self._decision(place, (fold,)))
                    for fold, place in enumerate(choices)
                ],
                nested=self.nested,
            )

    def _training(self, left_out: Folds) -> Labelled:
        return self.data.take(np.flatnonzero(~np.isin(self.folds, left_out))) if left_out else self.data

    def _fit(self, left_out: Folds) -> Fit:
        recipes = self.recipes(self._training(left_out))
        held = self.data.profile.take(np.flatnonzero(np.isin(self.folds, left_out)))
        return Fit(recipes, np.array([recipe.predict_proba(held) for recipe in recipes]), decisions={})

    def _decision(self, place: int, left_out: Folds) -> Decision | None:
        fit = self.fits[left_out]
        if not self.objective.is_tuned:
            return self.objective.fixed_decision
        if place not in fit.decisions:
            rows = ~np.isin(self.folds, left_out)
            proba = fit.recipes[place].predict_proba(self.data.profile).compress(rows, axis=0)
            fit.decisions[place] = self.objective.decision(proba, *self.data.truth_on(rows))
        return fit.decisions[place]

    def _out_of_fold(self, place: int, hidden: Folds, decided: bool) -> np.ndarray:
        """One recipe's outputs, from fits that did not see the `hidden` folds either. Those folds get zeros."""
        outputs = np.zeros((len(self.folds), self.data.profile.n_classes))
        for fold in set(range(self.n_folds)) - set(hidden):
            left_out = tuple(sorted({fold, *hidden}))
            own = self.folds[np.isin(self.folds, left_out)] == fold if hidden else slice(None)
            proba = self.fits[left_out].proba[place][own]
            decision = self._decision(place, left_out) if decided else self.objective.fixed_decision
            outputs[self.folds == fold] = scored_outputs(decision, proba)
        return outputs

    def _outputs(self, place: int, hidden: Folds = ()) -> np.ndarray:
        return self._remembered(place, hidden, self.objective.is_tuned)

    def _finalists(self, rows: np.ndarray, hidden: Folds) -> list[int]:
        """Tuned scores are noisy and slow, so smooth ones thin the field first."""
        recipes = self.fits[()].recipes
        eligible = [place for place, recipe in enumerate(recipes) if recipe.is_eligible]
        if not self.objective.is_tuned:
            return eligible
        finalists = {eligible[0], *(place for place in eligible if recipes[place].is_plain)}
        untuned = [self._remembered(place, hidden, False).compress(rows, axis=0) for place in eligible]
        for score in self.objective.smooth_scores:
            order = np.argsort([score(proba, *self.data.truth_on(rows)) for proba in untuned], kind="stable")
            finalists.update(eligible[i] for i in order[-N_FINALISTS:])
        return sorted(finalists)

    def _choose(self, rows: np.ndarray) -> int:
        hidden = tuple(np.unique(self.folds[~rows]).tolist()) if self.nested else ()
        finalists = self._finalists(rows, hidden)
        outputs = {place: self._outputs(place, hidden).compress(rows, axis=0) for place in finalists}
        scorer = self.objective.chooser
        truth = self.data.truth_on(rows)
        groups = None if self.groups is None else self.groups[rows]
        for favourite in (place for place in outputs if self.fits[()].recipes[place].is_favourite):
            proven = _as_good_as(outputs, favourite, self.objective, truth, groups)
            refuting = self._refuting(outputs, favourite, rows, hidden) if self.data.profile.source.hard else []
            finalists = sorted({*proven, *refuting})
        return finalists[simplest_near_best([outputs[place] for place in finalists], scorer, truth, groups)]

    def _refuting(self, outputs: dict[int, np.ndarray], favourite: int, rows: np.ndarray, hidden: Folds) -> list[int]:
        """Recipes that lead the favourite where it was sure of itself. It was wrong about them, so any lead will do."""
        truth = self.data.truth_on(rows)
        scores = {place: self.objective.chooser(own, *truth) for place, own in outputs.items()}
        proba = self._remembered(favourite, hidden, False).compress(rows, axis=0)
        leading = (place for place, score in scores.items() if score > scores[favourite])
        return [place for place in leading if _surprise(proba, outputs[place].argmax(axis=1), truth[0]) > MAX_SURPRISE]


def _surprise(proba: np.ndarray, rival: np.ndarray, y: np.ndarray) -> float:
    """By how many standard deviations the rival's labels win more rows from `proba` than `proba` expects."""
    own = proba.argmax(axis=1)
    rows = np.flatnonzero(rival != own)
    to_win, to_lose = proba[rows, rival[rows]], proba[rows, own[rows]]
    lead = np.sum(rival == y) - np.sum(own == y)
    variance = np.sum(to_win + to_lose - (to_win - to_lose) ** 2) + 1
    return float((lead - np.sum(to_win - to_lose)) / np.sqrt(variance))


def _as_good_as(
    outputs: dict[int, np.ndarray], favourite: int, objective: Objective, truth: tuple[Any, Any], groups: Any
) -> list[int]:
    """On few rows, the best of many scores is mostly luck, and choosing by it costs more than it finds."""
    scorer = objective.chooser
    score = scorer(outputs[favourite], *truth)
    errors = scorer.errors(outputs[favourite], *truth, groups)

    def is_as_good(candidate: np.ndarray) -> bool:
        error = float(np.linalg.norm(errors - scorer.errors(candidate, *truth, groups)))
        return scorer(candidate, *truth) - score >= objective.least_lead(score, error, len(candidate))

    return [place for place, candidate in outputs.items() if place == favourite or is_as_good(candidate)]


def simplest_near_best(candidates: list[np.ndarray], scorer: Scorer, truth: tuple[Any, Any], groups: Any) -> int:
    scores = np.array([scorer(proba, *truth) for proba in candidates])
    best = int(scores.argmax())
    errors = scorer.errors(candidates[best], *truth, groups)
    first_noise = SINGLE_MEMBER_NOISE if scorer.by_row else SINGLE_MEMBER_NOISE / 2  # other scores' errors are large
    for place, score in enumerate(scores[:best]):
        gap = (scores[best] - score) / (NOISE if place else first_noise)
        # A gap's error is at most the sum of the two scores' errors, which rules most candidates out cheaply.
        if gap <= 3 * np.linalg.norm(errors) and gap <= np.linalg.norm(
            errors - scorer.errors(candidates[place], *truth, groups)
        ):
            return place
    return best
