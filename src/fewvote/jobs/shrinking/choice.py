"""The smallest model within a drop in score, and predictions that do not flatter that choice."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewvote.jobs.shrinking.original import Rows
from fewvote.measures.scoring import Scorer
from fewvote.models.small import SmallModel
from fewvote.runtime.progress import track

CAUTION = 0.5  # standard errors added to each drop, since the smallest model to pass is often just lucky
FOLDS = 5


@dataclass
class Trial:
    model: SmallModel
    proba: np.ndarray  # on the validation rows


class Judge:
    def __init__(self, rows: Rows, scorer: Scorer, original_proba: np.ndarray, max_drop: float) -> None:
        self.rows, self.scorer, self.original_proba, self.max_drop = rows, scorer, original_proba, max_drop
        y = rows.data.y
        self.folds = np.empty(len(y), np.intp)
        self.folds[np.argsort(y, kind="stable")] = np.arange(len(y)) % FOLDS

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
        if drop > self.max_drop + 1e-12:
            return False
        noise = np.linalg.norm(self.scorer.errors(before, y, weights) - self.scorer.errors(after, y, weights))
        return bool(drop + CAUTION * noise <= self.max_drop + 1e-12)
