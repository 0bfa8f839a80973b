"""Fit a threshold, class offsets or cut points to a score, one number at a time.

A score's highest point on few rows is mostly noise. So each number stays as it is if that scores nearly as well, and
otherwise moves to the middle of the values that do.
"""

from dataclasses import dataclass

import numpy as np

from fewvote.measures.scoring import MIN_PROBABILITY, Scorer, confusion, confusion_by_part
from fewvote.rules.decisions import CutPoints, Decision, Offsets, Shift

NEAR = 0.5  # standard errors of the score
GRID_SIZE = 128
SLOW_GRID_SIZE = 24  # where each point is a call of the user's function
SHIFTS = np.linspace(-6, 6, 37)
PRIOR_POWERS = np.linspace(0, 1.25, 6)
MAX_TUNED_CLASSES = 12  # with more, the offsets only follow the classes' shares, and the cuts those of the truth


def scored_outputs(decision: Decision | None, proba: np.ndarray) -> np.ndarray:
    """What a scorer must see to score the decision: its labels as certainties, or the probabilities that it reports."""
    return proba if decision is None else decision.scored(proba)


@dataclass
class Switch:
    """One number's effect: a row gets the class `above` if its margin exceeds that number, and else `below`."""

    margins: np.ndarray
    below: np.ndarray
    above: np.ndarray
    belongs_above: np.ndarray  # by its truth


@dataclass
class Tuner:
    scorer: Scorer
    proba: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None

    @property
    def n_classes(self) -> int:
        return self.proba.shape[1]

    def score(self, decision: Decision) -> float:
        if self.scorer.of_matrix is None:
            return self.scorer(scored_outputs(decision, self.proba), self.y, self.weights)
        labels = decision.codes(self.proba)
        return float(self.scorer.of_matrix(confusion(labels, self.y, self.n_classes, self.weights)))

    def offsets(self) -> Offsets:
        if self.n_classes == 2:
            decision = Offsets(np.zeros(2))
        else:
            log_priors = np.log(np.bincount(self.y, self.weights, self.n_classes) + 1)
            decision = max((Offsets(-power * log_priors) for power in PRIOR_POWERS), key=self.score)
        log_proba = np.log(np.maximum(self.proba.T, MIN_PROBABILITY), order="C")
        near = self._near(decision)
        for k in self._tuned_classes():
            others = log_proba + decision.offsets[:, None]
            others[k] = -np.inf
            margins = log_proba[k] - others.max(axis=0)
            switch = Switch(margins, others.argmax(axis=0), np.full(len(self.y), k), self.y == k)
            decision.offsets[k] = -self._best_boundary(switch, -decision.offsets[k], near)
        return decision

    def shift(self) -> Shift:
        decision = Shift(np.zeros(self.n_classes))
        for k in self._tuned_classes():
            step = np.eye(self.n_classes)[k]
            scores = np.array([self.score(Shift(decision.offsets + size * step)) for size in SHIFTS])
            near = self._near(Shift(decision.offsets + SHIFTS[scores.argmax()] * step))
            decision.offsets[k] = _middle_of_best(SHIFTS, scores, 0, near)
        return decision

    def cut_points(self, grades: np.ndarray) -> CutPoints:
        """It starts from rounding, or from cuts that give each grade its true share of the rows, if that is better."""
        expected = self.proba @ grades
        order = np.argsort(grades)
        halfway = (grades[order][1:] + grades[order][:-1]) / 2
        shares = np.bincount(self.y, minlength=self.n_classes)[order].cumsum()[:-1] / len(self.y)
        by_share = np.quantile(expected, shares)
        starts = [CutPoints(grades, halfway + share * (by_share - halfway)) for share in (0, 0.5, 1)]
        decision = max(starts, key=self.score)
        near = self._near(decision)
        for cut in range(self.n_classes - 1) if self.n_classes <= MAX_TUNED_CLASSES else ():
            places = np.searchsorted(np.delete(decision.cuts, cut), expected)
            below = order[places + (places > cut)]
            above = order[places + (places >= cut)]
            switch = Switch(expected, below, above, grades[self.y] > halfway[cut])
            decision.cuts[cut] = self._best_boundary(switch, decision.cuts[cut], near)
        return decision

    def _tuned_classes(self) -> range:
        return range(1 if self.n_classes == 2 else 0, self.n_classes if self.n_classes <= MAX_TUNED_CLASSES else 0)

    def _near(self, decision: Decision) -> float:
        errors = self.scorer.errors(scored_outputs(decision, self.proba), self.y, self.weights)
        return NEAR * float(np.linalg.norm(errors))

    def _best_boundary(self, switch: Switch, current: float, near: float) -> float:
        size = SLOW_GRID_SIZE if self.scorer.of_matrix is None else GRID_SIZE
        grid = np.sort(np.r_[_grid(switch, size), current])
        return _middle_of_best(grid, self._scores(switch, grid), current, near)

    def _scores(self, switch: Switch, grid: np.ndarray) -> np.ndarray:
        if self.scorer.of_matrix is None:
            certainties = np.eye(self.n_classes)
            boundaries, places = np.unique(grid, return_inverse=True)
            labels = (np.where(switch.margins > boundary, switch.above, switch.below) for boundary in boundaries)
            return np.array([self.scorer(certainties[codes], self.y, self.weights) for codes in labels])[places]
        bins = np.searchsorted(grid, switch.margins)
        below, above = (
            confusion_by_part(labels, self.y, self.n_classes, self.weights, bins, len(grid) + 1)
            for labels in (switch.below, switch.above)
        )
        return self.scorer.of_matrix(below.cumsum(axis=0)[:-1] + above[::-1].cumsum(axis=0)[-2::-1])


def _grid(switch: Switch, size: int) -> np.ndarray:
    """Boundaries between neighbouring margins, half among each side's rows, so that a rare class gets its share."""
    is_movable = switch.below != switch.above
    distinct = np.unique(switch.margins[is_movable].round(9))
    if len(distinct) < 2:
        return np.zeros(0)
    sides = [np.sort(switch.margins[is_movable & side]) for side in (switch.belongs_above, ~switch.belongs_above)]
    levels = np.linspace(0, 1, size // 2)
    points = np.concatenate([side[(levels * (len(side) - 1)).astype(np.intp)] for side in sides if len(side)])
    after = np.searchsorted(distinct, points.round(9)).clip(1)
    return (distinct[after - 1] + distinct[after]) / 2


def _middle_of_best(grid: np.ndarray, scores: np.ndarray, current: float, near: float) -> float:
    good = grid[scores >= scores.max() - near]
    return current if current in good else float(good[len(good) // 2])
