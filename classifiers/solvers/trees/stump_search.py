"""The search for the best decision stump on every feature, by weighted histograms, for training cascades.

Feature values come as bin numbers. One pass over a feature adds each sample's weight to the histogram of its class.
Running sums of the histograms then give the weight of each class on both sides of every cut, and so the cut's gain
(see `classifiers.impurity`).

Weights are added up as 64-bit fixed-point numbers. That is quicker than floating point, and the sums are exact.
"""

from typing import NamedTuple

import numpy as np

from classifiers.impurity import CRITERIA, TIE, add_class, class_term, weighted_impurity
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


class _Task(NamedTuple):
    labels: np.ndarray
    units: np.ndarray  # each sample's weight in fixed point
    totals: tuple[int, int]  # of each class
    n_bins: int
    criterion: int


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
    of every cut. `criterion` is "squared" (or "gini"), "entropy" or "error".
    """
    bins, labels, weights = frozen(bins), np.asarray(labels, np.intp), np.ascontiguousarray(weights, np.float64)
    if bins.dtype != np.uint8 or bins.ndim != 2 or not labels.shape == weights.shape == bins.shape[1:]:
        raise ValueError("bins must be uint8 of shape (n_features, n_samples), with a label and a weight a sample")
    if not (0 < weights.sum() < np.inf and weights.min() >= 0):
        raise ValueError("weights must be finite, not negative and not all zero")
    if labels.min() < 0 or labels.max() > 1:
        raise ValueError("labels must be 0 or 1")
    check_choice("criterion", criterion, CRITERIA)
    n_bins = check_count("n_bins", n_bins, 1, 256)

    units = (weights / weights.sum() * ONE).astype(np.int64)
    positive = np.einsum("i,i->", units, labels)
    task = _Task(labels.astype(np.uint8), units, (units.sum() - positive, positive), n_bins, CRITERIA[criterion])
    best = StumpSearch(np.empty(len(bins)), np.empty(len(bins), np.intp))
    grain = max(_FEATURES_A_THREAD, _VALUES_A_THREAD // (len(labels) + 2 * n_bins))
    thread_ranges(lambda start, stop: _search(bins, start, stop, task, best), len(bins), threads, grain)
    return best


@kernel
def _search(bins: np.ndarray, start: int, stop: int, task: _Task, best: StumpSearch) -> None:
    labels, units, totals, n_bins, criterion = task
    # Room for any uint8, and a little more so that the histograms do not compete for the same cache sets.
    histograms, after = np.empty((2, _FEATURES_A_PASS, 256 + 24), np.int64), np.empty(n_bins)
    before = _impurity(totals[0], totals[1], criterion)
    for first in range(start, stop, _FEATURES_A_PASS):
        histograms[:, :, :n_bins] = 0
        for i in range(len(units)):
            own, unit = histograms[labels[i]], units[i]
            for lane in range(_FEATURES_A_PASS):
                own[lane, bins[np.uintp(min(first + lane, stop - 1)), i]] += unit
        for lane in range(min(_FEATURES_A_PASS, stop - first)):
            negative = positive = 0
            for cut in range(n_bins - 1):
                negative, positive = negative + histograms[0, lane, cut], positive + histograms[1, lane, cut]
                after[cut] = _impurity(negative, positive, criterion)
                after[cut] += _impurity(totals[0] - negative, totals[1] - positive, criterion)
            after[-1] = before  # the last bin's cut sends all left
            least, cut = after.min(), 0
            while after[cut] > least + TIE:
                cut += 1
            best.gains[first + lane], best.cuts[first + lane] = before - least, cut


@inline
def _impurity(negative: int, positive: int, criterion: int) -> float:
    """The weighted impurity of a group that has these weights in fixed point."""
    terms = add_class(class_term(negative / ONE, criterion), positive / ONE, criterion)
    return weighted_impurity(negative / ONE + positive / ONE, terms, criterion)
