"""The recipes for members that predict numbers. Each sees only the rows that it is given."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from fewvote.blending.search.number_objective import NumberObjective, row_losses
from fewvote.blending.search.recipe import (
    FIXED_RULE_SIZES,
    GREEDY_STEPS,
    SIZES,
    Recipe,
    fitted,
    of_rule,
    plain,
    simplest_first,
    sizes_up_to,
    thinned,
)
from fewvote.profile import Labelled
from fewvote.rules import Mean, Median, NonNegativeLeastSquares, RidgeStacking, Rule, TrimmedMean
from fewvote.rules.regression import filled
from fewvote.runtime.sampling import seeded_rows

MAX_FITTED_MEMBERS = 256
MAX_CLIMBED_MEMBERS = 24  # where each step scores every candidate on the rows
MAX_CLIMBED_ROWS = 50_000


def number_recipes(
    data: Labelled, objective: NumberObjective, rule: Rule | None, max_members: int, n_rows: int
) -> list[Recipe]:
    climb = Climb(data, objective)
    found = [Recipe("best member", climb.best, Mean(), 1, is_eligible=rule is None)]
    if rule is not None:
        found += [of_rule(rule, climb.first(size), data) for size in sizes_up_to(FIXED_RULE_SIZES, max_members)]
        return simplest_first(found, max_members)
    found.append(plain(data.profile))
    if max_members > 2:
        members = climb.first(max_members)
        found += [of_rule(Median(), members, data), of_rule(TrimmedMean(), members, data)]
    if max_members > 1:
        found += climb.weighted_means(sizes_up_to(SIZES[:3], min(max_members, GREEDY_STEPS)))
    for error in [objective.error] if objective.error else ["squared", "absolute"]:
        found += _least_squares(data, error, climb, max_members)
    return simplest_first(found, max_members)


def _least_squares(data: Labelled, error: str, climb: "Climb", max_members: int) -> Iterator[Recipe]:
    by = "" if error == "squared" else f", by {error} error"
    everyone = fitted("", climb.ranked[:MAX_FITTED_MEMBERS], NonNegativeLeastSquares(error), data)
    sizes = sizes_up_to((1, *SIZES[:4]), min(max_members, MAX_FITTED_MEMBERS))
    title = "non-negative least squares of up to {}" + by
    yield from thinned(everyone, NonNegativeLeastSquares(error), sizes, title, data, climb.spreads)
    if max_members > 1:
        members = everyone.members if len(everyone.members) <= max_members else climb.first(max_members)
        title = f"ridge stacking of {len(members)}"
        halfway = fitted(f"{title}, halfway to non-negative{by}", members, RidgeStacking(error, halfway=True), data)
        yield replace(halfway, is_favourite=climb.objective.error is not None)
        yield fitted(f"{title}{by}", members, RidgeStacking(error), data)


class Climb:
    """Greedy selection of members, for the score of their mean."""

    def __init__(self, data: Labelled, objective: NumberObjective) -> None:
        if objective.error != "squared" and len(data.y) > MAX_CLIMBED_ROWS:
            data = data.take(seeded_rows(len(data.y), MAX_CLIMBED_ROWS))
        self.data = data
        self.objective = objective
        block = data.profile.as_block()
        guess = objective.limits[0]
        self.numbers = filled(block) if block.mask is None else np.nan_to_num(filled(block), nan=guess)
        self.spreads = self.numbers.std(axis=1)
        alone = self.numbers if block.mask is None else np.where(block.mask, self.numbers, guess)
        self.ranked = np.argsort([self._loss(numbers) for numbers in alone], kind="stable")
        self.best = self.ranked[:1]
        self.candidates = self.ranked[: MAX_FITTED_MEMBERS if objective.error == "squared" else MAX_CLIMBED_MEMBERS]
        self._losses = self._squared_losses() if objective.error == "squared" else self._measured_losses

    def first(self, size: int) -> np.ndarray:
        """Without replacement; those that were no candidates follow by their own score."""
        if size >= len(self.ranked):
            return self.ranked
        picks, _ = self._steps(min(size, len(self.candidates)), replace=False)
        return np.r_[self.candidates[picks], self.ranked[len(self.candidates) :]][:size]

    def weighted_means(self, sizes: list[int]) -> Iterator[Recipe]:
        """With replacement, and cut back to the best step that has few enough members."""
        picks, losses = self._steps(GREEDY_STEPS, replace=True)
        n_members = np.array([len(set(picks[: step + 1])) for step in range(len(picks))])
        for size in sizes:
            n_steps = np.argmin(np.where(n_members <= size, losses, np.inf)) + 1
            members, counts = np.unique(self.candidates[picks[:n_steps]], return_counts=True)
            yield Recipe(f"weighted mean of up to {size}", members, Mean(counts / n_steps), size)

    def _steps(self, n_steps: int, replace: bool) -> tuple[list[int], list[float]]:
        counts = np.zeros(len(self.candidates))
        picks = []
        least = []
        for _ in range(n_steps):
            losses = np.where(replace | (counts == 0), self._losses(counts), np.inf)
            picks.append(int(losses.argmin()))
            least.append(losses.min())
            counts[picks[-1]] += 1
        return picks, least

    def _loss(self, predicted: np.ndarray) -> float:
        if (error := self.objective.error) is None:
            return -self.objective.scorer(predicted, self.data.y, self.data.sample_weight)
        return float(np.average(row_losses(error, predicted, self.data.y), weights=self.data.sample_weight))

    def _measured_losses(self, counts: np.ndarray) -> np.ndarray:
        """Of the mean, with each candidate in turn added to the members that `counts` has."""
        total = counts[counts > 0] @ self.numbers[self.candidates[counts > 0]]
        return np.array([self._loss((total + self.numbers[member]) / (counts.sum() + 1)) for member in self.candidates])

    def _squared_losses(self) -> Callable[[np.ndarray], np.ndarray]:
        """The same, from the products of the members' errors, with no further pass over the rows."""
        errors = (self.numbers[self.candidates] - self.data.y) * np.sqrt(self.data.weights)
        gram = errors @ errors.T
        return lambda counts: (counts @ gram @ counts + 2 * gram @ counts + gram.diagonal()) / (counts.sum() + 1) ** 2
