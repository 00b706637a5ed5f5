"""The image pyramid: the window keeps its size, and the image shrinks so that larger objects fit it.

The image is halved into octaves, and each level is resized from the nearest larger octave. A level is never held
whole: the scan resizes one tile of it at a time.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .resize import halve, kernel_ready


class Level(NamedTuple):
    octave: int
    width: int
    height: int
    scale_x: float  # image pixels to a pixel of this level
    scale_y: float


def plan_levels(
    width: int, height: int, smallest_scale: float, largest_scale: float, per_octave: Sequence[int]
) -> list[Level]:
    """Levels from `smallest_scale` up to `largest_scale`. The last of `per_octave` holds for all later octaves."""
    levels, span = [], math.log2(largest_scale / smallest_scale) + 1e-9
    counts = [per_octave[min(index, len(per_octave) - 1)] for index in range(math.floor(span) + 1)]
    for power in [(index * count + step) / count for index, count in enumerate(counts) for step in range(count)]:
        if power > span:
            break
        scale = smallest_scale * 2**power
        octave = max(0, math.floor(math.log2(scale) + 1e-9))
        covered_width, covered_height = width >> octave << octave, height >> octave << octave
        level_width, level_height = round(covered_width / scale), round(covered_height / scale)
        if level_width and level_height:
            scales = covered_width / level_width, covered_height / level_height
            levels.append(Level(octave, level_width, level_height, *scales))
    return levels


def build_octaves(grey: np.ndarray, n_octaves: int, threads: int | None) -> list[np.ndarray]:
    """The image, then its half, its quarter and so on."""
    octaves = [kernel_ready(grey)]
    while len(octaves) < n_octaves:
        octaves.append(halve(octaves[-1], threads))
    return octaves


class Octaves:
    """The octaves of an image, each made when it is first asked for. None is smaller than 2 x 2."""

    def __init__(self, *first: np.ndarray, threads: int | None) -> None:
        self._made, self._threads = dict(enumerate(first)), threads

    def __getitem__(self, level: int) -> np.ndarray:
        octave = self._made.get(level)
        if octave is None:
            octave = halve(self[level - 1], self._threads)
        if min(octave.shape) < 2:
            octave = kernel_ready(np.pad(octave, (0, 1), "edge"))
        self._made[level] = octave
        return octave
