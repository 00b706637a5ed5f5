"""The second look by a small convolutional network, which judges each candidate and gives its box and landmarks.

The network sees a square patch round the candidate as cells of six numbers: the four grey pixels, less the patch's mean
and over its deviation, and the two colour differences, over the mean. Its first output is added to what is known:

    log-odds = trust x the log-odds so far + weight x output + bias

A candidate whose log-odds fall under the floor goes no further, so a small network can spare a large one most work.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.solvers.convolution import Layer, Network, plan_layers
from classifiers.solvers.fixed_point import FIXED_ONE, FixedPointNetwork
from facedetect.detection.cascade import Window
from facedetect.detection.channels import CELL, clear_colour
from facedetect.detection.grouping import Candidates
from facedetect.detection.pyramid import Pyramid, plane_at
from facedetect.detection.resize import COLUMN_STEP, resize_region
from facedetect.planes import NO_COLOUR

from .alignment import MIRRORED_LANDMARKS, draw_poses
from .patches import colour_of, grey_of, patch_shape
from .pose import Poses, octave_for, tilts_of

CELL_DEPTH = 6
JUDGEMENT, CENTRE, SIDES, LANDMARKS = 0, slice(1, 3), slice(3, 5), slice(5, 15)
"""The outputs. Places are from the patch's centre, in object sizes, and sides are logarithms; all times `GAIN`."""
_CENTRE, _SIDES, _LANDMARKS = CENTRE.start, SIDES.start, LANDMARKS.start
N_NETWORK_OUTPUTS = 15
GAIN = 4
_RUN, _RUN_CELLS = 16, 8  # the pixels, and the cells, in a vector; no window is narrower
_MIRRORED = tuple(MIRRORED_LANDMARKS)
_LEAST_DEVIATION, _LEAST_MEAN = 6, 16  # so that the noise of a flat or dark patch is not blown up
_LEAST_TILT, _LEAST_ODDS = 0.2, 0.3  # the radians, and the odds of being a face, from which one is worth turning
_REACH = 1.5  # the most that is believed of any place or side


@dataclass(frozen=True, eq=False)
class Look:
    window: Window
    network: Network
    trust: float = 0.0
    weight: float = 1.0
    bias: float = 0.0
    floor: float = -100.0
    again: int = 0  # 1 or, to see the mirror image, -1: its landmarks are averaged with those of the look before

    def judge(self, pyramid: Pyramid, found: Candidates, has_landmarks: bool = False) -> Candidates:
        """The candidates that pass, with their new odds as evidence, new boxes, and landmarks as details."""
        boxes, judgements, landmarks = self.run(pyramid, found, has_landmarks)
        log_odds = np.minimum(self.trust * np.log(found.evidence) + self.weight * judgements + self.bias, 100)
        return Candidates(boxes, np.exp(log_odds), landmarks).take(log_odds > self.floor)

    def run(
        self, pyramid: Pyramid, found: Candidates, has_landmarks: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each candidate's box, the network's judgement of it, and its landmarks as (n, 10).

        If the model `has_landmarks`, a look again sees a tilted face turned upright by them.
        """
        count, seen = len(found.boxes), np.ascontiguousarray(found.boxes)
        mirrored, patches = self.again < 0, draw_patches(pyramid, seen, self.window, self.again < 0)
        tilts = tilts_of(found.details.copy().view(complex).T) if self.again and has_landmarks else np.zeros(count)
        if len(turned := np.flatnonzero((abs(tilts) > _LEAST_TILT) & (found.evidence > _LEAST_ODDS))):
            poses = Poses.of_boxes(seen[turned], tilts[turned])._replace(side=np.full(len(turned), float(self.again)))
            patches[turned] = draw_poses(pyramid, poses, self.window)
        outputs = self._runner.run(network_inputs(patches, self.window, fixed_point=True))
        boxes, judgements, landmarks = np.empty((count, 4)), np.empty(count), np.empty((count, 10))
        _read_outputs(outputs, seen, mirrored, boxes, judgements, landmarks)
        if self.again:
            upright, landmarks = landmarks, (landmarks + found.details) / 2
            if len(turned):  # the look before boxed it as it lies, but marks a tilted face less well
                points = (upright[turned].view(complex) - poses.centre[:, None]) * np.exp(1j * tilts[turned, None])
                boxes[turned], landmarks[turned] = seen[turned], (poses.centre[:, None] + points).view(float)
        return boxes, judgements, landmarks

    @functools.cached_property
    def _runner(self) -> FixedPointNetwork:
        return FixedPointNetwork(self.network)


def look_layers(side: int, convolutions: Sequence[Sequence[int]], n_units: int) -> tuple[Layer, ...]:
    """The layers of a network for a window of this many pixels square, or ValueError."""
    if side < _RUN:
        raise ValueError(f"a network's window must be at least {_RUN} pixels")
    return plan_layers((side // CELL, side // CELL, CELL_DEPTH), convolutions, n_units, N_NETWORK_OUTPUTS)


def draw_patches(pyramid: Pyramid, boxes: np.ndarray, window: Window, mirrored: bool = False) -> np.ndarray:
    """A patch round each box, whose size becomes that of the window's object."""
    patches = np.empty((len(boxes), *patch_shape(window)), np.uint8)
    _draw(pyramid.pixels, pyramid.layout, boxes, float(window.object_size), patches)
    for part in (grey_of(patches, window), colour_of(patches, window)) if mirrored else ():
        part[:] = part[:, :, ::-1]
    return patches


def network_inputs(patches: np.ndarray, window: Window, fixed_point: bool = False) -> np.ndarray:
    """Patches as (n, rows of cells, columns of cells, `CELL_DEPTH`), in float32 or in `fixed_point`."""
    inputs = np.empty((len(patches), window.n_rows, window.n_columns, CELL_DEPTH), "i2" if fixed_point else "f4")
    _normalise(patches, float(FIXED_ONE if fixed_point else 1), inputs)
    return inputs


@kernel
def _draw(pixels: np.ndarray, layout: np.ndarray, boxes: np.ndarray, object_size: float, out: np.ndarray) -> None:
    count, n_rows, side = out.shape
    n_cells = side // CELL - 1
    grey = np.empty((side, (side + COLUMN_STEP - 1) // COLUMN_STEP * COLUMN_STEP), np.uint8)
    colour = np.empty((2, n_cells, (n_cells + COLUMN_STEP - 1) // COLUMN_STEP * COLUMN_STEP), np.uint8)
    clear_colour(colour)
    for index in range(count):
        x, y, width, height = boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]
        octave, shrink = octave_for((width + height) / 2, object_size, len(layout))
        zoom = object_size / ((width + height) / 2 * shrink)
        for plane in range(layout.shape[1] if n_rows > side else 1):
            # The plane is as if resized by `zoom`, and only the part round the box is worked out.
            source, target = plane_at(pixels, layout[octave, plane]), colour[plane - 1] if plane else grey
            scale = zoom * shrink / (CELL if plane else 1)
            left, top = (x + width / 2) * scale - len(target) / 2, (y + height / 2) * scale - len(target) / 2
            resize_region(source, source.shape[1] * zoom, source.shape[0] * zoom, left, top, target)
        _pack(grey, colour, out[index])


@inline
def _pack(grey: np.ndarray, colour: np.ndarray, patch: np.ndarray) -> None:
    side, (_, n_cells, pitch) = patch.shape[1], colour.shape
    for step in range(0, side, _RUN):
        x = min(step, side - _RUN)  # the last vector overlaps the one before
        for y in range(side):
            simd.store(patch, y * side + x, simd.load(grey, y * grey.shape[1] + x, _RUN))
        x = min(step, CELL * n_cells - _RUN)
        for y in range(len(patch) - side):
            blue = simd.astype(simd.load(colour, y * pitch + x // CELL, _RUN_CELLS), np.uint16)
            red = simd.astype(simd.load(colour, (n_cells + y) * pitch + x // CELL, _RUN_CELLS), np.uint16)
            simd.store(patch, (side + y) * side + x, simd.reinterpret(blue | red << 8, np.uint8))


@kernel
def _normalise(patches: np.ndarray, unit: float, inputs: np.ndarray) -> None:
    count, n_rows, n_columns, _ = inputs.shape
    width, first_colour_row = patches.shape[2], CELL * n_rows + 2
    for index in range(count):
        patch, total, squares = patches[index].ravel(), np.int64(0), np.int64(0)
        for at in range(first_colour_row * width):
            total, squares = total + patch[at], squares + np.int64(patch[at]) * patch[at]
        mean = total / (first_colour_row * width)
        scale = unit / (np.sqrt(abs(squares / (first_colour_row * width) - mean * mean)) + _LEAST_DEVIATION)
        colour_scale = 8 * unit / (mean + _LEAST_MEAN) if patches.shape[1] > first_colour_row else 0
        for y in range(n_rows):
            for step in range(0, n_columns, _RUN_CELLS):
                x = min(step, n_columns - _RUN_CELLS)
                at = (CELL * y + 1) * width + CELL * x + 1
                upper, lower = _scaled(patch, at, mean, scale), _scaled(patch, at + width, mean, scale)
                at = min(first_colour_row + y, patches.shape[1] - 1) * width + CELL * x
                cells = simd.weave_pairs(upper, lower, _scaled(patch, at, NO_COLOUR, colour_scale))
                simd.store(
                    inputs, ((index * n_rows + y) * n_columns + x) * CELL_DEPTH, simd.astype(cells, inputs.dtype)
                )


@inline
def _scaled(pixels: np.ndarray, at: int, centre: float, scale: float) -> Any:
    return (simd.astype(simd.load(pixels, at, _RUN), np.float32) - centre) * scale


@kernel
def _read_outputs(
    outputs: np.ndarray, seen: np.ndarray, mirrored: bool, boxes: np.ndarray, judgements: np.ndarray, points: np.ndarray
) -> None:
    for i in range(len(outputs)):
        answers, size = outputs[i], (seen[i, 2] + seen[i, 3]) / 2
        judgements[i] = answers[JUDGEMENT] / FIXED_ONE
        for axis in range(2):
            centre, unit = seen[i, axis] + seen[i, 2 + axis] / 2, -size if mirrored and axis == 0 else size
            boxes[i, 2 + axis] = size * np.exp(_believed(answers[_SIDES + axis]))
            boxes[i, axis] = centre + unit * _believed(answers[_CENTRE + axis]) - boxes[i, 2 + axis] / 2
            for point in range(5):
                source = _MIRRORED[point] if mirrored else point
                points[i, 2 * point + axis] = centre + unit * _believed(answers[_LANDMARKS + 2 * source + axis])


@inline
def _believed(answer: int) -> float:
    return min(max(answer / (FIXED_ONE * GAIN), -_REACH), _REACH)
