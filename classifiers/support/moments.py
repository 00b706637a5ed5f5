"""Weighted sums, means and covariances of the features."""

from typing import Any

import numpy as np

from classifiers.runtime.kernel import kernel
from classifiers.support.arrays import frozen, is_sparse, row_blocks


def class_sums(X: Any, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """``sum_i w_i x_i`` over each class, of shape (n_classes, n_features). `X` may be sparse."""
    if is_sparse(X) or X.flags.f_contiguous:
        members = np.zeros((len(labels), n_classes))
        members[np.arange(len(labels)), labels] = weights
        return np.ascontiguousarray((X.T @ members).T)
    sums = np.zeros((n_classes, X.shape[1]))
    _add_rows(frozen(X), labels, weights, sums)
    return sums


@kernel
def _add_rows(X: np.ndarray, labels: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(X)):
        label, weight = labels[i], weights[i]
        for j in range(X.shape[1]):
            sums[label, j] += weight * X[i, j]


def weighted_mean(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of the rows. Rounding would leave a constant feature a tiny variance, so it gets its exact value."""
    mean = class_sums(X, np.zeros(len(X), np.intp), weights, 1)[0] / weights.sum()
    for j in np.flatnonzero((mean != X[0]) & (np.abs(mean - X[0]) <= 1e-9 * np.abs(mean))):
        if (X[:, j] == X[0, j]).all():
            mean[j] = X[0, j]
    return mean


def scatter_matrix(X: np.ndarray, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``sum_i w_i (x_i - mean)(x_i - mean)^T``: the covariance times the total weight."""
    n_features = X.shape[1]
    scatter, weighted = np.zeros((n_features, n_features)), weights.min() < weights.max()
    for rows in row_blocks(len(X), min(n_features, 64)):
        centred = X[rows] - mean
        if weighted:
            centred *= np.sqrt(weights[rows, None])
        scatter += centred.T @ centred
    return scatter if weighted else scatter * weights[0]


def class_variances(X: np.ndarray, labels: np.ndarray, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The variance of each feature in each class, about the class's row of `means`."""
    squares = np.zeros(means.shape)
    _add_squared_deviations(frozen(X), labels, weights, frozen(means), squares)
    return squares / np.bincount(labels, weights, len(means))[:, None]


@kernel
def _add_squared_deviations(
    X: np.ndarray, labels: np.ndarray, weights: np.ndarray, means: np.ndarray, squares: np.ndarray
) -> None:
    for i in range(len(X)):
        label, weight = labels[i], weights[i]
        for j in range(X.shape[1]):
            deviation = X[i, j] - means[label, j]
            squares[label, j] += weight * deviation * deviation
