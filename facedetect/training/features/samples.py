"""Windows as training samples: the values of candidate features on many patches, and their bins."""

from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_ranges
from facedetect.detection.cascade import STAGE_SIZE, Stages, Window, run_stages
from facedetect.detection.channels import LANES
from facedetect.detection.haar import POWER, compile_features, contrast_unit, feature_values, window_contrast
from facedetect.detection.second_look.patches import block_shape, block_strides, fill_block, patch_shape

N_BINS = 64
_RANGE_BLOCKS = 16  # blocks from which a feature's mean and spread are estimated
_TIE = 0.01  # puts a value that equals a threshold on its left, as the detector does
BIN_RANGE = 2.5  # the bins cover this many standard deviations on each side of the mean


class Samples:
    """The integral images of uint8 patches of shape (n, *patch_shape)."""

    def __init__(self, patches: np.ndarray, window: Window, threads: int | None = None) -> None:
        if patches.dtype != np.uint8 or patches.shape[1:] != patch_shape(window):
            raise ValueError(f"patches must be uint8 of shape (n, {str(patch_shape(window))[1:]}")
        self.window, self._count, self._threads = window, len(patches), threads
        self._tables = np.empty((-(-len(patches) // LANES), *block_shape(window, LANES)), np.int16)
        self._strides = block_strides(window, LANES)
        self._contrast = window.compile_contrast(self._strides)
        self._each_block(_fill_tables, np.ascontiguousarray(patches), window.linear)
        if used := len(patches) % LANES:  # spare lanes take part in the estimate of a feature's range
            self._tables[-1, ..., used:] = self._tables[-1, ..., used - 1 : used]

    def __len__(self) -> int:
        return self._count

    def run(self, stages: Stages) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's sum over `stages`, and whether it passed them. The sum of one that did not means nothing."""
        sums, alive = np.empty((2, len(self._tables) * LANES), np.int16)
        self._each_block(_run, self._contrast, stages.compile(self._strides, self.window.linear), sums, alive)
        return sums[: len(self)], alive[: len(self)] != 0

    def goes_right(self, feature: np.ndarray, threshold: int) -> np.ndarray:
        """Which samples one stump sends to its right leaf: those that pass a stage of it alone."""
        features, thresholds, leaves = (np.array([x] * STAGE_SIZE, np.int16) for x in (feature, threshold, (0, 1)))
        return self.run(Stages(features, thresholds, leaves, stage_thresholds=np.ones(1, np.int16)))[1]

    def values(self, features: np.ndarray) -> np.ndarray:
        """Feature values on the scale of stump thresholds, as float32 (n_features, n_samples)."""
        return self._values(features, self._tables)[:, : len(self)]

    def bins(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Feature values as uint8 bins (n_features, n_samples), and the threshold that ends each bin."""
        probe = self._values(features, self._tables[:: max(1, len(self._tables) // _RANGE_BLOCKS)].copy())
        mean, reach = probe.mean(axis=1), BIN_RANGE * probe.std(axis=1) + 1
        low, high = np.rint([mean - reach, mean + reach]).clip(-32768, 32767)
        step = np.maximum((high - low) // N_BINS, 1)  # whole, as thresholds are
        bins = np.empty((len(features), len(self._tables) * LANES), np.uint8)
        compiled = self._compile(features)
        self._each_block(_bins, self._contrast, compiled, low + np.float32(_TIE), 1 / step, bins)
        thresholds = low[:, None] + step[:, None] * np.arange(1, N_BINS + 1)
        return np.ascontiguousarray(bins[:, : len(self)]), thresholds.clip(-32768, 32767).astype(np.int16)

    def _compile(self, features: np.ndarray) -> np.ndarray:
        return compile_features(features, self._strides, self.window.linear)

    def _values(self, features: np.ndarray, tables: np.ndarray) -> np.ndarray:
        values = np.empty((len(features), len(tables) * LANES), np.float32)
        arguments = self._contrast, self._compile(features), values
        thread_ranges(lambda start, stop: _values(tables, start, stop, *arguments), len(tables), self._threads, 64)
        return values

    def _each_block(self, function: Any, *arguments: Any) -> None:
        tables = self._tables
        thread_ranges(lambda start, stop: function(tables, start, stop, *arguments), len(tables), self._threads, 64)


@kernel
def _fill_tables(tables: np.ndarray, start: int, stop: int, patches: np.ndarray, linear: bool) -> None:
    for block in range(start, stop):
        fill_block(tables[block], patches, block * LANES, linear)


@kernel
def _run(
    tables: np.ndarray,
    start: int,
    stop: int,
    contrast_corners: np.ndarray,
    stumps: np.ndarray,
    sums: np.ndarray,
    alive: np.ndarray,
) -> None:
    zero = simd.full(0, np.int16, LANES)
    for block in range(start, stop):
        origin = block * tables[0].size
        contrast = window_contrast(tables, origin, contrast_corners, zero)
        totals, passed = run_stages(tables, origin, stumps, 0, len(stumps), contrast, zero, zero == 0)
        simd.store(sums, block * LANES, totals)
        simd.store(alive, block * LANES, simd.astype(passed, np.int16))


@inline
def _per_contrast(tables: np.ndarray, origin: int, contrast_corners: np.ndarray) -> Any:
    """What scales a value of power 1, and one of power 2."""
    contrast = window_contrast(tables, origin, contrast_corners, simd.full(0, np.int16, LANES))
    return 65536 / simd.astype(contrast, np.float32), 65536 / simd.astype(contrast_unit(contrast, 2), np.float32)


@inline
def _scaled_values(tables: np.ndarray, origin: int, compiled: np.ndarray, feature: int, scale: Any) -> Any:
    values = simd.astype(feature_values(tables, origin, compiled, feature, scale[0]), np.float32)
    power = compiled[feature, POWER]
    return values * scale[1] if power == 2 else values * scale[0] if power else values


@kernel
def _values(
    tables: np.ndarray, start: int, stop: int, contrast_corners: np.ndarray, compiled: np.ndarray, out: np.ndarray
) -> None:
    for block in range(start, stop):
        origin = block * tables[0].size
        scale = _per_contrast(tables, origin, contrast_corners)
        for feature in range(len(compiled)):
            values = _scaled_values(tables, origin, compiled, feature, scale)
            simd.store(out, feature * out.shape[1] + block * LANES, values)


@kernel
def _bins(
    tables: np.ndarray,
    start: int,
    stop: int,
    contrast_corners: np.ndarray,
    compiled: np.ndarray,
    low: np.ndarray,
    per_step: np.ndarray,
    out: np.ndarray,
) -> None:
    for block in range(start, stop):
        origin = block * tables[0].size
        scale = _per_contrast(tables, origin, contrast_corners)
        for feature in range(len(compiled)):
            values = _scaled_values(tables, origin, compiled, feature, scale)
            simd.store(out, feature * out.shape[1] + block * LANES, to_bins(values, low[feature], per_step[feature]))


@inline
def to_bins(values: Any, low: float, per_step: float) -> Any:
    """The bin of each of a vector of values, as uint8. The end bins take all that lie beyond them."""
    position = simd.minimum(simd.maximum((values - low) * per_step, 0), N_BINS - 1)
    return simd.astype(simd.astype(position, np.int32), np.uint8)
