"""Which sizes OpenCV searches, and which windows of each. Its mix of float32 and float64 decides the roundings."""

import functools
import math
from typing import NamedTuple

import numpy as np

from facedetect.errors import InputError

MAX_SCALES = 100_000
BAND_HEIGHT = 256
"""How many pixels down a band's windows start in, at most."""
LEVEL, LEVEL_WIDTH, LEVEL_HEIGHT, STEP, TOP, N_ROWS, N_COLUMNS = range(7)
"""The columns of a band, which is some whole rows of windows on one level."""
_STRIPE_WIDTH = 32

Size = tuple[float, ...]
"""A width and a height."""


class Plan(NamedTuple):
    scales: np.ndarray  # float32 (n_levels,): image pixels to a pixel of the level
    boxes: np.ndarray  # float32 (n_levels, 2): the window's width and height in the image
    bands: np.ndarray  # int64 (n_bands, 7)


@functools.lru_cache(8)
def plan_search(
    window: tuple[int, int], image: tuple[int, int], scale_factor: float, min_size: Size, max_size: Size
) -> Plan:
    """A zero in `max_size` lifts that limit. The window must fit in the image."""
    scales = _ladder(window, image, scale_factor)
    boxes = np.rint(scales[:, None] * np.array(window, np.float32))
    kept = ((boxes >= min_size) & (boxes <= (image if 0 in max_size else max_size))).all(axis=1)
    if not kept.any():  # OpenCV then searches the size nearest to the smallest, whatever the limits
        kept[((boxes - min_size) ** 2).sum(axis=1).argmin()] = True
    scales, boxes = scales[kept], boxes[kept]
    levels = np.rint(np.array(image, np.float32) / scales[:, None]).astype(np.int64).tolist()

    n_stripes = -(-max(levels[0][0] + 1 - window[0], 0) // _STRIPE_WIDTH)
    bands = []
    for level, ((width, height), scale) in enumerate(zip(levels, scales.tolist(), strict=True)):
        step = 1 if scale >= 2 else 2
        across, down = width + 1 - window[0], height + 1 - window[1]
        if across > 0 and down > 0:
            # OpenCV shares the rows among stripes, and rounds in a way that can leave out the last.
            n_rows = min(-(-down // step), n_stripes * max(-(-(down // step) // n_stripes), 1))
            run = math.ceil(n_rows / math.ceil(n_rows * step / BAND_HEIGHT))
            for first in range(0, n_rows, run):
                bands.append((level, width, height, step, first * step, min(run, n_rows - first), -(-across // step)))
    return Plan(scales, boxes, np.array(bands, np.int64).reshape(-1, 7))


def _ladder(window: tuple[int, int], image: tuple[int, int], scale_factor: float) -> np.ndarray:
    """1, the factor, its square and so on, by repeated multiplication, while the window fits in the image."""
    room = min((image[0] + 1) / window[0], (image[1] + 1) / window[1])
    count = int(math.log(room) / math.log(scale_factor)) + 1
    if count > MAX_SCALES:
        raise InputError(f"scaleFactor {scale_factor} makes {count:,} sizes to search, and the limit is {MAX_SCALES:,}")
    factors = np.full(count, scale_factor)
    factors[0] = 1
    factors = factors.cumprod()
    return factors[(np.rint(factors[:, None] * window) <= image).all(axis=1)].astype(np.float32)
