"""Minimise `x @ matrix @ x` over vectors of zeros with a set number of ones. The matrix is symmetric."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from fewvote.errors import InputError

MAX_STARTS = 24
MAX_SEARCH_WORK = 3e7
MAX_EXACT_MEMBERS = 400


def objective(matrix: np.ndarray, chosen: np.ndarray) -> float:
    return float(matrix[np.ix_(chosen, chosen)].sum())


def swap_search(matrix: np.ndarray, size: int, random: np.random.RandomState) -> np.ndarray:
    """The best local optimum, from a greedy start and from as many random ones as the problem's size allows."""
    n_starts = int(np.clip(MAX_SEARCH_WORK / (size**2 * len(matrix)), 1, MAX_STARTS))
    starts = [_greedy(matrix, size), *(random.permutation(len(matrix))[:size] for _ in range(n_starts))]
    optima = [_local_search(matrix, start) for start in starts]
    return np.sort(min(optima, key=lambda chosen: round(objective(matrix, chosen), 10)))


def exact_search(matrix: np.ndarray, known: np.ndarray, time_limit: float, verbose: bool) -> tuple[np.ndarray, float]:
    """The best subset that HiGHS or `known` gives, and its relative gap to the proven bound."""
    n = len(matrix)
    size = len(known)
    if n > MAX_EXACT_MEMBERS:
        raise InputError(f'solver="exact" takes at most {MAX_EXACT_MEMBERS} members, not {n}; use solver="swap".')
    # One variable a pair stands for the product of its two: at most either, and size - 1 for each chosen member.
    first, second = np.triu_indices(n, 1)
    ends = [sparse.eye_array(n, format="csr")[end] for end in (first, second)]
    pairs = sparse.eye_array(len(first))
    constraints = [
        LinearConstraint(np.r_[np.ones(n), np.zeros(len(first))][None], size, size),
        LinearConstraint(sparse.hstack([(1 - size) * sparse.eye_array(n), (ends[0] + ends[1]).T]), 0, 0),
        *(LinearConstraint(sparse.hstack([-end, pairs]), ub=0) for end in ends),
    ]
    costs = np.r_[matrix.diagonal(), 2 * matrix[first, second]]
    options = {"time_limit": time_limit, "disp": verbose, "mip_rel_gap": 0}
    result = milp(
        costs, constraints=constraints, integrality=np.arange(len(costs)) < n, bounds=Bounds(0, 1), options=options
    )
    found = [known] if result.x is None else [known, np.flatnonzero(result.x[:n] > 0.5)]
    best = min(found, key=lambda chosen: objective(matrix, chosen))
    plain_bound = np.sort(costs[:n])[:size].sum() + np.sort(costs[n:])[: size * (size - 1) // 2].sum()
    bound = max(plain_bound, -np.inf if result.get("mip_dual_bound") is None else result.mip_dual_bound)
    value = objective(matrix, best)
    gap = 0.0 if result.success else max(value - bound, 0) / max(abs(value), 1e-12)
    return best, gap


def _greedy(matrix: np.ndarray, size: int) -> np.ndarray:
    costs = matrix.diagonal().copy()
    chosen = np.empty(size, np.intp)
    for step in range(size):
        chosen[step] = costs.argmin()
        costs += 2 * matrix[chosen[step]]
        costs[chosen[step]] = np.inf
    return chosen


def _local_search(matrix: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Make the best swap of one member for another until none helps."""
    own = matrix.diagonal()
    tolerance = 1e-10 * np.abs(matrix[chosen]).max()
    while True:
        links = 2 * matrix[chosen]
        total_links = links.sum(axis=0)
        changes = (own + total_links) + (own - total_links)[chosen, None] - links
        changes[:, chosen] = 0
        leaving, joining = np.unravel_index(changes.argmin(), changes.shape)
        if changes[leaving, joining] >= -tolerance:
            return chosen
        chosen[leaving] = joining
