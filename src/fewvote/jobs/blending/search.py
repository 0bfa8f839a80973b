"""Choose a recipe by cross-validation, and score that whole choice on rows that played no part in it."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit
from threadpoolctl import threadpool_limits

from fewvote.errors import InputError
from fewvote.jobs.blending.recipes import Recipe, recipes
from fewvote.measures.folds import stratified_folds
from fewvote.measures.scoring import Scorer
from fewvote.profile import Labelled
from fewvote.profile.labels import as_labels, is_missing
from fewvote.runtime.checks import check_count
from fewvote.runtime.progress import track
from fewvote.runtime.threads import thread_map

# A simpler recipe wins if its gap to the best is within this many standard errors. Not blending at all gets more room.
NOISE, SINGLE_MEMBER_NOISE = 0.25, 1.0
MOST_NESTED_ROWS, MOST_NESTED_FOLDS = 2000, 10
MOST_FOLDS = 50


@dataclass
class Outcome:
    recipe: Recipe
    proba: np.ndarray  # for each row, from a recipe chosen and fitted on the other folds
    tried: list[Recipe]
    out_of_fold: np.ndarray  # each tried recipe's probabilities
    nested: bool


def search(data: Labelled, scorer: Scorer, most: int, folds: np.ndarray, groups: np.ndarray | None) -> Outcome:
    """With few rows, the choice for a fold is made by models that never saw it, at the price of more fits."""
    n_folds, n_rows = int(folds.max()) + 1, len(folds)
    nested = n_rows <= MOST_NESTED_ROWS and 2 < n_folds <= MOST_NESTED_FOLDS
    left_out = [(), *((fold,) for fold in range(n_folds)), *(combinations(range(n_folds), 2) if nested else ())]

    def fit_without(some: tuple[int, ...]) -> tuple[list[Recipe], np.ndarray]:
        held = np.isin(folds, some)
        found = recipes(data.take(np.flatnonzero(~held)) if some else data, scorer, most, n_rows)
        profile = data.profile.take(np.flatnonzero(held))
        return found, np.array([recipe.predict_proba(profile) for recipe in found])

    with threadpool_limits(1):  # the folds have the threads
        fits = dict(
            zip(left_out, track(thread_map(fit_without, left_out), len(left_out), "Trying blends"), strict=True)
        )
    tried = fits[()][0]
    allowed = [place for place, recipe in enumerate(tried) if recipe.size <= most]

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

    out_of_fold, honest = predictions(()), np.empty(data.profile.shape[1:])
    for fold in range(n_folds):
        own = folds == fold
        honest[own] = out_of_fold[choose(predictions((fold,)) if nested else out_of_fold, ~own), own]
    return Outcome(tried[choose(out_of_fold, folds >= 0)], honest, tried, out_of_fold, nested)


def make_folds(cv: Any, y: np.ndarray, groups: np.ndarray | None, scored: np.ndarray, random_state: Any) -> np.ndarray:
    """A fold for each row that has a truth. `cv` is a number of folds, a fold a row, a splitter, or splits."""
    if np.isscalar(cv):
        n_folds = check_count(cv, "The number of folds (cv)", least=2)
        if groups is None:
            folds = stratified_folds(y, n_folds, random_state)
        else:
            folds = stratified_folds(_strata(y, groups), n_folds, random_state)[groups]
    elif hasattr(cv, "split") and not isinstance(cv, PredefinedSplit):
        folds = _from_splits(cv.split(y, y, groups), len(y))
    else:
        given = list(cv.split() if isinstance(cv, PredefinedSplit) else cv)
        folds = _from_splits(given, len(scored)) if given and isinstance(given[0], tuple | list) else as_labels(given)
        if folds.shape != scored.shape or is_missing(folds[scored]).any():
            raise InputError(f"cv must give a fold for each of the {len(scored)} rows.")
        folds = folds[scored]
    names, folds = np.unique(folds, return_inverse=True)
    if not 2 <= len(names) <= MOST_FOLDS:
        raise InputError(f"A blend needs 2 to {MOST_FOLDS} folds, but these rows, folds and groups make {len(names)}.")
    if groups is not None and len(np.unique(groups * len(names) + folds)) > groups.max() + 1:
        raise InputError("The folds split a group, so its rows would help to choose the model that scores them.")
    return folds


def _strata(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Ranks the groups by their commonest class and then by size, so that folds dealt in that order are alike."""
    counts = np.zeros((groups.max() + 1, y.max() + 1), np.intp)
    np.add.at(counts, (groups, y), 1)
    return counts.argmax(axis=1) * len(y) + counts.sum(axis=1)


def _from_splits(splits: Any, n_rows: int) -> np.ndarray:
    folds, tested = np.zeros(n_rows, np.intp), np.zeros(n_rows, np.intp)
    for fold, (_, test) in enumerate(splits):
        folds[test] = fold
        tested[test] += 1
    if (tested != 1).any():
        raise InputError("cv must put every row in exactly one test fold.")
    return folds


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
