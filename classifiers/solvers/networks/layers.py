"""The plan of a convolutional network: its layers, and where in memory each one reads and writes.

All the feature maps of one image lie end to end in one row of numbers, its workspace. A layer is then two lists of
offsets: the `origins` of its output pixels, and the `taps`, from an origin to each input that a unit sees. A map that
is read with padding has a border, which nothing writes to and so stays zero.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

CHANNEL_STEP = 16
"""A layer has a multiple of this many channels, so that they fill whole vectors."""
MOST_IMAGES = 64
"""How many go through the layers together."""
MOST_UNITS = 1 << 25
"""In one workspace, so that offsets fit 32 bits."""
RESIDUAL = "residual"

Shape = tuple[int, int, int]


class Convolution(NamedTuple):
    channels: int
    size: int
    stride: int
    padding: int = 0
    shortcut: int = 0  # 1 ends a residual block: the input of the layer before is added to the sums (He et al. 2016)


class Branch(NamedTuple):
    """One image, as height, width and depth, and the convolutions that it goes through."""

    shape: Shape
    convolutions: tuple[Convolution, ...]


def read_convolutions(rows: Any) -> tuple[Convolution, ...]:
    """From rows of channels, kernel size, stride and perhaps padding. "residual" is a block of two 3 x 3 layers."""
    convolutions: list[Convolution] = []
    for row in rows if isinstance(rows, list | tuple) else [rows]:
        if isinstance(row, str) and row == RESIDUAL and convolutions:
            same = convolutions[-1].channels
            convolutions += [Convolution(same, 3, 1, 1), Convolution(same, 3, 1, 1, shortcut=1)]
        elif np.ndim(row) == 1 and len(row) in (3, 4) and all(isinstance(number, Integral) for number in row):
            convolutions.append(Convolution(*map(int, row)))
        else:
            raise ValueError(
                "convolutions must be a list with (channels, kernel size, stride) or (channels, kernel size, stride,"
                f" padding) for each layer, or 'residual' after the first, such as [(16, 3, 1)]; not {rows!r}"
            )
    return tuple(convolutions)


@dataclass(frozen=True)
class FeatureMap:
    start: int
    shape: Shape
    border: int = 0

    @functools.cached_property
    def offsets(self) -> np.ndarray:
        """Of every entry, the border's too, as (height, width, depth)."""
        height, width, depth = self.shape
        shape = height + 2 * self.border, width + 2 * self.border, depth
        return self.start + np.arange(math.prod(shape)).reshape(shape)

    def padded(self, padding: int = 0) -> np.ndarray:
        """The `offsets` with only so much of the border."""
        spare = self.border - padding
        return self.offsets[spare : len(self.offsets) - spare, spare : self.offsets.shape[1] - spare]

    def view(self, workspaces: np.ndarray) -> np.ndarray:
        """This map in each of the `workspaces`, as (n, height, width, depth)."""
        (height, width, _), border = self.shape, self.border
        whole = workspaces[:, self.start : self.start + self.offsets.size].reshape(-1, *self.offsets.shape)
        return whole[:, border : border + height, border : border + width]

    @property
    def pixels(self) -> np.ndarray:
        """The offset of each pixel's first channel."""
        return self.padded()[..., 0].ravel()


@dataclass(frozen=True, eq=False)
class Layer:
    origins: np.ndarray
    taps: np.ndarray
    output: FeatureMap
    shortcut: FeatureMap | None = None

    @property
    def channels(self) -> int:
        return self.output.shape[2]

    @functools.cached_property
    def runs(self) -> list[np.ndarray]:
        """The indices of the taps, split wherever they are not neighbours in memory."""
        return np.split(np.arange(len(self.taps)), np.flatnonzero(np.diff(self.taps) != 1) + 1)

    def words(self, length: int) -> np.ndarray:
        """The indices of the taps in rows of `length` neighbours, which are read as one. -1 fills a short row."""
        parts = [part for run in self.runs for part in (run, np.full(-len(run) % length, -1))]
        return np.concatenate(parts).reshape(-1, length)


class Architecture:
    """Branches of convolutions, then `n_units` that see the ends of all of them, then the outputs. Or ValueError."""

    def __init__(self, branches: Sequence[Branch], n_units: int, n_outputs: int) -> None:
        self.branches, self.n_units, self.size = tuple(branches), n_units, 0
        self.images: list[FeatureMap] = []
        self.layers: list[Layer] = []
        ends = np.concatenate([self._add_branch(*branch).padded().ravel() for branch in branches])
        origin = np.zeros(1, int)
        hidden = self._add_layer(origin, ends, (1, 1, n_units))
        self._add_layer(origin, hidden.offsets.ravel(), (1, 1, math.ceil(n_outputs / CHANNEL_STEP) * CHANNEL_STEP))

    def repeated(self, offsets: np.ndarray, n_images: int = MOST_IMAGES) -> np.ndarray:
        """These offsets in the workspace of each image in turn."""
        return (self.size * np.arange(n_images)[:, None] + offsets).astype(np.uint32).ravel()

    def _add_branch(self, shape: Shape, convolutions: Sequence[Convolution]) -> FeatureMap:
        borders = [*(convolution.padding for convolution in convolutions), 0]
        if any(not 0 <= convolution.padding < convolution.size for convolution in convolutions):
            raise ValueError("a convolution's padding must be from 0 to one less than its kernel size")
        maps = [self._add_map(shape, borders[0])]
        self.images.append(maps[0])
        for (channels, size, stride, padding, shortcut), border in zip(convolutions, borders[1:], strict=True):
            seen = maps[-1].padded(padding)
            height, width, _ = seen.shape
            if size > min(height, width) or stride < 1:
                raise ValueError(f"a kernel of {size} with stride {stride} does not fit an image of {height} x {width}")
            origins = seen[: height - size + 1 : stride, : width - size + 1 : stride, 0]
            shape = len(origins), origins.shape[1], channels
            if shortcut and (len(maps) < 3 or maps[-2].shape != shape):
                raise ValueError("a residual block must follow a convolution, and keep its shape")
            taps = seen[:size, :size].ravel() - origins[0, 0]
            maps.append(self._add_layer(origins.ravel(), taps, shape, border, maps[-2] if shortcut else None))
        return maps[-1]

    def _add_layer(
        self, origins: np.ndarray, taps: np.ndarray, shape: Shape, border: int = 0, shortcut: FeatureMap | None = None
    ) -> FeatureMap:
        if shape[2] < 1 or shape[2] % CHANNEL_STEP:
            raise ValueError(f"the numbers of channels and of units must be multiples of {CHANNEL_STEP}")
        self.layers.append(Layer(origins, taps, self._add_map(shape, border), shortcut))
        return self.layers[-1].output

    def _add_map(self, shape: Shape, border: int) -> FeatureMap:
        start, count = self.size, (shape[0] + 2 * border) * (shape[1] + 2 * border) * shape[2]
        self.size += math.ceil(count / CHANNEL_STEP) * CHANNEL_STEP
        if self.size > MOST_UNITS:
            raise ValueError(f"the network has more than {MOST_UNITS:,} units")
        return FeatureMap(start, shape, border)
