"""The sliding window: where the windows lie in each pyramid level, and how the work is shared among threads.

Levels are cut into tiles, which keeps the integral images in the processor's cache and memory small for any image.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from classifiers.runtime.kernel import kernel
from classifiers.runtime.threads import thread_map

from .cascade import UNIT, Cascade, Stages, Window
from .channels import CELL, LANES
from .grouping import DETAILS, EVIDENCE, LEAST_STRENGTH, Candidates
from .pyramid import Level, Pyramid, plan_levels
from .tile_scan import LEFT, LEVEL, SUM, TILE, TOP, VIEW, Tile, scan_tiles, table_strides

_LEAST_SHOWN = 0.625  # of the largest object's width and height
_MOST_DOUBLINGS = 2.5
_LEAST_JOB = 8000  # cells


class Scan(NamedTuple):
    """The windows that a cascade accepted, and the levels in which they lie."""

    hits: np.ndarray
    levels: list[Level]
    scales: np.ndarray  # (n_levels, 2): those of each level

    def candidates(self, window: Window, views: np.ndarray) -> Candidates:
        """Each hit's object in the image, and its strength and tilt. A row of `views` is a base, weight and tilt."""
        sides = window.width, window.height, window.object_width / 1, window.object_height / 1
        return Candidates(_candidates(self.hits, self.scales, views, *sides))

    def boxes(self, window: Window) -> np.ndarray:
        return self.candidates(window, np.zeros((self.hits[:, VIEW].max(initial=0) + 1, 3))).boxes


@kernel
def _candidates(
    hits: np.ndarray, scales: np.ndarray, views: np.ndarray, width: int, height: int, across: float, down: float
) -> np.ndarray:
    rows = np.empty((len(hits), DETAILS + 1))
    for i in range(len(hits)):
        level, view = hits[i, LEVEL], hits[i, VIEW]
        rows[i, 0], rows[i, 2] = (hits[i, LEFT] + (width - across) / 2) * scales[level, 0], across * scales[level, 0]
        rows[i, 1], rows[i, 3] = (hits[i, TOP] + (height - down) / 2) * scales[level, 1], down * scales[level, 1]
        rows[i, EVIDENCE] = max(views[view, 1] * (hits[i, SUM] / UNIT - views[view, 0]), LEAST_STRENGTH)
        rows[i, DETAILS] = views[view, 2]
    return rows


class Scanner:
    """A cascade, compiled for scanning.

    Large windows are few, so they can pass more easily: their sums start higher by `leniency` for each doubling of
    `usual_size`.
    """

    def __init__(self, cascade: Cascade, leniency: float = 0, usual_size: float = 1) -> None:
        self.window, self._leniency, self._usual_size = cascade.window, leniency, usual_size
        if len(cascade.branches) == 1:  # all of it is trunk, then, and may start on long vectors
            cascade = Cascade(cascade.window, cascade.stages, (Stages.empty(),))
        window, strides = self.window, table_strides(self.window.n_channels)
        stumps = cascade.stages.compile(strides, window.linear), cascade.ends, window.compile_contrast(strides)
        self._program = window.n_columns, window.n_rows, window.row_step, window.n_channels, window.linear, *stumps

    def scan(self, pyramid: Pyramid, min_size: float, max_size: float, threads: int | None) -> Scan:
        """Search a picture for objects between these sizes. The order of the hits is repeatable."""
        _, height, width = pyramid.layout[0, 0].tolist()
        blank, jobs = _plan(self.window, width, height, min_size, max_size, self._leniency, self._usual_size)
        hits = thread_map(lambda job: scan_tiles(pyramid.pixels, pyramid.layout, job, *self._program), jobs, threads)
        return Scan(np.concatenate([blank.hits, *hits]), *blank[1:])


@functools.lru_cache(256)
def _plan(
    window: Window, width: int, height: int, min_size: float, max_size: float, leniency: float, usual_size: float
) -> tuple[Scan, list[np.ndarray]]:
    """A scan that has no hits yet, and its tiles, in jobs that are worth handing to a thread."""
    fits = min(width / window.object_width, height / window.object_height) / _LEAST_SHOWN
    smallest, largest = min_size / window.object_size, min(max_size / window.object_size, fits)
    levels = plan_levels(width, height, smallest, largest, window.levels_per_octave) if largest >= smallest else []
    jobs: list[list[Tile]] = []
    for index, level in enumerate(levels):
        across = _cut(level.width, window.width, window.object_width, window.overhang, LANES)
        down = _cut(level.height, window.height, window.object_height, window.overhang, window.row_step)
        doublings = min(max(math.log2(level.scale_x * window.object_size / usual_size), 0), _MOST_DOUBLINGS)
        for (y, rows), (x, columns) in itertools.product(down, across):
            if not jobs or sum(tile.n_columns * tile.n_rows for tile in jobs[-1]) >= _LEAST_JOB:
                jobs.append([])
            jobs[-1].append(Tile(index, x, y, columns, rows, *level[:3], round(UNIT * leniency * doublings)))
    blank = Scan(np.empty((0, 5), np.int32), levels, np.reshape([level[-2:] for level in levels], (-1, 2)))
    return blank, [np.array(job, np.int64) for job in jobs]


@functools.lru_cache(4096)
def _cut(
    length: int, window_length: int, object_length: float, overhang: float, multiple: int
) -> list[tuple[int, int]]:
    """One axis of a level as nearly equal runs of cells at which a window may start: first pixel, and how many."""
    padding = round((window_length - object_length) / 2 + overhang * object_length)
    count = (length + 2 * padding - window_length) // CELL + 1
    if count <= 0:
        return []
    run = math.ceil(count / math.ceil(count / TILE) / multiple) * multiple
    return [(CELL * first - padding, min(run, count - first)) for first in range(0, count, run)]
