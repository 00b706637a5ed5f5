"""The eight ways, numbered as in EXIF, in which stored pixels are turned and mirrored for display."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from classifiers.runtime import simd
from classifiers.runtime.kernel import kernel

_BLOCK = 16  # pixels square that are turned at once


class _Turn(NamedTuple):
    """From stored to displayed: the axes are swapped first, and then mirrored. Pillow does it all `in_one_step`."""

    swaps_axes: bool
    mirrors_x: bool
    mirrors_y: bool
    in_one_step: Image.Transpose | None


_TURNS = {
    1: _Turn(False, False, False, None),
    2: _Turn(False, True, False, Image.Transpose.FLIP_LEFT_RIGHT),
    3: _Turn(False, True, True, Image.Transpose.ROTATE_180),
    4: _Turn(False, False, True, Image.Transpose.FLIP_TOP_BOTTOM),
    5: _Turn(True, False, False, Image.Transpose.TRANSPOSE),
    6: _Turn(True, True, False, Image.Transpose.ROTATE_270),
    7: _Turn(True, True, True, Image.Transpose.TRANSVERSE),
    8: _Turn(True, False, True, Image.Transpose.ROTATE_90),
}


def displayed(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """A view of stored `pixels` the way up that they are shown. Writing to it changes the stored pixels."""
    turn = _TURNS[orientation]
    if turn.swaps_axes:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if turn.mirrors_y else 1, :: -1 if turn.mirrors_x else 1]


def displayed_size(stored_size: tuple[int, int], orientation: int) -> tuple[int, int]:
    """Width and height as shown. It also takes them back to those stored."""
    width, height = stored_size
    return (height, width) if _TURNS[orientation].swaps_axes else (width, height)


def stored_points(points: np.ndarray, orientation: int, stored_size: tuple[int, ...]) -> np.ndarray:
    """Where rows of displayed x and y lie among the stored pixels."""
    turn = _TURNS[orientation]
    mirrored = np.array([turn.mirrors_x, turn.mirrors_y])
    if turn.swaps_axes:
        points, mirrored = points[:, ::-1], mirrored[::-1]
    return np.where(mirrored, stored_size - points, points)


def matrix_orientation(matrix: tuple[int, ...]) -> int:
    """The orientation nearest to a video's display matrix, which takes (x, y) to (a x + c y, b x + d y)."""
    a, b, _, c, d = matrix[:5]
    signs = (False, a < 0, d < 0) if abs(a) >= abs(b) else (True, c < 0, b < 0)
    return next(orientation for orientation, turn in _TURNS.items() if turn[:3] == signs)


def upright_image(image: Image.Image, orientation: int) -> Image.Image:
    """A stored `image` the way up that it is shown: `image` itself if it needs no turning."""
    step = _TURNS[orientation].in_one_step
    return image if step is None else image.transpose(step)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """`displayed`, copied into rows of its own unless it needs no turning."""
    turn = _TURNS[orientation]
    if orientation == 1:
        return pixels
    if not (turn.swaps_axes and pixels.dtype == np.uint8 and pixels.ndim == 2 and min(pixels.shape) >= _BLOCK):
        return np.ascontiguousarray(displayed(pixels, orientation))
    n_rows, n_columns = pixels.shape  # a plane: hiding turns every picture several times, and NumPy is slow at it
    stored, result = pixels.ravel(), np.empty((n_columns, n_rows), np.uint8)
    stored.flags.writeable = False  # one compiled signature serves writable and read-only input
    _transpose(stored, n_columns * np.arange(n_rows)[:: -1 if turn.mirrors_x else 1], turn.mirrors_y, result)
    return result


@kernel
def _transpose(stored: np.ndarray, row_starts: np.ndarray, flip: bool, out: np.ndarray) -> None:
    """The stored columns as rows of `out`, from the bottom up if `flip`. The last blocks overlap."""
    height, width = out.shape
    for first_column in range(0, height, _BLOCK):
        column = min(first_column, height - _BLOCK)
        for first_x in range(0, width, _BLOCK):
            x, y = min(first_x, width - _BLOCK), column
            for words in simd.gather_four(stored, row_starts[x:], column, _BLOCK):  # four columns in each
                for shift in range(0, 32, 8):
                    simd.store(out, (height - 1 - y if flip else y) * width + x, simd.astype(words >> shift, np.uint8))
                    y += 1
