"""Windows that are not neighbours: their integral images, laid out so that a vector holds one entry of several.

The scan's own code computes the integral images and the features; only the strides differ. A window therefore scores
the same here as in a scan. A patch is a window's pixels with a border of one, which its gradients need.
If the window has colour, a row follows for each row of cells, with Cb and Cr for each cell in turn.
"""

import math
from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from facedetect.detection.cascade import Window
from facedetect.detection.channels import CELL, LANES, N_GREY_CHANNELS
from facedetect.detection.integral import integrate, shapes_needed
from facedetect.detection.pyramid import Pyramid, plane_at
from facedetect.planes import NO_COLOUR

from .pose import Poses
from .warp import CENTRE_X, CENTRE_Y, WARP_LANES, warp


def patch_shape(window: Window) -> tuple[int, int]:
    return window.height + 2 + window.colour * window.n_rows, window.width + 2


def grey_of(patches: np.ndarray, window: Window) -> np.ndarray:
    """A view of the grey pixels of one patch or many."""
    return patches[..., : window.height + 2, :]


def colour_of(patches: np.ndarray, window: Window) -> np.ndarray:
    """A view of their colour as (..., rows of cells, columns of cells, 2). It is empty for a grey window."""
    rows = patches[..., window.height + 2 :, : window.width]
    return rows.reshape(*rows.shape[:-1], window.n_columns, 2)


def block_shape(window: Window, lanes: int) -> tuple[int, int, int, int]:
    """That of the int16 integral images of `lanes` patches."""
    return window.n_rows + 1, window.n_channels, window.n_columns + 1, lanes


def block_strides(window: Window, lanes: int) -> tuple[int, int, int]:
    return window.n_channels * (window.n_columns + 1) * lanes, (window.n_columns + 1) * lanes, lanes


@kernel
def fill_block(block: np.ndarray, patches: np.ndarray, first: int, linear: bool) -> None:
    """Integrate uint8 `patches`, from `first` on, into a lane each. Lanes past the last patch are left as they are."""
    n_rows, n_channels, n_columns, lanes = block.shape
    shapes, height = shapes_needed(n_rows - 1, n_columns - 1), CELL * n_rows
    pixels, colour = np.empty(shapes[0], np.uint8), np.empty(shapes[1], np.uint8)  # their spare parts reach no entry
    plain = np.empty((n_rows, n_channels, LANES), np.int16)
    for lane in range(min(lanes, len(patches) - first)):
        index = np.uintp(first + lane)
        for y in range(height):
            for x in range(patches.shape[2]):
                pixels[y, x] = patches[index, y, x]
        for y in range(n_rows - 1 if n_channels > N_GREY_CHANNELS else 0):
            for x in range(n_columns - 1):
                colour[0, y, x] = patches[index, height + y, 2 * x]
                colour[1, y, x] = patches[index, height + y, 2 * x + 1]
        integrate(pixels, colour, n_rows - 1, n_columns - 1, linear, plain)
        for y in range(n_rows):
            for channel in range(n_channels):
                for x in range(n_columns):
                    block[y, channel, x, lane] = plain[y, channel, x]


def draw_poses(pyramid: Pyramid, poses: Poses, window: Window) -> np.ndarray:
    """A patch for each pose, with its object upright and of the window's size."""
    shape = len(poses.side), *patch_shape(window)
    room = np.empty(math.prod(shape) + CELL * WARP_LANES, np.uint8)
    octaves, placements = poses.placements(window.object_size, len(pyramid.layout))
    _draw(pyramid.pixels, pyramid.layout, octaves, placements, window.height + 2, *shape[1:], room)
    return room[: math.prod(shape)].reshape(shape)


@kernel
def _draw(
    pixels: np.ndarray,
    layout: np.ndarray,
    octaves: np.ndarray,
    placements: np.ndarray,
    height: int,
    n_rows: int,
    pitch: int,
    out: np.ndarray,
) -> None:
    """Rows are written in order, because each one's last vector runs on into the next. Uses up `placements`."""
    for index in range(len(octaves)):
        places, placement, start = layout[octaves[index]], placements[index], index * n_rows * pitch
        grey = warp(plane_at(pixels, places[0]), placement, height, pitch)
        for y in range(height):
            for x in range(0, pitch, WARP_LANES):
                simd.store(out, start + y * pitch + x, simd.astype(_rounded(grey, y, x), np.uint8))
        if len(places) > 1:
            placement[CENTRE_X], placement[CENTRE_Y] = placement[CENTRE_X] / 2, placement[CENTRE_Y] / 2
            blue = warp(plane_at(pixels, places[1]), placement, n_rows - height, pitch // CELL - 1)
            red = warp(plane_at(pixels, places[2]), placement, n_rows - height, pitch // CELL - 1)
        else:
            blue = red = np.full(grey.shape, NO_COLOUR, np.float32)
        for y in range(n_rows - height):
            row = start + (height + y) * pitch
            for x in range(0, pitch // CELL - 1, WARP_LANES):
                pairs = simd.astype(_rounded(blue, y, x) | _rounded(red, y, x) << 8, np.uint16)
                simd.store(out, row + CELL * x, simd.reinterpret(pairs, np.uint8))
            out[row + pitch - 2] = out[row + pitch - 1] = NO_COLOUR


@inline
def _rounded(image: np.ndarray, y: int, x: int) -> Any:
    return simd.astype(simd.load(image, y * image.shape[1] + x, WARP_LANES) + 0.5, np.int32)
