"""Batch normalisation and the activation that follows it, forwards and backwards.

`sums` are (pixels, channels). Their units lie in the workspaces at `places`, and the units that are added to them at
`shortcuts`, unless that is empty.
"""

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import kernel

from .layers import CHANNEL_STEP as STEP
from .network import CEILING, SHORT_ONE

LEAST_VARIANCE = 1e-5
MOST_ERROR = 4096
"""Errors are rounded to whole steps, of which the largest has about this many."""
_TOP = round(CEILING * SHORT_ONE)


@kernel
def normalise(
    sums: np.ndarray,
    bias: np.ndarray,
    moments: np.ndarray,
    units: np.ndarray,
    places: np.ndarray,
    shortcuts: np.ndarray,
) -> None:
    """``units = clip((sums - mean) / std + bias + shortcut)``. `moments` gets each channel's mean and variance."""
    n_pixels, width = sums.shape
    for channel in range(0, width, STEP):
        near = simd.load(sums, channel, STEP)  # measuring from a typical value keeps float32 accurate
        total = squares = simd.full(0, np.float32, STEP)
        for pixel in range(n_pixels):
            value = simd.load(sums, pixel * width + channel, STEP) - near
            total, squares = total + value, squares + value * value
        shift = total / n_pixels
        mean, variance = near + shift, simd.maximum(squares / n_pixels - shift * shift, 0)
        simd.store(moments, channel, mean)
        simd.store(moments, width + channel, variance)
        scale = SHORT_ONE / simd.sqrt(variance + LEAST_VARIANCE)
        offset = simd.load(bias, channel, STEP) * SHORT_ONE + 0.5
        for pixel in range(n_pixels):
            value = (simd.load(sums, pixel * width + channel, STEP) - mean) * scale + offset
            if len(shortcuts):
                value += simd.astype(simd.load(units, shortcuts[pixel] + channel, STEP), np.float32)
            value = simd.minimum(simd.maximum(value, 0), _TOP)
            simd.store(units, places[pixel] + channel, simd.astype(value, np.int16))


@kernel
def normalise_back(
    sums: np.ndarray,
    moments: np.ndarray,
    units: np.ndarray,
    unit_errors: np.ndarray,
    places: np.ndarray,
    shortcuts: np.ndarray,
    errors: np.ndarray,
    bias_gradient: np.ndarray,
) -> float:
    """Fill `errors` with those of the sums, in steps of the size that is returned, and add to the shortcuts' errors.

    With x the normalised sum and e the error of a unit that is not clipped, it is (e - mean(e) - x mean(e x)) / std.
    """
    n_pixels, width = sums.shape
    scales, with_x, largest = 1 / np.sqrt(moments[1] + np.float32(LEAST_VARIANCE)), np.empty_like(moments[0]), 1e-30
    for channel in range(0, width, STEP):
        mean, scale = simd.load(moments, channel, STEP), simd.load(scales, channel, STEP)
        total = products = most = simd.full(0, np.float32, STEP)
        for pixel in range(n_pixels):
            at = places[pixel] + channel
            unit = simd.load(units, at, STEP)
            error = simd.where((unit > 0) & (unit < _TOP), simd.load(unit_errors, at, STEP), 0)
            simd.store(unit_errors, at, error)
            total, most = total + error, simd.maximum(most, simd.absolute(error))
            products += error * (simd.load(sums, pixel * width + channel, STEP) - mean)
            if len(shortcuts):
                at = shortcuts[pixel] + channel
                simd.store(unit_errors, at, simd.load(unit_errors, at, STEP) + error)
        simd.store(bias_gradient, channel, total)
        simd.store(with_x, channel, products * scale * scale / n_pixels)
        for lane in range(STEP):
            largest = max(largest, simd.lane(most * scale, lane))
    step = largest / MOST_ERROR
    for channel in range(0, width, STEP):
        mean, scale = simd.load(moments, channel, STEP), simd.load(scales, channel, STEP) / step
        mean_error, slope = simd.load(bias_gradient, channel, STEP) / n_pixels, simd.load(with_x, channel, STEP)
        for pixel in range(n_pixels):
            at = pixel * width + channel
            error = simd.load(unit_errors, places[pixel] + channel, STEP) - mean_error
            error = (error - (simd.load(sums, at, STEP) - mean) * slope) * scale
            error = simd.minimum(simd.maximum(simd.rint(error), -2 * MOST_ERROR), 2 * MOST_ERROR)
            simd.store(errors, at, simd.astype(error, np.int16))
    return step
