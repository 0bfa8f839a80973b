"""Least squares over weights that are non-negative and sum to 1."""

import numpy as np


def least_squares_on_simplex(gram: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Minimise `w @ gram @ w - 2 * target @ w`."""
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import nnls

    n = len(target)
    scale = max(gram.diagonal().max(), 1e-300)
    # Slight L2 regularisation shares weight evenly among identical members.
    root = cholesky(gram / scale + 1e-9 * np.eye(n))
    wanted = solve_triangular(root, target / scale, trans="T")
    constraint_weight = 1e4  # of the extra equation that makes the weights sum to 1
    matrix = np.vstack([root, np.full(n, constraint_weight)])
    weights, _ = nnls(matrix, np.append(wanted, constraint_weight), maxiter=50 * n)
    return weights / weights.sum()
