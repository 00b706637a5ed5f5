"""What a network sees: a square patch round each candidate, as cells of six bytes.

They are the cell's four grey pixels, less the patch's mean and over its deviation, and its two colour differences,
over the mean. Patches are laid out as in `facedetect.detection.second_look.patches`, but their borders are not used.
"""

from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.solvers.networks.network import BYTE_MAX, BYTE_ONE, BYTE_ZERO
from facedetect.detection.cascade import Window
from facedetect.detection.channels import CELL
from facedetect.detection.second_look.pose import octave_for
from facedetect.planes import NO_COLOUR

CELL_DEPTH = 6
LEAST_SIDE = _RUN = 16  # the pixels that are normalised together
_DRAWN = 8  # and those that are drawn together, from 16 neighbouring bytes
_LEAST_DEVIATION, _LEAST_MEAN = 3, 16  # so that the noise of a flat or dark patch is not blown up


def network_inputs(patches: np.ndarray, window: Window) -> np.ndarray:
    """Patches as bytes of shape (n, rows of cells, columns of cells, `CELL_DEPTH`)."""
    inputs = np.empty((len(patches), window.n_rows, window.n_columns, CELL_DEPTH), np.uint8)
    _write_all(patches, inputs)
    return inputs


@kernel
def _write_all(patches: np.ndarray, inputs: np.ndarray) -> None:
    for index in range(len(patches)):
        write_inputs(patches[index], inputs[index].ravel())


@kernel
def draw_patch(
    pixels: np.ndarray, layout: np.ndarray, box: np.ndarray, object_size: float, mirrored: bool, patch: np.ndarray
) -> None:
    """Draw from a `Pyramid` the patch round a box, whose size becomes `object_size`. Edge pixels repeat."""
    pitch, side, size = patch.shape[1], patch.shape[1] - 2, (box[2] + box[3]) / 2
    octave, shrink = octave_for(size, object_size, len(layout))
    step = size * shrink / object_size
    across = -step if mirrored else step
    left, top = (box[0] + box[2] / 2) * shrink - across * side / 2, (box[1] + box[3] / 2) * shrink - step * side / 2
    grey, blue, red = layout[octave, 0], layout[octave, min(1, layout.shape[1] - 1)], layout[octave, -1]
    rows = np.empty((side, 3), np.uint32)
    _list_rows(top, step, grey, rows)
    for first in range(0, side, _DRAWN):
        x = min(first, side - _DRAWN)  # the last vector overlaps the one before
        columns = _columns(left + x * across, across, grey[2])
        for y in range(side):
            simd.store(patch, (y + 1) * pitch + x + 1, simd.astype(_row(pixels, grey, columns, rows, y), np.uint8))
    _list_rows(top / CELL, step, red, rows[: side // CELL])  # blue has the same shape
    for first in range(0, side // CELL, _DRAWN):
        x = min(first, side // CELL - _DRAWN)
        columns = _columns(left / CELL + x * across, across, red[2])
        pairs = simd.full(NO_COLOUR << 8 | NO_COLOUR, np.uint16, _DRAWN)
        for y in range(len(patch) - pitch):
            if layout.shape[1] > 1:
                pairs = _row(pixels, blue, columns, rows, y) | _row(pixels, red, columns, rows, y) << 8
            simd.store(patch, (pitch + y) * pitch + CELL * x, simd.reinterpret(pairs, np.uint8))


@inline
def _list_rows(top: float, step: float, place: np.ndarray, rows: np.ndarray) -> None:
    """For bilinear interpolation: where each row's two source rows start in their plane, and the second's 16ths."""
    for y in range(len(rows)):
        centre = top + (y + 0.5) * step
        sixteenths = int(min(centre - 0.5, place[1] - 1) * 16 + 0.5) if centre > 0.5 else 0
        rows[y, 0], rows[y, 1] = (sixteenths >> 4) * place[2], (sixteenths + 15 >> 4) * place[2]
        rows[y, 2] = sixteenths & 15


@inline
def _columns(left: float, step: float, width: int) -> tuple[int, Any, Any]:
    """For bilinear interpolation: the first column, each pixel's two bytes from there, and the second's 16ths."""
    places = simd.arange(np.float32, _DRAWN) * step + (left + step / 2 - 0.5)
    sixteenths = simd.astype(simd.minimum(simd.maximum(places, 0), width - 1) * 16 + 0.5, np.int32)
    first = min(simd.lane(sixteenths, 0), simd.lane(sixteenths, _DRAWN - 1)) >> 4
    offsets = simd.astype(simd.minimum(simd.maximum((sixteenths >> 4) - first, 0), 14), np.uint16)
    return first, simd.reinterpret(offsets * 257 + 256, np.uint8), simd.astype(sixteenths & 15, np.uint16)


@inline
def _row(pixels: np.ndarray, place: np.ndarray, columns: tuple[int, Any, Any], rows: np.ndarray, y: int) -> Any:
    upper = _mixed_across(pixels, place[0] + rows[y, 0], columns)
    lower = _mixed_across(pixels, place[0] + rows[y, 1], columns)
    return ((upper << 4) + (lower - upper) * rows[y, 2] + 128) >> 8


@inline
def _mixed_across(pixels: np.ndarray, row_start: int, columns: tuple[int, Any, Any]) -> Any:
    """One source row at these columns, in 16ths."""
    first, choices, across = columns
    pairs = simd.reinterpret(simd.choose_bytes(simd.load(pixels, row_start + first, 16), choices), np.uint16)
    return (pairs & 255) * (16 - across) + (pairs >> 8) * across


@kernel
def write_inputs(patch: np.ndarray, out: np.ndarray) -> None:
    """Write one patch's cells from the start of `out`."""
    pitch, side = patch.shape[1], patch.shape[1] - 2
    mean, deviation = _moments(patch)
    scale, has_colour = BYTE_ONE / (deviation + _LEAST_DEVIATION), len(patch) > pitch
    colour_scale = has_colour * 8 * BYTE_ONE / (mean + _LEAST_MEAN)
    for y in range(side // CELL):
        for first in range(0, side, _RUN):
            x = min(first, side - _RUN)
            at = (CELL * y + 1) * pitch + x + 1
            upper, lower = _scaled(patch, at, mean, scale), _scaled(patch, at + pitch, mean, scale)
            colour = _scaled(patch, has_colour * (pitch + y) * pitch + x, NO_COLOUR, colour_scale)
            simd.store(out, (y * side + x) // CELL * CELL_DEPTH, simd.weave_pairs(upper, lower, colour))


@inline
def _moments(patch: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation of the grey pixels."""
    pitch, side = patch.shape[1], patch.shape[1] - 2
    totals = squares = simd.full(0, np.int32, _RUN)
    for first in range(0, side, _RUN):
        x = min(first, side - _RUN)
        is_new = simd.arange(np.uint8, _RUN) >= first - x
        for y in range(side):
            values = simd.astype(simd.where(is_new, simd.load(patch, (y + 1) * pitch + x + 1, _RUN), 0), np.int32)
            totals, squares = totals + values, squares + values * values
    total = total_of_squares = 0
    for lane in range(_RUN):
        total, total_of_squares = total + simd.lane(totals, lane), total_of_squares + simd.lane(squares, lane)
    count = side * side
    return total / count, np.sqrt(total_of_squares * count - total * total) / count


@inline
def _scaled(patch: np.ndarray, at: int, centre: float, scale: float) -> Any:
    values = simd.astype(simd.load(patch, at, _RUN), np.float32) * scale + (BYTE_ZERO + 0.5 - centre * scale)
    return simd.astype(simd.astype(simd.minimum(simd.maximum(values, 0), BYTE_MAX), np.int32), np.uint8)
