"""Convolution as a product of matrices.

A layer's weights have a row for each input that a unit sees (a tap) and a column for each of its output channels.
With a row of taps for each output pixel, convolving is

    out[pixel, channel] = bias[channel] + sum over taps of image[origin[pixel] + offset[tap]] x weights[tap, channel]

The matrix of taps is never built: `multiply` reads it through the two lists of offsets (Dukhan 2019). With the lists
swapped, the same kernel gives the gradient of the weights.

The image is float32, int16 or uint8. Four bytes of it, a word, meet four bytes of weights in one instruction, so the
narrow types are two and nearly four times as fast.
"""

from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.processor import REGISTER_BYTES

from .layers import CHANNEL_STEP

BYTE_RUN = 8
"""AVX2 adds the products of this many words of bytes in 16 bits, so their weights must not be too large together."""
_WIDE = REGISTER_BYTES // 2  # two registers of sums
_WIDEST = _WIDE + CHANNEL_STEP  # a register that is left over joins the last two, since alone it would be slow
_ROWS, _CACHED_ROWS = 6, 48


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, so that no vector of it lies across two."""
    room = np.empty(array.nbytes + 64, np.uint8)
    start = -room.ctypes.data % 64
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def as_words(weights: np.ndarray) -> np.ndarray:
    """Weights (words, taps in a word, channels) as the `b` of `multiply`."""
    words = aligned(weights.swapaxes(1, 2))
    return (words if words.dtype == np.float32 else words.view(np.int32))[..., 0]


@kernel
def multiply(
    a: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    b: np.ndarray,
    start: np.ndarray,
    scales: np.ndarray,
    low: float,
    high: float,
    out: np.ndarray,
    places: np.ndarray,
    addends: np.ndarray,
) -> None:
    """``out[places[i] + j] = scales[j] x (start[j] + sum over k of a[rows[i] + columns[k]] . b[k, j])``.

    Unless `addends` is empty, ``out[addends[i] + j]`` is added. The result is then clipped to `low` and `high`.
    """
    width = b.shape[1]
    last_width = min(_WIDEST, width) if width % _WIDE else 0  # of the one strip that is not `_WIDE`
    wide_end, ending = width - last_width, (scales, low, high, out, places, addends)
    for first in range(0, len(rows), _CACHED_ROWS):
        some = first, min(first + _CACHED_ROWS, len(rows))
        for j in range(0, wide_end, _WIDE):
            _strip(a, rows, some, columns, b, j, simd.load(start, j, _WIDE), ending)
        if _WIDE > CHANNEL_STEP:  # a constant, so other processors compile none of this
            if last_width == _WIDEST:
                _strip(a, rows, some, columns, b, wide_end, simd.load(start, wide_end, _WIDEST), ending)
            elif last_width:
                _strip(a, rows, some, columns, b, wide_end, simd.load(start, wide_end, CHANNEL_STEP), ending)


@inline
def _strip(
    a: np.ndarray, rows: np.ndarray, some: Any, columns: np.ndarray, b: np.ndarray, j: int, start: Any, ending: Any
) -> None:
    """One vector's worth of columns, six rows at a time: enough sums in registers to keep the multipliers busy."""
    last, run, zero = len(rows) - 1, simd.longest_run(a, BYTE_RUN), simd.full(0, b.dtype, start)
    n_in_runs = len(columns) // run * run
    for i in range(some[0], some[1], _ROWS):
        r0, r1, r2 = rows[i], rows[min(i + 1, last)], rows[min(i + 2, last)]
        r3, r4, r5 = rows[min(i + 3, last)], rows[min(i + 4, last)], rows[min(i + 5, last)]
        factors = a, (r0, r1, r2, r3, r4, r5), columns, b, j, zero
        totals = _add_run(factors, n_in_runs, len(columns) - n_in_runs, (start, start, start, start, start, start))
        for first in range(0, n_in_runs, run):  # a loop of a known length compiles to tighter code
            totals = _add_run(factors, first, run, totals)
        _store(totals[0], i, j, ending)
        _store(totals[1], i + 1, j, ending)
        _store(totals[2], i + 2, j, ending)
        _store(totals[3], i + 3, j, ending)
        _store(totals[4], i + 4, j, ending)
        _store(totals[5], i + 5, j, ending)


@inline
def _add_run(factors: Any, first: int, count: int, totals: Any) -> Any:
    a, (r0, r1, r2, r3, r4, r5), columns, b, j, zero = factors
    s0 = s1 = s2 = s3 = s4 = s5 = zero
    for step in range(count):
        at, words = columns[np.uintp(first + step)], simd.load(b, (first + step) * b.shape[1] + j, zero)
        s0, s1 = simd.dot_add(words, a, r0 + at, s0), simd.dot_add(words, a, r1 + at, s1)
        s2, s3 = simd.dot_add(words, a, r2 + at, s2), simd.dot_add(words, a, r3 + at, s3)
        s4, s5 = simd.dot_add(words, a, r4 + at, s4), simd.dot_add(words, a, r5 + at, s5)
    t0, t1, t2, t3, t4, t5 = totals
    t0, t1, t2 = t0 + simd.dot_total(a, s0), t1 + simd.dot_total(a, s1), t2 + simd.dot_total(a, s2)
    return t0, t1, t2, t3 + simd.dot_total(a, s3), t4 + simd.dot_total(a, s4), t5 + simd.dot_total(a, s5)


@inline
def _store(sums: Any, i: int, j: int, ending: Any) -> None:
    scales, low, high, out, places, addends = ending
    if i < len(places):
        values = simd.astype(sums, np.float32) * simd.load(scales, j, sums)
        if len(addends):
            values += simd.astype(simd.load(out, addends[np.uintp(i)] + j, sums), np.float32)
        values = simd.minimum(simd.maximum(values, low), high)
        simd.store(out, places[np.uintp(i)] + j, simd.astype(values, out.dtype))
