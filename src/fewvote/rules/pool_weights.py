"""Fit the weights and intercepts of a log pool, by Newton's method with the weights kept from going negative."""

from dataclasses import dataclass

import numpy as np

from fewvote.rules.simplex import nonnegative_least_squares
from fewvote.runtime.threads import thread_map

PART_CELLS = 2**18  # a part stays in the cache between passes
MIN_THREADED_PARTS = 16
MAX_STEPS = 50
MAX_HALVINGS = 30
TOLERANCE = 1e-7  # of the loss
DAMPING = 1e-6  # of the Hessian's diagonal, which float32 leaves that unsure


@dataclass
class Part:
    logs: np.ndarray  # members by classes by rows: NumPy is slow along a short last axis
    targets: np.ndarray  # classes by rows, times the rows' shares
    shares: np.ndarray

    def loss(self, point: np.ndarray) -> float:
        n_members = len(self.logs)
        logits = np.tensordot(point[:n_members].astype(np.float32), self.logs, 1) + point[n_members:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        totals = odds.sum(axis=0)
        self.proba = odds / totals
        return self.shares @ np.log(totals) - np.vdot(self.targets, logits)

    def derivatives(self) -> np.ndarray:
        """The gradient, above the Hessian, at the last point whose loss was taken."""
        n_members = len(self.logs)
        weighted = self.proba * self.shares
        residuals = weighted - self.targets
        roots = np.sqrt(weighted).astype(np.float32)
        centred = self.logs - np.einsum("mkn,kn->mn", self.logs, self.proba.astype(np.float32))[:, None]
        gradient = np.r_[np.tensordot(centred, residuals.astype(np.float32), 2), residuals.sum(axis=1)]
        centred *= roots
        flat = centred.reshape(n_members, -1)
        mixed = np.einsum("mkn,kn->mk", centred, roots)
        of_intercepts = np.diag(weighted.sum(axis=1)) - weighted @ self.proba.T
        return np.vstack([gradient, np.c_[flat @ flat.T, mixed], np.c_[mixed.T, of_intercepts]])


def fit_pool(
    logs: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float, start: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the log loss of `softmax(w @ logs + b)`, plus `penalty` rows' pull toward equal w and zero b.

    `targets` are probabilities, rows by classes. `start` is w and b, end to end.
    """
    n_members, n_rows, n_classes = logs.shape
    shares = weights / weights.sum()
    strength = penalty / weights.sum()
    part_rows = max(PART_CELLS // (n_members * n_classes), n_members + n_classes)
    cuts = [slice(first, first + part_rows) for first in range(0, n_rows, part_rows)]
    parts = [
        Part(logs[:, rows].transpose(0, 2, 1).copy(), targets[rows].T.copy() * shares[rows], shares[rows])
        for rows in cuts
    ]
    each = thread_map if len(parts) >= MIN_THREADED_PARTS else map
    prior = np.r_[np.full(n_members, 1 / n_members), np.zeros(n_classes)]

    def loss(point: np.ndarray) -> float:
        return sum(each(lambda part: part.loss(point), parts)) + strength * np.sum((point - prior) ** 2) / 2

    point = prior if start is None else start
    value = loss(point)
    for _ in range(MAX_STEPS):
        derivatives = np.asarray(sum(each(Part.derivatives, parts)))
        gradient = derivatives[0] + strength * (point - prior)
        hessian = derivatives[1:] + np.diag(strength + 1e-10 + DAMPING * derivatives[1:].diagonal())
        step = _bounded_step(hessian, gradient, point[:n_members])
        if -gradient @ step < TOLERANCE * max(value, 0.01):
            point = point + step
            break
        for _ in range(MAX_HALVINGS):
            if (new_value := loss(point + step)) < value:
                break
            step /= 2
        else:
            break
        point = point + step
        value = new_value
    return point[:n_members].clip(min=0), point[n_members:]


def _bounded_step(hessian: np.ndarray, gradient: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """To the least of the quadratic model. The intercepts are free, so they are solved for first."""
    n = len(weights)
    solved = np.linalg.solve(hessian[n:, n:], np.c_[hessian[n:, :n], gradient[n:]])
    reduced = np.c_[hessian[:n, :n], gradient[:n]] - hessian[:n, n:] @ solved
    step = nonnegative_least_squares(reduced[:, :n], reduced[:, :n] @ weights - reduced[:, n]) - weights
    return np.r_[step, -solved[:, :n] @ step - solved[:, n]]
