"""The search for the best stump on a table, as Viola and Jones describe it: sort each feature once, and sweep it.

A sweep moves the samples across the cut one by one, and so knows each class's weight on one side. The other side has
the rest. Zeros are not listed, but one side of any cut holds none: so the negative values are swept from the lowest
up, and the positive ones from the highest down. A feature without zeros takes one sweep upwards.

The best cut never lies between two neighbouring values that belong to the same one class (Fayyad and Irani 1992), so
such values share a bin. Only if over `max_bins` bins remain are they merged further, to about equal sizes.

Moving a weight ``w`` across the cut lowers the error by at most ``w``, and Gini's impurity by at most ``2 w``. So after
a poor cut, the sweep tries no other until it has moved enough weight to catch up with the best.
"""

from typing import NamedTuple

import numpy as np

from classifiers.impurity import CRITERIA, TIE, add_class, weighted_impurity
from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_ranges
from classifiers.solvers.trees.sorted_columns import SortedColumns, midpoint, sort_columns
from classifiers.solvers.trees.stump_search import ONE
from classifiers.solvers.trees.stumps import Stump, first_highest
from classifiers.support.base import TrainingSet

_ENTRIES_A_THREAD = 100_000  # fewer are done before another thread wakes
_STEEPEST = {"error": 1.0, "gini": 2.0, "squared": 2.0, "entropy": np.inf}


class _Cuts(NamedTuple):
    is_tried: np.ndarray  # for each entry: whether the sweep tries a cut once it has passed it
    middles: np.ndarray  # for each feature: the entry at which the sweep upwards stops
    categorical: np.ndarray


class _Round(NamedTuple):
    labels: np.ndarray
    units: np.ndarray  # each sample's weight in fixed point, whose sums are exact
    totals: np.ndarray  # of each class
    criterion: int
    steepest: float  # the most by which moving a weight of 1 lowers the impurity


class StumpChooser:
    """Finds the best stump on one table, again and again as boosting changes the weights."""

    def __init__(self, data: TrainingSet, categorical: np.ndarray, max_bins: int, threads: int | None) -> None:
        self._columns = columns = sort_columns(data.X, categorical, threads)
        self._cuts = _Cuts(np.zeros(len(columns.values), bool), columns.starts[1:].copy(), categorical)
        self._threads, self._grain = threads, _ENTRIES_A_THREAD * len(categorical) // (len(columns.values) + 1)
        _place_cuts(columns, data.labels, max_bins, self._cuts)

    def choose(
        self, labels: np.ndarray, n_classes: int, weights: np.ndarray, criterion: str
    ) -> tuple[Stump, np.ndarray]:
        """The best stump, and which samples it sends right."""
        columns, n_features = self._columns, len(self._cuts.middles)
        units, totals = (weights * (ONE / weights.sum())).astype(np.int64), np.zeros(n_classes, np.int64)
        np.add.at(totals, labels, units)
        task = _Round(labels.astype(np.uint32), units, totals, CRITERIA[criterion], _STEEPEST[criterion])
        gains, entries = np.empty(n_features), np.empty(n_features, np.intp)
        thread_ranges(
            lambda *part: _search(columns, self._cuts, task, *part, gains, entries),
            n_features,
            self._threads,
            self._grain,
        )

        feature = first_highest(gains)
        low, high = self._test(feature, entries[feature])
        listed = slice(*columns.starts[feature : feature + 2])
        goes_right = np.full(len(labels), low < 0)  # where a zero goes
        goes_right[columns.samples[listed]] = (low < columns.values[listed]) & (columns.values[listed] <= high)
        sides = np.bincount(labels + n_classes * goes_right, weights, 2 * n_classes).reshape(2, -1)
        return Stump(feature, low, high, float(gains[feature]), sides), goes_right

    def _test(self, feature: int, entry: int) -> tuple[float, float]:
        """The `Stump`'s low and high for the cut after an entry. A constant feature has no cut, and its entry is -1."""
        values, middle = self._columns.values, self._cuts.middles[feature]
        if entry < 0:
            return np.inf, np.inf
        if self._cuts.categorical[feature]:
            return values[entry] - 0.5, values[entry] + 0.5
        if entry < middle:
            return midpoint.py_func(values[entry], values[entry + 1] if entry + 1 < middle else 0.0), np.inf
        return midpoint.py_func(values[entry - 1] if entry > middle else 0.0, values[entry]), np.inf


@kernel
def _search(
    columns: SortedColumns, cuts: _Cuts, task: _Round, start: int, stop: int, gains: np.ndarray, entries: np.ndarray
) -> None:
    """Fill in the best gain found on each feature, and the entry before its cut. Of equals, the lowest cut wins."""
    side = np.zeros(len(task.totals), np.int64)
    least = before = _impurity(side, task.totals, task.criterion)
    for feature in range(start, stop):
        first, middle, end = columns.starts[feature], cuts.middles[feature], columns.starts[feature + 1]
        below = _sweep(columns, cuts, task, feature, range(first, middle, 1), least, side)
        above = _sweep(columns, cuts, task, feature, range(end - 1, middle - 1, -1), least, side)
        after, entries[feature] = above if above[0] < below[0] - TIE else below
        gains[feature], least = max(before - after, 0.0), min(after, least)


@inline
def _sweep(
    columns: SortedColumns, cuts: _Cuts, task: _Round, feature: int, run: range, least: float, side: np.ndarray
) -> tuple[float, int]:
    """The lowest impurity after a cut, and its entry. Cuts that cannot reach `least` may be skipped."""
    labels, units, totals, criterion, steepest = task
    samples, is_tried = columns.samples, cuts.is_tried
    best, best_entry, to_skip, side[:] = np.inf, -1, 0, 0
    for entry in run:
        sample = samples[np.uintp(entry)]
        label, unit = labels[sample], units[sample]
        side[label] += unit
        to_skip -= unit
        if to_skip <= 0 and is_tried[np.uintp(entry)]:
            after = _impurity(side, totals, criterion)
            if after < best - TIE * run.step:  # in either direction, the lowest of equal cuts wins
                best, best_entry = min(after, best), entry
            if cuts.categorical[feature]:  # each category is set against all the others
                side[:] = 0
            else:
                to_skip = int((after - min(best, least) - 2 * TIE) / steepest * ONE)
    return best, best_entry


@inline
def _impurity(side: np.ndarray, totals: np.ndarray, criterion: int) -> float:
    """That of the two parts, one of which has the class weights `side`."""
    weight = terms = other_weight = other_terms = 0.0
    for label in range(len(totals)):
        own, other = side[label] / ONE, (totals[label] - side[label]) / ONE
        weight, terms = weight + own, add_class(terms, own, criterion)
        other_weight, other_terms = other_weight + other, add_class(other_terms, other, criterion)
    return weighted_impurity(weight, terms, criterion) + weighted_impurity(other_weight, other_terms, criterion)


@kernel
def _place_cuts(columns: SortedColumns, labels: np.ndarray, max_bins: int, cuts: _Cuts) -> None:
    """Cuts lie between the bins, on both sides of the zeros, and after each category."""
    edges = np.empty(len(labels) + 1, np.intp)
    for feature in range(len(cuts.middles)):
        first, end = columns.starts[feature], columns.starts[feature + 1]
        values, is_tried, n_below = columns.values[first:end], cuts.is_tried[first:end], end - first
        if cuts.categorical[feature]:
            for k in range(len(values) if values[0] < values[-1] else 0):
                is_tried[k] = k + 1 == len(values) or values[k] != values[k + 1]
            continue
        if len(values) < len(labels):
            n_below = np.searchsorted(values, 0.0)
            cuts.middles[feature] = first + n_below
            is_tried[max(n_below - 1, 0) : n_below + 1] = True
        n_bins = _class_boundaries(values, columns.samples[first:end], labels, edges)
        for edge in edges[1 : _fewer_bins(edges, n_bins, max_bins)]:
            is_tried[edge - 1 if edge <= n_below else edge] = True


@inline
def _class_boundaries(values: np.ndarray, samples: np.ndarray, labels: np.ndarray, edges: np.ndarray) -> int:
    """Write where each bin starts among the sorted values, and then the end. Returns the number of bins."""
    n_bins, position, previous = 0, 0, -1
    while position < len(values):
        edges[n_bins] = position
        value, label = values[position], labels[samples[position]]
        position += 1
        while position < len(values) and values[position] == value:
            label = label if labels[samples[position]] == label else -1  # -1: several classes have this value
            position += 1
        n_bins += (label < 0) | (label != previous)
        previous = label
    edges[n_bins] = position
    return n_bins


@inline
def _fewer_bins(edges: np.ndarray, n_bins: int, max_bins: int) -> int:
    """Join neighbouring bins up to an ever larger size, until at most `max_bins` are left. Returns how many are."""
    size = edges[n_bins] // max_bins + 1
    while n_bins > max_bins:
        n_merged = 1
        for b in range(1, n_bins):
            if edges[b + 1] - edges[n_merged - 1] > size:
                edges[n_merged] = edges[b]
                n_merged += 1
        edges[n_merged] = edges[n_bins]
        n_bins, size = n_merged, size + size // 4 + 1
    return n_bins
