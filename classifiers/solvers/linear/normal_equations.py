"""The normal equations of ridge regression, ``(X^T W X + alpha I) w = X^T W t``, with `X` and ``t`` centred.

They are solved directly where a matrix of all pairs of features, or of samples, is small enough. A large sparse `X`
is never centred or multiplied out: conjugate gradients (Hestenes and Stiefel 1952) need only products with it.
"""

from typing import Any

import numpy as np

from classifiers.support.arrays import is_sparse
from classifiers.support.errors import ConvergenceWarning, warn
from classifiers.support.moments import feature_variances
from classifiers.support.rows import project

_RANK_TOLERANCE = 1e-12  # of the largest eigenvalue: smaller ones are rounding errors
_MOST_SPARSE_UNKNOWNS = 300  # to solve for directly
_TOLERANCE = 1e-6  # of the right side's length, left unexplained by conjugate gradients
_MOST_STEPS = 5000


def solve_ridge(X: Any, mean: np.ndarray, targets: np.ndarray, weights: np.ndarray, alpha: float) -> np.ndarray:
    """The shortest ``w`` for each row of the centred `targets`, of shape (n_targets, n_features)."""
    if is_sparse(X) and min(X.shape) > _MOST_SPARSE_UNKNOWNS:
        return _conjugate_gradients(X, mean, targets, weights, alpha)
    if X.shape[1] <= X.shape[0]:
        return _by_features(X, mean, targets, weights, alpha)
    return _by_samples(X, mean, targets, weights, alpha)


def _by_features(X: Any, mean: np.ndarray, targets: np.ndarray, weights: np.ndarray, alpha: float) -> np.ndarray:
    if is_sparse(X):
        scatter = (X.T @ X.multiply(weights[:, None])).toarray() - weights.sum() * np.outer(mean, mean)
        varied = scatter.diagonal() > 1e-12 * weights.sum() * mean**2  # or else it is what rounding left
        return _solve(scatter * np.outer(varied, varied), alpha, ((targets * weights) @ X * varied).T).T
    roots, centred = np.sqrt(weights), X - mean
    centred *= roots[:, None]
    return _solve(centred.T @ centred, alpha, ((targets * roots) @ centred).T).T


def _by_samples(X: Any, mean: np.ndarray, targets: np.ndarray, weights: np.ndarray, alpha: float) -> np.ndarray:
    """The same ``w = X^T a``, from one equation a sample: ``(X X^T + alpha I) a = t``."""
    roots = np.sqrt(weights)
    if is_sparse(X):
        along = X @ mean
        gram = (X @ X.astype(np.float64).T).toarray() - along - along[:, None] + mean @ mean
    else:
        X, mean = X - mean, np.zeros(len(mean))
        gram = X @ X.T
    gram *= np.outer(roots, roots)
    # Centring left no variance along the roots of the weights. Adding some changes nothing but the rank.
    gram += np.outer(roots, roots) * (gram.diagonal().mean() / weights.sum())
    factors = _solve(gram, alpha, (targets * roots).T).T * roots
    return factors @ X - np.outer(factors.sum(axis=1), mean)


def _conjugate_gradients(
    X: Any, mean: np.ndarray, targets: np.ndarray, weights: np.ndarray, alpha: float
) -> np.ndarray:
    """All targets side by side, a column each. Starting from 0, they reach the shortest of many solutions."""
    # Scaling the features shortens the way. It would also change which solution is shortest, if there are many.
    variances = feature_variances(X, weights, mean) * weights.sum()
    scales = (1 / np.sqrt(variances + alpha) if alpha else np.ones(len(mean)))[:, None]
    residual = X.T @ (targets * weights).T
    w, direction = np.zeros_like(residual), scales * residual
    error = np.einsum("jk,jk->k", residual, direction)
    goal = _TOLERANCE**2 * error
    for _ in range(_MOST_STEPS):
        if not (going := error > goal).any():
            return w.T
        fitted = project(X, direction.T, -mean @ direction)
        bent = X.T @ (fitted * weights).T
        bent += alpha * direction
        step = going * error / np.where(going, np.einsum("jk,jk->k", direction, bent), 1)
        w += step * direction
        residual -= step * bent
        scaled = scales * residual
        error, before = np.einsum("jk,jk->k", residual, scaled), error
        direction *= going * error / np.where(going, before, 1)
        direction += scaled
    warn(ConvergenceWarning, f"least squares did not converge in {_MOST_STEPS:,} steps; raise alpha")
    return w.T


def _solve(matrix: np.ndarray, alpha: float, right_sides: np.ndarray) -> np.ndarray:
    """The shortest least-squares solution of ``(matrix + alpha I) w = right_sides``, for a semi-definite matrix."""
    diagonal = matrix.diagonal() + alpha
    scales = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))[:, None]  # so that units do not decide the rank
    scaled = matrix * scales * scales.T
    np.fill_diagonal(scaled, 1)
    right_sides = scales * right_sides
    if alpha > 1e-9 * diagonal.max():  # the penalty gives it full rank
        return scales * np.linalg.solve(scaled, right_sides)
    values, vectors = np.linalg.eigh(scaled)
    real = values > _RANK_TOLERANCE * values[-1]
    solution = scales * (vectors[:, real] @ (vectors[:, real].T @ right_sides / values[real, None]))
    idle = np.linalg.qr(scales * vectors[:, ~real])[0]  # moving along these changes no fitted value
    return solution - idle @ (idle.T @ solution)
