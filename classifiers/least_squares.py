"""Linear regression used as a classifier."""

import numpy as np

from classifiers.support.arrays import row_blocks
from classifiers.support.base import TrainingSet, model
from classifiers.support.linear import LinearClassifier
from classifiers.support.moments import scatter_matrix, weighted_mean
from classifiers.support.validation import check_number

_RANK_TOLERANCE = 1e-12  # of the largest eigenvalue: smaller ones are rounding errors


@model
class LeastSquaresClassifier(LinearClassifier):
    """Fits ``w . x + b`` to targets ``t`` of +1 and -1, for each class against the rest.

    It minimises ``sum_i weight_i (t_i - w . x_i - b)^2 + alpha |w|^2``. With the features centred, the answer solves
    the normal equations ``(X^T X + alpha I) w = X^T t``. Where many ``w`` do, it takes the shortest.

    Learns ``coef_`` and ``intercept_``.
    """

    alpha: float = 0.0

    def _fit(self, data: TrainingSet) -> None:
        alpha = check_number("alpha", self.alpha, zero=True)
        X, weights, signs = data.X, data.weights, data.signs()
        mean, mean_sign = weighted_mean(X, weights), np.einsum("ki,i->k", signs, weights) / weights.sum()
        targets = signs - mean_sign[:, None]
        if X.shape[1] <= len(X):
            targets *= weights
            products = np.sum([targets[:, rows] @ (X[rows] - mean) for rows in row_blocks(*X.shape)], axis=0)
            coef = _solve(scatter_matrix(X, mean, weights), alpha, products.T).T
        else:  # the same w = X^T a, from one equation a sample: (X X^T + alpha I) a = t
            centred = (X - mean) * np.sqrt(weights)[:, None]
            gram = centred @ centred.T
            # Centring left no variance along the roots of the weights. Adding some changes nothing but the rank.
            gram += np.outer(np.sqrt(weights), np.sqrt(weights)) * (gram.diagonal().mean() / weights.sum())
            coef = _solve(gram, alpha, (targets * np.sqrt(weights)).T).T @ centred
        self._set_hyperplanes(coef, mean_sign - coef @ mean)


def _solve(matrix: np.ndarray, alpha: float, right_sides: np.ndarray) -> np.ndarray:
    """The shortest least-squares solution of ``(matrix + alpha I) w = right_sides``, for a semi-definite matrix."""
    diagonal = matrix.diagonal() + alpha
    scales = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))[:, None]  # so that units do not decide the rank
    scaled = matrix * scales * scales.T
    np.fill_diagonal(scaled, 1)
    right_sides = scales * right_sides
    if alpha > 1e-9 * diagonal.max() or _has_full_rank(scaled):
        return scales * np.linalg.solve(scaled, right_sides)
    values, vectors = np.linalg.eigh(scaled)
    real = values > _RANK_TOLERANCE * values[-1]
    solution = scales * (vectors[:, real] @ (vectors[:, real].T @ right_sides / values[real, None]))
    idle = np.linalg.qr(scales * vectors[:, ~real])[0]  # moving along these changes no fitted value
    return solution - idle @ (idle.T @ solution)


def _has_full_rank(matrix: np.ndarray) -> bool:
    try:
        return bool(np.linalg.cholesky(matrix).diagonal().min() > 1e-4)
    except np.linalg.LinAlgError:
        return False
