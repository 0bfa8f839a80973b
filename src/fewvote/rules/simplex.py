"""Least squares over weights that are not negative. Each function minimises `w @ gram @ w - 2 * target @ w`."""

import numpy as np

CONSTRAINT_WEIGHT = 1e4  # of the extra equation that makes the weights sum to 1


def nonnegative_least_squares(gram: np.ndarray, target: np.ndarray) -> np.ndarray:
    from scipy.optimize import nnls

    return nnls(*_equations(gram, target), maxiter=50 * len(target))[0]


def least_squares_on_simplex(gram: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The weights also sum to 1."""
    from scipy.optimize import nnls

    root, wanted = _equations(gram, target)
    matrix = np.vstack([root, np.full(len(target), CONSTRAINT_WEIGHT)])
    weights, _ = nnls(matrix, np.append(wanted, CONSTRAINT_WEIGHT), maxiter=50 * len(target))
    return weights / weights.sum()


def _equations(gram: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from scipy.linalg import cholesky, solve_triangular

    scale = max(gram.diagonal().max(), 1e-300)
    # Slight L2 regularisation shares weight evenly among identical members.
    root = cholesky(gram / scale + 1e-9 * np.eye(len(target)))
    return root, solve_triangular(root, target / scale, trans="T")
