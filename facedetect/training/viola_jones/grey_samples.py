"""Windows as samples for a classic cascade: the integral image of the grey values, and variance normalisation.

    value = (weighted sum of rectangles) / (area x standard deviation)

As in OpenCV, the area and the deviation leave out the window's outermost pixels, and the value is a float32 product.
Every sum is a whole number below 2^24 and so exact, which gives a window the same value here as in a scan.
"""

import numpy as np

from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_ranges
from facedetect.training.features.feature_pool import to_features
from facedetect.training.features.samples import BIN_RANGE, N_BINS
from facedetect.viola_jones.stump_cascade import StumpStage

_VALUES_A_THREAD = 200_000


def grey_features(candidates: np.ndarray) -> np.ndarray:
    """Classic candidates as features of shape (3, 5), which have no channel."""
    return to_features(candidates)[:, :, 1:]


class GreySamples:
    """uint8 windows of shape (n, height, width). A feature is (3, 5): each rectangle's x, y, width, height, weight."""

    def __init__(self, windows: np.ndarray, threads: int | None = None) -> None:
        count, height, width = windows.shape
        # The windows run along the last axis, so a loop over them reads neighbouring entries.
        self._integrals = np.zeros((height + 1, width + 1, count), np.int32)
        totals, squares = _integrate(windows.transpose(1, 2, 0).copy(), self._integrals)
        area = (width - 2) * (height - 2)
        contrasts = np.sqrt(squares * float(area) - totals.astype(float) ** 2)
        self._normalisers = (1 / np.where(contrasts > 0, contrasts, np.inf)).astype(np.float32)
        self._threads, self._grain = threads, _VALUES_A_THREAD // (count + 1)
        self.varied = (contrasts > 0) & (self._normalisers.astype(float) * area < 0.1)
        """Which windows OpenCV looks at: those whose deviation is over 10 grey levels."""

    def values(self, features: np.ndarray) -> np.ndarray:
        """float32 (n_features, n_samples)."""
        return _values(self._integrals, self._normalisers, features.astype(np.int32, order="C"))

    def bins(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Values as uint8 bins (n_features, n_samples), then where each feature's bins start and how wide they are."""
        features, bins = features.astype(np.int32, order="C"), np.empty((len(features), len(self.varied)), np.uint8)

        def fill(start: int, stop: int) -> np.ndarray:
            return _fill_bins(self._integrals, self._normalisers, features[start:stop], bins[start:stop])

        lows, steps = np.hstack(thread_ranges(fill, len(features), self._threads, self._grain))
        return bins, lows, steps

    def sums(self, stage: StumpStage) -> np.ndarray:
        """The total of the leaves that each window reaches."""
        goes_left = self.values(stage.features) < stage.thresholds[:, None]
        return np.where(goes_left, stage.leaves[:, :1], stage.leaves[:, 1:]).sum(axis=0, dtype=float)


@kernel
def _integrate(pixels: np.ndarray, integrals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill in the integral images. Returns the sum of each window's inner pixels, and that of their squares."""
    height, width, count = pixels.shape
    totals, squares = np.zeros(count, np.int32), np.zeros(count, np.int32)
    for y in range(height):
        row_sums = np.zeros(count, np.int32)
        for x in range(width):
            for i in range(count):
                row_sums[i] += pixels[y, x, i]
                integrals[y + 1, x + 1, i] = integrals[y, x + 1, i] + row_sums[i]
            if 0 < y < height - 1 and 0 < x < width - 1:
                for i in range(count):
                    totals[i] += pixels[y, x, i]
                    squares[i] += pixels[y, x, i] * pixels[y, x, i]
    return totals, squares


@inline
def _fill_values(integrals: np.ndarray, normalisers: np.ndarray, feature: np.ndarray, values: np.ndarray) -> None:
    values[:] = 0
    for x, y, width, height, weight in feature:
        top, bottom = integrals[y], integrals[y + height]
        a, b, c, d = top[x], top[x + width], bottom[x], bottom[x + width]
        for i in range(len(values) if weight else 0):
            values[i] += np.float32(np.int32(weight * (d[i] - b[i] - c[i] + a[i])))
    for i in range(len(values)):
        values[i] *= normalisers[i]


@kernel
def _values(integrals: np.ndarray, normalisers: np.ndarray, features: np.ndarray) -> np.ndarray:
    values = np.empty((len(features), len(normalisers)), np.float32)
    for index in range(len(features)):
        _fill_values(integrals, normalisers, features[index], values[index])
    return values


@kernel(fastmath=True)
def _fill_bins(integrals: np.ndarray, normalisers: np.ndarray, features: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Returns a row with the start of each feature's bins, and a row with their width."""
    values, ranges = np.empty(len(normalisers), np.float32), np.empty((2, len(features)), np.float32)
    for index in range(len(features)):
        _fill_values(integrals, normalisers, features[index], values)
        total = squares = np.float32(0)
        for i in range(len(values)):
            total, squares = total + values[i], squares + values[i] * values[i]
        mean = total / len(values)
        reach = BIN_RANGE * np.sqrt(np.maximum(squares / len(values) - mean * mean, 1e-12))
        ranges[0, index], ranges[1, index] = low, step = np.float32(mean - reach), np.float32(2 * reach / N_BINS)
        for i in range(len(values)):
            bins[index, i] = np.int32(min(max((values[i] - low) / step, np.float32(0)), np.float32(N_BINS - 1)))
    return ranges
