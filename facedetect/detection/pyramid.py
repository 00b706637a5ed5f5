"""The image pyramid: the window keeps its size, and the image shrinks so that larger objects fit it.

The image is halved into octaves, and each level is resized from the nearest larger octave. A level is never held
whole: the scan resizes one tile of it at a time.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classifiers.runtime.kernel import kernel
from facedetect.planes import Planes

from .resize import halve_into

_SPARE = 16  # bytes past the last plane, which a vector may read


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


class Pyramid:
    """A picture, its half, its quarter and so on, while every plane stays 2 x 2 or more.

    They lie end to end in `pixels`, so that one kernel can draw from any of them. `layout[octave, plane]` is a plane's
    offset, height and width, with grey first.
    """

    def __init__(self, planes: Planes) -> None:
        if len({plane.shape for plane in planes.colour}) > 1:
            raise ValueError("the planes of colour must have one shape")
        grey = planes.grey if min(planes.size) >= 2 else np.pad(planes.grey, (0, 1), "edge")
        arrays = [grey, *(plane for plane in planes.colour if min(planes.colour[0].shape) >= 2)]
        self.layout, size = _lay_out(*(array.shape for array in arrays))
        self.pixels = np.empty(size + _SPARE, np.uint8)
        for array, (offset, height, width) in zip(arrays, self.layout[0].tolist(), strict=True):
            self.pixels[offset : offset + height * width].reshape(height, width)[:] = array
        _fill_octaves(self.pixels, self.layout)
        self.pixels.flags.writeable = False

    def __getitem__(self, octave: int) -> Planes:
        """An octave, or the last if there are not so many."""
        grey, *colour = (plane_at.py_func(self.pixels, at) for at in self.layout[min(octave, len(self.layout) - 1)])
        return Planes(grey, tuple(colour))


@kernel
def plane_at(pixels: np.ndarray, place: np.ndarray) -> np.ndarray:
    """The plane of a `Pyramid` that has this offset, height and width."""
    return pixels[place[0] : place[0] + place[1] * place[2]].reshape(place[1], place[2])


@functools.lru_cache(256)
def _lay_out(*shapes: tuple[int, int]) -> tuple[np.ndarray, int]:
    n_octaves = min(map(min, shapes)).bit_length() - 1
    sides = np.array(shapes, np.int64) >> np.arange(n_octaves)[:, None, None]
    areas = sides.prod(axis=2)
    return np.dstack([areas.cumsum().reshape(areas.shape) - areas, sides]), int(areas.sum())


@kernel
def _fill_octaves(pixels: np.ndarray, layout: np.ndarray) -> None:
    for octave in range(1, len(layout)):
        for plane in range(layout.shape[1]):
            halve_into(plane_at(pixels, layout[octave - 1, plane]), plane_at(pixels, layout[octave, plane]))
