"""Resizing grey images in exact integer arithmetic, so that every machine gets the same pixels.

Pixel d of an axis resized from n to m pixels lies at p = (d + 0.5) n / m - 0.5 in the source. It mixes pixels
floor(p) and floor(p) + 1 with weights in 256ths, and is rounded once, after both axes.
"""

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel

COLUMN_STEP = 16


def kernel_ready(image: np.ndarray) -> np.ndarray:
    """`image` in the one form for which kernels are compiled: contiguous and read-only."""
    image = np.ascontiguousarray(image).view()
    image.flags.writeable = False
    return image


@inline
def _taps(index: float, source_length: int, target_length: float) -> tuple[int, int]:
    """The first of the two source pixels of a target pixel, and the weight of the second. The ends repeat."""
    index = min(max(index, 0), target_length - 1)
    position = (1 / (target_length / source_length)) * (index + 0.5) - 0.5
    first = int(np.floor(position))
    if first < 0 or first >= source_length - 1:
        return min(max(first, 0), source_length - 1), 0
    return first, int(np.rint(256 * (position - first)))


@kernel
def resize_region(source: np.ndarray, width: float, height: float, left: float, top: float, out: np.ndarray) -> None:
    """Fill `out` with the part from (`left`, `top`) on of `source` resized to `width` x `height`.

    The part may pass the edges, whose pixels then repeat. `out` is uint8, and a multiple of `COLUMN_STEP` wide.
    """
    n_rows, n_columns = out.shape
    per_column = np.empty((3, n_columns), np.int32)
    columns, choices, weights = per_column[0], per_column[1], per_column[2]
    start, all_near = _taps(left, source.shape[1], width)[0], True
    for x in range(n_columns):
        column, weights[x] = _taps(left + x, source.shape[1], width)
        columns[x] = column - start
        past_first = columns[x] - columns[x & -4]
        choices[x], all_near = 0x03020100 + 0x02020202 * past_first, all_near and past_first <= 6
    span = min(np.intp(columns[-1]) + 2, source.shape[1] - start)
    line = np.empty(span + 32, np.uint16)
    for y in range(n_rows):
        row, weight = _taps(top + y, source.shape[0], height)
        _mix_rows(source, row * source.shape[1] + start, source.shape[1] if weight else 0, weight, span, line)
        for x in range(0, n_columns, COLUMN_STEP):
            if all_near:  # as they are unless the image shrinks by more than half
                pairs = simd.gather_near(line, columns, choices, x, COLUMN_STEP)
            else:
                pairs = simd.gather(line, columns, x, np.uint32, COLUMN_STEP)
            first, second = simd.reinterpret(pairs & 0xFFFF, np.int32), simd.reinterpret(pairs >> 16, np.int32)
            total = (first << 8) + (second - first) * simd.load(weights, x, COLUMN_STEP)
            simd.store(out, y * n_columns + x, simd.astype((total + 32768) >> 16, np.uint8))


@inline
def _mix_rows(source: np.ndarray, upper: int, gap: int, weight: int, span: int, line: np.ndarray) -> None:
    """What this writes past `span` gets no weight."""
    whole = min(span + 31, source.size - upper - gap) // 32 * 32  # vectors may run on, but not past the image
    for x in range(0, whole, 32):
        above = simd.astype(simd.load(source, upper + x, 32), np.uint16)
        below = simd.astype(simd.load(source, upper + gap + x, 32), np.uint16)
        simd.store(line, x, above * (256 - weight) + below * weight)
    for x in range(whole, span):
        line[x] = source.flat[upper + x] * (256 - weight) + source.flat[upper + gap + x] * weight


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """`image` at another size. It is halved first as often as fits, so that no source pixel is skipped."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = halve(image)
    out = np.empty((height, -(-width // COLUMN_STEP) * COLUMN_STEP), np.uint8)
    resize_region(kernel_ready(image), width / 1, height / 1, 0.0, 0.0, out)
    return out[:, :width]


def halve(image: np.ndarray) -> np.ndarray:
    """The mean of each 2x2 block. An odd last row or column is dropped."""
    out = np.empty((image.shape[0] // 2, image.shape[1] // 2), np.uint8)
    halve_into(kernel_ready(image), out)
    out.flags.writeable = False
    return out


@kernel
def halve_into(image: np.ndarray, out: np.ndarray) -> None:
    pitch, width = image.shape[1], out.shape[1]
    for y in range(len(out)):
        for x in range(0, width - COLUMN_STEP + 1, COLUMN_STEP):
            upper = simd.reinterpret(simd.load(image, 2 * (y * pitch + x), 32), np.uint16)
            lower = simd.reinterpret(simd.load(image, 2 * (y * pitch + x) + pitch, 32), np.uint16)
            total = (upper & 255) + (upper >> 8) + (lower & 255) + (lower >> 8)
            simd.store(out, y * width + x, simd.astype((total + 2) >> 2, np.uint8))
        for x in range(width - width % COLUMN_STEP, width):
            total = 2 + image[2 * y, 2 * x] + image[2 * y, 2 * x + 1]
            out[y, x] = (total + image[2 * y + 1, 2 * x] + image[2 * y + 1, 2 * x + 1]) >> 2
