"""Finding every window that an OpenCV cascade accepts.

A level is resized one band at a time, and a band is integrated one tile at a time. A vector of neighbouring windows
goes through the stages together. Once few of them are left, those join a queue for their next stage. When the tile
is done, queued windows are packed into full batches, which go on in the same way.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_count, thread_map
from facedetect.detection import resize

from .scales import LEVEL, LEVEL_HEIGHT, LEVEL_WIDTH, N_COLUMNS, N_ROWS, STEP, TOP, Size, plan_search
from .stages import compile_program, inner_corners, normalisers, stage_totals
from .tables import (
    SPARE_LINES,
    TILE_START,
    TILE_WIDTH,
    WINDOWS_AT_ONCE,
    Layout,
    batch_layout,
    integrate_batch,
    integrate_tile_row,
    tile_layout,
)
from .xml_cascade import XmlCascade

_BATCH = 0
"""The program for batches. Those for tiles are numbered by their step."""
_FIRST_ROW, _TILE_QUORUM, _BATCH_QUORUM = range(3)
_NONE = -1
_EVEN_BITS = 0x5555555555555555
_QUORUM_FACTORS = 80, 40  # by trial; halving or doubling either costs a few per cent
_LEAST_TASK, _LARGEST_TASK = 4_000, 1_000_000  # windows


class _Compiled(NamedTuple):
    width: int
    height: int
    is_lbp: bool
    largest_tree: int
    tile: Layout
    batch: Layout
    programs: np.ndarray  # int32 (3, n_nodes, columns)
    inner_corners: np.ndarray  # int64 (3, 4)
    stages: np.ndarray  # int64 (n_stages + 1, 3): the first row, and the fewest windows worth a vector's running it
    thresholds: np.ndarray  # float32 (n_stages,)


class _Queues(NamedTuple):
    """A linked list of windows for each stage, and a last one of those that have passed them all."""

    heads: np.ndarray
    links: np.ndarray
    positions: np.ndarray  # of each window's top left pixel in its band
    values: np.ndarray  # each window's normaliser; in the last list, its total in the last stage


class Scanner:
    """A cascade, compiled for scanning."""

    def __init__(self, cascade: XmlCascade) -> None:
        self.window = cascade.width, cascade.height
        tile, batch = tile_layout(cascade), batch_layout(cascade)
        programs = [
            compile_program(cascade, *table) for table in [(batch, 1, WINDOWS_AT_ONCE), (tile, 1, 1), (tile, 2, 1)]
        ]
        first_rows = cascade.tree_starts[cascade.stage_starts]
        self._compiled = _Compiled(
            *self.window,
            cascade.is_lbp,
            int(np.diff(cascade.tree_starts).max()),
            tile,
            batch,
            np.array(programs, order="C"),
            np.stack([inner_corners(cascade, tile, step) for step in (1, 1, 2)]),
            np.column_stack([first_rows, _quorums(cascade, np.diff(first_rows))]).copy(order="C"),
            cascade.stage_thresholds.copy(),
        )

    def scan(
        self, grey: np.ndarray, scale_factor: float, min_size: Size, max_size: Size, threads: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The accepted windows as int32 boxes, by size, row and column, and their totals in the last stage."""
        image, nothing = (grey.shape[1], grey.shape[0]), (np.empty((0, 4), np.int32), np.empty(0))
        if image[0] < self.window[0] or image[1] < self.window[1]:
            return nothing
        scales, sizes, bands = plan_search(self.window, image, scale_factor, min_size, max_size)
        grey = resize.kernel_ready(grey)
        found = thread_map(lambda task: _scan_bands(grey, task, self._compiled), _tasks(bands, threads), threads)
        if not any(map(len, found)):
            return nothing
        x, y, level, totals = np.concatenate(found).T
        order = np.lexsort((x, y, level))
        levels = level[order].astype(np.intp)
        corners = np.rint(np.column_stack([x, y])[order].astype(np.float32) * scales[levels, None])
        return np.hstack([corners, sizes[levels]]).astype(np.int32), totals[order]


def _quorums(cascade: XmlCascade, stage_sizes: np.ndarray) -> np.ndarray:
    """For each stage, how many windows a tile's vector and a batch need for it to be quicker to go on than to queue."""
    stage_costs = stage_sizes * (2 if cascade.is_lbp else 1)
    packing_cost = cascade.width * cascade.height * (3 if cascade.tilted.any() else 1)
    ratios = stage_costs[:, None] / packing_cost * _QUORUM_FACTORS
    quorums = np.ceil(ratios / (1 + ratios / WINDOWS_AT_ONCE))
    return np.vstack([quorums, [WINDOWS_AT_ONCE + 1, WINDOWS_AT_ONCE + 1]]).astype(np.int64)


def _tasks(bands: np.ndarray, threads: int | None) -> list[np.ndarray]:
    """Runs of bands: enough to keep the threads evenly busy, and each short enough for Ctrl-C to be heard."""
    windows = (bands[:, N_ROWS] * bands[:, N_COLUMNS]).tolist()
    n_threads, left = thread_count(threads), sum(windows)
    edges, taken = [0], 0
    for index, count in enumerate(windows, 1):
        taken += count
        share = left if n_threads == 1 else max(left // (3 * n_threads), _LEAST_TASK)
        if taken >= min(share, left, _LARGEST_TASK):
            edges.append(index)
            left, taken = left - taken, 0
    return [bands[start:stop] for start, stop in itertools.pairwise(edges)]


@kernel
def _scan_bands(grey: np.ndarray, bands: np.ndarray, cascade: _Compiled) -> np.ndarray:
    """A row for each accepted window: its x and y on its level, the level, and its total in the last stage.

    No band is wider than the first.
    """
    n_stages = len(cascade.thresholds)
    most_rows = most_lines = 0
    for band in bands:
        most_rows = max(most_rows, band[N_ROWS])
        most_lines = max(most_lines, (band[N_ROWS] - 1) * band[STEP] + cascade.height)
    capacity = most_rows * TILE_WIDTH
    queues = _Queues(
        np.empty(n_stages + 1, np.int32), np.empty(capacity, np.int32), np.empty(capacity, np.intp), np.empty(capacity)
    )
    buffer = np.empty((most_lines + SPARE_LINES) * (bands[0, LEVEL_WIDTH] + resize.COLUMN_STEP), np.uint8)
    tile_table = _aligned_table((most_lines + 2) * cascade.tile.row)
    batch_table = _aligned_table((cascade.height + 1) * cascade.batch.row)
    slots = np.zeros(cascade.largest_tree * WINDOWS_AT_ONCE, np.float32)
    skips = np.empty(most_rows, np.int64)
    count = WINDOWS_AT_ONCE
    batch = np.zeros(count, np.int32), np.zeros(count, np.intp), np.zeros(count, np.float32)
    hits: list[float] = []

    for band in bands:
        step, n_rows = band[STEP], band[N_ROWS]
        n_lines = (n_rows - 1) * step + cascade.height
        pitch = (band[LEVEL_WIDTH] // resize.COLUMN_STEP + 1) * resize.COLUMN_STEP
        pixels = buffer[: (n_lines + SPARE_LINES) * pitch].reshape(n_lines + SPARE_LINES, pitch)
        # From a column early, so that an entry of an integral image stops short of its own pixel.
        resize.resize_region(grey, band[LEVEL_WIDTH], band[LEVEL_HEIGHT], -1, band[TOP], pixels[:n_lines])
        skips[:] = 0
        for first in range(0, band[N_COLUMNS], TILE_WIDTH // step):
            n_columns = min(TILE_WIDTH // step, band[N_COLUMNS] - first)
            queues.heads[:] = _NONE
            _scan_tile(pixels, first * step, n_rows, n_columns, step, cascade, tile_table, slots, skips, queues)
            _scan_queues(pixels, cascade, batch_table, slots, batch, queues)

            window = queues.heads[n_stages]
            while window != _NONE:
                y, x = divmod(queues.positions[window], pitch)
                hits.extend((float(x - 1), float(band[TOP] + y), float(band[LEVEL]), queues.values[window]))
                window = queues.links[window]
    return np.array(hits).reshape(-1, 4)


@kernel
def _aligned_table(size: int) -> np.ndarray:
    """Zeros that start on a cache line."""
    memory = np.zeros(size + 16, np.int32)
    return memory[16 - np.intp(memory.ctypes.data) % 64 // 4 :]


@inline
def _scan_tile(
    pixels: np.ndarray,
    left: int,
    n_rows: int,
    n_columns: int,
    step: int,
    cascade: _Compiled,
    table: np.ndarray,
    slots: np.ndarray,
    skips: np.ndarray,
    queues: _Queues,
) -> None:
    program, stages, corners = cascade.programs[step], cascade.stages, cascade.inner_corners[step]
    area = (cascade.width - 2) * (cascade.height - 2)
    normaliser = simd.full(0, np.float32, WINDOWS_AT_ONCE)
    n_integrated = n_queued = 0
    for row in range(n_rows):
        while n_integrated < row * step + cascade.height:  # only just ahead of the scan, to stay in the cache
            n_entries = (n_columns - 1) * step + cascade.width + 1
            integrate_tile_row(pixels, left, n_integrated, n_entries, step, table, cascade.tile)
            n_integrated += 1
        skip = int(skips[row])
        for column in range(0, n_columns, WINDOWS_AT_ONCE):
            origin = TILE_START + row * step * cascade.tile.row + column
            alive = (1 << min(WINDOWS_AT_ONCE, n_columns - column)) - 1
            if not cascade.is_lbp:
                normaliser, varied = normalisers(table, origin, corners, cascade.tile, area)
                alive &= varied
            if not alive:
                skip = 0
                continue
            stage = 0
            while True:
                totals, passed = _run_stage(table, origin, program, stage, cascade, normaliser, slots)
                if stage == 0:
                    skipped = _skipped(alive & ~passed, skip)
                    alive, skip = alive & ~skipped, skipped >> WINDOWS_AT_ONCE
                alive, stage = alive & passed, stage + 1
                if simd.count_bits(alive) < stages[np.uintp(stage), _TILE_QUORUM]:
                    break
            while alive:
                lane = simd.lowest_bit(alive)
                queues.positions[np.uintp(n_queued)] = (row * pixels.shape[1] + column + lane) * step + left + 1
                finished = stage == len(cascade.thresholds)
                _enqueue(queues, stage, n_queued, simd.lane(totals, lane) if finished else simd.lane(normaliser, lane))
                alive, n_queued = alive & (alive - 1), n_queued + 1
        skips[row] = skip


@inline
def _skipped(rejected: int, first_skipped: int) -> int:
    """OpenCV skips the window after one that it visits and the first stage rejects. Each window here is a bit.

    So the skipped windows alternate through a run of rejected ones, beginning with its second. Adding a run's first
    bit carries through it, which tells the runs that start on odd bits from the rest.
    """
    rejected &= ~first_skipped
    after_rejected = rejected << 1 | first_skipped
    odd_starts = rejected & ~after_rejected & ~_EVEN_BITS
    return after_rejected & (_EVEN_BITS ^ (rejected + odd_starts) << 1)


@inline
def _scan_queues(
    pixels: np.ndarray, cascade: _Compiled, table: np.ndarray, slots: np.ndarray, batch: Any, queues: _Queues
) -> None:
    windows, positions, values = batch
    n_stages = len(cascade.thresholds)
    for first_stage in range(1, n_stages):
        while queues.heads[first_stage] != _NONE:
            # Windows from later queues fill the batch. It does them no harm to pass a stage again.
            count, source = 0, np.uintp(first_stage)
            while source < n_stages:
                window = queues.heads[source]
                if window == _NONE:
                    source += np.uintp(1)
                elif count == WINDOWS_AT_ONCE:
                    break
                else:
                    at = np.uintp(window)
                    queues.heads[source] = queues.links[at]
                    windows[count], positions[count], values[count] = window, queues.positions[at], queues.values[at]
                    count += 1
            positions[count:] = positions[0]
            integrate_batch(pixels, positions, cascade.width, cascade.height, table, cascade.batch)
            normaliser = simd.load(values, 0, WINDOWS_AT_ONCE)
            alive, stage, others_wait = (1 << count) - 1, first_stage, source < n_stages
            while True:
                totals, passed = _run_stage(table, 0, cascade.programs[_BATCH], stage, cascade, normaliser, slots)
                alive, stage = alive & passed, stage + 1
                quorum = cascade.stages[stage, _BATCH_QUORUM] if others_wait else 1
                if stage == n_stages or simd.count_bits(alive) < quorum:
                    break
            while alive:
                lane = simd.lowest_bit(alive)
                _enqueue(queues, stage, windows[lane], simd.lane(totals, lane) if stage == n_stages else values[lane])
                alive &= alive - 1


@inline
def _run_stage(
    table: np.ndarray,
    origin: int,
    program: np.ndarray,
    stage: int,
    cascade: _Compiled,
    normaliser: Any,
    slots: np.ndarray,
) -> tuple[Any, int]:
    """The windows' totals, and a bit for each that passes."""
    start, stop = cascade.stages[np.uintp(stage), _FIRST_ROW], cascade.stages[np.uintp(stage + 1), _FIRST_ROW]
    totals = stage_totals(table, origin, program, start, stop, cascade.is_lbp, normaliser, slots)
    return totals, simd.bits(totals >= cascade.thresholds[np.uintp(stage)])


@inline
def _enqueue(queues: _Queues, stage: int, window: int, value: float) -> None:
    queues.links[np.uintp(window)], queues.values[np.uintp(window)] = queues.heads[np.uintp(stage)], value
    queues.heads[np.uintp(stage)] = window
