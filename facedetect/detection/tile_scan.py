"""The scan of a tile: resize, integrate, and run the cascade on every window.

Neighbouring windows read neighbouring entries of the integral images, so one stump runs on a whole vector of them.
The first stumps run on long vectors. The survivors come in small clusters, and go on in short ones.
"""

from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from facedetect.planes import NO_COLOUR

from .cascade import run_stages
from .channels import CELL, LANES, N_GREY_CHANNELS
from .haar import window_contrast
from .integral import integrate, shapes_needed
from .pyramid import plane_at
from .resize import resize_region

TILE = 8 * LANES
"""The most cells along either side of a tile at which windows start."""
MAX_WINDOW_SIDE = CELL * (LANES - 1)
_PLANE = TILE + LANES
LEVEL, LEFT, TOP, VIEW, SUM = range(5)
"""The columns of a hit. Left and top are the window's, in pixels of its level."""

_FEW = 16
_LONG_VECTOR_STUMPS = 48
_SUMS, _ALIVE = 0, 2 * LANES


class Tile(NamedTuple):
    """The cells of a level at which some windows start."""

    level: int
    left: int
    top: int
    n_columns: int
    n_rows: int
    octave: int
    level_width: int
    level_height: int
    head_start: int  # at which each window's sum begins


_N_COLUMNS, _N_ROWS = map(Tile._fields.index, ("n_columns", "n_rows"))


def table_strides(n_channels: int) -> tuple[int, int, int]:
    return n_channels * _PLANE, _PLANE, 1


@kernel
def scan_tiles(
    pyramid: np.ndarray,
    layout: np.ndarray,
    tiles: np.ndarray,
    window_columns: int,
    window_rows: int,
    row_step: int,
    n_channels: int,
    linear: bool,
    stumps: np.ndarray,
    ends: np.ndarray,
    contrast_corners: np.ndarray,
) -> np.ndarray:
    """The hits, as int32 rows, in some tiles of the `Pyramid` that has these pixels and this layout."""
    room = 0  # for every window to be a hit, which costs nothing until it is written to, and spares a test in the loop
    for index in range(len(tiles)):
        room += tiles[index, _N_COLUMNS] * ((tiles[index, _N_ROWS] - 1) // row_step + 1) * (len(ends) - 1)
    hits, n_hits, scratch = np.empty((room, 5), np.int32), np.intp(0), np.empty(4 * LANES, np.int16)
    for index in range(len(tiles)):
        level, left, top, n_columns, n_rows, octave, width, height, head_start = tiles[index]
        cell_rows, cell_columns = n_rows - 1 + window_rows, n_columns - 1 + window_columns
        shapes, places = shapes_needed(cell_rows, cell_columns), layout[min(octave, len(layout) - 1)]
        pixels, colour = np.empty(shapes[0], np.uint8), np.empty(shapes[1], np.uint8)
        resize_region(plane_at(pyramid, places[0]), width / 1, height / 1, left - 1.0, top - 1.0, pixels)
        if n_channels > N_GREY_CHANNELS and len(places) == 1:
            colour.fill(NO_COLOUR)
        for plane in range(min(n_channels - N_GREY_CHANNELS, len(places) - 1)):
            source = plane_at(pyramid, places[1 + plane])
            resize_region(source, width / CELL, height / CELL, left / CELL, top / CELL, colour[plane])
        table = np.empty((cell_rows + 2, n_channels, _PLANE), np.int16)  # a spare row, for lanes past the last window
        integrate(pixels, colour, cell_rows, cell_columns, linear, table)

        new = hits[n_hits:]
        n_new = _slide(table, n_columns, n_rows, row_step, head_start, stumps, ends, contrast_corners, scratch, new)
        for hit in range(n_new):
            new[hit, LEVEL], new[hit, LEFT] = level, left + CELL * new[hit, LEFT]
            new[hit, TOP] = top + CELL * new[hit, TOP]
        n_hits += n_new
    return hits[:n_hits].copy()


@inline
def _slide(
    table: np.ndarray,
    n_columns: int,
    n_rows: int,
    row_step: int,
    head_start: int,
    stumps: np.ndarray,
    ends: np.ndarray,
    contrast_corners: np.ndarray,
    scratch: np.ndarray,
    hits: np.ndarray,
) -> int:
    zero, lanes = simd.full(0, np.int16, LANES), simd.arange(np.int16, LANES)
    simd.store(scratch, _ALIVE + LANES, zero)  # which a short vector may reach into
    handover, n_hits = min(_LONG_VECTOR_STUMPS, ends[0]), np.intp(0)
    for x in range(0, n_columns, LANES):  # strip by strip, so that the rows under a window stay in the first cache
        for y in range(0, n_rows, row_step):
            origin = y * table.shape[1] * _PLANE + x
            contrast = window_contrast(table, origin, contrast_corners, zero)
            sums, alive = zero + head_start, lanes < n_columns - x
            sums, alive = run_stages(table, origin, stumps, 0, handover, contrast, sums, alive)
            simd.store(scratch, _SUMS, sums)
            simd.store(scratch, _ALIVE, simd.astype(alive, np.int16))
            waiting = simd.bits(alive)
            while waiting:
                first = simd.lowest_bit(waiting)
                waiting &= -1 << (first + _FEW)
                few = simd.load(scratch, _SUMS + first, _FEW), simd.load(scratch, _ALIVE + first, _FEW) != 0
                n_hits = _finish(table, x + first, y, few, stumps, handover, ends, contrast_corners, hits, n_hits)
    return int(n_hits)


@inline
def _finish(
    table: np.ndarray,
    x: int,
    y: int,
    windows: tuple[Any, Any],
    stumps: np.ndarray,
    start: int,
    ends: np.ndarray,
    contrast_corners: np.ndarray,
    hits: np.ndarray,
    n_hits: int,
) -> int:
    """Take a short vector of windows through the rest of the trunk and through each branch, and note the hits."""
    origin, (sums, alive) = y * table.shape[1] * _PLANE + x, windows
    contrast = window_contrast(table, origin, contrast_corners, sums)
    sums, alive = run_stages(table, origin, stumps, start, ends[0], contrast, sums, alive)
    if simd.any_true(alive):
        for view in range(len(ends) - 1):
            totals, passed = run_stages(table, origin, stumps, ends[view], ends[view + 1], contrast, sums, alive)
            waiting = simd.bits(passed)
            while waiting:
                lane = simd.lowest_bit(waiting)
                waiting &= waiting - 1
                hit = hits[n_hits]
                hit[LEFT], hit[TOP], hit[VIEW], hit[SUM] = x + lane, y, view, simd.lane(totals, lane)
                n_hits += 1
    return n_hits
