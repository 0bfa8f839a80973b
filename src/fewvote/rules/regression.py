"""Trained rules for members that predict numbers: a weighted sum and an intercept."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from fewvote.errors import InputError
from fewvote.profile import Block, Labelled
from fewvote.rules.array_spec import MEMBER_WEIGHTS, ArraySpec
from fewvote.rules.base import TrainedRule
from fewvote.rules.simplex import nonnegative_least_squares
from fewvote.runtime.checks import look_up
from fewvote.runtime.sampling import seeded_rows
from fewvote.runtime.threads import one_blas_thread

N_REWEIGHTINGS = {"squared": 0, "log": 0, "absolute": 12}
MAX_REWEIGHTED_ROWS = 50_000
SMOOTHING = 0.05  # of the typical error; smaller errors count as squares, which keeps reweighting stable
PENALTIES = np.geomspace(1e-8, 10, 28)  # for each row, on members of unit variance


@dataclass(eq=False)
class LinearRule(TrainedRule, abstract=True):
    """`error` is what the fit minimises: "squared", "absolute", or "log", the squared error of `log(1 + number)`."""

    error: str = "squared"
    takes_classes = False
    takes_numbers = True
    array_specs = MappingProxyType({"weights_": MEMBER_WEIGHTS, "intercept_": ArraySpec(())})

    def importances(self, n_members: int) -> np.ndarray:
        return self.weights_

    def _learn(self, data: Labelled) -> None:
        n_reweightings = look_up(self.error, N_REWEIGHTINGS, "error")
        if self.error == "log" and data.y.min() < 0:
            raise InputError(f"The log error takes no truth below zero, but there is {data.y.min():g}.")
        table = self._scaled(np.vstack([data.profile.blocks.stack(filled, axis=1), data.y]))
        rows = np.flatnonzero(~np.isnan(table[0]) & (data.weights > 0))
        if n_reweightings:
            rows = rows[seeded_rows(len(rows), MAX_REWEIGHTED_ROWS)]
        table = table.take(rows, axis=1)
        weights = data.weights[rows]
        with one_blas_thread():
            self._fit(table, weights)
            for _ in range(n_reweightings):
                errors = np.abs(self.weights_ @ table[:-1] + self.intercept_ - table[-1])
                if errors.any():
                    self._fit(table, weights / np.maximum(errors, SMOOTHING * errors.mean()))

    def _fit(self, table: np.ndarray, weights: np.ndarray) -> None:
        """The truth is the table's last row. Standardising keeps the digits of numbers that are far from zero."""
        self.weights_ = np.zeros(len(table) - 1)
        self.intercept_ = np.float64(0)
        if not len(weights):
            return
        shares = weights / weights.sum()
        means = table @ shares
        centred = table - means[:, None]
        centred *= np.sqrt(shares)
        covariance = centred @ centred.T
        deviations = np.sqrt(covariance.diagonal())
        deviations[deviations <= 1e-14 * np.abs(means)] = np.inf  # a constant, but for rounding
        correlation = covariance / deviations / deviations[:, None]
        if np.isfinite(deviations[-1]):
            self.weights_ = self._solve(correlation[:-1, :-1], correlation[:-1, -1], 1 / (shares @ shares))
            self.weights_ *= deviations[-1] / deviations[:-1]
        self.intercept_ = means[-1] - self.weights_ @ means[:-1]

    def _solve(self, correlation: np.ndarray, with_truth: np.ndarray, n_rows: float) -> np.ndarray:
        raise NotImplementedError

    def _scaled(self, numbers: np.ndarray) -> np.ndarray:
        return np.log1p(numbers.clip(min=0)) if self.error == "log" else numbers

    def _numbers(self, block: Block) -> np.ndarray:
        total = np.einsum("m,mn->n", self.weights_, self._scaled(filled(block))) + self.intercept_
        return np.expm1(total) if self.error == "log" else total


@dataclass(eq=False)
class NonNegativeLeastSquares(LinearRule):
    """For numbers: the sum with the least error, among those with no negative weight."""

    def _solve(self, correlation: np.ndarray, with_truth: np.ndarray, n_rows: float) -> np.ndarray:
        return nonnegative_least_squares(correlation, with_truth)


@dataclass(eq=False)
class RidgeStacking(LinearRule):
    """For numbers: a ridge regression on the members, whose penalty is chosen by generalised cross-validation.

    With `halfway`, its weights are averaged with those of non-negative least squares, which is steadier on few rows.
    """

    halfway: bool = False

    def _solve(self, correlation: np.ndarray, with_truth: np.ndarray, n_rows: float) -> np.ndarray:
        values, vectors = np.linalg.eigh(correlation)
        values = values.clip(min=0)
        parts = vectors.T @ with_truth
        solutions = parts / (values + PENALTIES[:, None])
        errors = 1 - 2 * solutions @ parts + solutions**2 @ values
        degrees_of_freedom = 1 + (values / (values + PENALTIES[:, None])).sum(axis=1)
        rows_left = np.maximum(n_rows - degrees_of_freedom, 1e-6)
        weights = vectors @ solutions[np.argmin(errors.clip(min=1e-15) / rows_left**2)]
        return (weights + nonnegative_least_squares(correlation, with_truth)) / 2 if self.halfway else weights


def filled(block: Block) -> np.ndarray:
    """Members by rows. An absent member gets the mean of those present, or NaN if there are none."""
    numbers = block.proba[:, :, 0]
    if block.mask is None:
        return numbers
    return np.where(block.mask, numbers, np.where(block.voters() > 0, block.mean()[:, 0], np.nan))
