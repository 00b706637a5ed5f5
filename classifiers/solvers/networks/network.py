"""A trained network, and running it: in real numbers, or faster and the same on every machine in integers."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime.kernel import kernel

from .convolution import BYTE_RUN, aligned, as_words, multiply
from .layers import MOST_IMAGES, Architecture, Layer

BYTE_ONE, BYTE_ZERO, BYTE_MAX = 20, 64, 127
"""In bytes, a unit is in 20ths, and so is an input, whose zero is 64. Both have seven bits."""
CEILING = BYTE_MAX / BYTE_ONE
"""A unit is ``min(max(sum, 0), CEILING)``. So its range is known, and it fits a byte with no calibration."""
SHORT_ONE = 256
"""In 16 bits, inputs and units are in this fraction."""
_MOST_SHIFT = 14
_CACHED_BYTES = 400_000  # of workspaces, which go through the layers together


@dataclass(frozen=True, eq=False)
class Network:
    """An architecture with each layer's float32 weights (taps, channels) and biases."""

    architecture: Architecture
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    def run(self, *images: np.ndarray) -> np.ndarray:
        """The outputs (n, channels), given a stack of images (n, height, width, depth) for each branch."""
        return in_floats(self).run(*images)


class _Numbers(NamedTuple):
    """One layer, as `multiply` takes it."""

    weights: np.ndarray  # (words, taps in a word, channels)
    start: np.ndarray
    scales: np.ndarray


class Program:
    """A network whose units are of one `dtype`, as flat arrays for `run_layers`."""

    def __init__(self, architecture: Architecture, numbers: Sequence[_Numbers], dtype: Any, ceiling: float) -> None:
        self.architecture, self.dtype, self.n_outputs = architecture, np.dtype(dtype), architecture.layers[-1].channels
        self.batch = min(max(_CACHED_BYTES // (architecture.size * self.dtype.itemsize), 1), MOST_IMAGES)
        offsets, counts = [], []
        for layer in architecture.layers:
            taps = layer.taps[layer.words(4 // self.dtype.itemsize)[:, 0]]
            lists = layer.origins, layer.output.pixels, (layer.shortcut or layer.output).pixels
            offsets += [taps.astype(np.uint32), *(architecture.repeated(part, self.batch) for part in lists)]
            if layer is architecture.layers[-1]:  # which writes to the outputs
                offsets[-2] = self.n_outputs * np.arange(self.batch, dtype=np.uint32)
            counts.append((len(taps), len(layer.origins), layer.channels, layer.shortcut is not None))
        words = [as_words(layer.weights) for layer in numbers]
        weights = [
            part.ravel() for layer, b in zip(numbers, words, strict=True) for part in (layer.start.astype(b.dtype), b)
        ]
        scales = np.concatenate([layer.scales for layer in numbers], dtype=np.float32)
        arrays = np.array(counts, np.int64), np.concatenate(offsets), aligned(np.concatenate(weights)), scales
        self.arguments = *arrays, self.batch, float(ceiling)

    def workspaces(self, n_images: int) -> np.ndarray:
        """Blank ones, for up to a `batch` of images."""
        return np.zeros((min(n_images, self.batch), self.architecture.size), self.dtype)

    def run(self, *images: np.ndarray) -> np.ndarray:
        """As `Network.run`, for images that are on the scale of this `dtype`."""
        maps = self.architecture.images
        if [stack.shape[1:] for stack in images] != [image.shape for image in maps]:
            raise ValueError(f"the images must be of shape {', '.join(str(image.shape) for image in maps)}")
        outputs, spaces = np.empty((len(images[0]), self.n_outputs), np.float32), self.workspaces(len(images[0]))
        for first in range(0, len(outputs), self.batch):
            some = outputs[first : first + self.batch]
            for image, stack in zip(maps, images, strict=True):
                image.view(spaces)[: len(some)] = stack[first : first + self.batch]
            run_layers(spaces, some, *self.arguments)
        return outputs


def in_floats(network: Network) -> Program:
    parts = zip(network.weights, network.biases, strict=True)
    numbers = [_Numbers(weights[:, None], bias, np.ones(len(bias))) for weights, bias in parts]
    return Program(network.architecture, numbers, np.float32, CEILING)


@functools.lru_cache(16)
def in_bytes(network: Network) -> Program:
    """Each channel's weights are scaled to fill 8 bits, or as far as keeps a `BYTE_RUN` within 16.

    No image may be padded, because its zero is `BYTE_ZERO`.
    """
    architecture, numbers = network.architecture, []
    is_input = np.zeros(architecture.size, bool)
    for image in architecture.images:
        is_input[image.offsets] = True
    for layer, weights, bias in zip(architecture.layers, network.weights, network.biases, strict=True):
        words, is_last = in_words(layer, weights, 4).astype(float), layer is architecture.layers[-1]
        runs = np.pad(words, [(0, -len(words) % BYTE_RUN), (0, 0), (0, 0)]).reshape(-1, BYTE_RUN, 2, 2, layer.channels)
        # The larger of a run's positive and negative totals, in either half of a word.
        most = (abs(runs).sum(axis=(1, 3)) + abs(runs.sum(axis=(1, 3)))).max(axis=(0, 1)) / 2
        # Rounding may add a half to each of a run's weights.
        step = np.maximum(abs(words).max(axis=(0, 1)) / 127, most / (32767 // BYTE_MAX - BYTE_RUN)).clip(1e-6)
        on_inputs = np.rint(weights[is_input[layer.origins[0] + layer.taps]] / step)
        start = (bias * BYTE_ONE + 0.5 * (not is_last)) / step - BYTE_ZERO * on_inputs.sum(axis=0)
        scales = step / BYTE_ONE if is_last else step
        numbers.append(_Numbers(np.rint(words / step).astype(np.int8), _whole(start), scales))
    return Program(architecture, numbers, np.uint8, BYTE_MAX)


def in_shorts(network: Network) -> Program:
    """As the networks of model format 3 run: in 16 bits, with no `CEILING`, and with outputs in `SHORT_ONE`."""
    numbers = []
    for layer, weights, bias in zip(network.architecture.layers, network.weights, network.biases, strict=True):
        scale = 2 ** min(max(math.floor(math.log2(32767 / (abs(weights).max() + 1e-6))), 0), _MOST_SHIFT)
        whole = np.rint(in_words(layer, weights, 2) * scale).clip(-32767, 32767).astype(np.int16)
        start = _whole((bias.astype(float) * SHORT_ONE + 0.5) * scale)
        numbers.append(_Numbers(whole, start, np.full(layer.channels, 1 / scale)))
    return Program(network.architecture, numbers, np.int16, 32767)


def in_words(layer: Layer, weights: np.ndarray, length: int) -> np.ndarray:
    """The weights as (words, `length`, channels)."""
    return np.vstack([weights, np.zeros_like(weights[:1])])[layer.words(length)]


def _whole(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(-(2**31), 2**31 - 1).astype(np.int32)


@kernel
def run_layers(
    units: np.ndarray,
    outputs: np.ndarray,
    counts: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    batch: int,
    ceiling: float,
) -> None:
    """Fill each row of `outputs`, from a workspace of `units`. The rest are the `Program.arguments`."""
    for layer in range(len(counts)):
        n_words, n_pixels, width, has_shortcut = counts[layer, 0], counts[layer, 1], counts[layer, 2], counts[layer, 3]
        taps, lists, room, n_rows = offsets[:n_words], offsets[n_words:], batch * n_pixels, len(outputs) * n_pixels
        origins, places, shortcuts = lists[:n_rows], lists[room:][:n_rows], lists[2 * room :][: n_rows * has_shortcut]
        start, b = weights[:width], weights[width : width * (1 + n_words)].reshape(n_words, width)
        if layer + 1 < len(counts):
            multiply(units, origins, taps, b, start, scales, 0.0, ceiling, units, places, shortcuts)
        else:
            multiply(units, origins, taps, b, start, scales, -np.inf, np.inf, outputs, places, shortcuts)
        offsets, weights, scales = lists[3 * room :], weights[width * (1 + n_words) :], scales[width:]
