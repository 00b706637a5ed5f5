"""The windows that a cascade of either kind accepts in a photo, found by the scanner that will run it as a detector."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from facedetect.detection.cascade import Cascade, Window
from facedetect.detection.resize import LANES, resize, resize_region
from facedetect.detection.second_look.patches import patch_shape
from facedetect.detection.sliding_window import Scan, Scanner
from facedetect.detection.tile_scan import VIEW
from facedetect.viola_jones import scan as opencv_scan
from facedetect.viola_jones.xml_cascade import XmlCascade

_CLASSIC_STEP = 2**0.5  # between sizes; mining zooms each photo at random, which fills in the rest


class Hits(NamedTuple):
    """The functions take indices of hits."""

    views: np.ndarray
    boxes: Callable[[np.ndarray], np.ndarray]
    patches: Callable[[np.ndarray], np.ndarray]


class Finder(NamedTuple):
    """`find` takes an image, and a number of hits after which it may leave the smaller sizes out."""

    window: Window
    find: Callable[[np.ndarray, float], Hits]


def finder_for(cascade: Cascade | XmlCascade) -> Finder:
    return _classic_finder(cascade) if isinstance(cascade, XmlCascade) else _soft_finder(cascade)


def cut_patches(scan: Scan, hits: np.ndarray, window: Window) -> np.ndarray:
    """The pixels that the scan saw at each hit."""
    height, width = patch_shape(window)
    patches = np.empty((len(hits), height, -(-width // LANES) * LANES), np.uint8)
    for patch, (index, left, top, *_) in zip(patches, hits.tolist(), strict=True):
        level = scan.levels[index]
        resize_region(scan.octaves[level.octave], level.width, level.height, left - 1, top - 1, patch)
    return patches[:, :, :width].copy()


def _soft_finder(cascade: Cascade) -> Finder:
    scanner, window = Scanner(cascade), cascade.window

    def find(grey: np.ndarray, enough: float) -> Hits:
        scan = scanner.scan(grey, window.object_size, math.inf, threads=1)
        return Hits(
            scan.hits[:, VIEW],
            lambda indices: scan._replace(hits=scan.hits[indices]).boxes(window),
            lambda indices: cut_patches(scan, scan.hits[indices], window),
        )

    return Finder(window, find)


def _classic_finder(cascade: XmlCascade) -> Finder:
    scanner, size = opencv_scan.Scanner(cascade), (cascade.width, cascade.height)
    window = Window(*size, *size)

    def find(grey: np.ndarray, enough: float) -> Hits:
        height, width = grey.shape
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

    return Finder(window, find)
