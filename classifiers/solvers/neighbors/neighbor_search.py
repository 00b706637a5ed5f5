"""Finding the nearest training points exactly, without ever holding all the distances.

Distances are Minkowski's ``sum_j d_j^p`` (the root is left to the caller), with ``d_j = min(|a_j - b_j|, cap_j)``.
A cap of 1 on the codes of a category makes any mismatch count 1. Of equally near points, the earlier is nearer.

With few features a k-d tree skips most points. With many nothing can be skipped, and blocks of queries meet blocks
of points. Euclidean distances then come roughly from a matrix product, and exactly only for the few that matter.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_map
from classifiers.support.arrays import frozen, row_blocks
from classifiers.support.rows import squared_lengths

_MOST_TREE_FEATURES = 8
_LEAF_SIZE = 32


class _Tree(NamedTuple):
    """A node is a stretch of `order`. Its halves are its children, and its test is stored at its middle."""

    order: np.ndarray  # the points' indices
    features: np.ndarray
    medians: np.ndarray


class NeighborSearch:
    """An index of `points`. With many features it refers to the array itself and makes no copy."""

    def __init__(self, points: np.ndarray, p: float, caps: np.ndarray) -> None:
        self.points, self._p, self._caps, self._tree = points, p, caps, None
        if points.shape[1] <= _MOST_TREE_FEATURES:
            self.points = np.array(points, np.float64, order="C")
            self._tree = _Tree(np.arange(len(points)), np.zeros(len(points), np.intp), np.zeros(len(points)))
            _split(self._tree, self.points, 0, len(points))

    def nearest(self, queries: np.ndarray, k: int, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
        """The distances and indices of each query's `k` nearest points, nearest first."""
        queries = frozen(queries, np.float64)
        distances, found = np.full((len(queries), k), np.inf), np.full((len(queries), k), len(self.points))
        parts = row_blocks(len(queries), 1, 256)
        thread_map(lambda part: self._search(queries[part], distances[part], found[part]), parts, threads)
        return distances, found

    def _search(self, queries: np.ndarray, distances: np.ndarray, found: np.ndarray) -> None:
        caps = frozen(self._caps)
        if self._tree is not None:
            _search_tree(queries, frozen(self.points), _Tree(*map(frozen, self._tree)), caps, self._p, distances, found)
            return
        by_products = self._p == 2 and np.isinf(caps).all()
        for rows in row_blocks(len(self.points), len(queries)):
            block = frozen(self.points[rows], np.float64)
            bounds = _lower_bounds(queries, block) if by_products else np.zeros((len(queries), len(block)))
            _search_block(queries, block, rows.start, bounds, caps, self._p, distances, found)


def _lower_bounds(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """``|q - x|^2 = |q|^2 + |x|^2 - 2 q . x``, less the most that rounding can have added."""
    safety = 1 - (points.shape[1] + 8) * 2.0**-51
    bounds = (-2 * queries) @ points.T
    bounds += safety * squared_lengths(points)
    bounds += safety * squared_lengths(queries)[:, None]
    return bounds


@inline
def term(gap: Any, p: float) -> Any:
    """What one feature's difference adds to a distance. ``p = 0`` counts the features that differ."""
    if p == 2:
        return gap * gap
    if p == 0:
        return 1.0 * (gap != 0)
    return abs(gap) if p in (1.0, math.inf) else abs(gap) ** p


@inline
def _distance(a: np.ndarray, b: np.ndarray, caps: np.ndarray, p: float) -> float:
    total = 0.0
    for j in range(len(a)):
        added = term(min(abs(a[j] - b[j]), caps[j]), p)
        total = max(total, added) if p == math.inf else total + added
    return total


@inline
def offer(distance: float, index: int, distances: np.ndarray, found: np.ndarray) -> None:
    """Put a point in its place among the nearest so far, if it has one."""
    place = len(distances)
    while place and (
        distance < distances[place - 1] or (distance == distances[place - 1] and index < found[place - 1])
    ):
        place -= 1
        if place + 1 < len(distances):
            distances[place + 1], found[place + 1] = distances[place], found[place]
    if place < len(distances):
        distances[place], found[place] = distance, index


@kernel(_nrt=False, fastmath={"reassoc", "nsz"})
def _search_block(
    queries: np.ndarray,
    points: np.ndarray,
    first: int,
    bounds: np.ndarray,
    caps: np.ndarray,
    p: float,
    distances: np.ndarray,
    found: np.ndarray,
) -> None:
    """Measure each point whose lower bound does not rule it out."""
    for q in range(len(queries)):
        for i in range(len(points)):
            if bounds[q, i] <= distances[q, -1]:
                offer(_distance(queries[q], points[i], caps, p), first + i, distances[q], found[q])


def _split(tree: _Tree, points: np.ndarray, start: int, stop: int) -> None:
    """Part a node's points at the median of their widest feature, and then each half."""
    if stop - start > _LEAF_SIZE:
        own, middle = tree.order[start:stop], (start + stop) // 2
        columns = points.take(own, axis=0).T.copy()
        widest = np.ptp(columns, axis=1).argmax()
        own[:] = own[columns[widest].argpartition(middle - start)]
        tree.features[middle], tree.medians[middle] = widest, points[tree.order[middle], widest]
        _split(tree, points, start, middle)
        _split(tree, points, middle, stop)


@kernel
def _search_tree(
    queries: np.ndarray,
    points: np.ndarray,
    tree: _Tree,
    caps: np.ndarray,
    p: float,
    distances: np.ndarray,
    found: np.ndarray,
) -> None:
    """Go down the query's side of each test. Come back for the other side unless it lies beyond all neighbours."""
    waiting, bounds = np.empty((64, 2), np.intp), np.empty(64)  # at most one node for each level
    for q, query in enumerate(queries):
        waiting[0], bounds[0], top = (0, len(points)), 0.0, 1
        while (top := top - 1) >= 0:
            start, stop = waiting[top]
            if bounds[top] > distances[q, -1]:
                continue
            while stop - start > _LEAF_SIZE:
                middle = (start + stop) // 2
                gap = query[tree.features[middle]] - tree.medians[middle]
                waiting[top] = (middle, stop) if gap < 0 else (start, middle)
                bounds[top] = term(min(abs(gap), caps[tree.features[middle]]), p)
                start, stop = (start, middle) if gap < 0 else (middle, stop)
                top += 1
            for index in tree.order[start:stop]:
                distance = _distance(query, points[index], caps, p)
                if distance <= distances[q, -1]:
                    offer(distance, index, distances[q], found[q])
