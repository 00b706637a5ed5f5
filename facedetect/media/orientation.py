"""The eight ways, numbered as in EXIF, in which stored pixels are turned and mirrored for display."""

import numpy as np

from classifiers.runtime.threads import thread_ranges

_PIXELS_PER_THREAD = 1 << 19
_TILE = 256
_FLIPS_X, _FLIPS_Y = (2, 3, 6, 7), (3, 4, 7, 8)


def displayed(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """A view of stored `pixels` the way up that they are shown. Writing to it changes the stored pixels."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in _FLIPS_Y else 1, :: -1 if orientation in _FLIPS_X else 1]


def stored_points(points: np.ndarray, orientation: int, stored_size: tuple[int, ...]) -> np.ndarray:
    """Where rows of displayed x and y lie among the stored pixels."""
    flips = np.array([orientation in _FLIPS_X, orientation in _FLIPS_Y])
    if orientation >= 5:
        points, flips = points[:, ::-1], flips[::-1]
    return np.where(flips, stored_size - points, points)


def upright(pixels: np.ndarray, orientation: int, threads: int | None = None) -> np.ndarray:
    """`displayed`, copied into rows of its own unless it needs no turning."""
    if orientation == 1 or pixels.size == 0:
        return pixels
    view = displayed(pixels, orientation)
    result = np.empty(view.shape, view.dtype)
    height, width = view.shape[:2]

    def copy(start: int, stop: int) -> None:
        for left in range(0, width, _TILE):  # so that the stored rows being read stay in the cache
            result[start:stop, left : left + _TILE] = view[start:stop, left : left + _TILE]

    thread_ranges(copy, height, threads, grain=_PIXELS_PER_THREAD // width)
    return result
