"""Scaling deep and floating-point pixels to 8 bits.

A type says little about its range: uint16 often holds 10 or 12 bits, and floats run to 1, to 255 or to anything.
So the range is read from the values.
"""

import numpy as np

_VALUES_PER_BAND = 1 << 18
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def value_range(pixels: np.ndarray) -> tuple[float, float]:
    """The values that stand for black and for white."""
    if pixels.dtype == np.uint8 or pixels.size == 0:
        return 0, 255
    low, high = pixels.min().item(), pixels.max().item()
    if not np.isfinite([float(low), float(high)]).all():
        finite = np.isfinite(pixels)
        low, high = pixels.min(where=finite, initial=0).item(), pixels.max(where=finite, initial=0).item()
    if low < 0:
        return low, max(high, 0)
    if high <= 1:
        return 0, 1
    if pixels.dtype.kind == "f":
        return 0, 255 if 16 < high <= 255 else high
    n_bits = max(8, high.bit_length())
    return 0, (1 << n_bits + n_bits % 2) - 1


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """`pixels` as uint8, with their `value_range` spread over 0 to 255. NaN is black."""
    if pixels.dtype == np.uint8:
        return pixels
    black, white = value_range(pixels)
    result = np.empty(pixels.shape, np.uint8)
    if pixels.dtype.kind in "ui" and black == 0 and white >= 255:
        return np.right_shift(pixels, int(white).bit_length() - 8, out=result, casting="unsafe")
    band_height = max(1, _VALUES_PER_BAND * len(pixels) // max(pixels.size, 1))
    dtype = np.promote_types(pixels.dtype, np.float32 if white - black < _LARGEST_FLOAT32 else np.float64)
    for top in range(0, len(pixels), band_height):
        with np.errstate(invalid="ignore"):  # for the kind of NaN that signals
            band = np.subtract(pixels[top : top + band_height], black, dtype=dtype)
        band /= white - black
        band *= 255
        result[top : top + band_height] = np.rint(np.fmin(np.fmax(band, 0, out=band), 255, out=band), out=band)
    return result
