"""The nearest rows of a sparse matrix, exactly, by an inverted index: for each feature, the points that have it.

With ``t(d) = |d|^p``, a distance is ``sum t(q_j) + sum t(x_j)``, corrected where both the query and the point have a
value. Only those places cost time. Rounding makes that rough, so the few points that may be nearest are measured again.
"""

import functools
import math
from typing import Any

import numpy as np

from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_ranges
from classifiers.solvers.neighbors.neighbor_search import offer, term
from classifiers.support.rows import Rows, as_rows, with_values

_ROUNDING = 1e-12


class SparseSearch:
    """As `NeighborSearch`. The index is built for the first query."""

    def __init__(self, points: Any, p: float) -> None:
        self.points, self._p = points, p

    def nearest(self, queries: Any, k: int, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
        n_queries, n_points = queries.shape[0], self.points.shape[0]
        distances, found = np.full((n_queries, k), np.inf), np.full((n_queries, k), n_points)
        rows, index = as_rows(_in_order(queries)), self._index
        thread_ranges(lambda *part: _search(rows, *part, index, self._p, distances, found), n_queries, threads, 32)
        return distances, found

    @functools.cached_property
    def _index(self) -> tuple[Rows, Rows, np.ndarray]:
        points = _in_order(self.points)
        sizes = with_values(points, term.py_func(points.data, self._p)) @ np.ones(points.shape[1])
        return as_rows(points), as_rows(points.T.tocsr()), sizes


def _in_order(X: Any) -> Any:
    X = with_values(X, X.data.astype(np.float64))
    X.sum_duplicates()
    return X


@inline
def _distance(A: Rows, a: int, B: Rows, b: int, p: float) -> float:
    """Walk along both rows at once."""
    j, j_stop = np.intp(A.starts[a]), np.intp(A.starts[a + 1])
    k, k_stop = np.intp(B.starts[b]), np.intp(B.starts[b + 1])
    total = 0.0
    while j < j_stop or k < k_stop:
        in_a = k == k_stop or (j < j_stop and A.columns[j] <= B.columns[k])
        in_b = j == j_stop or (k < k_stop and B.columns[k] <= A.columns[j])
        added = term((A.values[j] if in_a else 0.0) - (B.values[k] if in_b else 0.0), p)
        total = max(total, added) if p == math.inf else total + added
        j, k = j + in_a, k + in_b
    return total


@kernel
def _search(
    queries: Rows, start: int, stop: int, index: Any, p: float, distances: np.ndarray, found: np.ndarray
) -> None:
    points, inverted, sizes = index
    for q in range(start, stop):
        size, rough = 0.0, sizes.copy()
        for entry in range(queries.starts[q], queries.starts[q + 1]):
            value, j = queries.values[entry], queries.columns[entry]
            own = term(value, p)
            size += own
            for k in range(inverted.starts[j], inverted.starts[j + 1]):
                other = inverted.values[k]
                rough[inverted.columns[k]] += term(value - other, p) - own - term(other, p)
        for i in range(len(rough)):
            least = rough[i] + size - _ROUNDING * (sizes[i] + size)
            if p == math.inf or not least > distances[q, -1]:  # the greatest difference has no such sum to go by
                offer(_distance(queries, q, points, i, p), i, distances[q], found[q])
