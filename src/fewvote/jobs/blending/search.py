"""Choose a recipe by cross-validation, and score that whole choice on rows that played no part in it."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fewvote.jobs.blending.recipes import Recipe, recipes
from fewvote.measures.scoring import Scorer
from fewvote.profile import Labelled
from fewvote.runtime.progress import track
from fewvote.runtime.threads import thread_map
from fewvote.validation.cross_fitting import cross_fitted

# A simpler recipe wins if its gap to the best is within this many standard errors. Not blending at all gets more room.
NOISE = 0.25
SINGLE_MEMBER_NOISE = 1.0
MAX_NESTED_ROWS = 2000
MAX_NESTED_FOLDS = 10


@dataclass
class Outcome:
    recipe: Recipe
    proba: np.ndarray  # for each row, from a recipe chosen and fitted on the other folds
    tried: list[Recipe]
    out_of_fold: np.ndarray  # each tried recipe's probabilities
    nested: bool


def search(data: Labelled, scorer: Scorer, max_members: int, folds: np.ndarray, groups: np.ndarray | None) -> Outcome:
    """With few rows, the choice for a fold is made by models that never saw it, at the price of more fits."""
    n_folds = int(folds.max()) + 1
    n_rows = len(folds)
    nested = n_rows <= MAX_NESTED_ROWS and 2 < n_folds <= MAX_NESTED_FOLDS
    left_out = [(), *((fold,) for fold in range(n_folds)), *(combinations(range(n_folds), 2) if nested else ())]

    def fit_without(some: tuple[int, ...]) -> tuple[list[Recipe], np.ndarray]:
        held = np.isin(folds, some)
        found = recipes(data.take(np.flatnonzero(~held)) if some else data, scorer, max_members, n_rows)
        profile = data.profile.take(np.flatnonzero(held))
        return found, np.array([recipe.predict_proba(profile) for recipe in found])

    with threadpool_limits(1):  # the folds have the threads
        fits = dict(
            zip(left_out, track(thread_map(fit_without, left_out), len(left_out), "Trying blends"), strict=True)
        )
    tried = fits[()][0]
    allowed = [place for place, recipe in enumerate(tried) if recipe.size <= max_members]

    def predictions(hidden: tuple[int, ...]) -> np.ndarray:
        proba = np.zeros((len(tried), n_rows, data.profile.n_classes))
        for fold in range(n_folds):
            some = tuple(sorted({fold, *hidden}))
            proba[:, folds == fold] = fits[some][1][:, folds[np.isin(folds, some)] == fold]
        return proba

    def choose(proba: np.ndarray, rows: np.ndarray) -> int:
        truth = data.y[rows], None if data.sample_weight is None else data.sample_weight[rows]
        candidates = [proba[place].compress(rows, axis=0) for place in allowed]
        return allowed[_simplest_near_best(candidates, scorer, truth, None if groups is None else groups[rows])]

    out_of_fold = predictions(())

    def outputs_chosen_on(rows: np.ndarray) -> np.ndarray:
        evidence = predictions(tuple(np.unique(folds[~rows]))) if nested else out_of_fold
        return out_of_fold[choose(evidence, rows)]

    return Outcome(
        recipe=tried[choose(out_of_fold, folds >= 0)],
        proba=cross_fitted(folds, outputs_chosen_on),
        tried=tried,
        out_of_fold=out_of_fold,
        nested=nested,
    )


def _simplest_near_best(candidates: list[np.ndarray], scorer: Scorer, truth: tuple[Any, Any], groups: Any) -> int:
    scores = np.array([scorer(proba, *truth) for proba in candidates])
    best = int(scores.argmax())
    errors = scorer.errors(candidates[best], *truth, groups)
    for place, score in enumerate(scores[:best]):
        gap = (scores[best] - score) / (NOISE if place else SINGLE_MEMBER_NOISE)
        # A gap's error is at most the sum of the two scores' errors, which rules most candidates out cheaply.
        if gap <= 3 * np.linalg.norm(errors) and gap <= np.linalg.norm(
            errors - scorer.errors(candidates[place], *truth, groups)
        ):
            return place
    return best
