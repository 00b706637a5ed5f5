"""Weighted sums, means and variances of the features."""

from typing import Any

import numpy as np

from classifiers.runtime.kernel import kernel
from classifiers.support.arrays import frozen, is_sparse
from classifiers.support.rows import Rows, add_row, as_rows


def class_sums(X: Any, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """``sum_i w_i x_i`` over each class, of shape (n_classes, n_features). `X` may be sparse."""
    sums = np.zeros((n_classes, X.shape[1]))
    _add_rows(as_rows(X), labels, weights, sums)
    return sums


@kernel
def _add_rows(X: Rows, labels: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(labels)):
        add_row(sums[labels[i]], X, i, weights[i])


def weighted_mean(X: Any, weights: np.ndarray) -> np.ndarray:
    """The mean of the rows. Rounding would leave a constant feature a tiny variance, so it gets its exact value."""
    mean = class_sums(X, np.zeros(len(weights), np.intp), weights, 1)[0] / weights.sum()
    if is_sparse(X):
        return mean
    for j in np.flatnonzero((mean != X[0]) & (np.abs(mean - X[0]) <= 1e-9 * np.abs(mean))):
        if (X[:, j] == X[0, j]).all():
            mean[j] = X[0, j]
    return mean


def class_variances(X: Any, labels: np.ndarray, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The variance of each feature in each class, about the class's row of `means`."""
    squares, totals = np.zeros(means.shape), np.bincount(labels, weights, len(means))[:, None]
    of_zeros = np.repeat(totals, X.shape[1], axis=1)
    _add_squared_deviations(as_rows(X), labels, weights, frozen(means), squares, of_zeros)
    if is_sparse(X):
        squares += np.where(of_zeros > 1e-12 * totals, of_zeros, 0) * means**2
    return squares / totals


def feature_variances(X: Any, weights: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The variance of each feature over all the samples."""
    return class_variances(X, np.zeros(len(weights), np.intp), weights, mean[None])[0]


@kernel
def _add_squared_deviations(
    X: Rows, labels: np.ndarray, weights: np.ndarray, means: np.ndarray, squares: np.ndarray, of_zeros: np.ndarray
) -> None:
    """A sparse entry's weight is taken from `of_zeros`, which leaves the weight of the entries that are not stored."""
    for i in range(len(labels)):
        label, weight = labels[i], weights[i]
        if len(X.starts):
            for k in range(X.starts[i], X.starts[i + 1]):
                squares[label, X.columns[k]] += weight * (X.values[k] - means[label, X.columns[k]]) ** 2
                of_zeros[label, X.columns[k]] -= weight
        else:
            for j in range(X.n_features):
                squares[label, j] += weight * (X.values[np.uint64(i * X.n_features + j)] - means[label, j]) ** 2
