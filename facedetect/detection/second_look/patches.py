"""Windows that are not neighbours: their integral images, laid out so that a vector holds one entry of several.

The scan's own code computes the integral images and the features; only the strides differ. A window therefore scores
the same here as in a scan. A patch is a window's pixels with a border of one, which its gradients need.
If the window has colour, a row follows for each row of cells, with Cb and Cr for each cell in turn.
"""

import numpy as np

from classifiers.runtime.kernel import kernel
from facedetect.detection.cascade import Window
from facedetect.detection.channels import CELL, LANES, N_GREY_CHANNELS
from facedetect.detection.integral import integrate, shapes_needed
from facedetect.detection.pyramid import Pyramid, plane_at
from facedetect.planes import NO_COLOUR

from .pose import Poses
from .warp import CENTRE_X, CENTRE_Y, warp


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
    patches = np.full((len(poses.side), *patch_shape(window)), NO_COLOUR, np.uint8)
    octaves, placements = poses.placements(window.object_size, len(pyramid.layout))
    _draw(pyramid.pixels, pyramid.layout, 0, octaves, placements, grey_of(patches, window)[..., None])
    if window.colour and pyramid.layout.shape[1] > 1:
        placements[:, [CENTRE_X, CENTRE_Y]] /= 2
        _draw(pyramid.pixels, pyramid.layout, 1, octaves, placements, colour_of(patches, window))
    return patches


@kernel
def _draw(
    pixels: np.ndarray,
    layout: np.ndarray,
    first_plane: int,
    octaves: np.ndarray,
    placements: np.ndarray,
    out: np.ndarray,
) -> None:
    count, height, width, n_planes = out.shape
    for index in range(count):
        for plane in range(n_planes):
            source = plane_at(pixels, layout[octaves[index], first_plane + plane])
            image = warp(source, placements[index], height, width)
            for y in range(height):
                for x in range(width):
                    out[index, y, x, plane] = np.int32(image[y, x] + np.float32(0.5))
