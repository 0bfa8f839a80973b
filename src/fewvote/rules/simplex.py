"""Least squares over weights that are non-negative and sum to 1."""

import numpy as np


def least_squares_on_simplex(gram: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Minimise `w @ gram @ w - 2 * target @ w`."""
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import nnls

    n, scale = len(target), max(gram.diagonal().max(), 1e-300)
    # A slight ridge shares weight evenly among identical members.
    root = cholesky(gram / scale + 1e-9 * np.eye(n))
    wanted = solve_triangular(root, target / scale, trans="T")
    firmness = 1e4  # of the extra equation that makes the weights sum to 1
    weights = nnls(np.vstack([root, np.full(n, firmness)]), np.append(wanted, firmness), maxiter=50 * n)[0]
    return weights / weights.sum()
