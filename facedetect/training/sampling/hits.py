"""The windows that a cascade of either kind accepts in a photo, found by the scanner that will run it as a detector."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from facedetect.detection.cascade import Cascade, Window
from facedetect.detection.channels import CELL
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.resize import COLUMN_STEP, resize, resize_region
from facedetect.detection.second_look.patches import colour_of, grey_of, patch_shape
from facedetect.detection.sliding_window import Scan, Scanner
from facedetect.detection.tile_scan import VIEW
from facedetect.planes import NO_COLOUR, Planes
from facedetect.viola_jones import scan as opencv_scan
from facedetect.viola_jones.xml_cascade import XmlCascade

_CLASSIC_STEP = 2**0.5  # between sizes; mining zooms each photo at random, which fills in the rest


class Hits(NamedTuple):
    """The functions take indices of hits."""

    views: np.ndarray
    boxes: Callable[[np.ndarray], np.ndarray]
    patches: Callable[[np.ndarray], np.ndarray]


class HitFinder(NamedTuple):
    """`find` takes an image, and a number of hits after which it may leave the smaller sizes out."""

    window: Window
    find: Callable[[Planes, float], Hits]


def cut_patches(pyramid: Pyramid, scan: Scan, hits: np.ndarray, window: Window) -> np.ndarray:
    """The pixels that the scan saw at each hit."""
    patches = np.full((len(hits), *patch_shape(window)), NO_COLOUR, np.uint8)
    grey = np.empty((window.height + 2, -(-(window.width + 2) // COLUMN_STEP) * COLUMN_STEP), np.uint8)
    colour = np.empty((window.n_rows, -(-window.n_columns // COLUMN_STEP) * COLUMN_STEP), np.uint8)
    octaves = functools.cache(pyramid.__getitem__)
    parts = zip(grey_of(patches, window), colour_of(patches, window), hits.tolist(), strict=True)
    for grey_part, colour_part, (index, left, top, *_) in parts:
        octave, width, height, _, _ = scan.levels[index]
        resize_region(octaves(octave).grey, width / 1, height / 1, left - 1.0, top - 1.0, grey)
        grey_part[:] = grey[:, : window.width + 2]
        for plane, source in enumerate(octaves(octave).colour if window.colour else ()):
            resize_region(source, width / CELL, height / CELL, left / CELL, top / CELL, colour)
            colour_part[..., plane] = colour[:, : window.n_columns]
    return patches


def soft_finder(cascade: Cascade) -> HitFinder:
    scanner, window = Scanner(cascade), cascade.window

    def find(planes: Planes, enough: float) -> Hits:
        scan = scanner.scan(pyramid := Pyramid(planes), window.object_size, math.inf, threads=1)
        return Hits(
            scan.hits[:, VIEW],
            lambda indices: scan._replace(hits=scan.hits[indices]).boxes(window),
            lambda indices: cut_patches(pyramid, scan, scan.hits[indices], window),
        )

    return HitFinder(window, find)


def classic_finder(cascade: XmlCascade) -> HitFinder:
    scanner, size = opencv_scan.Scanner(cascade), (cascade.width, cascade.height)
    window = Window(*size, *size)

    def find(planes: Planes, enough: float) -> Hits:
        grey, (width, height) = planes.grey, planes.size
        room = min(width / size[0], height / size[1])
        levels: list[np.ndarray] = []
        found = [np.empty((0, 3), int)]  # x, y, and the level's index
        for step in range(math.floor(math.log(room, _CLASSIC_STEP)), -1, -1):
            levels.append(resize(grey, round(width / _CLASSIC_STEP**step), round(height / _CLASSIC_STEP**step)))
            corners = scanner.scan(levels[-1], 2, size, size, threads=1)[0][:, :2]
            found.append(np.column_stack([corners, np.full(len(corners), len(levels) - 1)]))
            if sum(map(len, found)) >= enough:
                break
        hits = np.concatenate(found)
        scales = np.array([(width / level.shape[1], height / level.shape[0]) for level in levels]).reshape(-1, 2)

        def boxes(indices: np.ndarray) -> np.ndarray:
            scale = scales[hits[indices, 2]]
            return np.hstack([hits[indices, :2] * scale, scale * size])

        def patches(indices: np.ndarray) -> np.ndarray:
            cut = np.zeros((len(indices), *patch_shape(window)), np.uint8)  # no classic feature reads the border
            for patch, (x, y, level) in zip(cut, hits[indices].tolist(), strict=True):
                patch[1:-1, 1:-1] = levels[level][y : y + size[1], x : x + size[0]]
            return cut

        return Hits(np.zeros(len(hits), int), boxes, patches)

    return HitFinder(window, find)
