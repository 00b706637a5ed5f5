"""The search for the best decision stump on every feature, by weighted histograms.

Feature values come as bin numbers. One pass over a feature adds each sample's weight to the histogram of its class.
Running sums of the histograms then give the weight of each class on both sides of every cut.
"""

from typing import NamedTuple

import numpy as np

from classifiers.runtime.kernel import kernel
from classifiers.runtime.threads import thread_ranges

_LANES = 8  # features a pass: they share the loads of the weight and the label


class StumpSearch(NamedTuple):
    """The best cut of each feature. Sample ``i`` goes right when ``bins[f, i] > cuts[f]``."""

    gains: np.ndarray
    cuts: np.ndarray


def search_stumps(
    bins: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_bins: int,
    *,
    n_classes: int = 2,
    criterion: str = "squared",
    threads: int | None = None,
) -> StumpSearch:
    """The best cut, and its gain, for each row of `bins`: uint8 of shape (n_features, n_samples)."""
    labels = np.ascontiguousarray(labels, np.intp)
    weights = np.asarray(weights, np.float64)
    if bins.dtype != np.uint8 or bins.ndim != 2 or not labels.shape == weights.shape == bins.shape[1:]:
        raise ValueError("bins must be uint8 (n_features, n_samples), with a label and a weight for each sample")
    if not 1 <= n_bins <= 256 or labels.min() < 0 or labels.max() >= n_classes or criterion != "squared":
        raise ValueError("n_bins, labels or criterion is out of range")
    bins = np.ascontiguousarray(bins)
    units = (weights * (2.0**61 / weights.sum())).astype(np.int64)
    found = StumpSearch(np.zeros(len(bins)), np.zeros(len(bins), np.intp))
    thread_ranges(
        lambda a, b: _search(bins[a:b], labels, units, n_bins, n_classes, found.gains[a:b], found.cuts[a:b]),
        len(bins),
        threads,
        grain=max(_LANES, 400_000 // len(labels)),
    )
    return found


@kernel
def _search(
    bins: np.ndarray,
    labels: np.ndarray,
    units: np.ndarray,
    n_bins: int,
    n_classes: int,
    gains: np.ndarray,
    cuts: np.ndarray,
) -> None:
    n_features, n_samples = bins.shape
    totals = np.zeros(n_classes, np.int64)
    for i in range(n_samples):
        totals[labels[i]] += units[i]
    total = totals.sum()
    parent = ((totals / total) ** 2).sum()
    histograms = np.zeros(n_classes * 256 * _LANES, np.int64)
    left = np.zeros(n_classes, np.int64)
    last = n_features - 1
    for first in range(0, n_features, _LANES):
        histograms[:] = 0
        for i in range(n_samples):
            base, unit = np.uint64(labels[i] * 256 * _LANES), units[i]
            for lane in range(_LANES):
                row = np.uint64(min(first + lane, last))
                histograms[base + np.uint64(bins[row, i]) * np.uint64(_LANES) + np.uint64(lane)] += unit
        for lane in range(min(_LANES, n_features - first)):
            left[:] = 0
            for cut in range(n_bins - 1):
                n_left, left_squares, right_squares = 0, 0.0, 0.0
                for c in range(n_classes):
                    left[c] += histograms[(c * 256 + cut) * _LANES + lane]
                    n_left += left[c]
                    left_squares += float(left[c]) ** 2
                    right_squares += float(totals[c] - left[c]) ** 2
                if 0 < n_left < total:
                    gain = (left_squares / n_left + right_squares / (total - n_left)) / total - parent
                    if gain > gains[first + lane]:
                        gains[first + lane], cuts[first + lane] = gain, cut
