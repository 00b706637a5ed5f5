"""The sliding window: where the windows lie in each pyramid level, and how the work is shared among threads.

Levels are cut into tiles, which keeps the integral images in the processor's cache and memory small for any image.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from classifiers.runtime.threads import thread_map

from .cascade import Cascade, Stages, Window
from .channels import CELL, LANES
from .pyramid import Level, build_octaves, plan_levels
from .tile_scan import LEFT, LEVEL, STRIDES, TILE, TOP, scan_tile

OVERHANG = 0.25
"""How much of an object may lie past the image's edge."""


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
        if len(cascade.branches) == 1:  # all of it is trunk, then, and may start on long vectors
            cascade = Cascade(cascade.window, cascade.stages, (Stages.empty(),))
        self._program = cascade.stages.compile(STRIDES), cascade.ends, self.window.compile_contrast(STRIDES)

    def scan(self, grey: np.ndarray, min_size: float, max_size: float, threads: int | None) -> Scan:
        """Search a 2-D uint8 image for objects between these sizes. The order of the hits is repeatable."""
        levels, tiles = _plan(self.window, grey.shape[1], grey.shape[0], min_size, max_size)
        if not tiles:
            return Scan(np.empty((0, 5), np.int32), [], [])
        octaves = build_octaves(grey, levels[-1].octave + 1, threads)
        cells = self.window.n_columns, self.window.n_rows, self.window.row_step

        def scan_one(tile: Tile) -> np.ndarray:
            level = levels[tile.level]
            return scan_tile(octaves[level.octave], level.width, level.height, *tile, *cells, *self._program)

        return Scan(np.concatenate(thread_map(scan_one, tiles, threads)), levels, octaves)


@functools.lru_cache(256)
def _plan(window: Window, width: int, height: int, min_size: float, max_size: float) -> tuple[list[Level], list[Tile]]:
    fits = min(width / window.object_width, height / window.object_height) / (1 - 1.5 * OVERHANG)
    smallest, largest = min_size / window.object_size, min(max_size / window.object_size, fits)
    levels = plan_levels(width, height, smallest, largest, window.levels_per_octave) if largest >= smallest else []
    tiles = []
    for index, level in enumerate(levels):
        across = _cut(level.width, window.width, window.object_width, LANES)
        down = _cut(level.height, window.height, window.object_height, window.row_step)
        tiles += [Tile(index, x, y, columns, rows) for (y, rows), (x, columns) in itertools.product(down, across)]
    return levels, tiles


@functools.lru_cache(4096)
def _cut(length: int, window_length: int, object_length: float, multiple: int) -> list[tuple[int, int]]:
    """One axis of a level as nearly equal runs of cells at which a window may start: first pixel, and how many."""
    padding = round((window_length - object_length) / 2 + OVERHANG * object_length)
    count = (length + 2 * padding - window_length) // CELL + 1
    if count <= 0:
        return []
    run = math.ceil(count / math.ceil(count / TILE) / multiple) * multiple
    return [(CELL * first - padding, min(run, count - first)) for first in range(0, count, run)]
