"""A rough inverse Hessian of logistic regression. With it, L-BFGS needs few steps whatever the features' scales."""

from collections.abc import Callable
from typing import Any

import numpy as np

from classifiers.support.arrays import is_sparse
from classifiers.support.moments import feature_variances, weighted_mean
from classifiers.support.probability import log_softmax, sigmoid

_MOST_FEATURES_TO_DECORRELATE = 256  # beyond this, the covariance costs more than the steps that it saves


def curvatures(parameters: np.ndarray, X: Any) -> np.ndarray:
    """``P (1 - P)`` for each row of `parameters` and each sample: how sharply the loss bends there."""
    if not parameters.any():
        return np.full((1, X.shape[0]), 0.2 if len(parameters) == 1 else 1 / len(parameters))
    scores = parameters[:, :-1] @ X.T + parameters[:, -1:]
    chances = sigmoid(-np.abs(scores)) if len(scores) == 1 else np.exp(log_softmax(scores))
    return np.maximum(chances * (1 - chances), 1e-12)


def inverse_hessian(X: Any, bends: np.ndarray, penalty: float, n_samples: float) -> Callable[[np.ndarray], np.ndarray]:
    """The inverse of ``sum_i bend_i (x_i, 1) (x_i, 1)^T`` plus the penalty. It centres and whitens the features.

    With several rows of `bends`, each class is centred on its own, and all share one covariance. In `n_samples`, a
    sample counts by its weight.
    """
    weights = bends.mean(axis=0)
    total, mean, inverse = weights.sum(), weighted_mean(X, weights), None
    totals = bends.sum(axis=1)
    centres = (bends / totals[:, None]) @ X if len(bends) > 1 else mean[None]
    variances = feature_variances(X, weights, mean)
    if X.shape[1] <= _MOST_FEATURES_TO_DECORRELATE and not is_sparse(X):
        ridge = penalty + 1e-8 * total * variances  # keeps duplicate features invertible
        deviations = X - mean
        deviations *= np.sqrt(weights)[:, None]
        inverse = np.linalg.inv(deviations.T @ deviations + np.diag(np.where(ridge > 0, ridge, 1)))
    else:
        # With fewer samples than features, all the variance lies in as few directions, and the steps stay within those.
        diagonal = total * variances * max(1, X.shape[1] / n_samples) + penalty
        diagonal[diagonal == 0] = 1

    def precondition(gradient: np.ndarray) -> np.ndarray:
        centred = gradient[:, :-1] - gradient[:, -1:] * centres
        step = centred / diagonal if inverse is None else centred @ inverse
        step = np.column_stack((step, gradient[:, -1] / totals - np.einsum("kj,kj->k", step, centres)))
        return step - step.mean(axis=0) if len(bends) > 1 else step  # moving all classes alike changes no probability

    return precondition
