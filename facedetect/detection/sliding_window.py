"""The sliding window: every cell of every pyramid level is the corner of one window.

Neighbouring windows read neighbouring entries of the integral images, so one stump runs on a whole vector of them.
Levels are cut into tiles, which keeps the tables in the processor's cache and gives each thread its own work.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_map

from .cascade import Cascade, Window, run_stages
from .channels import CELL, LANES, N_CHANNELS
from .haar import window_contrast
from .integral import integrate, pixels_needed
from .pyramid import Level, build_octaves, plan_levels
from .resize import resize_region

TILE = 8 * LANES
"""The most windows along either side of a tile."""
MAX_WINDOW_SIDE = CELL * (LANES - 1)
OVERHANG = 0.25
"""How much of an object may lie past the image's edge."""
_FEW = 8
_WIDE_STUMPS = 64
_PLANE = TILE + LANES
_STRIDES = (N_CHANNELS * _PLANE, _PLANE, 1)
_CONTRAST, _SUMS, _ALIVE = range(0, 3 * _PLANE, _PLANE)
LEVEL, LEFT, TOP, VIEW, SUM = range(5)
"""The columns of a hit. Left and top are the window's, in pixels of its level."""


class Tile(NamedTuple):
    level: int
    left: int
    top: int
    n_columns: int
    n_rows: int


class Scan(NamedTuple):
    """The windows that a cascade accepted, and the pyramid in which they lie."""

    hits: np.ndarray
    levels: list[Level]
    octaves: list[np.ndarray]

    def boxes(self, window: Window) -> np.ndarray:
        """Each hit's object as x, y, width and height in the image."""
        scales = np.array([level[-2:] for level in self.levels]).reshape(-1, 2)[self.hits[:, LEVEL]]
        margins = (window.width - window.object_width) / 2, (window.height - window.object_height) / 2
        corners = (self.hits[:, LEFT : TOP + 1] + margins) * scales
        return np.concatenate([corners, scales * (window.object_width, window.object_height)], axis=1)


class Scanner:
    """A cascade, compiled for scanning."""

    def __init__(self, cascade: Cascade) -> None:
        self.window = cascade.window
        self._program = cascade.stages.compile(_STRIDES), cascade.ends, self.window.compile_contrast(_STRIDES)

    def scan(self, grey: np.ndarray, min_size: float, max_size: float, threads: int | None) -> Scan:
        """Search a 2-D uint8 image for objects between these sizes. The order of the hits is repeatable."""
        levels, tiles = _plan(self.window, grey.shape[1], grey.shape[0], min_size, max_size)
        if not tiles:
            return Scan(np.empty((0, 5), np.int32), [], [])
        octaves = build_octaves(grey, levels[-1].octave + 1, threads)
        cells = self.window.n_columns, self.window.n_rows

        def scan_tile(tile: Tile) -> np.ndarray:
            level = levels[tile.level]
            return _scan_tile(octaves[level.octave], level.width, level.height, *tile, *cells, *self._program)

        return Scan(np.concatenate(thread_map(scan_tile, tiles, threads)), levels, octaves)


@functools.lru_cache(16)
def _plan(window: Window, width: int, height: int, min_size: float, max_size: float) -> tuple[list[Level], list[Tile]]:
    fits = min(width / window.object_width, height / window.object_height) / (1 - OVERHANG)
    smallest, largest = min_size / window.object_size, min(max_size / window.object_size, fits)
    levels = plan_levels(width, height, smallest, largest) if largest >= smallest else []
    tiles = []
    for index, level in enumerate(levels):
        across = _cut(level.width, window.width, window.object_width, LANES)
        down = _cut(level.height, window.height, window.object_height, 1)
        tiles += [Tile(index, x, y, columns, rows) for (y, rows), (x, columns) in itertools.product(down, across)]
    return levels, tiles


def _cut(length: int, window_length: int, object_length: float, multiple: int) -> list[tuple[int, int]]:
    """One axis of a level as nearly equal runs of windows: the first one's pixel, and how many there are."""
    padding = round((window_length - object_length) / 2 + OVERHANG * object_length)
    count = (length + 2 * padding - window_length) // CELL + 1
    if count <= 0:
        return []
    run = math.ceil(count / math.ceil(count / TILE) / multiple) * multiple
    return [(CELL * first - padding, min(run, count - first)) for first in range(0, count, run)]


@kernel
def _scan_tile(
    octave: np.ndarray,
    level_width: int,
    level_height: int,
    level: int,
    left: int,
    top: int,
    n_columns: int,
    n_rows: int,
    window_columns: int,
    window_rows: int,
    stumps: np.ndarray,
    ends: np.ndarray,
    contrast_corners: np.ndarray,
) -> np.ndarray:
    cell_rows, cell_columns = n_rows - 1 + window_rows, n_columns - 1 + window_columns
    pixels = np.empty(pixels_needed(cell_rows, cell_columns), np.uint8)
    resize_region(octave, level_width, level_height, left - 1, top - 1, pixels)
    table = np.empty((cell_rows + 2, N_CHANNELS, _PLANE), np.int16)  # a spare row, for lanes past the last window
    integrate(pixels, cell_rows, cell_columns, table)

    row = np.zeros((3, _PLANE), np.int16)
    hits, n_hits = np.empty((64, 5), np.int32), 0
    for y in range(n_rows):
        if len(hits) < n_hits + n_columns * len(ends):
            grown = np.empty((2 * n_hits + n_columns * len(ends), 5), np.int32)
            for at in range(5 * n_hits):
                grown.flat[at] = hits.flat[at]
            hits = grown
        _start_row(table, y, n_columns, stumps, ends, contrast_corners, row)
        n_hits = _finish_row(table, y, n_columns, stumps, ends, row, level, left, top, hits, n_hits)
    return hits[:n_hits].copy()


@inline
def _start_row(
    table: np.ndarray,
    y: int,
    n_columns: int,
    stumps: np.ndarray,
    ends: np.ndarray,
    corners: np.ndarray,
    row: np.ndarray,
) -> None:
    """Run the first stumps on a row of windows, in full vectors, and note each window's state in `row`."""
    zero = simd.full(0, np.int16, LANES)
    for x in range(0, n_columns, LANES):
        origin = y * _STRIDES[0] + x
        contrast = window_contrast(table, origin, corners)
        inside = simd.arange(np.int16, LANES) < n_columns - x
        sums, alive = run_stages(table, origin, stumps, 0, min(_WIDE_STUMPS, ends[0]), contrast, zero, inside)
        simd.store(row, _CONTRAST + x, contrast)
        simd.store(row, _SUMS + x, sums)
        simd.store(row, _ALIVE + x, simd.astype(alive, np.int16))


@inline
def _finish_row(
    table: np.ndarray,
    y: int,
    n_columns: int,
    stumps: np.ndarray,
    ends: np.ndarray,
    row: np.ndarray,
    level: int,
    left: int,
    top: int,
    hits: np.ndarray,
    n_hits: int,
) -> int:
    """Take the survivors through the rest. They come in small clusters, which short vectors read more cheaply."""
    x = 0
    while x < n_columns:
        gap = simd.first_true(simd.load(row, _ALIVE + x, LANES) != 0)
        x += gap
        if gap == LANES:
            continue
        origin = y * _STRIDES[0] + x
        contrast, sums = simd.load(row, _CONTRAST + x, _FEW), simd.load(row, _SUMS + x, _FEW)
        alive = simd.load(row, _ALIVE + x, _FEW) != 0
        sums, alive = run_stages(table, origin, stumps, min(_WIDE_STUMPS, ends[0]), ends[0], contrast, sums, alive)
        if simd.any_true(alive):
            for view in range(len(ends) - 1):
                totals, passed = run_stages(table, origin, stumps, ends[view], ends[view + 1], contrast, sums, alive)
                while simd.any_true(passed):
                    lane = simd.first_true(passed)
                    passed &= simd.arange(np.int16, _FEW) != lane
                    hit = hits[n_hits]
                    hit[LEVEL], hit[LEFT], hit[TOP] = level, left + CELL * (x + lane), top + CELL * y
                    hit[VIEW], hit[SUM] = view, simd.lane(totals, lane)
                    n_hits += 1
        x += _FEW
    return n_hits
