"""Haar features: weighted sums of up to three rectangles of cells, each on one channel.

    value = sum(A) + b sum(B) + c sum(C)

    two rectangles     A is the whole, B one half, b = -2
    three rectangles   A is the whole, B the middle third, b = -3
    four rectangles    A is the whole, B and C opposite quarters, b = c = -2

A single box (b = c = 0), and two boxes apart or on different channels (b = -1), take the same form. A feature is
an int16 array of shape (3, 6): for each rectangle its channel, x, y, width, height and weight.

Values are compared in units of the window's contrast, its total gradient magnitude, so that exposure does not matter.
Gradients are square roots, so a feature on linear tones is compared in units of the contrast's square. Its weights
add up to zero, which makes it blind to a veil and to a cast. One on colour that is not linear is compared as it is.
"""

from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline

from .channels import IS_TONE, MAGNITUDE, N_GREY_CHANNELS
from .integral import MAX_CELLS

CHANNEL, X, Y, WIDTH, HEIGHT, WEIGHT = range(6)
N_RECTANGLES = 3
_A, _B, _C = np.arange(0, 12, 4)  # each rectangle's first corner; a Python int would be compiled for separately
_B_WEIGHT, _C_WEIGHT, POWER = 12, 13, 14
COMPILED_SIZE = 15
CONTRAST_FLOOR = 256
"""Added to the contrast, so that the noise of a flat window is not blown up into structure."""


def compile_features(features: np.ndarray, strides: tuple[int, int, int], linear: bool = False) -> np.ndarray:
    """Rows of 12 corner offsets for (y, channel, x) strides, the weights b and c, and the `POWER` of the contrast."""
    channel, x, y, width, height, weight = np.moveaxis(features.astype(np.int32), -1, 0)
    first = y * strides[0] + channel * strides[1] + x * strides[2]
    right, down = width * strides[2], height * strides[0]
    corners = np.stack([first, first + right, first + down, first + right + down], axis=-1)
    power = 1 + IS_TONE[channel[:, :1]] if linear else channel[:, :1] < N_GREY_CHANNELS
    return np.hstack([corners.reshape(-1, 4 * N_RECTANGLES), weight[:, 1:], power]).astype(np.int32, order="C")


def contrast_feature(n_columns: int, n_rows: int) -> np.ndarray:
    """The gradient magnitude of a whole window, or of as much of its middle as has an exact sum, as one feature."""
    rim = 0
    while (n_columns - 2 * rim) * (n_rows - 2 * rim) > MAX_CELLS:
        rim += 1
    feature = np.zeros((1, N_RECTANGLES, 6), np.int16)
    feature[0, 0] = MAGNITUDE, rim, rim, n_columns - 2 * rim, n_rows - 2 * rim, 1
    return feature


@inline
def _rectangle_sums(table: np.ndarray, origin: int, compiled: np.ndarray, row: int, first: int, lanes: Any) -> Any:
    at = np.intp(row) * compiled.shape[1] + first
    return _along_edge(table, origin, compiled, at + 2, lanes) - _along_edge(table, origin, compiled, at, lanes)


@inline
def _along_edge(table: np.ndarray, origin: int, compiled: np.ndarray, at: int, lanes: Any) -> Any:
    """A right corner's entries less the left's. Reads bound the scan's speed, so one read fetches both offsets."""
    both = simd.lane(simd.reinterpret(simd.load(compiled, at, 2), np.int64), 0)
    return simd.load(table, origin + (both >> 32), lanes) - simd.load(table, origin + (both & 0xFFFFFFFF), lanes)


@inline
def feature_values(table: np.ndarray, origin: int, compiled: np.ndarray, row: int, lanes: Any) -> Any:
    """One compiled feature on as many windows as the vector `lanes` holds, whose corners follow on from `origin`."""
    values = _rectangle_sums(table, origin, compiled, row, _A, lanes)
    values += _rectangle_sums(table, origin, compiled, row, _B, lanes) * compiled[row, _B_WEIGHT]
    if simd.seldom(compiled[row, _C_WEIGHT] != 0):
        values += _rectangle_sums(table, origin, compiled, row, _C, lanes) * compiled[row, _C_WEIGHT]
    return values


@inline
def window_contrast(table: np.ndarray, origin: int, compiled_contrast: np.ndarray, lanes: Any) -> Any:
    """The contrast of a vector of windows; doubled, which lets thresholds reach the whole of it."""
    total = _rectangle_sums(table, origin, compiled_contrast, np.uintp(0), _A, lanes)
    return simd.saturating_add(simd.saturating_add(total, CONTRAST_FLOOR), total)


@inline
def contrast_unit(contrast: Any, power: int) -> Any:
    """The contrast, or for a `power` of 2 its square, scaled to about the same size."""
    return simd.minimum(simd.high_product(contrast, contrast), 8191) << 2 if power == 2 else contrast


@inline
def exceeds(table: np.ndarray, origin: int, compiled: np.ndarray, row: int, contrast: Any, threshold: int) -> Any:
    """Where a feature's value > threshold x its `contrast_unit` / 65,536; or for a power of 0, value > threshold."""
    limits = (contrast & 0) + threshold
    if compiled[row, POWER]:
        limits = simd.high_product(contrast_unit(contrast, compiled[row, POWER]), limits)
    return feature_values(table, origin, compiled, row, contrast) > limits
