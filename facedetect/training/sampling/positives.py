"""Positive patches: each object drawn afresh, a little off centre and off size, as a scan's windows meet it."""

from collections.abc import Sequence

import numpy as np

from classifiers.runtime.threads import thread_ranges
from facedetect.detection.cascade import Window
from facedetect.detection.channels import CELL
from facedetect.detection.second_look.patches import colour_of, grey_of, patch_shape
from facedetect.detection.second_look.warp import ANGLE, CENTRE_X, CENTRE_Y, ZOOM_X, ZOOM_Y
from facedetect.errors import InputError
from facedetect.training.data.dataset import Positive
from facedetect.training.recipe import View

from .distortion import distort, plain_distortions, random_distortions

_CUT_SHARE = 0.06  # of patches, which are made to look cut by the image's edge
_FRAMED_SHARE = 0.04  # and by all four, as in a close portrait
# Less than the worst case of the scan's grid: an object has many windows, and wider jitter only blurs what is learnt.
_LEVELS = 3 / 8
_STRETCH = 0.04


def draw_positives(
    positives: Sequence[Positive],
    views: Sequence[View],
    mirror: bool,
    window: Window,
    count: int,
    rng: np.random.Generator,
    threads: int | None = None,
    jitter: float = 1.0,
    cut: bool = True,
) -> np.ndarray:
    """`count` patches, divided among `views` by their shares.

    `jitter` scales the changes of place, size and shape. `cut` is for a scan that passes the image's edges.
    """
    turns = np.array([positive.turn for positive in positives])
    turns = np.concatenate([turns, -turns]) if mirror else turns
    shares = np.array([view.share for view in views])
    chosen, tilts = [], []
    for view, n_drawn in zip(views, rng.multinomial(count, shares / shares.sum()), strict=True):
        suitable = np.flatnonzero((view.turn[0] <= turns) & (turns <= view.turn[1]))
        if not len(suitable):
            raise InputError(f"no positive has the turn of view {view.name!r}; turn comes from a nose_x column")
        chosen.append(np.resize(rng.permutation(suitable), n_drawn))
        tilts.append(rng.triangular(view.tilt[0] - 1e-9, np.mean(view.tilt), view.tilt[1], n_drawn))
    mirrored, indices = np.divmod(np.concatenate(chosen), len(positives))

    boxes = np.array([positives[index].box for index in indices.tolist()])
    octaves = _LEVELS / min(max(window.levels_per_octave), 3)
    zoom = window.object_size / boxes[:, 2:].mean(axis=1) * 2 ** (jitter * rng.uniform(-octaves, octaves, count))
    stretch = np.exp(jitter * rng.uniform(-_STRETCH, _STRETCH, count))
    distortions = random_distortions(count, rng, window.colour)
    shifts = jitter * rng.uniform(-CELL / 2, CELL / 2, (count, 2)) / zoom[:, None]
    distortions[:, [CENTRE_X, CENTRE_Y]] = boxes[:, :2] + boxes[:, 2:] / 2 + shifts
    distortions[:, ZOOM_X] = zoom * stretch * (1 - 2 * mirrored)
    distortions[:, ZOOM_Y] = zoom / stretch
    distortions[:, ANGLE] = np.radians(np.concatenate(tilts))

    patches = np.empty((count, *patch_shape(window)), np.uint8)
    noise_starts = rng.integers(1 << 16, size=count).tolist()

    def draw(start: int, stop: int) -> None:
        for i in range(start, stop):
            distort(positives[indices[i]], distortions[i], noise_starts[i], patches[i], window.height + 2)

    thread_ranges(draw, count, threads, grain=1000)
    if cut:
        cut_some(patches, window, rng)
    return patches


def centred_patches(positives: Sequence[Positive], window: Window) -> np.ndarray:
    """One patch of each, as it is."""
    patches = np.empty((len(positives), *patch_shape(window)), np.uint8)
    for positive, distortion, patch in zip(positives, plain_distortions(len(positives)), patches, strict=True):
        x, y, width, height = positive.box
        distortion[[CENTRE_X, CENTRE_Y]] = x + width / 2, y + height / 2
        distortion[[ZOOM_X, ZOOM_Y]] = 2 * window.object_size / (width + height)
        distort(positive, distortion, 0, patch, window.height + 2)
    return patches


def cut_some(patches: np.ndarray, window: Window, rng: np.random.Generator) -> None:
    """Repeat one line of pixels out to a side, or to every side, as the scan does past the image's edge."""
    for index in np.flatnonzero(rng.random(len(patches)) < _CUT_SHARE):
        _cut(patches[index], window, int(rng.integers(4)), rng.uniform(0, window.overhang))
    for index in np.flatnonzero(rng.random(len(patches)) < _FRAMED_SHARE):
        share = rng.uniform(-0.05, 0.14)
        for side, more in enumerate([0.09, -0.06, 0.01, -0.06]):  # a close portrait loses the forehead first
            _cut(patches[index], window, side, share + more)


def _cut(patch: np.ndarray, window: Window, side: int, share: float) -> None:
    """Cut off this share of the object. Sides count clockwise from the top."""
    grey, extent = _turned(grey_of(patch, window), side), window.object_width if side % 2 else window.object_height
    edge = min(max(round((len(grey) - extent) / 2 + share * extent), 0), len(grey) // 2)
    grey[:edge] = grey[edge]
    if window.colour:
        colour, edge = _turned(colour_of(patch, window), side), max(edge - 1, 0) // CELL
        colour[:edge] = colour[edge]


def _turned(pixels: np.ndarray, side: int) -> np.ndarray:
    """A view whose rows run inwards from that side."""
    return (pixels.swapaxes(0, 1) if side % 2 else pixels)[:: -1 if side in (1, 2) else 1]
