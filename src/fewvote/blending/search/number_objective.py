"""The metric of a blend of numbers, and the decision that suits it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fewvote.blending.search.objective import Objective, SmoothScore
from fewvote.blending.search.tuning import Tuner
from fewvote.errors import Argument, InputError
from fewvote.measures.numbers import SQUARED_ERROR_SCORES, NumberScorer, number_scorer
from fewvote.measures.scoring import Scorer, confusion, full_name
from fewvote.profile import Labelled
from fewvote.rules.decisions import Decision, NumberCuts, Numbers

MAX_GRADES = 200
NEGLIGIBLE = 0.001  # of a score
ERRORS = dict.fromkeys([*SQUARED_ERROR_SCORES, "quadratic_kappa"], "squared") | {
    "neg_mean_absolute_error": "absolute",
    "neg_root_mean_squared_log_error": "log",
}


def row_losses(error: str, predicted: np.ndarray, y: np.ndarray) -> np.ndarray:
    if error == "log":
        return (np.log1p(predicted.clip(min=0)) - np.log1p(y)) ** 2
    return np.abs(predicted - y) if error == "absolute" else (predicted - y) ** 2


@dataclass(kw_only=True)
class NumberObjective(Objective):
    limits: np.ndarray  # as `Numbers` takes them

    @classmethod
    def of(cls, scoring: Any, data: Labelled, order: list[Any] | None = None) -> "NumberObjective":
        is_never_negative = data.y.min() >= 0 and data.profile.proba.min() >= 0
        limits = np.array([np.average(data.y, weights=data.weights), is_never_negative])
        if full_name(scoring) != "quadratic_kappa":
            scorer = number_scorer(scoring or "rmse")
            scorer(data.y, data.y, data.sample_weight)  # it says now if it cannot take this truth
            return cls(scorer, "numbers", limits=limits)
        grades = np.unique(data.y)
        if len(grades) > MAX_GRADES:
            raise InputError(Argument("scoring", scoring), f" is for grades, but the truth has {len(grades):,} values.")
        scorer = NumberScorer(
            "quadratic_kappa", partial(_kappa, Scorer.of("quadratic_kappa", np.arange(len(grades))), grades)
        )
        return cls(scorer, "labels", grades, limits=limits)

    def least_lead(self, score: float, error: float, n_rows: int) -> float:
        return error - NEGLIGIBLE * abs(score)

    @property
    def error(self) -> str | None:
        """The error on each row that the score follows, if that is known."""
        return ERRORS.get(self.scorer.name)

    @property
    def chooser(self) -> Scorer:
        if self.is_tuned or (error := self.error) is None:
            return self.scorer
        return Scorer.of_rows(self.scorer.name, lambda column, y: -row_losses(error, column[:, 0], y))

    @property
    def smooth_scores(self) -> tuple[SmoothScore, ...]:
        return (number_scorer("mse").function,)

    @property
    def fixed_decision(self) -> Decision:
        return Numbers(self.limits)

    def decision(self, proba: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Decision:
        grades = np.asarray(self.grades)
        numbers = self.fixed_decision.reported(proba)[:, 0]
        # The tuner cuts expected grades, so each number becomes the mix of the two end grades that has it as its mean.
        mixes = np.zeros((len(numbers), len(grades)))
        mixes[:, -1] = (numbers - grades[0]) / np.ptp(grades)
        mixes[:, 0] = 1 - mixes[:, -1]
        scorer = Scorer.of("quadratic_kappa", np.arange(len(grades)))
        tuner = Tuner(scorer, mixes, np.searchsorted(grades, y), weights)
        return NumberCuts(self.limits, grades, tuner.cut_points(grades).cuts)


def _kappa(scorer: Any, grades: np.ndarray, predicted: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
    """A number between two grades counts as the nearer."""
    labels = np.searchsorted((grades[1:] + grades[:-1]) / 2, predicted.reshape(-1))
    return float(scorer.of_matrix(confusion(labels, np.searchsorted(grades, y), len(grades), weights)))
