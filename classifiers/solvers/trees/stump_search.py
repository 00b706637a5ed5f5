"""The search for the best decision stump on every feature, by weighted histograms, for training cascades.

Feature values come as bin numbers. One pass over a feature adds each sample's weight to the histogram of its class.
Running sums of the histograms then give the weight of each class on both sides of every cut, and so the cut's gain
(see `classifiers.impurity`).

Weights are added up as 64-bit fixed-point numbers. That is quicker than floating point, and the sums are exact.
"""

from typing import Any, NamedTuple

import numpy as np

from classifiers.impurity import CRITERIA, GINI, TIE, add_class, weighted_impurity
from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_ranges
from classifiers.support.arrays import frozen
from classifiers.support.validation import check_choice, check_count

_FEATURES_A_PASS = 4  # they share the load of the weight, and their additions overlap
ONE = 2.0**61  # the sum of all weights, in fixed point
_VALUES_A_THREAD = 200_000  # fewer are done before another thread wakes
_FEATURES_A_THREAD = 8  # fewer take less time than fetching the weights from another core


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
    criterion: str = "squared",
    threads: int | None = None,
) -> StumpSearch:
    """The best cut of each feature, and its gain as if the weights summed to 1.

    `bins` is uint8 of shape (n_features, n_samples), and `labels` holds 0 and 1. A value of `n_bins` or more lies right
    of every cut. `criterion` is "squared" (or "gini"), "entropy" or "error". Samples that are sorted by label are
    searched fastest.
    """
    bins, labels, weights = frozen(bins), np.asarray(labels, np.intp), np.ascontiguousarray(weights, np.float64)
    if bins.dtype != np.uint8 or bins.ndim != 2 or not labels.shape == weights.shape == bins.shape[1:]:
        raise ValueError("bins must be uint8 of shape (n_features, n_samples), with a label and a weight a sample")
    if not (0 < weights.sum() < np.inf and weights.min() >= 0):
        raise ValueError("weights must be finite, not negative and not all zero")
    if labels.min() < 0 or labels.max() > 1:
        raise ValueError("labels must be 0 or 1")
    check_choice("criterion", criterion, CRITERIA)
    settings = check_count("n_bins", n_bins, 1, 256), CRITERIA[criterion]

    starts = np.append(0, np.flatnonzero(labels[1:] != labels[:-1]) + 1)  # of each run of equal labels
    runs = np.column_stack((labels[starts], starts, np.append(starts[1:], len(labels)))).astype(np.uint64)
    units, totals = np.empty(len(weights), np.int64), np.zeros(2, np.int64)
    _to_fixed_point(weights, runs, units, totals)
    best = StumpSearch(np.empty(len(bins)), np.empty(len(bins), np.intp))
    grain = max(_FEATURES_A_THREAD, _VALUES_A_THREAD // (len(labels) + 2 * n_bins))
    thread_ranges(lambda *part: _search(bins, *part, runs, units, totals, *settings, *best), len(bins), threads, grain)
    return best


@kernel(fastmath={"reassoc", "nsz"})
def _to_fixed_point(weights: np.ndarray, runs: np.ndarray, units: np.ndarray, totals: np.ndarray) -> None:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    for run in range(len(runs)):
        run_total = 0
        for i in range(runs[run, 1], runs[run, 2]):
            units[i] = np.int64(weights[i] / total * ONE)
            run_total += units[i]
        totals[runs[run, 0]] += run_total


@kernel
def _search(
    bins: np.ndarray,
    start: int,
    stop: int,
    runs: np.ndarray,
    units: np.ndarray,
    totals: np.ndarray,
    n_bins: int,
    criterion: int,
    gains: np.ndarray,
    cuts: np.ndarray,
) -> None:
    # Room for any uint8, and a little more so that the histograms do not compete for the same cache sets.
    histograms = np.empty((_FEATURES_A_PASS, 2, 256 + 24), np.int64)
    sides = np.empty((4, n_bins))
    for first in range(start, stop, _FEATURES_A_PASS):
        n_lanes = min(_FEATURES_A_PASS, stop - first)
        for lane in range(n_lanes):
            for label in range(2):
                for b in range(n_bins):
                    histograms[lane, label, b] = 0
        if n_lanes == _FEATURES_A_PASS:
            _fill_histograms(bins[first:], _FEATURES_A_PASS, runs, units, histograms)
        else:
            for lane in range(n_lanes):
                _fill_histograms(bins[first + lane :], 1, runs, units, histograms[lane:])
        for lane in range(n_lanes):
            if criterion == GINI:  # as a constant, which lets the loops vectorise
                gain, cut = _best_cut(histograms[lane], totals, GINI, sides)
            else:
                gain, cut = _best_cut(histograms[lane], totals, criterion, sides)
            gains[first + lane], cuts[first + lane] = gain, cut


@inline
def _fill_histograms(
    bins: np.ndarray, n_lanes: int, runs: np.ndarray, units: np.ndarray, histograms: np.ndarray
) -> None:
    """Add up the first `n_lanes` features. Each run of samples is (label, start, stop)."""
    for run in range(len(runs)):
        label = runs[run, 0]
        for i in range(runs[run, 1], runs[run, 2]):
            unit = units[i]
            for lane in range(n_lanes):
                histograms[lane, label, np.uint64(bins[lane, i])] += unit


@inline
def _best_cut(histograms: np.ndarray, totals: np.ndarray, criterion: int, sides: np.ndarray) -> tuple[float, int]:
    """The first cut with the highest gain. The last bin's cut sends all left, and so gives the impurity before."""
    left, left_terms, right_terms, gains = sides[0], sides[1], sides[2], sides[3]
    n_bins = len(left)
    for label in range(len(totals)):
        sums, running, total = histograms[label], simd.full(0, np.int64, 8), totals[label]
        for b in range(0, n_bins, 8):
            partial = simd.cumsum(simd.load(sums, b, 8))
            simd.store(sums, b, running + partial)
            running += simd.last(partial)
        sums[n_bins - 1] = total
        for b in range(n_bins):
            # Unsigned, because without AVX-512 only those convert to reals a vector at a time.
            on_left, on_right = np.uint64(sums[b]) / ONE, np.uint64(total - sums[b]) / ONE
            left[b] = (left[b] if label else 0.0) + on_left
            left_terms[b] = add_class(left_terms[b] if label else 0.0, on_left, criterion)
            right_terms[b] = add_class(right_terms[b] if label else 0.0, on_right, criterion)
    whole = left[n_bins - 1]
    before = weighted_impurity(whole, left_terms[n_bins - 1], criterion)
    best_bits: Any = 0
    for b in range(n_bins):
        after = weighted_impurity(left[b], left_terms[b], criterion)
        gain = before - after - weighted_impurity(whole - left[b], right_terms[b], criterion)
        gains[b] = gain
        best_bits = max(best_bits, np.float64(gain).view(np.int64))  # ordered as the gains, and this vectorises
    best = np.int64(best_bits).view(np.float64)
    cut = n_bins - 1
    for b in range(n_bins):
        cut = min(cut, b if gains[b] >= best - TIE else n_bins)
    return best, cut
