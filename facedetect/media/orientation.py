"""The eight ways, numbered as in EXIF, in which stored pixels are turned and mirrored for display."""

import numpy as np

from classifiers.runtime.threads import thread_ranges

_PIXELS_PER_THREAD = 1 << 19
_TILE = 256


def displayed(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """A view of stored `pixels` the way up that they are shown. Writing to it changes the stored pixels."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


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
