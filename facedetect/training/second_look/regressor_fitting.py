"""Fitting a regressor: least-squares boosting of stumps on Haar features."""

import functools

import numpy as np

from classifiers.solvers.trees.regression_stumps import fit_leaves, search_regression_stumps
from facedetect.detection.cascade import Window
from facedetect.detection.second_look.stumps.regression import N_OUTPUTS, OUTPUT_UNIT, Regressor
from facedetect.training.features.feature_search import finalists, shortlist
from facedetect.training.features.samples import Samples

_SCREEN_SAMPLES = 4000
_CANDIDATES = 1500
_SHORTLIST = 192
_BATCH = 16  # stumps from one shortlist
_SHRINKAGE = 0.6
_REFITS = 6


def fit_regressor(
    patches: np.ndarray,
    targets: np.ndarray,
    window: Window,
    n_stumps: int,
    rng: np.random.Generator,
    threads: int | None,
) -> Regressor:
    """A regressor from `patches` to the first rows of its outputs, which `targets` gives as (n_rows, n_patches)."""
    samples = Samples(patches, window, threads)
    residuals = np.zeros((len(patches), N_OUTPUTS), np.float32)
    residuals[:, : len(targets)] = targets.T
    base = residuals.mean(axis=0, dtype=float)
    residuals -= base
    features, thresholds = np.empty((n_stumps, 3, 6), np.int16), np.empty(n_stumps, np.int16)
    goes_right, leaves = np.empty((n_stumps, len(patches)), bool), np.empty((n_stumps, 2, N_OUTPUTS))
    for stump in range(n_stumps):
        if stump % _BATCH == 0:
            drawn = np.sort(rng.permutation(len(patches))[:_SCREEN_SAMPLES])
            screen = Samples(patches[drawn], window, threads)
            gains_of = functools.partial(_gains, residuals[drawn], threads)
            listed = shortlist(screen, gains_of, _CANDIDATES, 1, _SHORTLIST, rng)
            bins, ends = samples.bins(listed)
            gains = search_regression_stumps(bins, residuals, threads).gains
        tried = finalists(gains)
        gains[tried], cuts = search_regression_stumps(bins[tried], residuals, threads)
        best = gains[tried].argmax()
        features[stump], thresholds[stump] = listed[tried[best]], ends[tried[best], cuts[best]]
        goes_right[stump] = samples.goes_right(features[stump], thresholds[stump])
        leaves[stump] = fit_leaves(goes_right[stump, None], residuals, _SHRINKAGE)[0]
    for _ in range(_REFITS):
        leaves += fit_leaves(goes_right, residuals, 1)
    steps = np.rint((leaves[:, 1] - leaves[:, 0]) * OUTPUT_UNIT)
    base = base * OUTPUT_UNIT - (steps * goes_right.mean(axis=1)[:, None]).sum(axis=0)  # so that rounding adds no bias
    return Regressor(features, thresholds, np.vstack([np.rint(base), steps]).astype(np.int64).astype(np.int16))


def _gains(residuals: np.ndarray, threads: int | None, bins: np.ndarray) -> np.ndarray:
    return search_regression_stumps(bins, residuals, threads).gains
