"""The integral images that OpenCV's features read, laid out so that one load serves a vector of windows.

    sums      the pixels above and to the left of a point
    squares   the same pixels, squared
    tilted    the pixels in the quarter plane that opens upwards from the point

Entries are int32 and wrap round. Only differences are used, so the entries at a table's edges may hold anything.
Each row of a table holds that row of every image, in one of two layouts:

    tile    Neighbouring windows read neighbouring entries. Where windows are two pixels apart, the even columns
            come first and the odd ones after them.
    batch   Scattered windows, each with integral images of its own: an entry is a vector with a lane for each.
"""

from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline
from classifiers.runtime.processor import REGISTER_BYTES

from .xml_cascade import XmlCascade

WINDOWS_AT_ONCE = REGISTER_BYTES // 4
"""One in each 32-bit lane of a vector."""
TILE_WIDTH = 256
"""How many pixels across a tile's windows start in."""
SPARE_LINES = 2
"""The integrals read up to 32 bytes past the pixels that they need, and a line of pixels has at least 16."""
_PAIRED_WINDOWS = 2 * WINDOWS_AT_ONCE
_CACHE_LINE = 16  # entries
TILE_START = _CACHE_LINE
"""Where a tile's first row starts in its table. The first entry's left neighbour gets read."""


class Layout(NamedTuple):
    """Distances in a table, in entries. The sums start each row; 0 stands for an image that is not needed."""

    row: int
    squares: int
    tilted: int
    odd_columns: int


def tile_layout(cascade: XmlCascade) -> Layout:
    half = -(-(TILE_WIDTH + cascade.width) // (2 * _CACHE_LINE)) * _CACHE_LINE
    n_images = 1 if cascade.is_lbp else 3 if cascade.tilted.any() else 2
    row = n_images * 2 * half + _CACHE_LINE  # an odd number of lines, so that rows do not compete for cache sets
    return Layout(row, 2 * half * (n_images > 1), 4 * half * (n_images > 2), half)


def batch_layout(cascade: XmlCascade) -> Layout:
    image = (-(-cascade.width // 4) * 4 + 1) * WINDOWS_AT_ONCE
    return Layout(2 * image + WINDOWS_AT_ONCE, 0, image, 0) if cascade.tilted.any() else Layout(image, 0, 0, 0)


@inline
def integrate_tile_row(
    pixels: np.ndarray, left: int, y: int, n_columns: int, step: int, table: np.ndarray, layout: Layout
) -> None:
    """Write `n_columns` entries of row `y` + 1. Entry x of the sums takes in column `left` + x of `pixels`."""
    start, row = y * pixels.shape[1] + left, TILE_START + (y + 1) * layout.row
    count = (n_columns + step - 1) // step
    sums = squares = simd.full(0, np.int32, WINDOWS_AT_ONCE)
    for x in range(0, count, WINDOWS_AT_ONCE):
        if step == 1:
            even = simd.astype(simd.load(pixels, start + x, WINDOWS_AT_ONCE), np.int32)
            odd = even & 0
        else:
            pairs = simd.astype(
                simd.reinterpret(simd.load(pixels, start + 2 * x, _PAIRED_WINDOWS), np.uint16), np.int32
            )
            even, odd = pairs & 255, pairs >> 8
        sums = _accumulate(table, row + x, layout, step, even, odd, sums)
        if layout.squares:
            squares = _accumulate(table, row + layout.squares + x, layout, step, even * even, odd * odd, squares)
    if layout.tilted and y:
        if step == 1:
            _tilt(table, row, count, -1, 1, layout)
        else:
            _tilt(table, row, count, layout.odd_columns - 1, layout.odd_columns, layout)
            _tilt(table, row + layout.odd_columns, count, -layout.odd_columns, 1 - layout.odd_columns, layout)


@inline
def _accumulate(table: np.ndarray, at: int, layout: Layout, step: int, even: Any, odd: Any, so_far: Any) -> Any:
    """Write one vector of columns, given the row's total `so_far`, and return the total with them added."""
    added = simd.cumsum(even + odd)
    running = added + so_far
    simd.store(table, at, simd.load(table, at - layout.row, WINDOWS_AT_ONCE) + running - odd)
    if step == 2:
        at += layout.odd_columns
        simd.store(table, at, simd.load(table, at - layout.row, WINDOWS_AT_ONCE) + running)
    return so_far + simd.last(added)


@inline
def _tilt(table: np.ndarray, start: int, count: int, left: int, right: int, layout: Layout) -> None:
    """Write tilted entries from the rows above. `left` and `right` lead from an entry to its neighbours.

    The smallest tilted rectangle holds two pixels, one above the other. Knowing their sum and three of its
    corners gives the fourth.
    """
    for at in range(start, start + count, WINDOWS_AT_ONCE):
        top = at - 2 * layout.row
        two_pixels = simd.load(table, at, WINDOWS_AT_ONCE) - simd.load(table, at + left, WINDOWS_AT_ONCE)
        two_pixels -= simd.load(table, top, WINDOWS_AT_ONCE) - simd.load(table, top + left, WINDOWS_AT_ONCE)
        middle = at - layout.row + layout.tilted
        sides = simd.load(table, middle + left, WINDOWS_AT_ONCE) + simd.load(table, middle + right, WINDOWS_AT_ONCE)
        simd.store(
            table, at + layout.tilted, two_pixels + sides - simd.load(table, top + layout.tilted, WINDOWS_AT_ONCE)
        )


@inline
def integrate_batch(
    pixels: np.ndarray, corners: np.ndarray, width: int, height: int, table: np.ndarray, layout: Layout
) -> None:
    """Fill a batch's table for the windows whose top left pixels are at these positions in `pixels`."""
    for y in range(height):
        row = (y + 1) * layout.row + WINDOWS_AT_ONCE
        so_far = simd.full(0, np.int32, WINDOWS_AT_ONCE)
        for x in range(0, width, 16):
            words = simd.gather_four(pixels, corners, y * pixels.shape[1] + x, WINDOWS_AT_ONCE)
            at = row + x * WINDOWS_AT_ONCE
            so_far = _add_four_pixels(table, at, layout.row, words[0], so_far)
            if x + 4 < width:
                so_far = _add_four_pixels(table, at + 4 * WINDOWS_AT_ONCE, layout.row, words[1], so_far)
            if x + 8 < width:
                so_far = _add_four_pixels(table, at + 8 * WINDOWS_AT_ONCE, layout.row, words[2], so_far)
            if x + 12 < width:
                so_far = _add_four_pixels(table, at + 12 * WINDOWS_AT_ONCE, layout.row, words[3], so_far)
        if layout.tilted and y:
            _tilt(table, row, (width - 1) * WINDOWS_AT_ONCE, -WINDOWS_AT_ONCE, WINDOWS_AT_ONCE, layout)


@inline
def _add_four_pixels(table: np.ndarray, at: int, row_size: int, word: Any, so_far: Any) -> Any:
    for byte in range(4):
        so_far += (word >> (8 * byte)) & 255
        entry = at + byte * WINDOWS_AT_ONCE
        simd.store(table, entry, simd.load(table, entry - row_size, WINDOWS_AT_ONCE) + so_far)
    return so_far
