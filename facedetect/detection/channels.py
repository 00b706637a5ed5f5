"""The channels on which Haar features are measured, with one value for each cell of 2x2 pixels.

With gx and gy the central differences at a pixel, and x+ = max(x, 0), five channels measure its gradient:

    magnitude   |gx| + |gy| + max(|gx|, |gy|), within 12% of proportional to the gradient's length
    vertical    (|gx| - |gy|)+               horizontal    (|gy| - |gx|)+
    rising      (|gx + gy| - |gx - gy|)+     falling       (|gx - gy| - |gx + gy|)+

A cell holds the square root of its four pixels' total, scaled to 0..127. The root keeps strong edges from drowning
weak ones.

The other channels are its tones: grey, and for a model that looks at colour, Cb and Cr as in `facedetect.planes`.
They are linear, so that a veil of white or a colour cast adds the same to every cell, and cancels in a difference:

    grey        mean / 2                     blue, red     Cb - 64, Cr - 64

In models of file formats 1 to 3 they are not linear. Grey is a square root too, and blue is
64 + 128 (Cb - 128) / (grey + 16), as is red with Cr.
"""

from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline
from facedetect.planes import NO_COLOUR

CELL = 2
CELL_MAX = 127
CHANNELS = ("grey", "magnitude", "vertical", "horizontal", "rising", "falling", "blue", "red")
N_GREY_CHANNELS = CHANNELS.index("blue")
MAGNITUDE = CHANNELS.index("magnitude")
IS_TONE = np.isin(CHANNELS, ("grey", "blue", "red"))
LANES = 32
"""How many neighbouring cells, or windows, one vector holds."""
_PIXEL_LANES = CELL * LANES


@inline
def cell_channels(pixels: np.ndarray, start: int, pitch: int, linear: bool) -> tuple[Any, ...]:
    """The grey channels of `LANES` cells in a row. `start` is the pixel one above and one left of the first cell."""
    _, top1, top2, _ = _four_columns(pixels, start)
    upper0, upper1, upper2, upper3 = _four_columns(pixels, start + pitch)
    lower0, lower1, lower2, lower3 = _four_columns(pixels, start + 2 * pitch)
    _, bottom1, bottom2, _ = _four_columns(pixels, start + 3 * pitch)
    a = _gradient_parts(upper2 - upper0, lower1 - top1)
    b = _gradient_parts(upper3 - upper1, lower2 - top2)
    c = _gradient_parts(lower2 - lower0, bottom1 - upper1)
    d = _gradient_parts(lower3 - lower1, bottom2 - upper2)
    grey = upper1 + upper2 + lower1 + lower2
    return (
        grey >> 3 if linear else _root(grey, 4 * 255),
        _root(a[0] + b[0] + c[0] + d[0], 4 * 765),
        _root(a[1] + b[1] + c[1] + d[1], 4 * 255),
        _root(a[2] + b[2] + c[2] + d[2], 4 * 255),
        _root(a[3] + b[3] + c[3] + d[3], 4 * 510),
        _root(a[4] + b[4] + c[4] + d[4], 4 * 510),
    )


@inline
def colour_channels(pixels: np.ndarray, start: int, pitch: int, blue: Any, red: Any, linear: bool) -> tuple[Any, Any]:
    """The colour channels of the same cells, given vectors of their Cb and Cr."""
    if linear:
        return _centred(blue), _centred(red)
    _, upper1, upper2, _ = _four_columns(pixels, start + pitch)
    _, lower1, lower2, _ = _four_columns(pixels, start + 2 * pitch)
    scale = 4 * 128 / simd.astype(upper1 + upper2 + lower1 + lower2 + 4 * 16, np.float32)
    return _tint(blue, scale), _tint(red, scale)


@inline
def _centred(difference: Any) -> Any:
    return simd.minimum(simd.maximum(simd.astype(difference, np.int16) - NO_COLOUR // 2, 0), CELL_MAX)


@inline
def _tint(difference: Any, scale: Any) -> Any:
    value = (simd.astype(difference, np.float32) - NO_COLOUR) * scale + 64.5
    return simd.astype(simd.astype(simd.minimum(simd.maximum(value, 0), CELL_MAX), np.int32), np.int16)


@inline
def _four_columns(pixels: np.ndarray, start: int) -> tuple[Any, ...]:
    """For each cell, the pixel to its left, its own two and the pixel to its right."""
    left = simd.reinterpret(simd.load(pixels, start, _PIXEL_LANES), np.int16)
    right = simd.reinterpret(simd.load(pixels, start + CELL, _PIXEL_LANES), np.int16)
    return left & 255, (left >> 8) & 255, right & 255, (right >> 8) & 255


@inline
def _gradient_parts(gx: Any, gy: Any) -> tuple[Any, ...]:
    across, down = simd.absolute(gx), simd.absolute(gy)
    rising, falling = simd.absolute(gx + gy), simd.absolute(gx - gy)
    straight, diagonal = simd.maximum(across, down), simd.maximum(rising, falling)
    return diagonal + straight, straight - down, straight - across, diagonal - falling, diagonal - rising


@inline
def _root(total: Any, largest: int) -> Any:
    scaled = simd.astype(total, np.float32) * np.float32((CELL_MAX + 0.5) ** 2 / largest)
    return simd.astype(simd.astype(simd.sqrt(scaled), np.int32), np.int16)
