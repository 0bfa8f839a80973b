"""The smallest model within a drop in score, and predictions that do not flatter that choice."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewvote.jobs.shrinking.figures import Gauge
from fewvote.jobs.shrinking.limits import Limits
from fewvote.jobs.shrinking.original import Rows
from fewvote.measures.scoring import Scorer
from fewvote.models.small import SmallModel
from fewvote.runtime.progress import track
from fewvote.validation.folds import stratified_folds

CAUTION = 0.5  # standard errors added to each drop, since the smallest model to pass is often just lucky
FOLDS = 5


@dataclass
class Trial:
    model: SmallModel
    proba: np.ndarray  # on the validation rows


@dataclass
class Choice:
    model: SmallModel
    proba: np.ndarray | None  # on the validation rows, each from a model that the row did not help to choose
    trials: list[Trial]
    notes: list[str]


def as_given(model: SmallModel, gauge: Gauge | None) -> Choice:
    """A model that the validation rows, if there are any, only measure."""
    if gauge is None:
        return Choice(model, None, [], ["To measure accuracy, give validation rows that the model never saw."])
    proba = model.predict_proba(gauge.rows.X)
    return Choice(model, proba, [Trial(model, proba)], [])


def smallest_within(max_drop: float, ladder: Iterable[SmallModel], limits: Limits, gauge: Gauge) -> Choice:
    judge = Judge(gauge.rows, gauge.scorer, gauge.original_proba, max_drop)
    trials = judge.try_in_turn(ladder)
    capped = bool(limits.given and trials) and not limits.allow(gauge.original.whole())
    proba = judge.cross_fitted(trials, trials[-1].proba if capped else gauge.original_proba)
    goal = f"within {max_drop:g} of the original's {gauge.scorer.name}"
    if (chosen := judge.choose(trials)) is not None:
        note = (
            f"This is the smallest size found {goal}. The validation rows chose it, so the figures after are "
            "cross-fitted: each fifth of the rows is scored at the size that the other four chose."
        )
        return Choice(chosen.model, proba, trials, [note])
    if capped:
        note = f"Nothing inside the size limit is {goal}, so this is the largest model inside it."
        return Choice(trials[-1].model, proba, trials, [note])
    whole, note = gauge.original.whole(), f"Nothing smaller is {goal}, so the whole ensemble is kept."
    return Choice(whole, whole.predict_proba(gauge.rows.X), trials, [note])


class Judge:
    def __init__(self, rows: Rows, scorer: Scorer, original_proba: np.ndarray, max_drop: float) -> None:
        self.rows, self.scorer, self.original_proba, self.max_drop = rows, scorer, original_proba, max_drop
        y = rows.data.y
        self.folds = stratified_folds(y, FOLDS, 0)

    def try_in_turn(self, ladder: Iterable[SmallModel]) -> list[Trial]:
        """Climb until the whole set and each fold's complement have found a model that passes."""
        trials: list[Trial] = []
        waiting = [self.folds != fold for fold in range(-1, FOLDS)]
        for model in track(ladder, None, "Trying sizes"):
            trials.append(Trial(model, model.predict_proba(self.rows.X)))
            waiting = [rows for rows in waiting if not self._passes(trials[-1], rows)]
            if not waiting:
                break
        return trials

    def choose(self, trials: list[Trial], rows: np.ndarray | slice = slice(None)) -> Trial | None:
        return next((trial for trial in trials if self._passes(trial, rows)), None)

    def cross_fitted(self, trials: list[Trial], fallback: np.ndarray) -> np.ndarray:
        """Each row's probabilities from the model that the other folds chose."""
        proba = fallback.copy()
        for fold in range(FOLDS):
            own = self.folds == fold
            if (trial := self.choose(trials, ~own)) is not None:
                proba[own] = trial.proba[own]
        return proba

    def _passes(self, trial: Trial, rows: np.ndarray | slice) -> bool:
        data = self.rows.data
        y, weights = data.y[rows], None if data.sample_weight is None else data.sample_weight[rows]
        before, after = self.original_proba[rows], trial.proba[rows]
        if len(y) < 2:
            return False
        drop = self.scorer(before, y, weights) - self.scorer(after, y, weights)
        if drop > self.max_drop + 1e-12 or _loses_a_rare_class(before, after, y):
            return False
        noise = np.linalg.norm(self.scorer.errors(before, y, weights) - self.scorer.errors(after, y, weights))
        return bool(drop + CAUTION * noise <= self.max_drop + 1e-12)


def _loses_a_rare_class(before: np.ndarray, after: np.ndarray, y: np.ndarray) -> bool:
    """Whether a rare class's recall falls by more than its sampling error, which an overall score would hide."""
    rows = np.bincount(y)
    was, now = (np.bincount(y, proba.argmax(axis=1) == y) for proba in (before, after))
    rare, share = rows < len(y) / (2 * before.shape[1]), (was + 1) / (rows + 2)
    return bool((rare & (was - now > np.maximum(1.5 * np.sqrt(rows * share * (1 - share)), 0.03 * rows))).any())
