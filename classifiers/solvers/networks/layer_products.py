"""The three products of a layer in training: its sums, the gradient of its weights, and its inputs' errors.

Each is a `multiply` of int16, which takes two terms at a time. The first pairs neighbouring taps, the second pairs
images, and the third pairs channels.
"""

from typing import NamedTuple

import numpy as np

from classifiers.runtime.kernel import kernel

from .batch_normalisation import MOST_ERROR
from .convolution import as_words, multiply
from .layers import MOST_IMAGES, Architecture, Layer
from .network import SHORT_ONE, in_words

_CACHED_PIXELS = 128  # pairs of output pixels whose gradients are worked out together
_NOTHING = np.empty(0, np.uint32)


class RoundedWeights(NamedTuple):
    step: float
    forwards: np.ndarray
    backwards: list[np.ndarray]  # transposed, for each run of taps that leads to hidden units


class LayerProducts:
    """Sums and errors are (pixels of every image, channels); units and their errors are workspaces."""

    def __init__(self, architecture: Architecture, layer: Layer) -> None:
        self._layer, self._origins = layer, architecture.repeated(layer.origins)
        self._words = layer.taps[layer.words(2)[:, 0]].astype(np.uint32)
        self._rows = layer.channels * np.arange(max(MOST_IMAGES * len(layer.origins), len(layer.taps)), dtype=np.uint32)
        images = np.concatenate([image.offsets.ravel() for image in architecture.images])
        firsts = layer.origins[0] + layer.taps[[run[0] for run in layer.runs]]
        self._runs = [run for run, is_input in zip(layer.runs, np.isin(firsts, images), strict=True) if not is_input]
        self._zeros = np.zeros(max(layer.channels, len(layer.taps)), np.int32)
        shortcuts = architecture.repeated(layer.shortcut.pixels) if layer.shortcut else _NOTHING
        self.places = architecture.repeated(layer.output.pixels), shortcuts

    def rounded(self, weights: np.ndarray) -> RoundedWeights:
        """In steps so large that no sum can overflow."""
        sizes = abs(weights)
        most = max(sizes.sum(axis=0).max(), sizes.sum(axis=1).max())
        step = float(max(sizes.max() / 32000, most * 2 * MOST_ERROR / 2**31, 1e-20))
        whole = np.rint(weights * np.float32(1 / step)).astype(np.int16)
        backwards = [np.ascontiguousarray(whole.view(np.int32)[run[0] : run[-1] + 1].T) for run in self._runs]
        return RoundedWeights(step, as_words(in_words(self._layer, whole, 2)), backwards)

    def convolve(self, units: np.ndarray, weights: RoundedWeights, sums: np.ndarray) -> None:
        origins, scales = self._origins[: len(sums)], self._scales(weights.step / SHORT_ONE)
        ending = -np.inf, np.inf, sums.ravel(), self._rows[: len(sums)], _NOTHING
        multiply(units.ravel(), origins, self._words, weights.forwards, self._zeros, scales, *ending)

    def weights_gradient(self, pairs: np.ndarray, errors: np.ndarray, step: float) -> np.ndarray:
        """The sum over pixels of input times error. `pairs` are the units, `paired`."""
        layer, scales = self._layer, self._scales(step / SHORT_ONE)
        errors = paired(errors.reshape(-1, len(layer.origins) * layer.channels)).reshape(-1, layer.channels)
        gradient, rows = np.zeros((len(layer.taps), layer.channels), np.float32), self._rows[: len(layer.taps)]
        taps, origins = 2 * layer.taps.astype(np.uint32), 2 * self._origins[: len(errors)]
        _add_products(pairs.view(np.int16).ravel(), taps, origins, errors, self._zeros, scales, gradient.ravel(), rows)
        return gradient

    def pass_back(self, errors: np.ndarray, step: float, weights: RoundedWeights, unit_errors: np.ndarray) -> None:
        """Add to each input's error the sum of weight times error over the units that see it."""
        rows, origins = self._rows[: len(errors)], self._origins[: len(errors)]
        scales = self._scales(step * weights.step)
        channels = np.arange(0, errors.shape[1], 2, dtype=np.uint32)
        for run, transposed in zip(self._runs, weights.backwards, strict=True):
            ending = -np.inf, np.inf, unit_errors.ravel()[self._layer.taps[run[0]] :], origins, origins
            multiply(errors.ravel(), rows, channels, transposed, self._zeros, scales, *ending)

    def _scales(self, scale: float) -> np.ndarray:
        return np.full(len(self._zeros), scale, np.float32)


@kernel
def paired(rows: np.ndarray) -> np.ndarray:
    """Each two rows of int16 as one of words. An odd last row is paired with zeros."""
    words = np.empty(((len(rows) + 1) // 2, rows.shape[1]), np.int32)
    for index in range(len(words)):
        low, out = rows[2 * index], words[index]
        high = rows[2 * index + 1] if 2 * index + 1 < len(rows) else np.zeros_like(low)
        for at in range(len(out)):
            out[at] = np.uint16(low[at]) | np.int32(high[at]) << 16
    return words


@kernel
def _add_products(
    units: np.ndarray,
    taps: np.ndarray,
    origins: np.ndarray,
    errors: np.ndarray,
    zeros: np.ndarray,
    scales: np.ndarray,
    out: np.ndarray,
    rows: np.ndarray,
) -> None:
    for first in range(0, len(origins), _CACHED_PIXELS):
        some = slice(first, first + _CACHED_PIXELS)
        multiply(units, taps, origins[some], errors[some], zeros, scales, -np.inf, np.inf, out, rows, rows)
