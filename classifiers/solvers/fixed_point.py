"""A trained network in 16-bit integers, which runs twice as fast as in float32 and the same on every machine."""

import math

import numpy as np

from .convolution import MOST_IMAGES, Network, aligned, multiply

FIXED_ONE = 256
"""Inputs, units and outputs are int16, in this fraction. Normalised units stay well inside the range that is left."""
_MOST_SHIFT = 14
_NO_FLOOR = -(2**31)


class FixedPointNetwork:
    """`network`, whose images must have an even number of channels, since products are taken two at a time."""

    def __init__(self, network: Network) -> None:
        self.input_shape, self._layers = network.layers[0].input_shape, []
        if self.input_shape[2] % 2:
            raise ValueError("a network in fixed point needs an even number of input channels")
        for layer, weights, bias in zip(network.layers, network.weights, network.biases, strict=True):
            shift = min(max(math.floor(math.log2(32767 / (abs(weights).max() + 1e-6))), 0), _MOST_SHIFT)
            whole = np.rint(weights * 2**shift).clip(-32767, 32767).astype(np.int16)
            pairs = whole.reshape(-1, 2, layer.channels).swapaxes(1, 2).copy().view(np.int32)[..., 0]
            start = (
                np.rint((bias.astype(float) * FIXED_ONE + 0.5) * 2**shift).clip(_NO_FLOOR, 2**31 - 1).astype(np.int32)
            )
            origins = layer.origins(MOST_IMAGES).reshape(MOST_IMAGES, -1) // 2
            floor = _NO_FLOOR if layer is network.layers[-1] else 0
            self._layers.append((origins, (layer.taps[::2] // 2, aligned(pairs), start, floor), layer.channels, shift))

    def run(self, images: np.ndarray) -> np.ndarray:
        """The outputs (n, channels) for contiguous images, both as int16."""
        if images.dtype != np.int16 or images.shape[1:] != self.input_shape:
            raise ValueError(f"images must be int16, and each of shape {self.input_shape}")
        if len(images) > MOST_IMAGES:
            return np.concatenate(
                [self.run(images[at : at + MOST_IMAGES]) for at in range(0, len(images), MOST_IMAGES)]
            )
        units = images
        for origins, constants, n_channels, shift in self._layers:
            inputs, rows = units.ravel().view(np.int32), origins[: len(images)].ravel()
            units = np.empty((len(rows), n_channels), np.int16)
            multiply(inputs, rows, *constants, units, shift)
        return units
