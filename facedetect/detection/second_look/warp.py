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
    step_x, step_y = 1 / placement[ZOOM_X], 1 / placement[ZOOM_Y]
    centre_x, centre_y, (n_rows, n_columns) = placement[CENTRE_X] - 0.5, placement[CENTRE_Y] - 0.5, source.shape
    # All the places are found first, so that no read of a pixel waits for its place.
    corners, downs = np.empty(image.size, np.uint32), np.empty(image.size, np.float32)
    for column in range(0, image.shape[1], WARP_LANES):
        u = simd.arange(np.float32, WARP_LANES) + (column + 0.5 - width / 2)
        for row in range(height):
            v, at = row + 0.5 - height / 2, row * image.shape[1] + column
            left, across = _split((u * cosine + v * sine) * step_x + centre_x, n_columns)
            top, down = _split((v * cosine - u * sine) * step_y + centre_y, n_rows)
            simd.store(corners, at, simd.astype(top * n_columns + left, np.uint32))
            simd.store(image, at, across)  # until the pixels replace it
            simd.store(downs, at, down)
    below = source[1:]
    for at in range(0, image.size, WARP_LANES):
        across = simd.load(image, at, WARP_LANES)
        upper, lower = _mix_pair(source, corners, at, across), _mix_pair(below, corners, at, across)
        simd.store(image, at, upper + (lower - upper) * simd.load(downs, at, WARP_LANES))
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
