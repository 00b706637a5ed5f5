"""OpenCV's .vec: a header of 12 bytes, then for each sample a zero byte and its pixels as int16, row by row."""

import math
import struct
from pathlib import Path

import numpy as np

from facedetect.errors import InputError

from .text import MAX_BYTES_A_SET, read_bytes

_HEADER = struct.Struct("<iihh")
_MOST_PIXELS = 1 << 20
_LEAST_SIDE = 3
_PIXELS_JUDGED = 1 << 19
_ASPECT_SLACK = 0.1


def read_vec(path: Path, aspect: float | None = None) -> np.ndarray:
    """The samples as uint8 (n, height, width).

    The file states only width x height. The pixels nearly always show the width; `aspect`, which is width / height,
    decides where they do not.
    """
    content = read_bytes(path, MAX_BYTES_A_SET)
    # The header's count is the number that was asked for, which opencv_createsamples may not have reached.
    area = _HEADER.unpack_from(content)[1] if len(content) >= _HEADER.size else 0
    if not 0 < area <= _MOST_PIXELS:
        raise InputError(f"{path}: not an OpenCV .vec file")
    count, rest = divmod(len(content) - _HEADER.size, 1 + 2 * area)
    if rest or not count:
        raise InputError(f"{path}: the file is cut short, in sample {count + 1}")
    records = np.frombuffer(content, [("gap", "u1"), ("pixels", "<u2", (area,))], count, _HEADER.size)
    if (damaged := np.flatnonzero((records["gap"] > 0) | (records["pixels"].max(axis=1) > 255))).size:
        raise InputError(f"{path}: sample {damaged[0] + 1} is damaged")
    samples = records["pixels"].astype(np.uint8)
    return samples.reshape(count, -1, _width(path, samples, aspect))


def _width(path: Path, samples: np.ndarray, aspect: float | None) -> int:
    """A pixel is more like the one below it, a width further on, than like those to either side of that."""
    area = samples.shape[1]
    widths = [width for width in range(_LEAST_SIDE, area // _LEAST_SIDE + 1) if area % width == 0]
    if not widths:
        raise InputError(f"{path}: samples of {area} pixels make no image")
    pixels = samples[:: math.ceil(samples.size / _PIXELS_JUDGED) if area < _PIXELS_JUDGED else len(samples)]
    pixels = pixels.astype(np.int16)

    def difference(step: int) -> float:
        return float(np.abs(pixels[:, step:] - pixels[:, :-step]).mean())

    beyond_chance = 0.99 - 3 / math.sqrt(pixels.size)
    dips = sorted(
        (below, width)
        for width in widths
        if (below := difference(width)) < beyond_chance * min(difference(width - 1), difference(width + 1))
    )
    # Twice the width dips as well, but two rows down is less alike than one.
    likely = [width for below, width in dips if below * beyond_chance <= dips[0][0]] or widths
    if len(likely) > 1 and aspect and aspect > 0:
        nearest = min(likely, key=lambda width: abs(math.log(width**2 / area / aspect)))
        likely = [nearest] if abs(math.log(nearest**2 / area / aspect)) <= _ASPECT_SLACK else likely
    if len(likely) > 1:
        squarest = sorted(likely, key=lambda width: abs(math.log(width**2 / area)))[:5]
        shapes = ", ".join(f"{width} x {area // width}" for width in squarest)
        raise InputError(f"{path}: the samples' shape is ambiguous ({shapes}); give their aspect ratio")
    return likely[0]
