"""Random changes of pose, focus and light, which turn a few examples into many.

Positives and negatives pass through the same code, because boosting would learn any difference between two pipelines.
"""

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from facedetect.detection.resize import kernel_ready
from facedetect.detection.second_look.warp import ANGLE, CENTRE_X, CENTRE_Y, WARP_LANES, ZOOM_X, ZOOM_Y, warp
from facedetect.planes import NO_COLOUR
from facedetect.training.data.dataset import Photo, Positive

BLUR, BEND, GAIN, HAZE, NOISE, SATURATION, BLUER, REDDER = range(ANGLE + 1, ANGLE + 9)
"""The columns of a distortion that follow those of its placement."""

GREY_SHARE = 1 / 5
"""How often colour is taken away, so that a model that uses it can do without."""
_HAZE_LEVEL = 235
_CAST_SHARE = 0.12
_LUMA = np.array([0.299, 0.587, 0.114])  # the shares of red, green and blue in grey
_NOISE = np.random.default_rng(0).standard_normal(1 << 16).astype(np.float32)


def plain_distortions(count: int) -> np.ndarray:
    """Distortions that leave focus and light alone. The caller fills in the pose."""
    distortions = np.zeros((count, REDDER + 1))
    distortions[:, [GAIN, SATURATION]] = 1
    return distortions


def random_distortions(count: int, rng: np.random.Generator, colour: bool = False) -> np.ndarray:
    """Distortions with random focus and light, and perhaps `colour`. The caller fills in the pose."""

    def sometimes(chance: float, low: float, high: float) -> np.ndarray:
        return (rng.random(count) < chance) * rng.uniform(low, high, count)

    distortions = plain_distortions(count)
    distortions[:, BLUR] = sometimes(0.15, 0, 1.2) + sometimes(0.5, -0.12, 0.05)
    distortions[:, BEND] = sometimes(0.5, -0.6, 0.6)  # lifts or lowers the middle tones
    distortions[:, GAIN] = np.exp(sometimes(0.4, -0.5, 0.2))
    distortions[:, HAZE] = np.maximum(sometimes(0.15, 0, 0.3), sometimes(0.07, 0.3, 0.8))
    distortions[:, NOISE] = sometimes(0.3, 0, 3)
    distortions[:, GAIN] *= np.exp(sometimes(0.1, -1.3, 0) * (distortions[:, HAZE] < 0.3))
    if colour:
        distortions[:, SATURATION] = np.exp(sometimes(0.5, -0.6, 0.3)) * (rng.random(count) > GREY_SHARE)
        # Coloured light, or a tinted print, dims red, green and blue each by its own share.
        strong = rng.random(count) < _CAST_SHARE
        depth = np.where(strong, rng.uniform(0.2, 2.2, count), sometimes(0.3, 0, 0.25))
        hue = rng.permuted(np.column_stack([np.zeros(count), rng.random(count), np.ones(count)]), axis=1)
        light = np.exp(-depth[:, None] * hue)
        grey = (light * _LUMA).sum(axis=1, keepdims=True)
        distortions[:, [BLUER, REDDER]] = (light[:, [2, 0]] / grey - 1) * (0.564, 0.713)
        distortions[:, GAIN] *= grey[:, 0] ** rng.uniform(0.3, 1, count)  # a camera makes up for some of it
        distortions[:, SATURATION] *= ~strong | (rng.random(count) < 0.4)
    return distortions


def distort(item: Positive | Photo, distortion: np.ndarray, noise_start: int, out: np.ndarray, height: int) -> None:
    """Draw the distorted `item` as a patch of `height` grey rows and any of colour. Its edge pixels repeat."""
    grey = item.pixels
    if min(grey.shape) < 2:
        grey = kernel_ready(np.pad(grey, (0, 1), mode="edge"))
    _distort(grey, distortion, _NOISE, noise_start, out[:height])
    if len(out) > height:
        _distort_colour(item.colour, distortion, out[:height], out[height:])


def move_boxes(boxes: np.ndarray, distortion: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Where boxes of the source lie in a result of this shape. They stay upright, and keep any further columns."""
    zoom = distortion[[ZOOM_X, ZOOM_Y]]
    cosine, sine = np.cos(distortion[ANGLE]), np.sin(distortion[ANGLE])
    offsets = (boxes[:, :2] + boxes[:, 2:4] / 2 - distortion[[CENTRE_X, CENTRE_Y]]) * zoom
    centres = offsets @ np.array([[cosine, sine], [-sine, cosine]]) + (shape[1] / 2, shape[0] / 2)
    sizes = boxes[:, 2:4] * abs(zoom)
    return np.hstack([centres - sizes / 2, sizes, boxes[:, 4:]])


@kernel
def _distort(source: np.ndarray, distortion: np.ndarray, noise: np.ndarray, noise_start: int, out: np.ndarray) -> None:
    height, width = out.shape
    image = warp(source, distortion, height, width)
    shape, scratch = image.shape, np.empty(image.shape, np.float32)
    # Blur is a variance in square pixels, and sharpens when negative. One pass of [a, 1 - 2a, a] adds 2a.
    n_passes = int(np.ceil(abs(distortion[BLUR]) * 2))
    for _ in range(n_passes):
        _smooth(image, np.float32(distortion[BLUR] / n_passes / 2), scratch)
    gain, haze = distortion[GAIN] * (1 - distortion[HAZE]), distortion[HAZE] * _HAZE_LEVEL + 0.5
    line = np.empty(shape[1], np.uint8)
    for y in range(height):
        for x in range(0, width, WARP_LANES):
            tone = simd.load(image, y * shape[1] + x, WARP_LANES)
            tone += tone * (255 - tone) * (distortion[BEND] / 255)
            grain = simd.load(noise, (noise_start + y * shape[1] + x) % (len(noise) - WARP_LANES), WARP_LANES)
            tone = simd.minimum(simd.maximum(tone * gain + haze + grain * distortion[NOISE], 0), 255)
            simd.store(line, x, simd.astype(simd.astype(tone, np.int32), np.uint8))
        for x in range(width):
            out[y, x] = line[x]


@kernel
def _distort_colour(colour: np.ndarray, distortion: np.ndarray, grey: np.ndarray, out: np.ndarray) -> None:
    """A cast adds colour in proportion to the `grey` that was just drawn."""
    n_rows, n_columns = len(out), out.shape[1] // 2 - 1
    placement = distortion.copy()
    placement[CENTRE_X], placement[CENTRE_Y] = distortion[CENTRE_X] / 2, distortion[CENTRE_Y] / 2
    scale = np.float32(distortion[GAIN] * (1 - distortion[HAZE]) * distortion[SATURATION])
    out.fill(NO_COLOUR)
    for plane in range(2):
        if len(colour):
            image = warp(colour[plane], placement, n_rows, n_columns)
        else:
            image = np.full((n_rows, n_columns), NO_COLOUR, np.float32)
        cast, shift = np.float32(distortion[BLUER + plane] / 2), np.float32(NO_COLOUR * (1 - scale) + 0.5)
        for y in range(n_rows):
            upper, lower, row = grey[2 * y + 1], grey[2 * y + 2], out[y]
            for x in range(n_columns):
                tone = np.float32(upper[np.uintp(2 * x + 1)] + lower[np.uintp(2 * x + 2)])
                row[np.uintp(2 * x + plane)] = min(max(np.int32(image[y, x] * scale + tone * cast + shift), 0), 255)


@inline
def _smooth(image: np.ndarray, side: float, scratch: np.ndarray) -> None:
    height, width = image.shape
    middle = np.float32(1 - 2 * side)
    for y in range(height):
        above, here, below, mixed = image[max(y - 1, 0)], image[y], image[min(y + 1, height - 1)], scratch[y]
        for x in range(width):
            mixed[x] = middle * here[x] + side * (above[x] + below[x])
    for y in range(height):
        mixed, here = scratch[y], image[y]
        here[0], here[-1] = mixed[0], mixed[-1]
        for x in range(width - 2):
            here[x + 1] = middle * mixed[x + 1] + side * (mixed[x] + mixed[x + 2])
