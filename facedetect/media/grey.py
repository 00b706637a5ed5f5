"""From pixels of any usual type and layout to the 8-bit planes that a model searches."""

from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_ranges
from facedetect.errors import ImageError
from facedetect.media.depth import to_8_bits
from facedetect.planes import NO_COLOUR, Planes

_RED, _GREEN, _BLUE = 9798, 19235, 3735  # ITU-R BT.601 in units of 2**-15, which rounds as OpenCV's cvtColor does
_BLUE_SCALE, _RED_SCALE = 144, 182  # in 256ths
_TRANSPARENT_GREY = 128
_LANES = 32
_PIXELS_PER_THREAD = 1 << 19
_PIXELS_PER_BAND = 1 << 16  # the copy of a strided band stays in the cache


def as_channels(pixels: np.ndarray) -> np.ndarray:
    """`pixels` as (H, W, channels), if they are an image."""
    if pixels.ndim == 2:
        pixels = pixels[:, :, None]
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4:
        raise ImageError(f"an image array has shape (height, width) or (height, width, 1 to 4), not {pixels.shape}")
    if pixels.dtype.kind not in "buif":
        raise ImageError(f"an image array holds integers or floats, not {pixels.dtype}")
    return pixels


def to_planes(pixels: np.ndarray, colour: bool = True, bgr: bool = False, threads: int | None = None) -> Planes:
    """Grey, grey and alpha, RGB or RGBA pixels of any numeric type, with their colour if it is wanted.

    Fully transparent pixels become one flat grey, whatever colour they hide.
    """
    pixels = as_channels(pixels)
    n_channels = pixels.shape[2]
    if n_channels <= 2:
        grey = to_8_bits(pixels[:, :, 0])
        return Planes(grey if n_channels == 1 else np.where(pixels[:, :, 1] == 0, np.uint8(_TRANSPARENT_GREY), grey))
    if pixels.dtype != np.uint8:
        shown = pixels[:, :, 3:] != 0
        pixels = to_8_bits(pixels[:, :, :3])
        pixels = np.where(shown, pixels, np.uint8(_TRANSPARENT_GREY)) if n_channels == 4 else pixels
    return _weigh_channels(pixels, colour, bgr, threads)


def _weigh_channels(pixels: np.ndarray, colour: bool, bgr: bool, threads: int | None) -> Planes:
    """Grey is ``(9798 R + 19235 G + 3735 B + 16384) >> 15``."""
    height, width, n_channels = pixels.shape
    if width < _LANES:
        wide = _weigh_channels(np.pad(pixels, ((0, 0), (0, _LANES), (0, 0))), colour and width > 1, bgr, threads)
        return Planes(wide.grey[:, :width].copy(), tuple(plane[:, : width // 2].copy() for plane in wide.colour))
    grey = np.empty((height, width), np.uint8)
    blue, red = np.empty((2, height // 2 * colour, width // 2), np.uint8)
    if n_channels == 3 and pixels.strides[2] < 0:  # frame[:, :, ::-1] is read in place
        pixels, bgr = pixels[:, :, ::-1], not bgr
    pairs_a_band = height + 1 if pixels.flags.c_contiguous else max(1, _PIXELS_PER_BAND // (2 * width))

    def convert(start: int, stop: int) -> None:
        for first in range(start, stop, pairs_a_band):
            pairs = slice(first, min(first + pairs_a_band, stop))
            rows = slice(2 * pairs.start, 2 * pairs.stop)
            band = pixels[rows].ravel()
            band.flags.writeable = False  # one compiled signature serves writable and read-only input
            _weigh(band, n_channels, bgr, grey[rows], blue[pairs], red[pairs])

    thread_ranges(convert, (height + 1) // 2, threads, grain=_PIXELS_PER_THREAD // (2 * width))
    return Planes(grey, (blue, red) if blue.size else ())


@kernel
def _weigh(pixels: np.ndarray, n_channels: int, bgr: bool, grey: np.ndarray, blue: np.ndarray, red: np.ndarray) -> None:
    """A vector at a time, in two rows at once. The last vectors of a row overlap. `blue` and `red` may be empty."""
    height, width = grey.shape
    for y in range(0, height, 2):
        below = min(y + 1, height - 1)
        for column in range(0, width + width % 2 * _LANES, _LANES):
            # `x` is odd only for the last column of an odd width.
            x = min(column, width // 2 * 2 - _LANES) if column < width else width - _LANES
            upper, lower = _words(pixels, n_channels, y * width + x), _words(pixels, n_channels, below * width + x)
            upper_grey, lower_grey = _luma(upper, bgr), _luma(lower, bgr)
            simd.store(grey, y * width + x, simd.astype(upper_grey, np.uint8))
            simd.store(grey, below * width + x, simd.astype(lower_grey, np.uint8))
            if y // 2 < len(blue) and x % 2 == 0:
                outer = _in_pairs((upper & 0xFF00FF) + (lower & 0xFF00FF))  # red and blue at once
                blues, reds = (outer & 0xFFFF, outer >> 16) if bgr else (outer >> 16, outer & 0xFFFF)
                greys, at = _in_pairs(upper_grey + lower_grey), y // 2 * (width // 2) + x // 2
                simd.store(blue, at, _difference(blues - greys, _BLUE_SCALE))
                simd.store(red, at, _difference(reds - greys, _RED_SCALE))


@inline
def _words(pixels: np.ndarray, n_channels: int, first: int) -> Any:
    """A vector with a pixel in each lane, and its colours in the three low bytes."""
    if n_channels == 3:
        return simd.reinterpret(simd.pad_triples(simd.load(pixels, 3 * first, 96)), np.int32)
    words = simd.reinterpret(simd.load(pixels, 4 * first, 128), np.int32)
    return simd.where((words >> 24) == 0, _TRANSPARENT_GREY * 0x010101, words)


@inline
def _luma(words: Any, bgr: bool) -> Any:
    first, last = (np.int16(_BLUE), np.int16(_RED)) if bgr else (np.int16(_RED), np.int16(_BLUE))
    return ((words & 255) * first + ((words >> 8) & 255) * _GREEN + ((words >> 16) & 255) * last + 16384) >> 15


@inline
def _in_pairs(values: Any) -> Any:
    """The sum of each two neighbouring lanes."""
    pairs = simd.reinterpret(values, np.int64)
    return simd.astype(pairs + (pairs >> 32), np.int32)


@inline
def _difference(total_of_four: Any, scale: int) -> Any:
    return simd.astype(simd.minimum(((total_of_four * scale + 512) >> 10) + NO_COLOUR, 255), np.uint8)
