"""From pixels of any usual type and layout to the 8-bit grey array that a model searches."""

from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_ranges
from facedetect.errors import ImageError
from facedetect.media.depth import to_8_bits

_RED, _GREEN, _BLUE = 9798, 19235, 3735  # ITU-R BT.601 in units of 2**-15, which rounds as OpenCV's cvtColor does
_TRANSPARENT_GREY = 128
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


def to_grey(pixels: np.ndarray, bgr: bool = False, threads: int | None = None) -> np.ndarray:
    """Grey, grey and alpha, RGB or RGBA pixels of any numeric type, as uint8 (H, W).

    Fully transparent pixels become one flat grey, whatever colour they hide.
    """
    pixels = as_channels(pixels)
    n_channels = pixels.shape[2]
    if n_channels <= 2:
        grey = to_8_bits(pixels[:, :, 0])
    elif pixels.dtype == np.uint8:
        return _weigh_channels(pixels, bgr, threads, flatten_transparent=True)
    else:
        grey = rgb_to_grey(to_8_bits(pixels[:, :, :3]), bgr, threads)
    return grey if n_channels % 2 else np.where(pixels[:, :, -1] == 0, np.uint8(_TRANSPARENT_GREY), grey)


def rgb_to_grey(pixels: np.ndarray, bgr: bool = False, threads: int | None = None) -> np.ndarray:
    """``(9798 R + 19235 G + 3735 B + 16384) >> 15`` for uint8 (H, W, 3 or 4), as uint8 (H, W). Alpha is ignored."""
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (3, 4):
        raise ImageError(f"colour pixels are uint8 (height, width, 3 or 4), not {pixels.dtype} {pixels.shape}")
    return _weigh_channels(pixels, bgr, threads, flatten_transparent=False)


def _weigh_channels(pixels: np.ndarray, bgr: bool, threads: int | None, flatten_transparent: bool) -> np.ndarray:
    height, width, n_channels = pixels.shape
    grey = np.empty((height, width), np.uint8)
    if grey.size == 0:
        return grey
    if n_channels == 3 and pixels.strides[2] < 0:  # frame[:, :, ::-1] is read in place
        pixels, bgr = pixels[:, :, ::-1], not bgr
    first, last = (_BLUE, _RED) if bgr else (_RED, _BLUE)
    band_height = height if pixels.flags.c_contiguous else max(1, _PIXELS_PER_BAND // width)

    def convert(start: int, stop: int) -> None:
        for top in range(start, stop, band_height):
            rows = slice(top, min(top + band_height, stop))
            band = pixels[rows].ravel()
            band.flags.writeable = False  # one compiled signature serves writable and read-only input
            _weigh(band, n_channels, first, last, flatten_transparent, grey[rows].ravel())

    thread_ranges(convert, height, threads, grain=_PIXELS_PER_THREAD // width)
    return grey


@inline
def _luma(red_or_blue: Any, green: Any, blue_or_red: Any, first: int, last: int) -> Any:
    """Of single pixels or of vectors, in 32 bits or more."""
    return (red_or_blue * np.int16(first) + green * _GREEN + blue_or_red * np.int16(last) + 16384) >> 15


@kernel
def _weigh(
    pixels: np.ndarray, n_channels: int, first: int, last: int, flatten_transparent: bool, grey: np.ndarray
) -> None:
    whole = grey.size // 16 * 16
    flatten_transparent &= n_channels == 4
    for index in range(0, whole, 16):
        if n_channels == 3:
            words = simd.reinterpret(simd.pad_triples(simd.load(pixels, 3 * index, 48)), np.int32)
        else:
            words = simd.reinterpret(simd.load(pixels, 4 * index, 64), np.int32)
        values = _luma(words & 255, (words >> 8) & 255, (words >> 16) & 255, first, last)
        if flatten_transparent:
            values = simd.where((words >> 24) == 0, _TRANSPARENT_GREY, values)
        simd.store(grey, index, simd.astype(values, np.uint8))
    for index in range(whole, grey.size):
        at = n_channels * index
        value = _luma(np.int64(pixels[at]), np.int64(pixels[at + 1]), np.int64(pixels[at + 2]), first, last)
        grey[index] = _TRANSPARENT_GREY if flatten_transparent and pixels[at + 3] == 0 else value
