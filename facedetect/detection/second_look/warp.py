"""Sampling an image on a turned and zoomed grid, by bilinear interpolation."""

from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel

CENTRE_X, CENTRE_Y, ZOOM_X, ZOOM_Y, ANGLE = range(5)
"""The columns of a placement. The source's point at the centre lands in the middle of the result, enlarged by the
zooms (a negative one mirrors) and then turned clockwise by the angle, in radians."""
WARP_LANES = 16


@kernel
def warp(source: np.ndarray, placement: np.ndarray, height: int, width: int) -> np.ndarray:
    """A float32 image of this size, with spare columns up to a multiple of `WARP_LANES`.

    `source` is at least 2 x 2. Past its edge, its edge pixels repeat.
    """
    image = np.empty((height, (width + WARP_LANES - 1) // WARP_LANES * WARP_LANES), np.float32)
    cosine, sine = np.cos(placement[ANGLE]), np.sin(placement[ANGLE])
    n_rows, n_columns = source.shape
    corners = np.empty(2 * WARP_LANES, np.int32)
    for row in range(height):
        v = row + 0.5 - height / 2
        for column in range(0, image.shape[1], WARP_LANES):
            u = simd.arange(np.float32, WARP_LANES) + (column + 0.5 - width / 2)
            x = (u * cosine + v * sine) * (1 / placement[ZOOM_X]) + (placement[CENTRE_X] - 0.5)
            y = (v * cosine - u * sine) * (1 / placement[ZOOM_Y]) + (placement[CENTRE_Y] - 0.5)
            left, across = _split(x, n_columns)
            top, down = _split(y, n_rows)
            simd.store(corners, 0, top * n_columns + left)
            simd.store(corners, WARP_LANES, top * n_columns + left + n_columns)
            upper, lower = _mix_pair(source, corners, 0, across), _mix_pair(source, corners, WARP_LANES, across)
            simd.store(image, row * image.shape[1] + column, upper + (lower - upper) * down)
    return image


@inline
def _split(position: Any, length: int) -> tuple[Any, Any]:
    """The first of the two pixels round each position, and the weight of the second. NaN counts as 0."""
    position = simd.minimum(simd.maximum(position, 0), length - 1)
    first = simd.minimum(simd.astype(position, np.int32), length - 2)
    return first, position - simd.astype(first, np.float32)


@inline
def _mix_pair(source: np.ndarray, corners: np.ndarray, start: int, across: Any) -> Any:
    """One 16-bit read fetches a pixel and its right neighbour."""
    pairs = simd.astype(simd.gather(source, corners, start, np.uint16, WARP_LANES), np.int32)
    first = simd.astype(pairs & 255, np.float32)
    return first + (simd.astype(pairs >> 8, np.float32) - first) * across
