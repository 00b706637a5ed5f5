"""The rows of a dense or sparse matrix, in one form that kernels take, and the products with them.

Sparse matrices are SciPy's, in CSR form, and are used through their own methods: SciPy is not imported.
Work on them takes time in proportion to their stored entries, which need not be in order within a row.
"""

import copy
from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.support.arrays import frozen, is_sparse

_NO_COLUMNS, _NO_STARTS = frozen([], np.uint32), frozen([], np.uint64)


class Rows(NamedTuple):
    """Sparse: row ``i`` has ``values[k]`` in ``columns[k]``, for ``starts[i] <= k < starts[i + 1]``.

    Dense: `values` holds the rows one after the other, and `columns` and `starts` are empty.
    """

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    n_features: int


def as_rows(X: Any) -> Rows:
    if not is_sparse(X):
        return Rows(frozen(X).reshape(-1), _NO_COLUMNS, _NO_STARTS, X.shape[1])
    columns = X.indices.view(np.uint32) if X.indices.itemsize == 4 else X.indices
    return Rows(frozen(X.data), frozen(columns, np.uint32), frozen(X.indptr, np.uint64), int(X.shape[1]))


def with_values(X: Any, values: np.ndarray) -> Any:
    """A sparse matrix with other values in the places of those of `X`."""
    other = copy.copy(X)
    other.data, other.indices = values, X.indices.copy()  # SciPy sorts in place, so shared indices would go astray
    return other


def without_duplicates(X: Any) -> Any:
    """`X` with one entry a place. SciPy allows several, which stand for their sum; squares and tests need that sum."""
    if is_sparse(X) and not X.has_canonical_format and _has_duplicates(as_rows(X), np.zeros(X.shape[1], np.uint32)):
        X = X.copy()
        X.sum_duplicates()
    return X


def stored_like(X: Any, other: Any) -> Any:
    """A block of rows, sparse if `other` is and dense if it is not."""
    if is_sparse(X) == is_sparse(other):
        return X
    return X.toarray() if is_sparse(X) else type(other)(X)


def squared_lengths(X: Any) -> np.ndarray:
    """``|x|^2`` for each row."""
    if is_sparse(X):
        return with_values(X, np.square(X.data, dtype=np.float64)) @ np.ones(X.shape[1])
    return np.einsum("ij,ij->i", X, X, dtype=np.float64)


def row_lengths(X: Any) -> np.ndarray:
    """``|x|`` for each row; 1 for a row of zeros, so that it can divide."""
    squares = squared_lengths(X)
    return np.sqrt(np.where(squares > 0, squares, 1))


def project(X: Any, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """``w . x + b`` in float64, of shape (n_hyperplanes, n_samples). Sparse `X` is quickest with `coef` in F order."""
    scores = X @ coef.T
    scores += intercept
    return scores.T


@inline
def hyperplane_score(plane: np.ndarray, X: Rows, i: int) -> float:
    """``w . X[i] + b``, where `plane` holds ``w`` and then ``b``."""
    n_features, score = X.n_features, 0.0
    if len(X.starts):
        for k in range(X.starts[i], X.starts[i + 1]):
            score += plane[X.columns[k]] * X.values[k]
        return score + plane[n_features]
    first, whole, sums = i * n_features, n_features - n_features % 4, simd.full(0, np.float64, 4)
    for j in range(0, whole, 4):
        sums += simd.load(plane, j, 4) * simd.astype(simd.load(X.values, first + j, 4), np.float64)
    score = (simd.lane(sums, 0) + simd.lane(sums, 1)) + (simd.lane(sums, 2) + simd.lane(sums, 3))
    for j in range(whole, n_features):
        score += plane[np.uint64(j)] * X.values[np.uint64(first + j)]
    return score + plane[n_features]


@inline
def add_row(sums: np.ndarray, X: Rows, i: int, factor: float) -> None:
    """``sums += factor X[i]``."""
    if len(X.starts):
        for k in range(X.starts[i], X.starts[i + 1]):
            sums[X.columns[k]] += factor * X.values[k]
    else:
        for j in range(X.n_features):
            sums[j] += factor * X.values[np.uint64(i * X.n_features + j)]


@inline
def move_hyperplane(plane: np.ndarray, X: Rows, i: int, step: float) -> None:
    """``w += step X[i]`` and ``b += step``."""
    add_row(plane, X, i, step)
    plane[X.n_features] += step


@inline
def spread_row(X: Rows, i: int, scratch: np.ndarray) -> None:
    """Make a sparse row ready for `row_value`. `scratch` holds zeros, and `wipe_row` restores them."""
    if len(X.starts):
        add_row(scratch, X, i, 1)


@inline
def row_value(X: Rows, i: int, j: int, scratch: np.ndarray) -> float:
    """``X[i, j]``."""
    return scratch[np.uintp(j)] if len(X.starts) else X.values[np.uintp(i * X.n_features + j)]


@inline
def wipe_row(X: Rows, i: int, scratch: np.ndarray) -> None:
    if len(X.starts):
        for k in range(X.starts[i], X.starts[i + 1]):
            scratch[X.columns[k]] = 0


@kernel
def _has_duplicates(X: Rows, last_seen: np.ndarray) -> bool:
    found = False
    for i in range(1, len(X.starts)):
        for k in range(X.starts[i - 1], X.starts[i]):
            found |= last_seen[X.columns[k]] == i
            last_seen[X.columns[k]] = i
    return found
