"""Logistic regression."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from classifiers.solvers import lbfgs
from classifiers.support.arrays import is_sparse, row_blocks
from classifiers.support.base import TrainingSet, model
from classifiers.support.errors import ConvergenceWarning, warn
from classifiers.support.linear import LinearClassifier, project
from classifiers.support.moments import class_variances, scatter_matrix, weighted_mean
from classifiers.support.probability import ProbabilisticClassifier, cross_entropy, log_softmax, sigmoid
from classifiers.support.validation import check_count, check_number

_MOST_FEATURES_TO_DECORRELATE = 256  # beyond this, the covariance costs more than the steps that it saves


@model
class LogisticRegression(LinearClassifier, ProbabilisticClassifier):
    """``P(second class | x) = 1 / (1 + exp(-(w . x + b)))``; with more classes, the softmax of one such score each.

    L-BFGS minimises ``-sum_i weight_i ln P(y_i | x_i) + |w|^2 / (2 C)``. It allows for the features' scales, so they
    need no scaling to converge. `X` may be sparse.

    Parameters: `C`, where smaller values shrink ``w`` more and ``math.inf`` not at all; `tol`, on the gradient of the
    mean loss; `max_iter`. Learns ``coef_``, ``intercept_`` and ``n_iter_``.
    """

    C: float = 1.0
    tol: float = 1e-5
    max_iter: int = 1000

    _takes_sparse: ClassVar[bool] = True

    def _fit(self, data: TrainingSet) -> None:
        penalty = 1 / (check_number("C", self.C, infinity=True) * data.weights.sum())
        tol, max_iter = check_number("tol", self.tol, zero=True), check_count("max_iter", self.max_iter)
        X, signs, shares = data.X.astype(np.float64, copy=False), data.signs(), data.weights / data.weights.sum()
        found, self.n_iter_, converged = lbfgs.minimise(
            lambda parameters: penalised_loss(parameters, X, signs, shares, penalty),
            np.zeros((len(signs), X.shape[1] + 1)),
            lambda parameters: _inverse_hessian(X, shares * _curvatures(parameters, X), penalty),
            tol,
            max_iter,
        )
        if not converged:
            warn(ConvergenceWarning, f"LogisticRegression did not converge in {max_iter} steps; raise max_iter")
        self._set_hyperplanes(found[:, :-1], found[:, -1])


def penalised_loss(
    parameters: np.ndarray, X: Any, signs: np.ndarray, weights: np.ndarray, penalty: float
) -> tuple[float, np.ndarray]:
    """The cross-entropy plus ``penalty |w|^2 / 2``, and its gradient. Each row of `parameters` is ``w`` and ``b``."""
    coef, gradient = parameters[:, :-1], penalty * parameters
    gradient[:, -1] = 0
    loss = penalty / 2 * float(np.vdot(coef, coef))
    for rows in [slice(None)] if is_sparse(X) else row_blocks(len(X), X.shape[1] + 8 * len(signs), 1 << 20):
        block = X if is_sparse(X) else X[rows]  # still in the cache when the gradient needs it
        scores = np.ascontiguousarray(project(block, coef, parameters[:, -1]))
        block_loss, slopes = cross_entropy(scores, signs[:, rows], weights[rows])
        loss += block_loss
        gradient[:, :-1] += slopes @ block
        gradient[:, -1] += slopes.sum(axis=1)
    return loss, gradient


def _curvatures(parameters: np.ndarray, X: Any) -> np.ndarray:
    """``P (1 - P)`` for each sample, averaged over the rows: how sharply its loss bends."""
    if not parameters.any():
        return np.full(X.shape[0], 0.2)
    scores = project(X, parameters[:, :-1], parameters[:, -1])
    chances = sigmoid(-np.abs(scores)) if len(scores) == 1 else np.exp(log_softmax(scores, axis=0))
    return np.maximum((chances * (1 - chances)).mean(axis=0), 1e-12)


def _inverse_hessian(X: Any, weights: np.ndarray, penalty: float) -> Callable[[np.ndarray], np.ndarray]:
    """The inverse of ``sum_i weight_i (x_i, 1) (x_i, 1)^T`` plus the penalty. It centres and whitens the features."""
    total = weights.sum()
    inverse = None
    if is_sparse(X):
        mean = weights @ X / total
        variances = np.maximum(weights @ X.multiply(X) / total - mean**2, 0)
    else:
        mean = weighted_mean(X, weights)
        variances = class_variances(X, np.zeros(len(X), np.intp), weights, mean[None])[0]
        if X.shape[1] <= _MOST_FEATURES_TO_DECORRELATE:
            covariance = _rough_covariance(X, weights / total, mean, variances)
            ridge = penalty + 1e-8 * total * variances  # keeps duplicate features invertible
            inverse = np.linalg.inv(total * covariance + np.diag(np.where(ridge > 0, ridge, 1)))
    if inverse is None:
        diagonal = total * variances + penalty
        diagonal[diagonal == 0] = 1

    def precondition(gradient: np.ndarray) -> np.ndarray:
        centred = gradient[:, :-1] - gradient[:, -1:] * mean
        step = np.empty_like(gradient)
        step[:, :-1] = centred / diagonal if inverse is None else centred @ inverse
        step[:, -1] = gradient[:, -1] / total - step[:, :-1] @ mean
        return step

    return precondition


def _rough_covariance(X: np.ndarray, shares: np.ndarray, mean: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The covariance, from a sample of the rows if they are many. A rare feature that it misses keeps its variance."""
    n_rows = 2000 + 50 * X.shape[1]
    if len(X) <= 2 * n_rows:
        return scatter_matrix(X, mean, shares)
    rows = np.searchsorted(np.cumsum(shares), (np.arange(n_rows) + 0.5) / n_rows)
    covariance = scatter_matrix(X[rows], mean, np.full(n_rows, 1 / n_rows))
    return covariance + np.diag(np.where(covariance.diagonal() < variances / 2, variances, 0))
