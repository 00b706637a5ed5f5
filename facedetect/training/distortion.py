"""Random changes of pose, focus and light, which turn a few examples into many.

Positives and negatives pass through the same code, because boosting would learn any difference between two pipelines.
"""

import numpy as np

from classifiers.runtime.kernel import inline, kernel

CENTRE_X, CENTRE_Y, ZOOM_X, ZOOM_Y, ANGLE, BLUR, GAMMA, GAIN, HAZE, NOISE = range(10)
"""The columns of a distortion. The source's point at the centre lands in the middle of the result, enlarged by the
zooms (a negative one mirrors) and then turned clockwise by the angle, in radians."""

_NOISE = np.random.default_rng(0).standard_normal(1 << 16).astype(np.float32)


def random_distortions(count: int, rng: np.random.Generator) -> np.ndarray:
    """Distortions with random focus and light. The caller fills in the pose."""

    def sometimes(chance: float, low: float, high: float) -> np.ndarray:
        return (rng.random(count) < chance) * rng.uniform(low, high, count)

    distortions = np.zeros((count, 10))
    distortions[:, BLUR] = sometimes(0.25, 0, 1.2) + sometimes(0.5, -0.12, 0.05)
    distortions[:, GAMMA] = np.exp(sometimes(0.5, -0.4, 0.4))
    distortions[:, GAIN] = np.exp(sometimes(0.4, -0.9, 0.2))
    distortions[:, HAZE] = sometimes(0.2, 0, 0.35)
    distortions[:, NOISE] = sometimes(0.3, 0, 3)
    return distortions


def distort(source: np.ndarray, distortion: np.ndarray, noise_start: int, out: np.ndarray) -> None:
    """Draw the distorted `source` into `out`. Past the source's edge, its edge pixels repeat."""
    _distort(source, distortion, _NOISE, noise_start, out)


def move_boxes(boxes: np.ndarray, distortion: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Where boxes of the source lie in a result of this shape. They stay upright."""
    zoom = distortion[[ZOOM_X, ZOOM_Y]]
    cosine, sine = np.cos(distortion[ANGLE]), np.sin(distortion[ANGLE])
    offsets = (boxes[:, :2] + boxes[:, 2:] / 2 - distortion[[CENTRE_X, CENTRE_Y]]) * zoom
    centres = offsets @ np.array([[cosine, sine], [-sine, cosine]]) + (shape[1] / 2, shape[0] / 2)
    sizes = boxes[:, 2:] * abs(zoom)
    return np.hstack([centres - sizes / 2, sizes])


@kernel
def _distort(source: np.ndarray, distortion: np.ndarray, noise: np.ndarray, noise_start: int, out: np.ndarray) -> None:
    image, scratch = np.empty(out.shape, np.float32), np.empty(out.shape, np.float32)
    _warp(source, distortion, image)
    # Blur is a variance in square pixels, and sharpens when negative. One pass of [a, 1 - 2a, a] adds 2a.
    n_passes = int(np.ceil(abs(distortion[BLUR]) * 2))
    for _ in range(n_passes):
        _smooth(image, np.float32(distortion[BLUR] / n_passes / 2), scratch)
    knots = np.arange(34) / 32  # the tone curve is followed in straight pieces, which spares a power a pixel
    lit = knots ** distortion[GAMMA] * distortion[GAIN]
    tones = (255 * (lit + distortion[HAZE] * (0.7 - lit))).astype(np.float32)
    flat, result, grain = image.ravel(), out.ravel(), np.float32(distortion[NOISE])
    for i in range(np.uintp(flat.size)):
        position = min(max(flat[i], np.float32(0)), np.float32(255)) * np.float32(32 / 255)
        knot = np.uint32(position)
        tone = tones[knot] + (tones[knot + np.uint32(1)] - tones[knot]) * (position - np.float32(knot))
        tone += grain * noise[np.uint16(noise_start + np.intp(i))] + np.float32(0.5)
        result[i] = np.uint8(min(max(tone, np.float32(0)), np.float32(255)))


@inline
def _warp(source: np.ndarray, distortion: np.ndarray, image: np.ndarray) -> None:
    cosine, sine = np.cos(distortion[ANGLE]), np.sin(distortion[ANGLE])
    step_x, step_y = cosine / distortion[ZOOM_X], -sine / distortion[ZOOM_Y]
    last_x, last_y = source.shape[1] - 1, source.shape[0] - 1
    u = 0.5 - image.shape[1] / 2
    for row in range(image.shape[0]):
        v = row + 0.5 - image.shape[0] / 2
        start_x = distortion[CENTRE_X] - 0.5 + u * step_x + v * sine / distortion[ZOOM_X]
        start_y = distortion[CENTRE_Y] - 0.5 + u * step_y + v * cosine / distortion[ZOOM_Y]
        for column in range(image.shape[1]):
            x = min(max(int((start_x + column * step_x) * 256), 0), last_x << 8)
            y = min(max(int((start_y + column * step_y) * 256), 0), last_y << 8)
            left, top, across, down = np.uintp(x >> 8), np.uintp(y >> 8), x & 255, y & 255
            right, bottom = np.uintp((x + 255) >> 8), np.uintp((y + 255) >> 8)
            upper = source[top, left] * (256 - across) + source[top, right] * across
            lower = source[bottom, left] * (256 - across) + source[bottom, right] * across
            image[np.uintp(row), np.uintp(column)] = np.float32(upper * (256 - down) + lower * down) * np.float32(
                2**-16
            )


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
