"""Keeping a face's looks from deciding whether it is found.

Public face sets are mostly of light, bare faces. So the darkest faces are drawn twice as often, and the second look
sees some that are shaded over the skin, the jaw or the eyes, masked, partly covered, without colour in a
colour photo, or framed by a plain page.
"""

import functools
from collections.abc import Sequence

import numpy as np

from facedetect.detection.cascade import Window
from facedetect.detection.channels import CELL
from facedetect.detection.second_look.patches import colour_of, grey_of, patch_shape
from facedetect.planes import NO_COLOUR
from facedetect.training.data.dataset import Positive

_DARK_SHARE = 0.2
# Each part's ellipse in the box's half-widths and half-heights: centre y, half-width, half-height; and how often.
_SKIN, _JAW, _EYES = (0.05, 0.95, 0.95, 0.12), (0.75, 0.85, 0.45, 0.04), (-0.2, 0.85, 0.2, 0.04)
_MASK = 0.65, 0.8, 0.55, 0.05
_COVERED_SHARE, _CROWDED_SHARE, _FRAMED_SHARE, _PALE_SHARE = 0.1, 0.08, 0.05, 0.05
_HEAD = -0.1, 1.0, 1.25


def favour_dark(positives: Sequence[Positive]) -> list[Positive]:
    """The positives, and then the darkest fifth again."""

    def tone(positive: Positive) -> float:
        x, y, width, height = positive.box
        left, top, right, bottom = np.maximum([x + width / 4, y + height / 4, x + 0.75 * width, y + 0.75 * height], 0)
        middle = positive.pixels[int(top) : int(bottom) + 1, int(left) : int(right) + 1]
        return float(middle.sum() / max(middle.size, 1))

    darkest = np.argsort([tone(positive) for positive in positives], kind="stable")
    return [*positives, *(positives[index] for index in darkest[: round(_DARK_SHARE * len(positives))])]


def shade_some(patches: np.ndarray, window: Window, rng: np.random.Generator, only_skin: bool = False) -> None:
    """Darken the skin of some upright faces, and the jaw or the eyes of a few."""
    for part in (_SKIN,) if only_skin else (_SKIN, _JAW, _EYES):
        chosen = np.flatnonzero(rng.random(len(patches)) < part[-1])
        depths = rng.uniform(0.2, 0.65, (len(chosen), 1, 1)).astype(np.float32) * _ellipse(window, *part[:-1])
        patches[chosen] = patches[chosen] * (1 - depths) + (depths * _flat(window, 0, NO_COLOUR, NO_COLOUR) + 0.5)


def mask_some(patches: np.ndarray, window: Window, rng: np.random.Generator) -> None:
    """Give a few faces a plain mask over the nose and mouth."""
    for index in np.flatnonzero(rng.random(len(patches)) < _MASK[-1]):
        cloth = _flat(window, rng.uniform(10, 250), *rng.normal(NO_COLOUR, 10, 2))
        _blend(patches[index], cloth, _ellipse(window, *_MASK[:-1]))


def cover_some(patches: np.ndarray, window: Window, rng: np.random.Generator) -> None:
    """Hide one corner or side of some objects behind the surroundings of another."""
    grey, colour = grey_of(patches, window), colour_of(patches, window)
    for index in np.flatnonzero(rng.random(len(patches)) < _COVERED_SHARE):
        other, cells = rng.integers(len(patches)), np.array([window.n_rows, window.n_columns])
        height, width = (rng.uniform(0.25, 0.47, 2) * cells).astype(int)
        y, x = (rng.permutation(np.array([rng.integers(2), rng.random()])) * (cells - (height, width))).astype(int)
        grey[index, 2 * y + 1 :, 2 * x + 1 :][: 2 * height, : 2 * width] = grey[other, : 2 * height, : 2 * width]
        colour[index, y:, x:][:height, :width] = colour[other, :height, :width]


def crowd_some(
    patches: np.ndarray, window: Window, objects: np.ndarray, others: np.ndarray, rng: np.random.Generator
) -> None:
    """Put one of the centred `objects` in front of another, to one side, or further out in one of the `others`."""
    fronts, both = patches[objects], np.concatenate([objects, others])
    for at in np.flatnonzero(rng.random(len(both)) < _CROWDED_SHARE * bool(len(objects))):
        distance = rng.uniform(0.5, 0.85) + 0.2 * (at >= len(objects))
        step = distance * window.object_size / CELL * np.exp(1j * rng.uniform(-0.3, np.pi + 0.3))
        layers = fronts[rng.integers(len(fronts))], _ellipse(window, *_HEAD)
        front, share = (_moved(layer, window, round(step.real), round(1.2 * step.imag)) for layer in layers)
        _blend(patches[both[at]], front, share)


def frame_some(patches: np.ndarray, window: Window, boxes: np.ndarray, rng: np.random.Generator) -> None:
    """Make some a thumbnail on a plain page. A box is its centre and the logarithms of its sides, in object sizes."""
    for index in np.flatnonzero(rng.random(len(patches)) < _FRAMED_SHARE):
        outside, page = 1 - _thumbnail(window, boxes[index], rng), np.clip(rng.uniform(-200, 380), 0, 255)
        _blend(patches[index], _flat(window, page, NO_COLOUR, NO_COLOUR), outside)


def pale_some(patches: np.ndarray, window: Window, boxes: np.ndarray, rng: np.random.Generator) -> None:
    """Make some a black-and-white print, or a statue, in coloured surroundings. The boxes are as in `frame_some`."""
    for index in np.flatnonzero(rng.random(len(patches)) < _PALE_SHARE * window.colour):
        plain = patches[index].copy()
        colour_of(plain, window)[:] = rng.normal(NO_COLOUR, 4, 2)
        _blend(patches[index], plain, _thumbnail(window, boxes[index], rng))


def _blend(patch: np.ndarray, layer: np.ndarray, share: np.ndarray) -> None:
    patch[:] = patch * (1 - share) + layer * share + 0.5


def _thumbnail(window: Window, box: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How much of each entry of a patch lies within random margins round the box."""
    reach = np.exp(box[2:]) / 2 + rng.exponential(0.25, (2, 2))
    low, high = (window.object_size * (box[:2] + side)[:, None] for side in (-reach[0], reach[1]))
    places = np.arange(window.width + 2) - window.width / 2 - 0.5
    across, down = (np.minimum(places - low, high - places) + 0.5).clip(0, 1)
    return _in_colour_too(window, np.outer(down, across))


def _moved(patch: np.ndarray, window: Window, right: int, down: int) -> np.ndarray:
    """A copy that is moved by so many cells, with zeros where it has left."""
    moved = np.zeros_like(patch)
    for part, unit in (grey_of, CELL), (colour_of, 1):
        source, target = part(patch, window), part(moved, window)
        for cells in down, right:
            early, late = slice(None, -abs(cells) * unit or None), slice(abs(cells) * unit, None)
            source, target = (source[early], target[late]) if cells > 0 else (source[late], target[early])
            source, target = source.swapaxes(0, 1), target.swapaxes(0, 1)
        target[:] = source
    return moved


@functools.cache
def _ellipse(window: Window, centre: float, half_width: float, half_height: float) -> np.ndarray:
    """How much of each entry of a patch it covers."""
    u = (np.arange(window.width + 2) - window.width / 2 - 0.5) / (window.object_width / 2)
    v = (np.arange(window.height + 2)[:, None] - window.height / 2 - 0.5) / (window.object_height / 2)
    return _in_colour_too(window, (2.5 - 2 * np.hypot(u / half_width, (v - centre) / half_height)).clip(0, 1))


def _in_colour_too(window: Window, grey: np.ndarray) -> np.ndarray:
    shares = np.zeros(patch_shape(window), np.float32)
    grey_of(shares, window)[:] = grey
    if window.colour:
        colour_of(shares, window)[:] = grey[1:-1:2, 1:-1:2, None]
    return shares


def _flat(window: Window, grey: float, *colour: float) -> np.ndarray:
    patch = np.full(patch_shape(window), grey, np.float32)
    colour_of(patch, window)[:] = colour
    return patch
