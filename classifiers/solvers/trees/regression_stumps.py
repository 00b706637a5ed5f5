"""Least-squares boosting with stumps whose leaves are vectors (Friedman 2001).

Each round finds the cut that best explains the residuals ``r``, and moves each side towards its mean. With ``r``
centred, a cut that sends ``m`` of ``n`` samples left, where they sum to ``s``, lowers the squared error by

    gain = |s|^2 n / (m (n - m))
"""

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import kernel
from classifiers.runtime.threads import thread_ranges
from classifiers.solvers.trees.stump_search import StumpSearch

WIDTH = 16
"""Residuals are float32 rows of this length."""


def search_regression_stumps(bins: np.ndarray, residuals: np.ndarray, threads: int | None = None) -> StumpSearch:
    """The best cut of each feature of uint8 `bins` (n_features, n_samples), and its gain."""
    _check(bins, residuals)
    gains, cuts = np.empty(len(bins)), np.empty(len(bins), np.intp)
    thread_ranges(lambda start, stop: _search(bins, start, stop, residuals, gains, cuts), len(bins), threads, 8)
    return StumpSearch(gains, cuts)


def fit_leaves(goes_right: np.ndarray, residuals: np.ndarray, shrinkage: float) -> np.ndarray:
    """Fit each stump of boolean `goes_right` (n_stumps, n_samples) in turn, and take its outputs from `residuals`.

    The result, (n_stumps, 2, WIDTH), holds the left and right leaves. Another pass over earlier stumps gives
    corrections to theirs, which tend to the joint least-squares fit.
    """
    _check(goes_right.view(np.uint8), residuals)
    leaves = np.empty((len(goes_right), 2, WIDTH), np.float32)
    for sides, own in zip(goes_right.view(np.uint8), leaves, strict=True):
        sums, counts = _add_up(sides, residuals)
        own[:] = sums[:2] * (shrinkage / counts[:2, None].clip(1)).astype(np.float32)
        residuals -= own.take(sides, axis=0)
    return leaves


def _check(bins: np.ndarray, residuals: np.ndarray) -> None:
    if bins.dtype != np.uint8 or residuals.dtype != np.float32 or residuals.shape != (*bins.shape[1:], WIDTH):
        raise ValueError(f"bins must be uint8 (n_features, n_samples), and residuals float32 (n_samples, {WIDTH})")
    if not (bins.flags.c_contiguous and residuals.flags.c_contiguous):
        raise ValueError("bins and residuals must be contiguous")


@kernel
def _add_up(bins: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the residuals in each bin, and their number."""
    sums, counts = np.zeros((256, WIDTH), np.float32), np.zeros(256, np.int32)
    for i in range(len(bins)):
        at = bins[i] * WIDTH
        simd.store(sums, at, simd.load(sums, at, WIDTH) + simd.load(residuals, i * WIDTH, WIDTH))
        counts[bins[i]] += 1
    return sums, counts


@kernel
def _search(
    bins: np.ndarray, start: int, stop: int, residuals: np.ndarray, gains: np.ndarray, cuts: np.ndarray
) -> None:
    n = len(residuals)
    for feature in range(start, stop):
        sums, counts = _add_up(bins[feature], residuals)
        for cut in range(1, 256):
            for k in range(WIDTH):
                sums[cut, k] += sums[cut - 1, k]
        gains[feature], cuts[feature], m = 0, 0, 0
        for cut in range(255):
            m += counts[cut]
            if counts[cut] and m < n:
                gain = 0.0
                for k in range(WIDTH):
                    gain += (sums[cut, k] - sums[255, k] * (m / n)) ** 2
                gain *= n / (m * (n - m))
                if gain > gains[feature]:
                    gains[feature], cuts[feature] = gain, cut
